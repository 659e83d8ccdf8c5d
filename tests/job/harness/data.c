// SPDX-License-Identifier: MIT
/* Buffers, the patterns that fill them, and seeded random numbers. */
#include "harness.h"

#define GOLDEN 0x9e3779b97f4a7c15ULL

/* clang-format off */
const size_t sizes[] = {
	0, 1, 7, 8, 9, 15, 16, 17, 31, 33, 64, 255, 1000, 4095, 4096, 4097,
	8 * KIB - 1, 8 * KIB, 8 * KIB + 1, 16 * KIB - 1, 16 * KIB, 16 * KIB + 1, 32 * KIB + 1,
	64 * KIB, 128 * KIB + 1, 512 * KIB - 1, 512 * KIB, 512 * KIB + 1, LARGE, MAX_SIZE,
};
/* clang-format on */

static void *heap_buffers[4096];
static _Atomic size_t heap_count;

void *memory_get(size_t len)
{
	void *memory = NULL;

	if (variant == ALLOC)
		OK(kcomm_alloc(ep, len ?: 1, &memory));
	else
		memory = malloc(len ?: 1);
	CHECK(memory);
	poison(memory, len);
	return memory;
}

void memory_put(void *memory)
{
	if (variant == ALLOC)
		OK(kcomm_free(ep, memory));
	else
		free(memory);
}

void *buffer(size_t len)
{
	void *memory = memory_get(len);

	if (variant != ALLOC) {
		size_t index = heap_count++;

		LT(index, COUNT(heap_buffers));
		heap_buffers[index] = memory;
	}
	return memory;
}

void buffers_release(void)
{
	while (heap_count)
		free(heap_buffers[--heap_count]);
}

void poison(void *buf, size_t len)
{
	memset(buf, POISON, len);
}

void check_poison(const void *buf, size_t len)
{
	const uint8_t *bytes = buf;

	if (!len || (bytes[0] == POISON && !memcmp(bytes, bytes + 1, len - 1)))
		return;
	while (*bytes == POISON)
		bytes++;
	fail("byte %td of %zu was written to", bytes - (const uint8_t *)buf, len);
}

uint64_t random_next(uint64_t *state)
{
	uint64_t word = *state += GOLDEN;

	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9ULL;
	word = (word ^ word >> 27) * 0x94d049bb133111ebULL;
	return word ^ word >> 31;
}

uint64_t random_below(uint64_t *state, uint64_t limit)
{
	return random_next(state) % limit;
}

void *fill(void *buf, size_t len, uint64_t seed)
{
	uint64_t word = random_next(&seed);
	uint8_t *bytes = buf;

	for (; len >= 8; len -= 8, bytes += 8, word += GOLDEN)
		memcpy(bytes, &word, 8);
	if (len)
		memcpy(bytes, &word, len);
	return buf;
}

void check_pattern(const void *buf, size_t len, uint64_t seed)
{
	uint64_t word = random_next(&seed);
	const uint8_t *bytes = buf;
	size_t at = 0;

	for (; at + 8 <= len && !memcmp(bytes + at, &word, 8); at += 8)
		word += GOLDEN;
	for (; at < len; at++, word >>= 8)
		if (bytes[at] != (uint8_t)word)
			fail("byte %zu of %zu is %#x, not %#x", at, len, bytes[at], (uint8_t)word);
}

void check_same(const void *got, const void *want, size_t len)
{
	const uint8_t *a = got, *b = want;
	size_t at = 0;

	if (!memcmp(got, want, len))
		return;
	while (a[at] == b[at])
		at++;
	fail("byte %zu of %zu is %#x, not %#x", at, len, a[at], b[at]);
}
