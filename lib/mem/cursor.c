// SPDX-License-Identifier: MIT
/* Walks plain, iovec, strided and staged buffers. */
#include "mem/cursor.h"

#include <stdlib.h>

#include "mem/stage.h"
#include "mem/strided.h"
#include "util/log.h"

/* Small enough to stay in the first-level cache beside the data that passes through it. */
#define BOUNCE_LEN (8 * KC_KIB)

enum direction { GATHER, SCATTER };

/* Drops empty entries and joins adjacent ones. Stores up to room runs, and counts them all. */
static size_t find_runs(const struct iovec *iov, size_t count, struct iovec *runs, size_t room)
{
	const char *end = NULL;
	size_t found = 0;

	for (size_t i = 0; i < count; i++) {
		if (!iov[i].iov_len)
			continue;
		if (iov[i].iov_base != end && found++ < room)
			runs[found - 1] = (struct iovec){ .iov_base = iov[i].iov_base };
		if (found <= room)
			runs[found - 1].iov_len += iov[i].iov_len;
		end = (const char *)iov[i].iov_base + iov[i].iov_len;
	}
	return found;
}

int kc_cursor_iovec(struct kc_cursor *cursor, const struct iovec *iov, size_t count)
{
	struct iovec first = { 0 }, *entries;
	size_t len = 0, runs;

	if (count && !iov)
		return kc_fail(-EINVAL, "the iovec array is NULL, but has %zu entries", count);
	for (size_t i = 0; i < count; i++) {
		if (iov[i].iov_len && !iov[i].iov_base)
			return kc_fail(-EINVAL, "iovec entry %zu is NULL, but has %zu bytes", i,
				       iov[i].iov_len);
		if (__builtin_add_overflow(len, iov[i].iov_len, &len) || len > PTRDIFF_MAX)
			return kc_fail(-EINVAL, "the iovec's length overflows %zd at entry %zu",
				       SSIZE_MAX, i);
	}

	runs = find_runs(iov, count, &first, 1);
	kc_cursor_plain(cursor, first.iov_base, len);
	if (runs <= 1)
		return 0;

	entries = malloc(runs * sizeof(*entries));
	if (!entries)
		return kc_fail_errno("copy an iovec array");
	find_runs(iov, count, entries, runs);
	cursor->layout = KC_IOVEC;
	cursor->iov.entries = entries;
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
		free(cursor->iov.entries);
	else if (cursor->layout == KC_STAGED)
		kc_stage_destroy(cursor->stage);
	cursor->layout = KC_PLAIN;
}

void kc_cursor_seek(struct kc_cursor *cursor, size_t pos)
{
	/* An iovec's walk catches up with a later position by itself. */
	if (cursor->layout == KC_IOVEC)
		while (pos < cursor->iov.start)
			cursor->iov.start -= cursor->iov.entries[--cursor->iov.index].iov_len;
	cursor->pos = pos;
}

kc_inline void move(char *buffer, char *flat, size_t len, enum direction direction)
{
	if (direction == GATHER)
		kc_copy(flat, buffer, len);
	else
		kc_copy(buffer, flat, len);
}

kc_inline void walk_iovec(struct kc_cursor *cursor, char *flat, size_t len,
			  enum direction direction)
{
	const struct iovec *entry = &cursor->iov.entries[cursor->iov.index];
	size_t skip = cursor->pos - cursor->iov.start;

	cursor->pos += len;
	while (len) {
		size_t piece;

		for (; skip >= entry->iov_len; entry++)
			skip -= entry->iov_len;
		piece = kc_min(len, entry->iov_len - skip);
		move((char *)entry->iov_base + skip, flat, piece, direction);
		skip += piece;
		flat += piece;
		len -= piece;
	}
	cursor->iov.index = entry - cursor->iov.entries;
	cursor->iov.start = cursor->pos - skip;
}

/* An element of a tile: its indices, and its distance in bytes from the base. */
struct place {
	size_t index[KCOMM_TILE_DIMS];
	ptrdiff_t offset;
};

