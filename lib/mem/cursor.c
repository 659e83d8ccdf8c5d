// SPDX-License-Identifier: MIT
/* Walks plain, iovec, strided and staged buffers. */
#include "mem/cursor.h"

#include "mem/stage.h"
#include "mem/strided.h"

/* Small enough to stay in the first-level cache beside the data that passes through it. */
#define BOUNCE_LEN (8 * KC_KIB)

enum direction { GATHER, SCATTER };

kc_inline const struct iovec *entries_of(const struct kc_cursor *cursor)
{
	return cursor->iov.many ?: cursor->iov.few;
}

void kc_cursor_seek(struct kc_cursor *cursor, size_t pos)
{
	/* An iovec's walk catches up with a later position by itself. */
	if (cursor->layout == KC_IOVEC)
		while (pos < cursor->iov.start)
			cursor->iov.start -= entries_of(cursor)[--cursor->iov.index].iov_len;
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
	const struct iovec *entry = &entries_of(cursor)[cursor->iov.index];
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
	cursor->iov.index = entry - entries_of(cursor);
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
		const struct iovec *entries = entries_of(cursor);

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
	if (cursor->layout == KC_PLAIN && len) {
		kc_copy_out(to, cursor->base + cursor->pos, len, stores);
		cursor->pos += len;
	} else if (stores == KC_CACHED) {
		gather_cached(cursor, to, len);
	} else {
		gather_streaming(cursor, to, len);
	}
}

void kc_cursor_scatter(struct kc_cursor *cursor, const void *from, size_t len)
{
	walk(cursor, (char *)from, len, SCATTER);
}

void kc_cursor_scatter_far(struct kc_cursor *cursor, const void *from, size_t len)
{
	if (cursor->layout == KC_PLAIN && len) {
		kc_copy_piece(cursor->base + cursor->pos, from, len);
		cursor->pos += len;
	} else {
		kc_cursor_scatter(cursor, from, len);
	}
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
