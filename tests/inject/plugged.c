// SPDX-License-Identifier: MIT
/* The scenario for a kind of device that has a plug-in. */
#include "inject.h"

#define ROW 64
#define ROWS 9

static uint8_t host[LARGE];

/* The bytes' seed is len. A tile leaves the gaps between its rows alone. */
static void swap(const struct accelerator *accelerator, struct kcomm_device *device, size_t len,
		 const struct kcomm_tile *tile)
{
	struct kcomm_op op = {
		.peer = OTHER, .device = device, .len = tile ? 0 : len, .tile = tile
	};
	void *out = accelerator->upload(fill(host, len, len), len), *in;
	struct kcomm_req sent, received;

	for (size_t i = 0; i < len; i++)
		host[i] = tile && i / ROW % 2 ? host[i] : 0;
	in = accelerator->upload(host, len);
	op.opcode = KCOMM_OP_SEND;
	op.buf = out;
	TRY(kcomm_post(ep, &op, &sent));
	op.opcode = KCOMM_OP_RECV;
	op.buf = in;
	TRY(kcomm_post(ep, &op, &received));
	STEP(kcomm_wait(ep, &received, KCOMM_FOREVER));
	STEP(kcomm_wait(ep, &sent, KCOMM_FOREVER));
	accelerator->download(in, host, len);
	CHECK(holds(host, len, len));
}

void use_accelerator(const struct accelerator *accelerator)
{
	struct kcomm_tile rows = {
		.size = ROW, .dims = 1, .count = { ROWS }, .stride = { 2 * ROW }
	};
	struct kcomm_device *device;
	int result;

	/* A driver that cannot be loaded is no device. */
	TRY((result = kcomm_device_open(ep, subject.name, accelerator->native, &device)) ==
			    -ENODEV ?
		    -ELIBACC :
		    result);
	swap(accelerator, device, SMALL, NULL);
	swap(accelerator, device, LARGE, NULL);
	swap(accelerator, device, 2 * ROW * ROWS, &rows);
	STEP(kcomm_device_close(device));
}
