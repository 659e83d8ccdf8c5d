// SPDX-License-Identifier: MIT
/* Strides that go backwards or overlap are beyond a device, and make a box of each step. */
#include "mem/boxes.h"

#include "util/base.h"

#define PITCH_MAX INT32_MAX /* CUDA's */

/* How many steps along dimension d, each of step bytes, can join one that starts at index. */
static size_t steps(const struct kcomm_tile *tile, unsigned d, size_t index, size_t step,
		    size_t extent, size_t len)
{
	if (d >= tile->dims || tile->stride[d] < (ptrdiff_t)extent || tile->stride[d] > PITCH_MAX)
		return 1;
	return kc_min(tile->count[d] - index, len / step);
}

size_t kc_box_at(const struct kcomm_tile *tile, size_t pos, size_t len, struct kcomm_box *box)
{
	size_t index[KCOMM_TILE_DIMS] = { 0 }, skip = pos % tile->size, element = pos / tile->size;

	box->offset += skip;
	for (unsigned d = 0; d < tile->dims; d++) {
		index[d] = element % tile->count[d];
		box->offset += index[d] * tile->stride[d];
		element /= tile->count[d];
	}
	box->width = kc_min(tile->size - skip, len);
	box->rows = box->planes = 1;
	if (box->width == tile->size)
		box->rows = steps(tile, 0, index[0], box->width, box->width, len);
	box->row_pitch = box->rows > 1 ? (size_t)tile->stride[0] : box->width;
	box->plane_pitch = box->rows * box->row_pitch;
	if (box->rows > 1 && box->rows == tile->count[0] && !(tile->stride[1] % tile->stride[0]))
		box->planes =
			steps(tile, 1, index[1], box->rows * box->width, box->plane_pitch, len);
	if (box->planes > 1)
		box->plane_pitch = tile->stride[1];
	return box->width * box->rows * box->planes;
}
