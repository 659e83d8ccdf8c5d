// SPDX-License-Identifier: MIT
/* Random plain, iovec and tiled buffers, and the simplest reading of what each one means. */
#include "../job.h"

#define MARGIN 64

/* A random divisor of *rest up to limit, which is taken out of it. */
static size_t take_factor(size_t *rest, size_t limit, uint64_t *random)
{
	size_t factor = 1 + random_below(random, limit);

	while (*rest % factor)
		factor--;
	*rest /= factor;
	return factor;
}

/* Returns how many bytes it spans. */
static size_t make_tile(struct layout *layout, uint64_t *random)
{
	struct kcomm_tile *tile = &layout->tile;
	size_t rest = layout->len, span;

	tile->size = span = take_factor(&rest, 48, random);
	tile->dims = 1 + random_below(random, KCOMM_TILE_DIMS);
	for (unsigned d = 0; d < tile->dims; d++) {
		size_t stride = span + random_below(random, 3);
		size_t count = d + 1 < tile->dims ? take_factor(&rest, 20, random) : rest;

		tile->count[d] = count;
		tile->stride[d] = (ptrdiff_t)stride;
		if (layout->len && random_below(random, 3) == 0) {
			tile->stride[d] = -tile->stride[d];
			layout->origin += (count - 1) * stride;
		}
		span = count * stride;
	}
	return span;
}

/* The entries run from the end of the area to its start, and a third of them are empty. */
static void make_iov(struct layout *layout, uint64_t *random)
{
	uint8_t *end = layout->area + layout->area_len - MARGIN;
	size_t rest = layout->len;

	for (size_t i = 0; i < COUNT(layout->iov); i++) {
		size_t len = random_below(random, 3) ? random_below(random, rest / 2 + 1) : 0;

		len = i == COUNT(layout->iov) - 2 ? rest : len;
		end -= len + random_below(random, 4);
		layout->iov[i] = (struct iovec){ len ? end : NULL, len };
		rest -= len;
	}
}

void layout_make(struct layout *layout, enum shape shape, size_t len, uint64_t *random)
{
	size_t origin = MARGIN + random_below(random, MARGIN);

	*layout = (struct layout){ .shape = shape, .len = len, .origin = origin };
	layout->area_len =
		origin + (shape == SHAPE_TILE ? make_tile(layout, random) : len) + MARGIN;
	layout->area = memory_get(layout->area_len);
	if (shape == SHAPE_IOV)
		make_iov(layout, random);
}

void layout_make_block(struct layout *layout, size_t len, uint64_t *random)
{
	size_t size = take_factor(&len, 300, random), planes = take_factor(&len, 20, random);
	size_t row = size + 1 + random_below(random, 3), plane = row * (len + 1);

	*layout = (struct layout){
		.shape = SHAPE_TILE,
		.len = size * len * planes,
		.origin = MARGIN + random_below(random, MARGIN),
		.tile = { size, 2, { len, planes }, { (ptrdiff_t)row, (ptrdiff_t)plane } },
	};
	layout->area_len = layout->origin + plane * planes + MARGIN;
	layout->area = memory_get(layout->area_len);
}

void layout_free(struct layout *layout)
{
	memory_put(layout->area);
}

struct kcomm_op *layout_use(const struct layout *layout, struct kcomm_op *op)
{
	if (layout->shape == SHAPE_IOV) {
		op->iov = layout->iov;
		op->len = COUNT(layout->iov);
		return op;
	}
	op->buf = layout->area + layout->origin;
	if (layout->shape == SHAPE_TILE)
		op->tile = &layout->tile;
	else
		op->len = layout->len;
	return op;
}

/* The length of the layout's piece number index, and its offset in the area. */
static size_t piece(const struct layout *layout, size_t index, size_t *offset)
{
	*offset = layout->origin;
	if (layout->shape == SHAPE_PLAIN)
		return layout->len;
	if (layout->shape == SHAPE_IOV) {
		if (layout->iov[index].iov_len)
			*offset = (uint8_t *)layout->iov[index].iov_base - layout->area;
		return layout->iov[index].iov_len;
	}
	for (unsigned d = 0; d < layout->tile.dims; d++) {
		*offset += index % layout->tile.count[d] * layout->tile.stride[d];
		index /= layout->tile.count[d];
	}
	return layout->tile.size;
}

static void scatter(const struct layout *layout, uint8_t *area, size_t len, uint64_t seed)
{
	uint8_t *bytes = malloc(len + 1);

	CHECK(bytes);
	fill(bytes, len, seed);
	for (size_t index = 0, done = 0; done < len; index++) {
		size_t offset, part = piece(layout, index, &offset);

		part = part < len - done ? part : len - done;
		memcpy(area + offset, bytes + done, part);
		done += part;
	}
	free(bytes);
}

void layout_fill(const struct layout *layout, uint64_t seed)
{
	scatter(layout, layout->area, layout->len, seed);
}

void layout_check(const struct layout *layout, size_t len, uint64_t seed)
{
	uint8_t *want = malloc(layout->area_len);

	CHECK(want);
	poison(want, layout->area_len);
	scatter(layout, want, len, seed);
	check_same(layout->area, want, layout->area_len);
	free(want);
}
