// SPDX-License-Identifier: MIT
/* Numbers, sizes and times. */
#include "util/parse.h"

#include "unit.h"

static bool is_size(const char *text, size_t expected)
{
	size_t size;

	return !kc_parse_size(text, &size) && size == expected;
}

static bool is_time(const char *text, int64_t expected)
{
	int64_t time_ns;

	return !kc_parse_time(text, &time_ns) && time_ns == expected;
}

TEST(parse, sizes)
{
	const char *same[] = { "65536", "64k", "64K", "64KiB", " 64 kb\n", "0.0625M", "65536B" };
	const char *bad[] = { "", " ", "k", "-1", "64q", "64k b", "1..5M", ".", "0x10", "1,5M" };
	size_t size = 7;

	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		CU_ASSERT(is_size(same[i], 65536));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		CU_ASSERT_EQUAL(kc_parse_size(bad[i], &size), -EINVAL);
	CU_ASSERT(is_size(".5g", 512 * KC_MIB));
	CU_ASSERT(is_size("1.50000000000000000000000000k", 1536));
	CU_ASSERT(is_size("18446744073709551615", SIZE_MAX));
	CU_ASSERT_EQUAL(kc_parse_size("18446744073709551616", &size), -ERANGE);
	CU_ASSERT_EQUAL(kc_parse_size("16777216T", &size), -ERANGE);
	CU_ASSERT_EQUAL(size, 7);
}

TEST(parse, times)
{
	int64_t time_ns;

	CU_ASSERT(is_time("0", 0));
	CU_ASSERT(is_time("7ns", 7));
	CU_ASSERT(is_time("50 US", 50000));
	CU_ASSERT(is_time("50\u00b5s", 50000));
	CU_ASSERT(is_time("0.1ms", 100000));
	CU_ASSERT(is_time("1.5s", 1500000000));
	CU_ASSERT(is_time("2min", 120000000000));
	CU_ASSERT(is_time(" Forever ", INT64_MAX));
	CU_ASSERT_EQUAL(kc_parse_time("10", &time_ns), -EINVAL);
	CU_ASSERT_EQUAL(kc_parse_time("-1s", &time_ns), -EINVAL);
	CU_ASSERT_EQUAL(kc_parse_time("9999999h", &time_ns), -ERANGE);
}

TEST(parse, integers)
{
	int value = 0;

	CU_ASSERT(!kc_parse_int(" 010 ", 0, 10, &value) && value == 10);
	CU_ASSERT(!kc_parse_int("-2147483648", INT_MIN, 0, &value) && value == INT_MIN);
	CU_ASSERT_EQUAL(kc_parse_int("11", 0, 10, &value), -ERANGE);
	CU_ASSERT_EQUAL(kc_parse_int("-1", 0, 10, &value), -ERANGE);
	CU_ASSERT_EQUAL(kc_parse_int("18446744073709551615", -5, 10, &value), -ERANGE);
	CU_ASSERT_EQUAL(kc_parse_int("1.5", 0, 10, &value), -EINVAL);
	CU_ASSERT_EQUAL(kc_parse_int("4x", 0, 10, &value), -EINVAL);
	CU_ASSERT_EQUAL(kc_parse_int("", 0, 10, &value), -EINVAL);
}

TEST(parse, formats_read_back)
{
	char text[KC_FORMAT_LEN];

	CU_ASSERT_STRING_EQUAL(kc_format_size(0, text), "0");
	CU_ASSERT_STRING_EQUAL(kc_format_size(1536 * KC_KIB, text), "1536KiB");
	CU_ASSERT_STRING_EQUAL(kc_format_time(1500000, text), "1500us");
	CU_ASSERT_STRING_EQUAL(kc_format_time(INT64_MAX, text), "forever");
	for (size_t i = 0; i < unit_rounds(2000); i++) {
		size_t size = unit_random(5000) << unit_random(50);
		int64_t time_ns = unit_random(5000);

		for (size_t zeros = unit_random(15); zeros; zeros--)
			time_ns *= 10;
		CU_ASSERT(is_size(kc_format_size(size, text), size));
		CU_ASSERT(is_time(kc_format_time(time_ns, text), time_ns));
	}
}
