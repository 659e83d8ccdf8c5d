/* SPDX-License-Identifier: MIT */
/*
 * Every built-in reduction, in the compiler's generic vectors. reduce.c includes this once for
 * each instruction set, with VECTOR_LEN, TARGET and NAME() defined for it.
 *
 * A 16-bit float is kept in a 32-bit lane, combined as a float and rounded back at each step.
 * A float has more than twice its precision, so that equals rounding the exact result.
 */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a type */
#define VECTOR(lane) __typeof__(lane __attribute__((vector_size(VECTOR_LEN))))
#define HELPER TARGET kc_inline

/* Comparisons give lanes of all ones or all zeros. */
#define PICK(mask, yes, no) \
	((__typeof__(no))(((mask) & (__typeof__(mask))(yes)) | (~(mask) & (__typeof__(mask))(no))))
#define WORDS(value) ((VECTOR(uint32_t))(value))
#define FLOATS(value) ((VECTOR(float))(value))
#define ALL(like, value) ((__typeof__(like)){ 0 } + (value))

#define SUM(a, b) ((a) + (b))
#define PROD(a, b) ((a) * (b))
#define AND(a, b) ((a) & (b))
#define OR(a, b) ((a) | (b))
#define XOR(a, b) ((a) ^ (b))
#define MIN(a, b) PICK((b) < (a), b, a)
#define MAX(a, b) PICK((a) < (b), b, a)
/* Where neither is less, both sets of bits together are -0, a NaN or their common value. */
#define BITS(a) ((__typeof__((a) < 0))(a))
#define FMIN(a, b) ((__typeof__(a))((BITS(a) & ~((b) < (a))) | (BITS(b) & ~((a) < (b)))))
#define FMAX(a, b) (-FMIN(-(a), -(b)))

#define SAME(value) (value)
/* Which NaN an instruction returns depends on the CPU and on the order of its operands. */
#define IS_NAN(value) ((value) != (value)) /* NOLINT(misc-redundant-expression): only NaNs differ */
#define TIDY_F32(value) PICK(IS_NAN(value), ALL(BITS(value), 0x7fc00000), value)
#define TIDY_F64(value) PICK(IS_NAN(value), ALL(BITS(value), 0x7ff8000000000000), value)

HELPER VECTOR(float) NAME(from_bf16)(VECTOR(uint32_t) half)
{
	return FLOATS(half << 16);
}

