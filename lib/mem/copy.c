// SPDX-License-Identifier: MIT
/* Copy loops, in the widest vectors that the CPU has. */
#include "mem/copy.h"

#ifdef __x86_64__
#include <immintrin.h>

__attribute__((target("avx2"))) static void stream_avx2(char *to, const char *from, size_t len)
{
	for (size_t at = 0; at < len; at += 32)
		_mm256_stream_si256((__m256i *)(to + at),
				    _mm256_loadu_si256((const __m256i *)(from + at)));
}

static void stream_sse2(char *to, const char *from, size_t len)
{
	for (size_t at = 0; at < len; at += 16)
		_mm_stream_si128((__m128i *)(to + at),
				 _mm_loadu_si128((const __m128i *)(from + at)));
}

void kc_copy_streaming(void *to, const void *from, size_t len)
{
	size_t head = kc_min(len, -(uintptr_t)to % KC_LINE);
	size_t lines = (len - head) & ~(size_t)(KC_LINE - 1);
	const char *src = from;
	char *dst = to;

	kc_copy(dst, src, head);
	if (__builtin_cpu_supports("avx2"))
		stream_avx2(dst + head, src + head, lines);
	else
		stream_sse2(dst + head, src + head, lines);
	kc_copy(dst + head + lines, src + head + lines, len - head - lines);
	_mm_sfence();
}

__attribute__((target("avx2"))) kc_inline void copy_line(char *to, const char *from)
{
	__m256i low = _mm256_loadu_si256((const __m256i *)from);
	__m256i high = _mm256_loadu_si256((const __m256i *)from + 1);

	_mm256_storeu_si256((__m256i *)to, low);
	_mm256_storeu_si256((__m256i *)to + 1, high);
}

__attribute__((target("avx2"))) static void copy_forwards(char *to, const char *from, size_t len)
{
	copy_line(to, from);
	for (size_t at = KC_LINE - (uintptr_t)to % KC_LINE; at + KC_LINE < len; at += KC_LINE)
		copy_line(to + at, from + at);
	copy_line(to + len - KC_LINE, from + len - KC_LINE);
}

__attribute__((target("avx2"))) static void copy_backwards(char *to, const char *from, size_t len)
{
	copy_line(to + len - KC_LINE, from + len - KC_LINE);
	for (size_t end = len - 1 - (uintptr_t)(to + len - 1) % KC_LINE; end > KC_LINE;
	     end -= KC_LINE)
		copy_line(to + end - KC_LINE, from + end - KC_LINE);
	copy_line(to, from);
}

/* At these sizes memcpy() turns to `rep movsb`, which is slow on lines that another core has. */
void kc_copy_cached(void *to, const void *from, size_t len, size_t backwards_max)
{
	if (len > 32 * KC_KIB || !__builtin_cpu_supports("avx2"))
		memcpy(to, from, len);
	else if (len <= backwards_max)
		copy_backwards(to, from, len);
	else
		copy_forwards(to, from, len);
}

/* On Zen 5 `rep movsb` takes up to a quarter less time. Only Tiger Lake also has this feature. */
void kc_copy_piece(void *to, const void *from, size_t len)
{
	if (len >= KC_PIECE_MIN && __builtin_cpu_supports("avx512vp2intersect"))
		memcpy(to, from, len);
	else
		kc_copy(to, from, len);
}
#else
void kc_copy_streaming(void *to, const void *from, size_t len)
{
	kc_copy(to, from, len);
}

void kc_copy_cached(void *to, const void *from, size_t len, size_t backwards_max)
{
	memcpy(to, from, len);
}

void kc_copy_piece(void *to, const void *from, size_t len)
{
	kc_copy(to, from, len);
}
#endif