kc_inline struct place place_of(const struct kcomm_tile *tile, size_t element)
{
	struct place place = { 0 };

	for (unsigned d = 0; element; d++) {
		place.index[d] = element % tile->count[d];
		place.offset += (ptrdiff_t)place.index[d] * tile->stride[d];
		element /= tile->count[d];
	}
	return place;
}

/* Moves on by steps elements, no further than the end of the first dimension. */
kc_inline void advance(const struct kcomm_tile *tile, struct place *place, size_t steps)
{
	for (unsigned d = 0; d < tile->dims; d++, steps = 1) {
		if (place->index[d] + steps < tile->count[d]) {
			place->index[d] += steps;
			place->offset += (ptrdiff_t)steps * tile->stride[d];
			return;
		}
		place->offset -= (ptrdiff_t)place->index[d] * tile->stride[d];
		place->index[d] = 0;
	}
}

/* The end of an element already begun, then whole ones a row at a time, then a last part. */
kc_inline void walk_tile(struct kc_cursor *cursor, char *flat, size_t len, enum direction direction)
{
	const struct kcomm_tile *tile = &cursor->tile;
	size_t size = tile->size, skip = cursor->pos % size;
	struct place place = place_of(tile, cursor->pos / size);
	char *base = cursor->base;

	cursor->pos += len;
	if (skip) {
		size_t piece = kc_min(len, size - skip);

		move(base + place.offset + skip, flat, piece, direction);
		advance(tile, &place, 1);
		flat += piece;
		len -= piece;
	}
	for (size_t whole = len / size, row; whole; whole -= row) {
		char *first = base + place.offset;

		row = kc_min(whole, tile->count[0] - place.index[0]);
		if (direction == GATHER)
			kc_copy_strided(flat, (ptrdiff_t)size, first, tile->stride[0], size, row);
		else
			kc_copy_strided(first, tile->stride[0], flat, (ptrdiff_t)size, size, row);
		advance(tile, &place, row);
		flat += row * size;
		len -= row * size;
	}
	if (len)
		move(base + place.offset, flat, len, direction);
}

size_t kc_cursor_run(struct kc_cursor *cursor, char **at)
{
	size_t skip = cursor->pos, len = cursor->len;
	char *start = cursor->base;

	if (cursor->layout == KC_TILE) {
		len = cursor->tile.size;
		skip %= len;
		start += place_of(&cursor->tile, cursor->pos / len).offset;
	} else if (cursor->layout == KC_IOVEC) {
		const struct iovec *entries = cursor->iov.entries;

		while (cursor->pos - cursor->iov.start >= entries[cursor->iov.index].iov_len)
			cursor->iov.start += entries[cursor->iov.index++].iov_len;
		skip -= cursor->iov.start;
		start = entries[cursor->iov.index].iov_base;
		len = entries[cursor->iov.index].iov_len;
	} else if (cursor->layout == KC_STAGED) {
		len = cursor->stage->window;
		skip %= len;
		start = cursor->stage->pinned->host;
	}
	*at = start + skip;
	return len - skip;
}

size_t kc_cursor_inside(struct kc_cursor *cursor, const char *low, const char *high)
{
	const struct kcomm_tile *tile = &cursor->tile;
	char *at;
	size_t len = kc_cursor_run(cursor, &at), more;

	if (cursor->layout != KC_TILE || at + len > high || at + len - tile->size < low)
		return kc_min(len, high - at);
	more = tile->count[0] - 1 - cursor->pos / tile->size % tile->count[0];
	if (tile->stride[0] > 0)
		more = kc_min(more, (high - (at + len)) / tile->stride[0]);
	else if (tile->stride[0] < 0)
		more = kc_min(more, (at + len - tile->size - low) / -tile->stride[0]);
	return len + more * tile->size;
}

static kc_noinline void walk_staged(struct kc_cursor *cursor, char *flat, size_t len,
				    enum direction direction)
{
	size_t end = cursor->pos + len;

	for (size_t piece; cursor->pos < end && kc_stage_open(cursor->stage); flat += piece) {
		char *at;

		piece = kc_min(end - cursor->pos, kc_cursor_run(cursor, &at));
		move(at, flat, piece, direction);
		cursor->pos += piece;
	}
	cursor->pos = end;
}

