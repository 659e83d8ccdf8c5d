/* SPDX-License-Identifier: MIT */
/* The loops over every word of a message, in vectors so that they do not hide the library. */
#include <err.h>
#include <stdlib.h>

#include "data.h"

#define LANES 4
#define BLOCK (2 * sizeof(words))

typedef uint64_t words __attribute__((vector_size(LANES * 8), aligned(1), may_alias));
typedef double reals __attribute__((vector_size(LANES * 8), aligned(1), may_alias));

/* ThreadSanitizer is not yet running when the dynamic linker picks a clone. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define vectorised __attribute__((target_clones("avx2", "default")))
#else
#define vectorised
#endif

void *data_alloc(size_t len)
{
	size_t rounded = kc_round_up(kc_max(len, 1), DATA_PAGE);
	void *buf = aligned_alloc(DATA_PAGE, rounded);

	if (!buf)
		err(EXIT_FAILURE, "cannot allocate %zu bytes", len);
	return memset(buf, 0, rounded);
}

static uint8_t byte_at(uint64_t stamp, size_t offset)
{
	return (uint8_t)(data_word(stamp, offset / 8) >> (offset % 8 * 8));
}

vectorised void data_write_any(void *buf, size_t len, uint64_t stamp)
{
	words low = stamp + (words){ 0, 1, 2, 3 } * DATA_WORD_STEP;
	words high = low + LANES * DATA_WORD_STEP;
	uint8_t *bytes = buf;
	size_t at = 0;

	for (; at + BLOCK <= len; at += BLOCK) {
		((words *)(bytes + at))[0] = low;
		((words *)(bytes + at))[1] = high;
		low += DATA_WORD_STEP * 2 * LANES;
		high += DATA_WORD_STEP * 2 * LANES;
	}
	for (; at + 8 <= len; at += 8)
		memcpy(bytes + at, &(uint64_t){ data_word(stamp, at / 8) }, 8);
	for (; at < len; at++)
		bytes[at] = byte_at(stamp, at);
}

static kc_cold void report_wrong_byte(const uint8_t *bytes, size_t len, uint64_t stamp)
{
	for (size_t at = 0; at < len; at++)
		if (bytes[at] != byte_at(stamp, at))
			errx(EXIT_FAILURE, "wrong data: byte %zu of %zu is 0x%02x, not 0x%02x", at,
			     len, bytes[at], byte_at(stamp, at));
	errx(EXIT_FAILURE, "wrong data: %zu bytes were still changing after their completion", len);
}

vectorised void data_check_any(const void *buf, size_t len, uint64_t stamp)
{
	words low = stamp + (words){ 0, 1, 2, 3 } * DATA_WORD_STEP;
	words high = low + LANES * DATA_WORD_STEP, flips = { 0 };
	const uint8_t *bytes = buf;
	uint64_t wrong, word;
	size_t at = 0;

	for (; at + BLOCK <= len; at += BLOCK) {
		const words *block = (const words *)(bytes + at);

		flips |= (block[0] ^ low) | (block[1] ^ high);
		low += DATA_WORD_STEP * 2 * LANES;
		high += DATA_WORD_STEP * 2 * LANES;
	}
	wrong = flips[0] | flips[1] | flips[2] | flips[3];
	for (; at + 8 <= len; at += 8) {
		memcpy(&word, bytes + at, 8);
		wrong |= word ^ data_word(stamp, at / 8);
	}
	for (; at < len; at++)
		wrong |= bytes[at] ^ byte_at(stamp, at);
	if (unlikely(wrong))
		report_wrong_byte(bytes, len, stamp);
}

/* Four vectors at a time, here and below, so that no addition waits for the one before. */
vectorised void data_write_series(double *buf, size_t count, double first, double step)
{
	reals terms = first + (reals){ 0, 1, 2, 3 } * step;
	size_t i = 0;

	for (; i + 4 * LANES <= count; i += 4 * LANES) {
#pragma GCC unroll 4
		for (int k = 0; k < 4; k++)
			((reals *)(buf + i))[k] = terms + step * (k * LANES);
		terms += step * (4 * LANES);
	}
	for (; i < count; i++)
		buf[i] = first + (double)i * step;
}

vectorised void data_check_series(const double *buf, size_t count, double first, double step)
{
	reals terms = first + (reals){ 0, 1, 2, 3 } * step;
	words flips = { 0 };
	size_t i = 0;

	for (; i + 4 * LANES <= count; i += 4 * LANES) {
#pragma GCC unroll 4
		for (int k = 0; k < 4; k++)
			flips |=
				((const words *)(buf + i))[k] ^ (words)(terms + step * (k * LANES));
		terms += step * (4 * LANES);
	}
	if (flips[0] | flips[1] | flips[2] | flips[3])
		i = 0;
	for (; i < count; i++)
		if (buf[i] != first + (double)i * step)
			errx(EXIT_FAILURE, "wrong data: sum %zu of %zu is %.17g, not %.17g", i,
			     count, buf[i], first + (double)i * step);
}

vectorised void data_add(double *sums, const double *terms, size_t count)
{
	size_t i = 0;

	for (; i + LANES <= count; i += LANES)
		*(reals *)(sums + i) += *(const reals *)(terms + i);
	for (; i < count; i++)
		sums[i] += terms[i];
}
