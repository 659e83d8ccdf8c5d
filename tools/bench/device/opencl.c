// SPDX-License-Identifier: MIT
/*
 * Times a ping-pong between two ranks' OpenCL buffers in two ways, in turn: posted as they are, and
 * copied out to mapped host memory, sent and copied in.
 *
 *	kcomm-run -n 2 opencl-bench
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <err.h>
#include <kcomm.h>
#include <stdio.h>
#include <stdlib.h>

#include "../median.h"
#include "util/clock.h"

#define LEN_MAX (64 * KC_MIB)
#define SAMPLES 15

struct side {
	struct kcomm_ep *ep;
	struct kcomm_device *device;
	cl_command_queue queue;
	cl_mem buffer;
	void *host;
};

static void check(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", kcomm_last_error());
}

static void check_cl(cl_int code)
{
	if (code != CL_SUCCESS)
		errx(EXIT_FAILURE, "OpenCL error %d", code);
}

static void open_side(struct side *side)
{
	cl_platform_id platform;
	cl_context context;
	cl_device_id id;
	cl_mem pinned;
	cl_int code;

	check(kcomm_init(NULL, &side->ep));
	if (kcomm_size(side->ep) != 2)
		errx(EXIT_FAILURE, "it takes two ranks");
	check_cl(clGetPlatformIDs(1, &platform, NULL));
	check_cl(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, NULL));
	context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
	side->queue = clCreateCommandQueue(context, id, 0, NULL);
	side->buffer = clCreateBuffer(context, 0, LEN_MAX, NULL, NULL);
	check_cl(clEnqueueFillBuffer(side->queue, side->buffer, "x", 1, 0, LEN_MAX, 0, NULL, NULL));
	pinned = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, LEN_MAX, NULL, NULL);
	side->host = clEnqueueMapBuffer(side->queue, pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
					LEN_MAX, 0, NULL, NULL, &code);
	check_cl(code);
	check(kcomm_device_open(side->ep, "opencl", side->queue, &side->device));
}

static void directly(const struct side *side, bool sending, size_t len)
{
	struct kcomm_op op = { .opcode = sending ? KCOMM_OP_SEND : KCOMM_OP_RECV,
			       .peer = !kcomm_rank(side->ep),
			       .device = side->device,
			       .buf = side->buffer,
			       .len = len };
	struct kcomm_req req;

	check(kcomm_post(side->ep, &op, &req));
	check(kcomm_wait(side->ep, &req, KCOMM_FOREVER));
}

static void by_hand(const struct side *side, bool sending, size_t len)
{
	int peer = !kcomm_rank(side->ep);

	if (sending) {
		check_cl(clEnqueueReadBuffer(side->queue, side->buffer, CL_TRUE, 0, len, side->host,
					     0, NULL, NULL));
		check(kcomm_send(side->ep, peer, 0, side->host, len));
	} else {
		check(kcomm_recv(side->ep, peer, 0, side->host, len, NULL));
		check_cl(clEnqueueWriteBuffer(side->queue, side->buffer, CL_TRUE, 0, len,
					      side->host, 0, NULL, NULL));
	}
}

static double one_way_us(const struct side *side, void (*move)(const struct side *, bool, size_t),
			 size_t len)
{
	size_t moves = 2 * (1 + 8 * KC_MIB / (len + 64 * KC_KIB));
	int64_t start_ns = kc_now_ns();

	for (size_t i = 0; i < moves; i++)
		move(side, i % 2 == (size_t)kcomm_rank(side->ep), len);
	return (double)(kc_now_ns() - start_ns) / KC_US / (double)moves;
}

int main(void)
{
	struct side side;

	open_side(&side);
	if (!kcomm_rank(side.ep))
		printf("%10s %12s %12s %6s\n", "bytes", "posted, us", "by hand, us", "ratio");
	for (size_t len = 4 * KC_KIB; len <= LEN_MAX; len *= 4) {
		double posted[SAMPLES], manual[SAMPLES];

		for (size_t i = 0; i < SAMPLES; i++) {
			posted[i] = one_way_us(&side, directly, len);
			manual[i] = one_way_us(&side, by_hand, len);
		}
		if (!kcomm_rank(side.ep))
			printf("%10zu %12.1f %12.1f %6.2f\n", len, median(posted, SAMPLES),
			       median(manual, SAMPLES),
			       median(manual, SAMPLES) / median(posted, SAMPLES));
	}
	check(kcomm_finalize(side.ep));
	return EXIT_SUCCESS;
}