kc_inline void walk(struct kc_cursor *cursor, char *flat, size_t len, enum direction direction)
{
	if (!len)
		return;
	if (cursor->layout == KC_TILE) {
		walk_tile(cursor, flat, len, direction);
	} else if (cursor->layout == KC_IOVEC) {
		walk_iovec(cursor, flat, len, direction);
	} else if (cursor->layout == KC_STAGED) {
		walk_staged(cursor, flat, len, direction);
	} else {
		cursor->pos += len;
		move(cursor->base + cursor->pos - len, flat, len, direction);
	}
}

static void gather_cached(struct kc_cursor *cursor, char *to, size_t len)
{
	walk(cursor, to, len, GATHER);
}

/* Non-temporal stores pay only for whole lines, so scattered bytes are lined up first. */
static kc_noinline void gather_streaming(struct kc_cursor *cursor, char *to, size_t len)
{
	char bounce[BOUNCE_LEN] kc_line_aligned;

	for (size_t piece; len; len -= piece, to += piece) {
		piece = kc_min(len, BOUNCE_LEN - (uintptr_t)to % KC_LINE);
		gather_cached(cursor, bounce, piece);
		kc_copy_streaming(to, bounce, piece);
	}
}

void kc_cursor_gather(struct kc_cursor *cursor, void *to, size_t len, enum kc_stores stores)
{
	if (stores == KC_CACHED || !len) {
		gather_cached(cursor, to, len);
	} else if (cursor->layout == KC_PLAIN) {
		kc_copy_streaming(to, cursor->base + cursor->pos, len);
		cursor->pos += len;
	} else {
		gather_streaming(cursor, to, len);
	}
}

void kc_cursor_scatter(struct kc_cursor *cursor, const void *from, size_t len)
{
	walk(cursor, (char *)from, len, SCATTER);
}

static kc_noinline void copy_bounced(struct kc_cursor *to, struct kc_cursor *from, size_t len)
{
	char bounce[BOUNCE_LEN] kc_line_aligned;

	for (size_t piece; len; len -= piece) {
		piece = kc_min(len, BOUNCE_LEN);
		gather_cached(from, bounce, piece);
		kc_cursor_scatter(to, bounce, piece);
	}
}

/* Tiles whose elements line up, such as a face and the halo that it fills, need one pass. */
static bool in_step(const struct kc_cursor *a, const struct kc_cursor *b)
{
	return a->layout == KC_TILE && b->layout == KC_TILE && a->tile.size == b->tile.size &&
	       a->pos % a->tile.size == b->pos % b->tile.size;
}

static void copy_in_step(struct kc_cursor *to, struct kc_cursor *from, size_t len)
{
	size_t size = to->tile.size, head = kc_min(len, (size - to->pos % size) % size);
	size_t whole = (len - head) / size;
	struct place target, source;

	copy_bounced(to, from, head);
	target = place_of(&to->tile, whole ? to->pos / size : 0);
	source = place_of(&from->tile, whole ? from->pos / size : 0);
	to->pos += whole * size;
	from->pos += whole * size;
	for (size_t left = whole, row; left; left -= row) {
		row = kc_min(left, kc_min(to->tile.count[0] - target.index[0],
					  from->tile.count[0] - source.index[0]));
		kc_copy_strided(to->base + target.offset, to->tile.stride[0],
				from->base + source.offset, from->tile.stride[0], size, row);
		advance(&to->tile, &target, row);
		advance(&from->tile, &source, row);
	}
	copy_bounced(to, from, len - head - whole * size);
}

void kc_cursor_copy(struct kc_cursor *to, struct kc_cursor *from, size_t len)
{
	if (!len)
		return;
	if (to->layout == KC_PLAIN) {
		gather_cached(from, to->base + to->pos, len);
		to->pos += len;
	} else if (from->layout == KC_PLAIN) {
		kc_cursor_scatter(to, from->base + from->pos, len);
		from->pos += len;
	} else if (in_step(to, from)) {
		copy_in_step(to, from, len);
	} else {
		copy_bounced(to, from, len);
	}
}
