/* SPDX-License-Identifier: MIT */
/* Atomic operations on a word of any of the 32- and 64-bit types, carried in a uint64_t. */
#ifndef KC_MEM_ATOMIC_H
#define KC_MEM_ATOMIC_H

#include <kcomm.h>

#include "util/base.h"

struct kc_atomic {
	enum kcomm_atomic op;
	enum kcomm_type type;
	uint64_t operand;
	uint64_t compare;
};

kc_inline bool kc_type_is_float(enum kcomm_type type)
{
	return type >= KCOMM_F32 && type <= KCOMM_BF16;
}

/* The word's bytes, or 0 if there is no such operation on that type. */
size_t kc_atomic_width(enum kcomm_atomic op, enum kcomm_type type);
/* What a word that holds old becomes. */
uint64_t kc_atomic_result(const struct kc_atomic *atomic, uint64_t old);
uint64_t kc_atomic_apply_slow(const struct kc_atomic *atomic, void *word);

/* Returns what the word held. It is aligned, and the operation exists. */
kc_inline uint64_t kc_atomic_apply(const struct kc_atomic *atomic, void *word)
{
	if (atomic->op == KCOMM_ATOMIC_ADD &&
	    (atomic->type == KCOMM_U64 || atomic->type == KCOMM_I64))
		return __atomic_fetch_add((uint64_t *)word, atomic->operand, __ATOMIC_SEQ_CST);
	return kc_atomic_apply_slow(atomic, word);
}

#endif
