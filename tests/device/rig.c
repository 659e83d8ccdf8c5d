// SPDX-License-Identifier: MIT
/* Chooses the device, and puts random layouts on it. */
#include "rig.h"

const struct rig *rig;
struct kcomm_device *device;

void open_device(void)
{
	const char *kind = getenv("TEST_DEVICE") ?: "mock";

	rig = !strcmp(kind, "opencl") ? &opencl_rig : !strcmp(kind, "cuda") ? &cuda_rig : &mock_rig;
	if (!rig)
		skip("kcomm was built without OpenCL");
	device = rig->open();
}

void place(struct placed *placed, bool on_device, enum shape shape, size_t len, uint64_t seed,
	   uint64_t *random)
{
	struct layout *layout = &placed->layout;

	/* A random tile can make a copy of every few bytes, which a real device takes minutes over. */
	if (shape == SHAPE_TILE && rig != &mock_rig && len > 8 * KIB)
		layout_make_block(layout, len, random);
	else
		layout_make(layout, shape, len, random);
	if (seed)
		layout_fill(layout, seed);
	placed->buf = on_device ? rig->upload(layout->area, layout->area_len) : NULL;
}

struct kcomm_op *use(const struct placed *placed, struct kcomm_op *op)
{
	layout_use(&placed->layout, op);
	if (placed->buf) {
		op->device = device;
		op->buf = placed->buf;
		op->buf_offset = placed->layout.origin;
	}
	return op;
}

void expect(struct placed *placed, size_t len, uint64_t seed)
{
	if (placed->buf)
		rig->download(placed->buf, placed->layout.area, placed->layout.area_len);
	layout_check(&placed->layout, len, seed);
	layout_free(&placed->layout);
}