HELPER VECTOR(uint32_t) NAME(to_bf16)(VECTOR(float) value)
{
	VECTOR(uint32_t) bits = WORDS(TIDY_F32(value));

	return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* No float on the way is subnormal: those are slow, and some programs flush them to zero. */
HELPER VECTOR(float) NAME(from_f16)(VECTOR(uint32_t) half)
{
	VECTOR(int32_t) size = (VECTOR(int32_t))(half & 0x7fff);
	VECTOR(float) tiny = __builtin_convertvector(size, VECTOR(float)) * 0x1p-24F;
	VECTOR(int32_t)
	bits = ((size << 13) + ((127 - 15) << 23)) | ((size >= 0x7c00) & 0x7f800000);

	return FLOATS(WORDS(PICK(size < 0x400, tiny, bits)) | (half & 0x8000) << 16);
}

HELPER VECTOR(uint32_t) NAME(to_f16)(VECTOR(float) value)
{
	VECTOR(uint32_t) sign = WORDS(value) >> 16 & 0x8000, size = WORDS(value) & 0x7fffffff;
	/* Between a half and one, a float's last bit is worth what a subnormal's is. */
	VECTOR(uint32_t) tiny = WORDS(FLOATS(size) + 0.5F) - 0x3f000000;
	VECTOR(uint32_t) half = (size - ((127 - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13;

	half = PICK(FLOATS(size) < 0x1p-14F, tiny, half);
	half = PICK(FLOATS(size) >= 0x1p16F, ALL(half, 0x7c00), half);
	return PICK(IS_NAN(value), ALL(half, 0x7e00), half | sign);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types */
#define LOAD_MANY(from, lane) __builtin_convertvector(*(const many *)(from), VECTOR(lane))
#define LOAD_ONE(from, lane) ((VECTOR(lane)){ *(const one *)(from) })

/* The inputs at `at`, combined. A step may name its operands more than once. */
#define COMBINED(load, lane, step)                                                      \
	({                                                                              \
		VECTOR(lane) acc = load(a + at, lane), next = load(b + at, lane), last; \
                                                                                        \
		acc = step(acc, next);                                                  \
		if (inputs > 2) {                                                       \
			next = load(c + at, lane);                                      \
			if (inputs > 3) {                                               \
				last = load(d + at, lane);                              \
				next = step(next, last);                                \
			}                                                               \
			acc = step(acc, next);                                          \
		}                                                                       \
		acc;                                                                    \
	})
/* NOLINTEND(bugprone-macro-parentheses) */

/*
 * Elements of type `item` are widened to lanes of type `lane`, combined by `step` and finished
 * by `end`. What is left after the last whole vector goes through the first lane.
 */
#define KERNEL(name, item, lane, step, end)                                                     \
	TARGET static void NAME(name)(char *out, const char *const *in, int inputs, size_t len) \
	{                                                                                       \
		typedef item one __attribute__((aligned(1), may_alias));                        \
		typedef item many                                                               \
			__attribute__((vector_size(VECTOR_LEN / sizeof(lane) * sizeof(item)),   \
				       aligned(1), may_alias));                                 \
		const char *a = in[0], *b = in[1], *c = in[inputs > 2 ? 2 : 0],                 \
			   *d = in[inputs - 1];                                                 \
		VECTOR(lane) all;                                                               \
		size_t at = 0;                                                                  \
                                                                                                \
		for (; at + sizeof(many) <= len; at += sizeof(many)) {                          \
			all = COMBINED(LOAD_MANY, lane, step);                                  \
			*(many *)(out + at) = __builtin_convertvector(end(all), many);          \
		}                                                                               \
		for (; at < len; at += sizeof(one)) {                                           \
			all = COMBINED(LOAD_ONE, lane, step);                                   \
			*(one *)(out + at) = end(all)[0];                                       \
		}                                                                               \
	}

/* Signed integers wrap as unsigned ones do, so those two share all but their order. */
#define INTEGER_KERNELS(bits)                                            \
	KERNEL(sum_u##bits, uint##bits##_t, uint##bits##_t, SUM, SAME)   \
	KERNEL(prod_u##bits, uint##bits##_t, uint##bits##_t, PROD, SAME) \
	KERNEL(min_u##bits, uint##bits##_t, uint##bits##_t, MIN, SAME)   \
	KERNEL(max_u##bits, uint##bits##_t, uint##bits##_t, MAX, SAME)   \
	KERNEL(min_i##bits, int##bits##_t, int##bits##_t, MIN, SAME)     \
	KERNEL(max_i##bits, int##bits##_t, int##bits##_t, MAX, SAME)

#define FLOAT_KERNELS(name, op)                          \
	KERNEL(name##_f32, float, float, op, TIDY_F32)   \
	KERNEL(name##_f64, double, double, op, TIDY_F64) \
	HALF_KERNEL(name, f16, op)                       \
	HALF_KERNEL(name, bf16, op)

#define HALF_KERNEL(name, type, op)                                                                \
	HELPER VECTOR(uint32_t) NAME(step_##name##_##type)(VECTOR(uint32_t) a, VECTOR(uint32_t) b) \
	{                                                                                          \
		VECTOR(float) left = NAME(from_##type)(a), right = NAME(from_##type)(b);           \
                                                                                                   \
		return NAME(to_##type)(op(left, right));                                           \
	}                                                                                          \
	KERNEL(name##_##type, uint16_t, uint32_t, NAME(step_##name##_##type), SAME)

INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)
KERNEL(and_bits, uint8_t, uint8_t, AND, SAME)
KERNEL(or_bits, uint8_t, uint8_t, OR, SAME)
KERNEL(xor_bits, uint8_t, uint8_t, XOR, SAME)
FLOAT_KERNELS(sum, SUM)
FLOAT_KERNELS(prod, PROD)
FLOAT_KERNELS(min, FMIN)
FLOAT_KERNELS(max, FMAX)

#define ARITHMETIC(wrapping, ordered) \
	NAME(sum_##wrapping), NAME(prod_##wrapping), NAME(min_##ordered), NAME(max_##ordered)
#define BITWISE NAME(and_bits), NAME(or_bits), NAME(xor_bits)

static const struct kc_kernels NAME(kernels) = { {
	[KCOMM_I8] = { ARITHMETIC(u8, i8), BITWISE },
	[KCOMM_U8] = { ARITHMETIC(u8, u8), BITWISE },
	[KCOMM_I16] = { ARITHMETIC(u16, i16), BITWISE },
	[KCOMM_U16] = { ARITHMETIC(u16, u16), BITWISE },
	[KCOMM_I32] = { ARITHMETIC(u32, i32), BITWISE },
	[KCOMM_U32] = { ARITHMETIC(u32, u32), BITWISE },
	[KCOMM_I64] = { ARITHMETIC(u64, i64), BITWISE },
	[KCOMM_U64] = { ARITHMETIC(u64, u64), BITWISE },
	[KCOMM_F32] = { ARITHMETIC(f32, f32) },
	[KCOMM_F64] = { ARITHMETIC(f64, f64) },
	[KCOMM_F16] = { ARITHMETIC(f16, f16) },
	[KCOMM_BF16] = { ARITHMETIC(bf16, bf16) },
} };

#undef NAME
#undef TARGET
#undef VECTOR_LEN
