// SPDX-License-Identifier: MIT
/* Compiles the kernels for each instruction set, and folds any number of inputs. */
#include "coll/reduce.h"

#include <string.h>

#include "coll/tree.h"

#define VECTOR_LEN 16
#define TARGET
#define NAME(name) baseline_##name
#include "coll/kernels.h"

#ifdef __x86_64__
#define VECTOR_LEN 32
#define TARGET __attribute__((target("avx2")))
#define NAME(name) avx2_##name
#include "coll/kernels.h" /* NOLINT(readability-duplicate-include): a template */

#define VECTOR_LEN 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq")))
#define NAME(name) avx512_##name
#include "coll/kernels.h" /* NOLINT(readability-duplicate-include): a template */
#endif

const uint8_t kc_type_widths[KC_TYPES] = {
	[KCOMM_I8] = 1,	 [KCOMM_U8] = 1,  [KCOMM_I16] = 2, [KCOMM_U16] = 2,
	[KCOMM_I32] = 4, [KCOMM_U32] = 4, [KCOMM_I64] = 8, [KCOMM_U64] = 8,
	[KCOMM_F32] = 4, [KCOMM_F64] = 8, [KCOMM_F16] = 2, [KCOMM_BF16] = 2,
};

const struct kc_kernels *kc_kernels_at(unsigned index)
{
#ifdef __x86_64__
	if (index == 1 && __builtin_cpu_supports("avx2"))
		return &avx2_kernels;
	if (index == 2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
	    __builtin_cpu_supports("avx512dq"))
		return &avx512_kernels;
#endif
	return index ? NULL : &baseline_kernels;
}

const struct kc_kernels *kc_kernels_best(void)
{
	unsigned index = 0;

	while (kc_kernels_at(index + 1))
		index++;
	return kc_kernels_at(index);
}

/* A part of each input, short enough for the results on the way to stay in the nearest cache. */
struct slice {
	const struct kc_reducer *reducer;
	size_t offset;
	size_t len;
};

static const char *move(char *to, const char *from, size_t len)
{
	return to == from ? to : memmove(to, from, len);
}

/*
 * Returns where the result is, which is out unless there is only one input. Results on the way go
 * to acc, so out may be any of the inputs.
 */
static const char *fold_slice(const struct slice *slice, char *out, char *acc,
			      const char *const *in, int inputs)
{
	const struct kc_reducer *reducer = slice->reducer;
	char upper[KC_ELEMENT_MAX] kc_line_aligned;
	const char *terms[KC_KERNEL_INPUTS];

	if (inputs == 1)
		return in[0] + slice->offset;
	if (reducer->kernel && kc_suits_kernel(inputs)) {
		for (int i = 0; i < inputs; i++)
			terms[i] = in[i] + slice->offset;
	} else {
		int half = kc_tree_half(inputs);

		terms[0] = fold_slice(slice, acc, acc, in, half);
		terms[1] = fold_slice(slice, upper, upper, in + half, inputs - half);
		inputs = 2;
	}
	if (reducer->kernel) {
		reducer->kernel(out, terms, inputs, slice->len);
		return out;
	}
	move(acc, terms[0], slice->len);
	reducer->combine(acc, terms[1], slice->len / reducer->width, reducer->context);
	return move(out, acc, slice->len);
}

void kc_fold_tree(const struct kc_reducer *reducer, char *out, const char *const *in, int inputs,
		  size_t len)
{
	size_t most = KC_ELEMENT_MAX - KC_ELEMENT_MAX % reducer->width;
	char acc[KC_ELEMENT_MAX] kc_line_aligned;

	for (struct slice slice = { .reducer = reducer }; slice.offset < len;
	     slice.offset += most) {
		char *to = out + slice.offset;

		slice.len = kc_min(len - slice.offset, most);
		move(to, fold_slice(&slice, to, acc, in, inputs), slice.len);
	}
}
