// SPDX-License-Identifier: MIT
/* Compiles the kernels for each instruction set, and runs the caller's own reductions. */
#include "coll/reduce.h"

#include <string.h>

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

/* By way of a buffer, since out may be any of the inputs. */
void kc_combine(const struct kc_reducer *reducer, char *out, const char *const *in, int inputs,
		size_t len)
{
	size_t most = KC_ELEMENT_MAX - KC_ELEMENT_MAX % reducer->width;
	char acc[KC_ELEMENT_MAX] kc_line_aligned;

	for (size_t at = 0; at < len; at += most) {
		size_t part = kc_min(len - at, most);

		memcpy(acc, in[0] + at, part);
		for (int i = 1; i < inputs; i++)
			reducer->combine(acc, in[i] + at, part / reducer->width, reducer->context);
		memcpy(out + at, acc, part);
	}
}
