// SPDX-License-Identifier: MIT
/* Each atomic operation is a function of the old value, applied by compare-and-swap. */
#include "mem/atomic.h"

static bool is_narrow(enum kcomm_type type)
{
	return type == KCOMM_I32 || type == KCOMM_U32 || type == KCOMM_F32;
}

size_t kc_atomic_width(enum kcomm_atomic op, enum kcomm_type type)
{
	bool bitwise = op == KCOMM_ATOMIC_AND || op == KCOMM_ATOMIC_OR || op == KCOMM_ATOMIC_XOR ||
		       op == KCOMM_ATOMIC_CSWAP;

	if ((unsigned)op > KCOMM_ATOMIC_CSWAP || (bitwise && kc_type_is_float(type)))
		return 0;
	if (is_narrow(type))
		return 4;
	return type == KCOMM_I64 || type == KCOMM_U64 || type == KCOMM_F64 ? 8 : 0;
}

static bool is_less(enum kcomm_type type, union kcomm_value a, union kcomm_value b)
{
	switch (type) {
	case KCOMM_I32:
		return a.i32 < b.i32;
	case KCOMM_U32:
		return a.u32 < b.u32;
	case KCOMM_I64:
		return a.i64 < b.i64;
	case KCOMM_F32:
		return a.f32 < b.f32;
	case KCOMM_F64:
		return a.f64 < b.f64;
	default:
		return a.u64 < b.u64;
	}
}

static uint64_t sum(enum kcomm_type type, union kcomm_value a, union kcomm_value b)
{
	if (type == KCOMM_F32)
		a.f32 += b.f32;
	else if (type == KCOMM_F64)
		a.f64 += b.f64;
	else
		a.u64 += b.u64;
	return a.u64;
}

uint64_t kc_atomic_result(const struct kc_atomic *atomic, uint64_t old)
{
	union kcomm_value was = { .u64 = old }, operand = { .u64 = atomic->operand };
	uint64_t mask = is_narrow(atomic->type) ? UINT32_MAX : UINT64_MAX;

	switch (atomic->op) {
	case KCOMM_ATOMIC_ADD:
		return sum(atomic->type, was, operand);
	case KCOMM_ATOMIC_AND:
		return old & operand.u64;
	case KCOMM_ATOMIC_OR:
		return old | operand.u64;
	case KCOMM_ATOMIC_XOR:
		return old ^ operand.u64;
	case KCOMM_ATOMIC_MIN:
		return is_less(atomic->type, operand, was) ? operand.u64 : old;
	case KCOMM_ATOMIC_MAX:
		return is_less(atomic->type, was, operand) ? operand.u64 : old;
	case KCOMM_ATOMIC_CSWAP:
		return (old ^ atomic->compare) & mask ? old : operand.u64;
	default:
		return operand.u64;
	}
}

uint64_t kc_atomic_apply_slow(const struct kc_atomic *atomic, void *word)
{
	uint32_t *narrow = word, old32;
	uint64_t *wide = word, old;

	if (is_narrow(atomic->type)) {
		old32 = kc_load(narrow);
		while (!__atomic_compare_exchange_n(narrow, &old32, kc_atomic_result(atomic, old32),
						    true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
			;
		return old32;
	}
	old = kc_load(wide);
	while (!__atomic_compare_exchange_n(wide, &old, kc_atomic_result(atomic, old), true,
					    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		;
	return old;
}
