/* SPDX-License-Identifier: MIT */
/*
 * heat.c's steps on an OpenCL device. The halos travel from device to device while the interior is
 * computed. Their exchange is posted before the rows that it sends exist, and starts once they do.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#define DEVICES_MAX 64

/* It computes the rows first, first + step, first + 2 * step and so on. */
static const char *kernel_source =
	"kernel void diffuse(global const double *old, global double *next, ulong width,"
	"                    ulong first, ulong step)"
	"{"
	"	ulong i = (first + get_global_id(1) * step) * width + 1 + get_global_id(0);"
	"	next[i] = (old[i - width] + old[i + width] + old[i - 1] + old[i + 1]) / 4;"
	"}";

struct gpu {
	cl_context context;
	cl_command_queue queue;
	cl_kernel kernel;
	cl_mem now, next;
	struct kcomm_device *device;
};

static void check_cl(cl_int code, const char *what)
{
	if (code != CL_SUCCESS)
		errx(EXIT_FAILURE, "cannot %s: OpenCL error %d", what, code);
}

/* The ranks on a node take the first platform's devices in turn. */
static void open_gpu(struct kcomm_ep *ep, struct gpu *gpu)
{
	cl_device_id ids[DEVICES_MAX], id;
	cl_platform_id platform;
	cl_program program;
	cl_uint count;
	cl_int code;

	check_cl(clGetPlatformIDs(1, &platform, NULL), "find a platform");
	check_cl(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, DEVICES_MAX, ids, &count),
		 "find a device");
	id = ids[kcomm_local_rank(ep) % count % DEVICES_MAX];
	gpu->context = clCreateContext(NULL, 1, &id, NULL, NULL, &code);
	check_cl(code, "make a context");
	gpu->queue = clCreateCommandQueue(gpu->context, id, 0, &code);
	check_cl(code, "make a queue");
	program = clCreateProgramWithSource(gpu->context, 1, &kernel_source, NULL, NULL);
	check_cl(clBuildProgram(program, 1, &id, NULL, NULL, NULL), "build a kernel with doubles");
	gpu->kernel = clCreateKernel(program, "diffuse", &code);
	check_cl(code, "find the kernel");
	clReleaseProgram(program);
	check(kcomm_device_open(ep, "opencl", gpu->queue, &gpu->device));
}

static void close_gpu(struct gpu *gpu)
{
	check(kcomm_device_close(gpu->device));
	clReleaseMemObject(gpu->now);
	clReleaseMemObject(gpu->next);
	clReleaseKernel(gpu->kernel);
	clReleaseCommandQueue(gpu->queue);
	clReleaseContext(gpu->context);
}

static cl_mem upload(const struct gpu *gpu, double *cells, size_t len)
{
	cl_int code;
	cl_mem buffer = clCreateBuffer(gpu->context, CL_MEM_COPY_HOST_PTR, len, cells, &code);

	check_cl(code, "allocate a band");
	return buffer;
}

static void diffuse_rows(const struct gpu *gpu, cl_ulong width, cl_ulong first, cl_ulong step,
			 size_t rows, cl_event *done)
{
	clSetKernelArg(gpu->kernel, 0, sizeof(cl_mem), &gpu->now);
	clSetKernelArg(gpu->kernel, 1, sizeof(cl_mem), &gpu->next);
	clSetKernelArg(gpu->kernel, 2, sizeof(width), &width);
	clSetKernelArg(gpu->kernel, 3, sizeof(first), &first);
	clSetKernelArg(gpu->kernel, 4, sizeof(step), &step);
	check_cl(clEnqueueNDRangeKernel(gpu->queue, gpu->kernel, 2, NULL,
					(size_t[]){ width - 2, rows }, NULL, 0, NULL, done),
		 "start the kernel");
	clFlush(gpu->queue);
}

static void post_halos(struct kcomm_ep *ep, const struct gpu *gpu, const struct band *band,
		       cl_event ready, struct kcomm_req reqs[4])
{
	const struct {
		enum kcomm_opcode opcode;
		int peer, tag;
		size_t row;
	} halos[4] = {
		{ KCOMM_OP_RECV, band->above, TAG_DOWNWARDS, 0 },
		{ KCOMM_OP_RECV, band->below, TAG_UPWARDS, band->rows + 1 },
		{ KCOMM_OP_SEND, band->above, TAG_UPWARDS, 1 },
		{ KCOMM_OP_SEND, band->below, TAG_DOWNWARDS, band->rows },
	};
	size_t len = band->width * sizeof(double);

	for (int i = 0; i < 4; i++) {
		struct kcomm_op op = { .opcode = halos[i].opcode,
				       .peer = halos[i].peer,
				       .tag = halos[i].tag,
				       .device = gpu->device,
				       .buf = gpu->now,
				       .buf_offset = halos[i].row * len,
				       .len = len,
				       .after = { gpu->device, ready } };

		check(kcomm_post(ep, &op, &reqs[i]));
	}
}

static void run_on_device(struct kcomm_ep *ep, struct band *band, size_t steps)
{
	size_t len = (band->rows + 2) * band->width * sizeof(double);
	struct kcomm_req reqs[4];
	cl_event edges;
	struct gpu gpu;

	if (!band->rows)
		return;
	open_gpu(ep, &gpu);
	gpu.now = upload(&gpu, band->now, len);
	gpu.next = upload(&gpu, band->next, len);
	check_cl(clEnqueueMarkerWithWaitList(gpu.queue, 0, NULL, &edges), "make an event");
	while (steps--) {
		cl_mem old = gpu.now;

		post_halos(ep, &gpu, band, edges, reqs);
		if (band->rows > 2)
			diffuse_rows(&gpu, band->width, 2, 1, band->rows - 2, NULL);
		check(kcomm_waitall(ep, reqs, 4, KCOMM_FOREVER));
		clReleaseEvent(edges);
		diffuse_rows(&gpu, band->width, 1, band->rows - 1, band->rows > 1 ? 2 : 1, &edges);
		gpu.now = gpu.next;
		gpu.next = old;
	}
	check_cl(clEnqueueReadBuffer(gpu.queue, gpu.now, CL_TRUE, 0, len, band->now, 0, NULL, NULL),
		 "fetch the band");
	clReleaseEvent(edges);
	close_gpu(&gpu);
}
