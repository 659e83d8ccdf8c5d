// SPDX-License-Identifier: MIT
/* The cursor, against a list of every byte's place. */
#include "mem/cursor.h"

#include "unit.h"

#define MAX_LEN (40 * KC_KIB)
#define MAX_SPAN (512 * KC_KIB)
#define MARGIN 64

/* A random layout in memory, and what memory should hold. */
struct model {
	struct kc_cursor cursor;
	uint8_t *memory, *expected;
	size_t span;
	size_t len;
	uint32_t places[MAX_LEN];
};

static void fill(uint8_t *bytes, size_t len)
{
	uint32_t state = unit_random(UINT32_MAX);

	for (size_t i = 0; i < len; i++)
		bytes[i] = (state = state * 1664525 + 1013904223) >> 24;
}

static void allocate(struct model *model, size_t span)
{
	model->span = span + 2 * MARGIN;
	model->memory = malloc(model->span);
	model->expected = malloc(model->span);
	fill(model->memory, model->span);
	memcpy(model->expected, model->memory, model->span);
}

static size_t random_size(void)
{
	if (unit_random(2))
		return (size_t)1 << unit_random(13);
	return 1 + unit_random((size_t)8 << unit_random(9));
}

/* Elements never overlap, but dimensions adjoin, run backwards and come in any order. */
static void make_tile(struct model *model, size_t size)
{
	struct kcomm_tile tile = { .size = size, .dims = 1 + unit_random(4) };
	size_t span = tile.size, base = MARGIN, first = unit_random(2) * unit_random(tile.dims);

	model->len = tile.size;
	for (unsigned i = 0; i < tile.dims; i++) {
		unsigned d = (first + i) % tile.dims;
		size_t step = span + (unit_random(3) ? unit_random(2) * 4096 + unit_random(20) : 0);
		size_t most = kc_max(kc_min(MAX_LEN / model->len, MAX_SPAN / step), 1);

		tile.count[d] = 1 + unit_random(kc_min(most, unit_random(3) ? 7 : 300));
		tile.stride[d] = unit_random(4) ? (ptrdiff_t)step : -(ptrdiff_t)step;
		if (tile.stride[d] < 0)
			base += step * (tile.count[d] - 1);
		model->len *= tile.count[d];
		span = step * tile.count[d];
	}
	for (size_t pos = 0; pos < model->len; pos++) {
		size_t element = pos / tile.size, place = base + pos % tile.size;

		for (unsigned d = 0; d < tile.dims; element /= tile.count[d++])
			place += element % tile.count[d] * tile.stride[d];
		model->places[pos] = place;
	}
	allocate(model, span);
	CU_ASSERT_EQUAL_FATAL(kc_cursor_tile(&model->cursor, model->memory + base, &tile), 0);
}

static void make_iovec(struct model *model)
{
	size_t count = unit_random(10), place = MARGIN;
	struct iovec iov[10];

	allocate(model, MAX_LEN + 100);
	model->len = 0;
	for (size_t i = 0; i < count; i++) {
		size_t len = unit_random(4) ? random_size() : 0;

		place += unit_random(2) * unit_random(10);
		iov[i] = (struct iovec){ len ? model->memory + place : NULL, len };
		while (len--)
			model->places[model->len++] = place++;
	}
	CU_ASSERT_EQUAL_FATAL(kc_cursor_iovec(&model->cursor, iov, count), 0);
}

static void make(struct model *model, size_t element_size)
{
	if (unit_random(4))
		make_tile(model, element_size);
	else
		make_iovec(model);
	CU_ASSERT_EQUAL_FATAL(model->cursor.len, model->len);
}

static void check_and_free(struct model *model)
{
	CU_ASSERT(!memcmp(model->memory, model->expected, model->span));
	kc_cursor_release(&model->cursor);
	free(model->memory);
	free(model->expected);
}

/* Sometimes moves the cursor; returns a length that fits after it. */
static size_t next_piece(struct model *model)
{
	size_t left;

	if (model->cursor.pos == model->len || !unit_random(4))
		kc_cursor_seek(&model->cursor, unit_random(2) * unit_random(model->len + 1));
	left = model->len - model->cursor.pos;
	return unit_random(3) ? unit_random(kc_min(left, (size_t)1 << unit_random(16)) + 1) : left;
}

static void check_gather(struct model *model)
{
	static uint8_t flat[MAX_LEN + 2 * MARGIN], expected[sizeof(flat)];
	size_t len = next_piece(model), pos = model->cursor.pos, skew = unit_random(MARGIN);

	for (size_t i = 0; i < len; i++)
		expected[skew + i] = model->expected[model->places[pos + i]];
	kc_cursor_gather(&model->cursor, flat + skew, len,
			 unit_random(2) ? KC_CACHED : KC_STREAMING);
	CU_ASSERT_FATAL(!memcmp(flat, expected, skew + len + MARGIN));
	CU_ASSERT_EQUAL(model->cursor.pos, pos + len);
}

static void check_scatter(struct model *model)
{
	static uint8_t flat[MAX_LEN];
	size_t len = next_piece(model), pos = model->cursor.pos;

	fill(flat, len);
	for (size_t i = 0; i < len; i++)
		model->expected[model->places[pos + i]] = flat[i];
	kc_cursor_scatter(&model->cursor, flat, len);
	CU_ASSERT_EQUAL(model->cursor.pos, pos + len);
}

