/* SPDX-License-Identifier: MIT */
/* Reductions over buffers: the built-in ones in vector code, and the caller's own. */
#ifndef KC_COLL_REDUCE_H
#define KC_COLL_REDUCE_H

#include <kcomm.h>

#include "util/base.h"

#define KC_TYPES (KCOMM_BF16 + 1)
#define KC_REDUCTIONS (KCOMM_XOR + 1)
#define KC_ELEMENT_MAX 4096
#define KC_KERNEL_INPUTS 4

/*
 * out = (in[0] op in[1]) op (in[2] op in[3]), or the same with only the first two or three,
 * over len bytes that need no alignment.
 * out may be one of the inputs, or overlap one that starts after it.
 */
typedef void kc_kernel(char *out, const char *const *in, int inputs, size_t len);

/* One instruction set's. Every set gives the same bits. NULL where there is no such reduction. */
struct kc_kernels {
	kc_kernel *of[KC_TYPES][KC_REDUCTIONS];
};

struct kc_reducer {
	kc_kernel *kernel; /* NULL if it is combine */
	kcomm_combine *combine;
	void *context;
	size_t width; /* of an element */
	bool rounds; /* or may, so that the order of its terms matters */
};

extern const uint8_t kc_type_widths[KC_TYPES];

/* The sets that this CPU can run, from the baseline to the widest; NULL past the last. */
const struct kc_kernels *kc_kernels_at(unsigned index);
const struct kc_kernels *kc_kernels_best(void);

/* As a kernel does, with any number of inputs, in the order of tree.h. */
void kc_fold_tree(const struct kc_reducer *reducer, char *out, const char *const *in, int inputs,
		  size_t len);

kc_inline bool kc_suits_kernel(int inputs)
{
	return inputs >= 2 && inputs <= KC_KERNEL_INPUTS;
}

kc_inline void kc_fold(const struct kc_reducer *reducer, char *out, const char *const *in,
		       int inputs, size_t len)
{
	if (likely(reducer->kernel && kc_suits_kernel(inputs)))
		reducer->kernel(out, in, inputs, len);
	else
		kc_fold_tree(reducer, out, in, inputs, len);
}

#endif
