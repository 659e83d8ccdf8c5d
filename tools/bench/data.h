/* SPDX-License-Identifier: MIT */
/*
 * Writing and checking messages. Each message has a stamp, from which all its bytes follow,
 * so one that is stale, shifted or out of order fails as surely as one that is damaged.
 */
#ifndef BENCH_DATA_H
#define BENCH_DATA_H

#include <string.h>

#include "util/base.h"

#define DATA_PAGE 4096
/* Odd, and with no zero byte: neighbouring stamps and words differ all over. */
#define DATA_STAMP_STEP 0x9e3779b97f4a7c15ULL
#define DATA_WORD_STEP 0xc2b2ae3d27d4eb4fULL

/* Zeroed heap memory, aligned to a page, with its pages present. */
void *data_alloc(size_t len);

void data_write_any(void *buf, size_t len, uint64_t stamp);
void data_check_any(const void *buf, size_t len, uint64_t stamp);

kc_inline uint64_t data_next(uint64_t *stamp)
{
	return *stamp += DATA_STAMP_STEP;
}

kc_inline uint64_t data_word(uint64_t stamp, size_t index)
{
	return stamp + index * DATA_WORD_STEP;
}

kc_inline void data_write(void *buf, size_t len, uint64_t stamp)
{
	if (len == sizeof(stamp))
		memcpy(buf, &stamp, sizeof(stamp));
	else
		data_write_any(buf, len, stamp);
}

/* Ends the program unless buf is as data_write() would have left it. */
kc_inline void data_check(const void *buf, size_t len, uint64_t stamp)
{
	if (len != sizeof(stamp) || unlikely(memcmp(buf, &stamp, sizeof(stamp))))
		data_check_any(buf, len, stamp);
}

/* The same for doubles: first, first + step, and so on. Whole numbers add up exactly. */
void data_write_series(double *buf, size_t count, double first, double step);
void data_check_series(const double *buf, size_t count, double first, double step);
void data_add(double *sums, const double *terms, size_t count);

#endif