static void check_copy(struct model *to, struct model *from)
{
	size_t len = kc_min(next_piece(to), next_piece(from));
	size_t to_pos = to->cursor.pos, from_pos = from->cursor.pos;

	for (size_t i = 0; i < len; i++)
		to->expected[to->places[to_pos + i]] = from->expected[from->places[from_pos + i]];
	kc_cursor_copy(&to->cursor, &from->cursor, len);
	CU_ASSERT(to->cursor.pos == to_pos + len && from->cursor.pos == from_pos + len);
}

TEST(cursor, random_layouts_in_random_pieces)
{
	static struct model a, b;

	for (size_t round = 0; round < unit_rounds(1000); round++) {
		size_t size = random_size();

		make(&a, size);
		make(&b, unit_random(2) ? size : random_size());
		for (int step = 0; step < 5; step++) {
			check_copy(&a, &b);
			check_scatter(&a);
			check_gather(&a);
			check_copy(&b, &a);
			check_gather(&b);
		}
		check_and_free(&a);
		check_and_free(&b);
	}
}

TEST(cursor, contiguous_layouts_become_plain)
{
	char bytes[48];
	struct iovec iov[] = { { bytes, 8 }, { NULL, 0 }, { bytes + 8, 40 } };
	struct kcomm_tile tile = { 4, 3, { 3, 1, 4 }, { 4, 999, 12 } };
	struct kc_cursor cursor;

	CU_ASSERT(!kc_cursor_iovec(&cursor, iov, 3) && cursor.layout == KC_PLAIN);
	CU_ASSERT(!kc_cursor_tile(&cursor, bytes, &tile) && cursor.layout == KC_PLAIN);
	CU_ASSERT_EQUAL(cursor.len, 48);
	tile.count[1] = 0;
	CU_ASSERT(!kc_cursor_tile(&cursor, NULL, &tile) && !cursor.len);
	CU_ASSERT(!kc_cursor_iovec(&cursor, NULL, 0) && !cursor.len);
}

TEST(cursor, copies_are_exact_at_every_length_and_alignment)
{
	static uint8_t from[2400], to[2400], want[2400];

	for (size_t i = 0; i < sizeof(from); i++)
		from[i] = 1 + i % 251;
	for (size_t len = 0; len < 2200; len += len < 200 || len > 2040 ? 1 : 61) {
		for (size_t skew = 0; skew <= KC_LINE; skew++) {
			memset(to, 0, sizeof(to));
			memset(want, 0, sizeof(want));
			memcpy(want + skew, from + len % 7, len);
			kc_copy(to + skew, from + len % 7, len);
			CU_ASSERT_FATAL(!memcmp(to, want, sizeof(to)));
		}
	}
}

TEST(cursor, a_zero_stride_repeats)
{
	struct kcomm_tile tile = { 2, 2, { 2, 2 }, { 0, 0 } };
	struct kc_cursor cursor;
	char flat[9] = "";

	CU_ASSERT_EQUAL_FATAL(kc_cursor_tile(&cursor, "ab", &tile), 0);
	kc_cursor_gather(&cursor, flat, 8, KC_CACHED);
	CU_ASSERT_STRING_EQUAL(flat, "abababab");
}

TEST(cursor, a_tile_is_measured)
{
	struct kcomm_tile tile = { 8, 2, { 3, 5 }, { 100, -1000 } };
	size_t len, below, above;

	CU_ASSERT_EQUAL_FATAL(kc_tile_measure(&tile, &len, &below, &above), 0);
	CU_ASSERT(len == 120 && below == 4000 && above == 208);
}

TEST(cursor, malformed_layouts_are_refused)
{
	const struct kcomm_tile huge[] = {
		{ 8, 2, { (size_t)1 << 32, (size_t)1 << 32 }, { 0, 0 } },
		{ 8, 1, { 3 }, { PTRDIFF_MAX } },
		{ 8, 1, { 2 }, { PTRDIFF_MIN } },
		{ 1, 2, { 2, 2 }, { PTRDIFF_MAX - 1, -PTRDIFF_MAX } },
	};
	struct kcomm_tile tile = { 8, 0, { 2 }, { 16 } };
	struct iovec iov[] = { { &tile, SIZE_MAX / 2 }, { &tile, SIZE_MAX / 2 }, { NULL, 1 } };
	struct kc_cursor cursor;

	for (size_t i = 0; i < ARRAY_SIZE(huge); i++)
		ASSERT_FAILS(kc_cursor_tile(&cursor, &tile, &huge[i]), -EINVAL, "overflow");
	ASSERT_FAILS(kc_cursor_tile(&cursor, &tile, &tile), -EINVAL, "not 0");
	tile.dims = 5;
	ASSERT_FAILS(kc_cursor_tile(&cursor, &tile, &tile), -EINVAL, "not 5");
	tile.dims = 1;
	ASSERT_FAILS(kc_cursor_tile(&cursor, NULL, &tile), -EINVAL, "NULL");
	ASSERT_FAILS(kc_cursor_iovec(&cursor, iov, 2), -EINVAL, "overflow");
	ASSERT_FAILS(kc_cursor_iovec(&cursor, iov + 2, 1), -EINVAL, "entry 0 is NULL");
	ASSERT_FAILS(kc_cursor_iovec(&cursor, NULL, 1), -EINVAL, "NULL");
}
