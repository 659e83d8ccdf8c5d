// SPDX-License-Identifier: MIT
/* Parses and prints numbers with units. */
#include "parse.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define SPACES " \t\r\n"
#define SECOND_NS UINT64_C(1000000000)

/* Lists of units run from the largest to the smallest, whose scale is 1. */
struct unit {
	uint64_t scale;
	const char *const names[7]; /* the standard spelling first */
};

static const struct unit size_units[] = {
	{ UINT64_C(1) << 40, { "TiB", "t", "tb", "ti" } },
	{ 1 << 30, { "GiB", "g", "gb", "gi" } },
	{ 1 << 20, { "MiB", "m", "mb", "mi" } },
	{ 1 << 10, { "KiB", "k", "kb", "ki" } },
	{ 1, { "B", "", "byte", "bytes" } },
};

static const struct unit time_units[] = {
	{ 3600 * SECOND_NS, { "h", "hr", "hour", "hours" } },
	{ 60 * SECOND_NS, { "min", "m", "mins", "minute", "minutes" } },
	{ SECOND_NS, { "s", "sec", "secs", "second", "seconds" } },
	{ 1000000, { "ms", "msec" } },
	{ 1000, { "us", "usec", "\u00b5s", "\u03bcs" } },
	{ 1, { "ns", "nsec" } },
};

struct decimal {
	uint64_t whole;
	uint64_t fraction; /* over divisor */
	uint64_t divisor;
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* Unlike tolower(), the same in a Turkish locale. */
static int lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

int kc_parse_word(const char *text, size_t len, const char *const *words)
{
	while (len && strchr(SPACES, text[len - 1]))
		len--;
	for (; len && strchr(SPACES, *text); len--)
		text++;

	for (int i = 0; words[i]; i++) {
		size_t at = 0;

		while (at < len && words[i][at] && lower(words[i][at]) == lower(text[at]))
			at++;
		if (at == len && !words[i][at])
			return i;
	}
	return -1;
}

/* Reads digits with an optional point, and moves *text past them. */
static int read_decimal(const char **text, struct decimal *number)
{
	const char *at = *text;

	*number = (struct decimal){ .divisor = 1 };
	if (!is_digit(at[*at == '.']))
		return -EINVAL;
	for (; is_digit(*at); at++)
		if (__builtin_mul_overflow(number->whole, 10, &number->whole) ||
		    __builtin_add_overflow(number->whole, *at - '0', &number->whole))
			return -ERANGE;
	if (*at == '.')
		for (at++; is_digit(*at); at++)
			if (number->divisor <= UINT64_MAX / 10) {
				number->fraction = number->fraction * 10 + (*at - '0');
				number->divisor *= 10;
			}
	*text = at;
	return 0;
}

static int parse_scaled(const char *text, const struct unit *unit, uint64_t max, uint64_t *value)
{
	struct decimal number;
	unsigned __int128 total;
	int err;

	text += strspn(text, SPACES);
	err = read_decimal(&text, &number);
	if (err)
		return err;
	for (; kc_parse_word(text, strlen(text), unit->names) < 0; unit++)
		if (unit->scale == 1)
			return -EINVAL;

	total = (unsigned __int128)number.whole * unit->scale +
		(unsigned __int128)number.fraction * unit->scale / number.divisor;
	if (total > max)
		return -ERANGE;
	*value = total;
	return 0;
}

static char *format_scaled(uint64_t value, const struct unit *unit, char *text)
{
	while (value % unit->scale)
		unit++;
	snprintf(text, KC_FORMAT_LEN, "%" PRIu64 "%s", value / unit->scale,
		 value ? unit->names[0] : "");
	return text;
}

int kc_parse_int(const char *text, int min, int max, int *value)
{
	struct decimal number;
	int64_t sign = 1;
	int err;

	text += strspn(text, SPACES);
	if (*text == '-' || *text == '+')
		sign = *text++ == '-' ? -1 : 1;
	err = read_decimal(&text, &number);
	if (err)
		return err;
	if (number.divisor > 1 || text[strspn(text, SPACES)])
		return -EINVAL;
	if (number.whole > UINT32_MAX || sign * (int64_t)number.whole < min ||
	    sign * (int64_t)number.whole > max)
		return -ERANGE;
	*value = (int)(sign * (int64_t)number.whole);
	return 0;
}

int kc_parse_size(const char *text, size_t *size)
{
	return parse_scaled(text, size_units, SIZE_MAX, size);
}

int kc_parse_time(const char *text, int64_t *time_ns)
{
	static const char *const bare[] = { "0", "forever", "inf", "infinite", "infinity", NULL };
	int word = kc_parse_word(text, strlen(text), bare);

	if (word < 0)
		return parse_scaled(text, time_units, INT64_MAX, (uint64_t *)time_ns);
	*time_ns = word ? INT64_MAX : 0;
	return 0;
}

char *kc_format_size(size_t size, char text[KC_FORMAT_LEN])
{
	return format_scaled(size, size_units, text);
}

char *kc_format_time(int64_t time_ns, char text[KC_FORMAT_LEN])
{
	if (time_ns != INT64_MAX)
		return format_scaled(time_ns, time_units, text);
	snprintf(text, KC_FORMAT_LEN, "forever");
	return text;
}
