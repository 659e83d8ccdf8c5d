// SPDX-License-Identifier: MIT
/* What people type: numbers, sizes, times, and the names and values of settings. */
#include "fuzz.h"
#include "transport/net/interfaces.h"
/* NOLINTNEXTLINE(bugprone-suspicious-include): check_name() runs only once for a process */
#include "util/settings.c"

/* What is printed reads back as the same value. */
TARGET(numbers)
{
	char *text = take_text(input), printed[KC_FORMAT_LEN], *end;
	int64_t time_ns, time_again;
	size_t size, size_again;
	int number;

	if (!kc_parse_size(text, &size))
		require(!kc_parse_size(kc_format_size(size, printed), &size_again) &&
			size == size_again);
	if (!kc_parse_time(text, &time_ns))
		require(time_ns >= 0 &&
			!kc_parse_time(kc_format_time(time_ns, printed), &time_again) &&
			time_ns == time_again);
	if (!kc_parse_int(text, INT_MIN, INT_MAX, &number))
		require(number == strtoll(text, &end, 10) && end != text);
	free(text);
}

static void require_printable(const char *text)
{
	for (; *text; text++)
		require((unsigned char)*text >= ' ');
}

/* An endpoint opens with exactly the values that kcomm_setting() takes. */
static void try_value(size_t index, const char *text)
{
	struct kcomm_setting first, second;
	struct kc_interfaces interfaces;
	struct kc_settings settings;
	int err;

	require(!setenv(table[index].name, text, 1));
	err = kcomm_setting(index, &first);
	require(kc_settings_read(&settings) == err);
	if (err) {
		require(err == -EINVAL && strstr(kcomm_last_error(), first.name));
		require_printable(kcomm_last_error());
		return;
	}
	require(!setenv(first.name, first.value, 1) && !kcomm_setting(index, &second));
	require(!strcmp(first.value, second.value));
	if (table[index].offset == FIELD(interfaces) && !kc_interfaces_scan(&interfaces, &settings))
		kc_interfaces_release(&interfaces);
}

/* The text is tried as each setting's value, and as a name. */
TARGET(settings)
{
	char *text = take_text(input), name[NAME_LEN];

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		try_value(i, text);
		unsetenv(table[i].name);
	}
	snprintf(name, sizeof(name), PREFIX "%s", text);
	check_name(name);
	free(text);
}
