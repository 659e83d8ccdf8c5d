/* SPDX-License-Identifier: MIT */
/* Copies between contiguous buffers that do not overlap. */
#ifndef KC_MEM_COPY_H
#define KC_MEM_COPY_H

#include <string.h>

#include "util/base.h"

/*
 * The hardware's prefetcher runs on past the end of a copy, and after a message lie the lines that
 * its sender is about to write. So copies go backwards up to here: further if the bytes are known
 * to be in a near cache, since memory is read faster forwards.
 */
#define KC_BACKWARDS_MAX (2 * KC_KIB)
#define KC_BACKWARDS_NEAR (6 * KC_KIB)

#define KC_PIECE_MIN (8 * KC_KIB) /* below this, kc_copy_piece() is only kc_copy() */

enum kc_stores {
	KC_CACHED,
	KC_STREAMING, /* past the cache: faster when the reader shares none with the writer */
};

/* Up to 16 bytes, with no call. NULL is fine when len is 0. */
kc_inline void kc_copy_tiny(void *to, const void *from, size_t len)
{
	char *dst = to;
	const char *src = from;

	if (likely(len >= 8)) {
		memcpy(dst, src, 8);
		memcpy(dst + len - 8, src + len - 8, 8);
	} else if (len >= 4) {
		memcpy(dst, src, 4);
		memcpy(dst + len - 4, src + len - 4, 4);
	} else if (len) {
		dst[0] = src[0];
		dst[len / 2] = src[len / 2];
		dst[len - 1] = src[len - 1];
	}
}

/* From 17 bytes to a line, in order and with no call. */
kc_inline void kc_copy_short(char *to, const char *from, size_t len)
{
	memcpy(to, from, 16);
	if (len > 32) {
		memcpy(to + 16, from + 16, 16);
		memcpy(to + len - 32, from + len - 32, 16);
	}
	memcpy(to + len - 16, from + len - 16, 16);
}

/* For more than a line. */
void kc_copy_cached(void *to, const void *from, size_t len, size_t backwards_max);

kc_inline void kc_copy_with(void *to, const void *from, size_t len, size_t backwards_max)
{
	if (len <= 16)
		kc_copy_tiny(to, from, len);
	else if (len <= KC_LINE)
		kc_copy_short(to, from, len);
	else
		kc_copy_cached(to, from, len, backwards_max);
}

kc_inline void kc_copy(void *to, const void *from, size_t len)
{
	kc_copy_with(to, from, len, KC_BACKWARDS_MAX);
}

/* Into a shared buffer, or out of one that a distant core wrote. Out of a near one it may crawl. */
void kc_copy_piece(void *to, const void *from, size_t len);

/* Ends with the fence that a later release store needs to cover non-temporal stores. */
void kc_copy_streaming(void *to, const void *from, size_t len);

kc_inline void kc_copy_out(void *shared, const void *from, size_t len, enum kc_stores stores)
{
	if (stores == KC_STREAMING && len)
		kc_copy_streaming(shared, from, len);
	else if (len < KC_PIECE_MIN)
		kc_copy(shared, from, len);
	else
		kc_copy_piece(shared, from, len);
}

#endif
