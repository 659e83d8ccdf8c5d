/* SPDX-License-Identifier: MIT */
/* The median of a few numbers. */
#ifndef BENCH_MEDIAN_H
#define BENCH_MEDIAN_H

#include <stdlib.h>

static inline int median_order(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* Sorts the values, of which there is at least one. */
static inline double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), median_order);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

#endif
