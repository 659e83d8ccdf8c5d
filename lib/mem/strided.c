// SPDX-License-Identifier: MIT
/*
 * Copies evenly spaced elements, with a loop for each class of size. Beyond the first-level
 * cache these run at the rate that lines arrive, and software prefetching does not raise it.
 */
#include "mem/strided.h"

#include "mem/copy.h"

/* From here on, memcpy() repays its call. */
#define LONG_ROW 1024

typedef char half_line __attribute__((vector_size(KC_LINE / 2), aligned(1), may_alias));

struct run {
	char *to;
	const char *from;
	ptrdiff_t to_step, from_step;
	size_t count;
};

kc_inline void next(struct run *run)
{
	run->to += run->to_step;
	run->from += run->from_step;
	run->count--;
}

kc_inline void copy_exact(struct run run, size_t size)
{
#pragma GCC unroll 4
	for (; run.count; next(&run))
		memcpy(run.to, run.from, size);
}

/* For sizes from part to twice that: two moves, which may overlap. */
kc_inline void copy_ends(struct run run, size_t size, size_t part)
{
	for (; run.count; next(&run)) {
		memcpy(run.to, run.from, part);
		memcpy(run.to + size - part, run.from + size - part, part);
	}
}

kc_inline void copy_line(char *to, const char *from)
{
	half_line low = ((const half_line *)from)[0], high = ((const half_line *)from)[1];

	((half_line *)to)[0] = low;
	((half_line *)to)[1] = high;
}

kc_inline void copy_rows(struct run run, size_t size)
{
	size_t last = size - KC_LINE;

	for (; run.count; next(&run)) {
		for (size_t at = 0; at < last; at += KC_LINE)
			copy_line(run.to + at, run.from + at);
		copy_line(run.to + last, run.from + last);
	}
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void copy_rows_avx2(struct run run, size_t size)
{
	copy_rows(run, size);
}
#endif

kc_inline void copy_large(struct run run, size_t size)
{
	if (size >= LONG_ROW)
		for (; run.count; next(&run))
			memcpy(run.to, run.from, size);
#ifdef __x86_64__
	else if (__builtin_cpu_supports("avx2"))
		copy_rows_avx2(run, size);
#endif
	else
		copy_rows(run, size);
}

void kc_copy_strided(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
		     size_t size, size_t count)
{
	struct run run = { to, from, to_step, from_step, count };

	if (size == 8)
		copy_exact(run, 8);
	else if (size >= KC_LINE)
		copy_large(run, size);
	else if (size > 32)
		copy_ends(run, size, 32);
	else if (size > 16)
		copy_ends(run, size, 16);
	else if (size == 16)
		copy_exact(run, 16);
	else if (size > 8)
		copy_ends(run, size, 8);
	else if (size > 4)
		copy_ends(run, size, 4);
	else if (size == 4)
		copy_exact(run, 4);
	else if (size > 1)
		copy_ends(run, size, 2);
	else
		copy_exact(run, 1);
}
