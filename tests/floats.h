/* SPDX-License-Identifier: MIT */
/* The reference for reductions of floats. */
#ifndef TESTS_FLOATS_H
#define TESTS_FLOATS_H

#include <kcomm.h>
#include <math.h>

/* As IEEE 754's minimum and maximum, which do not depend on the order. */
static inline double combine_floats(double a, double b, enum kcomm_reduction how)
{
	bool less = a < b || (a == b && signbit(a));

	if (how == KCOMM_SUM || isnan(a) || isnan(b))
		return a + b;
	if (how == KCOMM_PROD)
		return a * b;
	return less == (how == KCOMM_MIN) ? a : b;
}

#endif
