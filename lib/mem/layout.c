// SPDX-License-Identifier: MIT
/* Checks the description of a buffer, and makes the simplest cursor that covers it. */
#include <stdlib.h>

#include "mem/cursor.h"
#include "mem/stage.h"
#include "util/log.h"

/* Drops empty entries and joins adjacent ones. Returns how many are left, or 0 if more than room. */
kc_inline size_t find_runs(const struct iovec *iov, size_t count, struct iovec *runs, size_t room)
{
	const char *end = NULL;
	size_t found = 0;

	for (const struct iovec *entry = iov; entry < iov + count; entry++) {
		if (!entry->iov_len)
			continue;
		if (entry->iov_base == end)
			runs[found - 1].iov_len += entry->iov_len;
		else if (found < room)
			runs[found++] = *entry;
		else
			return 0;
		end = (const char *)entry->iov_base + entry->iov_len;
	}
	return found;
}

int kc_cursor_iovec(struct kc_cursor *cursor, const struct iovec *iov, size_t count)
{
	struct iovec *few = cursor->iov.few;
	size_t len = 0, runs;

	if (count && !iov)
		return kc_fail(-EINVAL, "the iovec array is NULL, but has %zu entries", count);
	for (size_t i = 0; i < count; i++) {
		if (unlikely(!iov[i].iov_base && iov[i].iov_len))
			return kc_fail(-EINVAL, "iovec entry %zu is NULL, but has %zu bytes", i,
				       iov[i].iov_len);
		if (__builtin_add_overflow(len, iov[i].iov_len, &len) || len > PTRDIFF_MAX)
			return kc_fail(-EINVAL, "the iovec's length overflows %zd at entry %zu",
				       SSIZE_MAX, i);
	}

	few[0].iov_base = NULL;
	runs = find_runs(iov, count, few, ARRAY_SIZE(cursor->iov.few));
	kc_cursor_plain(cursor, few[0].iov_base, len);
	if (!len || runs == 1)
		return 0;
	cursor->iov.many = NULL;
	if (!runs) {
		cursor->iov.many = malloc(count * sizeof(*few));
		if (!cursor->iov.many)
			return kc_fail_errno("copy an iovec array");
		find_runs(iov, count, cursor->iov.many, count);
	}
	cursor->layout = KC_IOVEC;
	cursor->iov.index = 0;
	cursor->iov.start = 0;
	return 0;
}

int kc_tile_measure(const struct kcomm_tile *tile, size_t *len, size_t *below, size_t *above)
{
	size_t bytes = tile->size, down = 0, up = tile->size;
	bool empty = !tile->size, overflow = false;

	if (tile->dims < 1 || tile->dims > KCOMM_TILE_DIMS)
		return kc_fail(-EINVAL, "a tile has 1 to %d dimensions, not %u", KCOMM_TILE_DIMS,
			       tile->dims);
	for (unsigned d = 0; d < tile->dims; d++) {
		bool backwards = tile->stride[d] < 0;
		size_t step = backwards ? -(size_t)tile->stride[d] : (size_t)tile->stride[d], span;

		empty |= !tile->count[d];
		overflow |= __builtin_mul_overflow(bytes, tile->count[d], &bytes);
		overflow |= __builtin_mul_overflow(step, tile->count[d] - 1, &span);
		if (backwards)
			overflow |= __builtin_add_overflow(down, span, &down);
		else
			overflow |= __builtin_add_overflow(up, span, &up);
	}
	if (empty)
		bytes = down = up = 0;
	else if (overflow || (bytes | down | up) > PTRDIFF_MAX || down + up > PTRDIFF_MAX)
		return kc_fail(-EINVAL, "the tile's counts and strides overflow the address space");
	*len = bytes;
	*below = down;
	*above = up;
	return 0;
}

/* The same bytes in the fewest dimensions and the longest elements. None means contiguous. */
static void simplify_tile(struct kcomm_tile *out, const struct kcomm_tile *in)
{
	size_t next = in->size; /* the stride that would continue what is there so far */

	*out = (struct kcomm_tile){ .size = in->size };
	for (unsigned d = 0; d < in->dims; d++) {
		if (in->count[d] == 1)
			continue;
		if ((size_t)in->stride[d] != next) {
			out->count[out->dims] = in->count[d];
			out->stride[out->dims++] = in->stride[d];
		} else if (out->dims) {
			out->count[out->dims - 1] *= in->count[d];
		} else {
			out->size *= in->count[d];
		}
		next = in->stride[d] * in->count[d];
	}
}

int kc_cursor_tile(struct kc_cursor *cursor, const void *base, const struct kcomm_tile *tile)
{
	size_t len, below, above;
	int err = kc_tile_measure(tile, &len, &below, &above);

	if (err)
		return err;
	if (len && !base)
		return kc_fail(-EINVAL, "the tile's buffer is NULL, but it has %zu bytes", len);
	kc_cursor_plain(cursor, base, len);
	if (!len)
		return 0;
	simplify_tile(&cursor->tile, tile);
	if (cursor->tile.dims)
		cursor->layout = KC_TILE;
	return 0;
}

int kc_cursor_stage(struct kc_cursor *cursor, struct kcomm_device *device, size_t offset,
		    unsigned flags)
{
	const struct kcomm_tile *tile = cursor->layout == KC_TILE ? &cursor->tile : NULL;
	size_t len, below = 0, above = cursor->len;
	struct kc_stage *stage;

	if (!cursor->len)
		return 0;
	if (tile)
		kc_tile_measure(tile, &len, &below, &above);
	if (offset < below || offset > PTRDIFF_MAX - above)
		return kc_fail(-EINVAL, "from offset %zu, the bytes reach outside any buffer",
			       offset);
	stage = kc_stage_create(device, cursor->base, offset, tile, cursor->len, flags);
	if (!stage)
		return -ENOMEM;
	cursor->layout = KC_STAGED;
	cursor->stage = stage;
	return 0;
}

void kc_cursor_release(struct kc_cursor *cursor)
{
	if (cursor->layout == KC_IOVEC)
		free(cursor->iov.many);
	else if (cursor->layout == KC_STAGED)
		kc_stage_destroy(cursor->stage);
	cursor->layout = KC_PLAIN;
}
