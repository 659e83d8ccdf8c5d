// SPDX-License-Identifier: MIT
/* Names the API's constants. */
#include "util/names.h"

#include <kcomm.h>

#include "util/base.h"

#define NAME(constant) [KCOMM_##constant] = "KCOMM_" #constant
#define FLAG(constant) [__builtin_ctz(KCOMM_##constant)] = "KCOMM_" #constant

const char *kc_type_name(unsigned type)
{
	static const char *const names[] = {
		NAME(I8),  NAME(U8),  NAME(I16), NAME(U16), NAME(I32), NAME(U32),
		NAME(I64), NAME(U64), NAME(F32), NAME(F64), NAME(F16), NAME(BF16),
	};

	return type < ARRAY_SIZE(names) ? names[type] : "an unknown type";
}

const char *kc_atomic_name(unsigned atomic)
{
	static const char *const names[] = {
		NAME(ATOMIC_ADD), NAME(ATOMIC_AND), NAME(ATOMIC_OR),   NAME(ATOMIC_XOR),
		NAME(ATOMIC_MIN), NAME(ATOMIC_MAX), NAME(ATOMIC_SWAP), NAME(ATOMIC_CSWAP),
	};

	return atomic < ARRAY_SIZE(names) ? names[atomic] : "of that number";
}

const char *kc_reduction_name(unsigned reduction)
{
	static const char *const names[] = {
		NAME(SUM), NAME(PROD), NAME(MIN), NAME(MAX), NAME(AND), NAME(OR), NAME(XOR),
	};

	return reduction < ARRAY_SIZE(names) ? names[reduction] : "of that number";
}

const char *kc_flag_name(unsigned flags)
{
	static const char *const names[] = {
		FLAG(DATA),   FLAG(NOTIFY), FLAG(MORE),	 FLAG(SYNC),  FLAG(DELIVERY), FLAG(NOWAIT),
		FLAG(INJECT), FLAG(CLAIM),  FLAG(MULTI), FLAG(FENCE), FLAG(PROMPT),
	};
	unsigned bit = __builtin_ffs((int)flags) - 1;

	return bit < ARRAY_SIZE(names) ? names[bit] : "an unknown bit";
}
