// SPDX-License-Identifier: MIT
/* Each instruction set's reductions, bit for bit against a scalar reference. */
#include "coll/reduce.h"

#include <math.h>

#include "../floats.h"
#include "unit.h"

#define COUNT_MAX 257
#define INPUTS_MAX 9

struct format {
	int exponent_bits;
	int fraction_bits;
};

static const struct format formats[KC_TYPES] = {
	[KCOMM_F32] = { 8, 23 },
	[KCOMM_F64] = { 11, 52 },
	[KCOMM_F16] = { 5, 10 },
	[KCOMM_BF16] = { 8, 7 },
};

static uint64_t bit(int place)
{
	return (uint64_t)1 << place;
}

static uint64_t sign_of(enum kcomm_type type)
{
	return bit(8 * kc_type_widths[type] - 1);
}

static uint64_t infinity_of(enum kcomm_type type)
{
	return sign_of(type) - bit(formats[type].fraction_bits);
}

/* Of the last bit of the smallest numbers. */
static int least_exponent(enum kcomm_type type)
{
	return 2 - (int)bit(formats[type].exponent_bits - 1) - formats[type].fraction_bits;
}

static double decode(uint64_t bits, enum kcomm_type type)
{
	uint64_t size = bits & (sign_of(type) - 1), one = bit(formats[type].fraction_bits);
	int exponent = (int)(size / one);
	double value = ldexp((double)(size % one + (exponent ? one : 0)),
			     least_exponent(type) + (exponent ? exponent - 1 : 0));

	if (size >= infinity_of(type))
		value = size == infinity_of(type) ? INFINITY : NAN;
	return bits & sign_of(type) ? -value : value;
}

static uint64_t encode(double value, enum kcomm_type type)
{
	int fraction_bits = formats[type].fraction_bits, last = least_exponent(type);
	uint64_t size = infinity_of(type);

	if (isnan(value))
		return size | bit(fraction_bits - 1);
	if (!isinf(value)) {
		if (value != 0 && ilogb(value) - fraction_bits > last)
			last = ilogb(value) - fraction_bits;
		size = kc_min(size, (uint64_t)(last - least_exponent(type)) * bit(fraction_bits) +
					    (uint64_t)nearbyint(ldexp(fabs(value), -last)));
	}
	return size | (signbit(value) ? sign_of(type) : 0);
}

/* A double has over twice the precision of the narrower types, so rounding twice is exact. */
static uint64_t combine(uint64_t a, uint64_t b, enum kcomm_type type, enum kcomm_reduction how)
{
	uint64_t flip = type % 2 == KCOMM_I8 ? sign_of(type) : 0;
	uint64_t least = (a ^ flip) < (b ^ flip) ? a : b;
	const uint64_t results[] = { a + b, a * b, least, a ^ b ^ least, a & b, a | b, a ^ b };

	if (type >= KCOMM_F32)
		return encode(combine_floats(decode(a, type), decode(b, type), how), type);
	return results[how] & (2 * sign_of(type) - 1);
}

/* Extremes, or a neighbour of the last value or of its negative, or anything. */
static uint64_t draw(enum kcomm_type type, uint64_t last)
{
	uint64_t sign = sign_of(type), top = infinity_of(type), any = unit_random(SIZE_MAX);
	const uint64_t values[] = {
		0,	  1,   sign - 1, top, top - 1,	 top + 1, last + any % 5,
		last ^ 1, any, any,	 any, any % 4096
	};

	return (values[unit_random(ARRAY_SIZE(values))] ^ (unit_random(2) ? sign : 0)) &
	       (2 * sign - 1);
}

/* Pairs the first few to leave a power of two, and so on. */
static uint64_t combine_all(uint64_t *row, int count, enum kcomm_type type,
			    enum kcomm_reduction how)
{
	for (int left = 8; left; left /= 2) {
		for (int i = 0; count > left && i < left; i++)
			row[i] = i < count - left ? combine(row[2 * i], row[2 * i + 1], type, how) :
						    row[i + count - left];
		count = (int)kc_min(count, left);
	}
	return row[0];
}

static bool all_sets_agree(enum kcomm_type type, enum kcomm_reduction how, size_t count)
{
	static char areas[INPUTS_MAX + 1][8 * COUNT_MAX + 16], want[sizeof(areas[0])];
	size_t width = kc_type_widths[type], len = count * width;
	int inputs = 2 + (int)unit_random(INPUTS_MAX - 1), in_place = (int)unit_random(2 * inputs);
	char *out = areas[INPUTS_MAX] + unit_random(8), *terms[INPUTS_MAX];
	const struct kc_kernels *set;
	const char *in[INPUTS_MAX];
	bool same = true;

	for (int i = 0; i < inputs; i++) {
		terms[i] = areas[i] + unit_random(8);
		in[i] = i == in_place ? out : terms[i];
	}
	for (size_t at = 0; at < len; at += width) {
		uint64_t row[INPUTS_MAX] = { 0 }, total, value = 0;

		for (int i = 0; i < inputs; i++) {
			value = draw(type, value);
			memcpy(terms[i] + at, &value, width);
			row[i] = value;
		}
		total = combine_all(row, inputs, type, how);
		memcpy(want + at, &total, width);
	}
	memset(want + len, 0x5a, 8);
	for (unsigned i = 0; (set = kc_kernels_at(i)); i++) {
		struct kc_reducer reducer = { .kernel = set->of[type][how], .width = width };

		memset(out, 0x5a, len + 8);
		if (in_place < inputs)
			memcpy(out, terms[in_place], len);
		kc_fold(&reducer, out, in, inputs, len);
		same &= !memcmp(out, want, len + 8);
	}
	return same;
}

TEST(reduce, every_type_reduction_and_count)
{
	for (enum kcomm_type type = 0; type < KC_TYPES; type++) {
		for (enum kcomm_reduction how = 0; how < KC_REDUCTIONS; how++) {
			bool exists = type < KCOMM_F32 || how <= KCOMM_MAX;

			CU_ASSERT_EQUAL(!!kc_kernels_best()->of[type][how], exists);
			for (size_t count = 0; exists && count <= COUNT_MAX; count++)
				CU_ASSERT_FATAL(all_sets_agree(type, how, count));
		}
	}
}

static void check_every_half(enum kcomm_type type, enum kcomm_reduction how)
{
	static uint16_t left[1 << 16], right[ARRAY_SIZE(left)], want[ARRAY_SIZE(left)];
	static uint16_t got[ARRAY_SIZE(left)];
	const char *in[] = { (char *)left, (char *)right };
	const struct kc_kernels *set;

	for (size_t i = 0; i < ARRAY_SIZE(left); i++) {
		left[i] = i;
		right[i] = draw(type, i);
		want[i] = combine(left[i], right[i], type, how);
	}
	for (unsigned i = 0; (set = kc_kernels_at(i)); i++) {
		set->of[type][how]((char *)got, in, 2, sizeof(got));
		CU_ASSERT(!memcmp(got, want, sizeof(got)));
	}
}

TEST(reduce, every_16_bit_float)
{
	CU_ASSERT_EQUAL(encode(65504, KCOMM_F16), 0x7bff);
	CU_ASSERT_EQUAL(encode(-1.5, KCOMM_BF16), 0xbfc0);
	for (size_t round = unit_rounds(1); round; round--)
		for (enum kcomm_type type = KCOMM_F16; type <= KCOMM_BF16; type++)
			for (enum kcomm_reduction how = 0; how <= KCOMM_MAX; how++)
				check_every_half(type, how);
}
