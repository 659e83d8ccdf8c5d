// SPDX-License-Identifier: MIT
/* Barrier, broadcast and allreduce, against a serial reference. */
#include <math.h>

#include "../floats.h"
#include "job.h"

#define MANY .ranks = { 5, 1, 2, 3, 4, 6, 7, 8, 9, 32 }
#define WORLD kcomm_world(ep)

CASE(barrier, MANY, .flags = VM)
{
	uint64_t random = rank;

	EQ(kcomm_group_failed(WORLD), -ENOENT);
	for (int64_t round = 1, rounds = scaled(100, 10000); round <= rounds; round++) {
		if (!random_below(&random, 4 * (uint64_t)ranks))
			nap(200 * USEC);
		board[rank] = round;
		OK(kcomm_barrier(WORLD));
		for (int i = 0; i < ranks; i++)
			GE(board[i], round);
	}
}

CASE(broadcast, MANY, .flags = VM)
{
	uint8_t *buf = buffer(MAX_SIZE + 16);

	OK(kcomm_broadcast(WORLD, NULL, 0, 0));
	for (size_t i = 0; i < COUNT(sizes) + 2 * (size_t)ranks; i++) {
		size_t len = sizes[i < COUNT(sizes) ? i : i % 16];
		int root = (int)i % ranks;

		poison(buf, len + 16);
		if (rank == root)
			fill(buf + 1, len, i);
		OK(kcomm_broadcast(WORLD, buf + 1, len, root));
		check_pattern(buf + 1, len, i);
		check_poison(buf + 1 + len, 15);
	}
}

static const size_t widths[] = { 1, 1, 2, 2, 4, 4, 8, 8, 4, 8 };

/* Integers as 64 bits, of which only the low ones count; floats as doubles. */
static union kcomm_value input(int of, size_t index, enum kcomm_type type, enum kcomm_reduction how)
{
	static const double specials[] = { 0.0, -0.0, INFINITY, -INFINITY, NAN, 1, -1, 2 };
	uint64_t random = index * MAX_RANKS + of, bits = random_next(&random);
	uint64_t sign = 1ULL << (8 * widths[type] - 1);
	const uint64_t extremes[] = { 0, 1, UINT64_MAX, sign, sign - 1 };

	if (type < KCOMM_F32)
		return (union kcomm_value){ index % 3 ? bits | (how == KCOMM_PROD) :
							extremes[bits % 5] };
	/* Floats that combine without rounding, so that the order cannot matter. */
	if (index % 4 == 3)
		return (union kcomm_value){ .f64 = specials[bits % (index % 8 == 3 ? 2 : 8)] };
	if (how == KCOMM_PROD)
		return (union kcomm_value){ .f64 = (bits & 1 ? -0.5 : 0.5) * (1 << bits % 3) };
	return (union kcomm_value){ .f64 = (double)(bits % 4001) / 4 - 500 };
}

static uint64_t combine_integers(uint64_t a, uint64_t b, enum kcomm_type type,
				 enum kcomm_reduction how)
{
	unsigned shift = 64 - 8 * widths[type];
	bool is_signed = type % 2 == KCOMM_I8;
	bool less =
		is_signed ? (int64_t)(a << shift) < (int64_t)(b << shift) : a << shift < b << shift;
	const uint64_t results[] = {
		[KCOMM_SUM] = a + b,	    [KCOMM_PROD] = a * b, [KCOMM_MIN] = less ? a : b,
		[KCOMM_MAX] = less ? b : a, [KCOMM_AND] = a & b,  [KCOMM_OR] = a | b,
		[KCOMM_XOR] = a ^ b,
	};

	return results[how];
}

static void store(uint8_t *at, enum kcomm_type type, union kcomm_value value)
{
	if (type == KCOMM_F32)
		value.f32 = (float)value.f64;
	memcpy(at, &value, widths[type]);
}

static bool is_nan(const uint8_t *at, enum kcomm_type type)
{
	union kcomm_value value = { 0 };

	memcpy(&value, at, widths[type]);
	return type == KCOMM_F32 ? isnan(value.f32) : type == KCOMM_F64 && isnan(value.f64);
}

static void check_element(const uint8_t *got, size_t index, enum kcomm_type type,
			  enum kcomm_reduction how)
{
	union kcomm_value total = input(0, index, type, how);
	uint8_t want[8];

	for (int i = 1; i < ranks; i++) {
		union kcomm_value value = input(i, index, type, how);

		if (type < KCOMM_F32)
			total.u64 = combine_integers(total.u64, value.u64, type, how);
		else
			total.f64 = combine_floats(total.f64, value.f64, how);
	}
	store(want, type, total);
	if (memcmp(got, want, widths[type]) && !(is_nan(got, type) && is_nan(want, type)))
		fail("element %zu is wrong for type %d, reduction %d", index, type, how);
}

/* Unaligned, and in place for odd counts. */
static void reduce(size_t count, enum kcomm_type type, enum kcomm_reduction how)
{
	size_t width = widths[type], len = count * width;
	uint8_t *area = memory_get(2 * len + 32), *in = area + count % 7;
	uint8_t *out = count % 2 ? in : in + len + 9;

	for (size_t i = 0; i < count; i++)
		store(in + i * width, type, input(rank, i + count, type, how));
	OK(kcomm_allreduce(WORLD, in, out, count, type, how));
	/* With many ranks, each checks its share. */
	for (size_t i = ranks > 9 ? rank : 0; i<count; i += ranks> 9 ? ranks : 1)
		check_element(out + i * width, i + count, type, how);
	check_poison(out + len, 8);
	memory_put(area);
}

static void reduce_every_way(size_t count)
{
	for (enum kcomm_type type = 0; type <= KCOMM_F64; type++)
		for (int how = 0; how <= (type < KCOMM_F32 ? KCOMM_XOR : KCOMM_MAX); how++)
			reduce(count, type, how);
}

CASE(allreduce, MANY, .flags = VM)
{
	OK(kcomm_allreduce(WORLD, NULL, NULL, 0, KCOMM_I32, KCOMM_SUM));
	reduce_every_way(1);
	reduce_every_way(70);
	reduce(4097, KCOMM_F32, KCOMM_MAX);
	reduce(100000, KCOMM_F64, KCOMM_SUM);
	reduce(300001, KCOMM_U8, KCOMM_SUM);
}

CASE(allreduce_every_count, .ranks = { 3 })
{
	for (size_t count = 0; count <= 257; count++)
		reduce_every_way(count);
}

/* Ranks run ahead of each other, and serve other traffic while they wait. */
CASE(mixed_with_messages, .ranks = { 4, 7 }, .variants = PLAIN | ALLOC | BACKGROUND,
     .flags = THREADS)
{
	struct kcomm_req send;

	for (int64_t round = 0; round < 40; round++) {
		int64_t value = rank == round % ranks ? round : -1;

		isend_pattern(next, round, 100 * KIB, &send);
		if (rank == round % ranks)
			expect_pattern(prev, round, 100 * KIB);
		OK(kcomm_broadcast(WORLD, &value, 8, (int)round % ranks));
		OK(kcomm_allreduce(WORLD, &value, &value, 1, KCOMM_I64, KCOMM_SUM));
		EQ(value, round * ranks);
		if (rank != round % ranks)
			expect_pattern(prev, round, 100 * KIB);
		WAIT(&send);
	}
}
