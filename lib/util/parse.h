/* SPDX-License-Identifier: MIT */
/* Numbers, sizes and times as people type them. It needs only libc, so tools compile it in. */
#ifndef KC_UTIL_PARSE_H
#define KC_UTIL_PARSE_H

#include <stddef.h>
#include <stdint.h>

/* Room for anything that the kc_format_*() calls write. */
#define KC_FORMAT_LEN 32

/*
 * Case and surrounding spaces are free, and the locale plays no part. Each returns 0,
 * -EINVAL, or -ERANGE for a number outside its bounds; on failure the result is untouched.
 */
int kc_parse_int(const char *text, int min, int max, int *value);
/* "4096", "64k", "1.5 MiB", "2GB": every unit is a power of 1024. */
int kc_parse_size(const char *text, size_t *size);
/* "50us", "1.5 s", "2min", "0", or "forever", which is INT64_MAX. Only zero needs no unit. */
int kc_parse_time(const char *text, int64_t *time_ns);

/* In the largest unit that loses nothing, so parsing gives the value back. They return text. */
char *kc_format_size(size_t size, char text[KC_FORMAT_LEN]);
char *kc_format_time(int64_t time_ns, char text[KC_FORMAT_LEN]);

/* Where the len bytes at text, trimmed and in any case, stand among words (then NULL); or -1. */
int kc_parse_word(const char *text, size_t len, const char *const *words);

#endif
