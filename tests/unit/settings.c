// SPDX-License-Identifier: MIT
/* The KCOMM_* variables. */
#include "util/settings.h"

#include "heard.h"

static bool shows(const char *name, const char *value)
{
	struct kcomm_setting setting;

	for (size_t i = 0; !kcomm_setting(i, &setting); i++)
		if (!strcmp(setting.name, name))
			return !strcmp(setting.value, value);
	return false;
}

TEST(settings, unset_and_empty_are_the_defaults)
{
	struct kcomm_setting setting;
	struct kc_settings settings;
	size_t i;

	clearenv();
	for (i = 0; !kcomm_setting(i, &setting); i++) {
		CU_ASSERT_STRING_EQUAL(setting.value, setting.fallback);
		setenv(setting.name, i % 2 ? "" : " ", 1);
	}
	CU_ASSERT_EQUAL(kcomm_setting(i, &setting), -ENOENT);
	CU_ASSERT_EQUAL(kc_settings_read(&settings), 0);
	CU_ASSERT_EQUAL(settings.transports.items[0], KC_TRANSPORT_SHM);
	CU_ASSERT_EQUAL(settings.module, KC_MODULE_AUTO);
	CU_ASSERT_EQUAL(settings.log, KCOMM_LOG_WARN);
	CU_ASSERT_EQUAL(settings.copy, KC_COPY_AUTO);
	CU_ASSERT(settings.cma);
	CU_ASSERT_EQUAL(settings.unexpected_max, 64 * KC_MIB);
	CU_ASSERT_EQUAL(settings.spin_ns, 1000000);
	CU_ASSERT_EQUAL(settings.linger_ns, 10000000000);
}

TEST(settings, as_people_type_them)
{
	struct kc_settings settings;

	setenv("KCOMM_TRANSPORTS", " SHM, shm ,", 1);
	setenv("KCOMM_MODULE", "Require ", 1);
	setenv("KCOMM_COPY", "STREAMING", 1);
	setenv("KCOMM_CMA", "No", 1);
	setenv("KCOMM_UNEXPECTED_MAX", "256k", 1);
	setenv("KCOMM_SPIN", "0.05 ms", 1);
	setenv("KCOMM_LINGER", "forever", 1);
	CU_ASSERT_EQUAL(kc_settings_read(&settings), 0);
	CU_ASSERT_EQUAL(settings.transports.count, 1);
	CU_ASSERT_EQUAL(settings.module, KC_MODULE_REQUIRE);
	CU_ASSERT_EQUAL(settings.copy, KC_COPY_STREAMING);
	CU_ASSERT_FALSE(settings.cma);
	CU_ASSERT_EQUAL(settings.unexpected_max, KC_UNEXPECTED_MIN);
	CU_ASSERT_EQUAL(settings.linger_ns, KCOMM_FOREVER);
	CU_ASSERT(shows("KCOMM_TRANSPORTS", "shm"));
	CU_ASSERT(shows("KCOMM_CMA", "off"));
	CU_ASSERT(shows("KCOMM_UNEXPECTED_MAX", "256KiB"));
	CU_ASSERT(shows("KCOMM_SPIN", "50us"));
}

TEST(settings, a_bad_value_names_its_variable)
{
	struct kcomm_setting setting, wrong;
	struct kc_settings settings;

	clearenv();
	for (size_t i = 0; !kcomm_setting(i, &setting); i++) {
		setenv(setting.name, "12 parsecs", 1);
		ASSERT_FAILS(kc_settings_read(&settings), -EINVAL, setting.name);
		ASSERT_FAILS(kcomm_setting(i, &wrong), -EINVAL, setting.accepts);
		CU_ASSERT_STRING_EQUAL(wrong.name, setting.name);
		unsetenv(setting.name);
	}
	setenv("KCOMM_UNEXPECTED_MAX", "255k", 1);
	ASSERT_FAILS(kc_settings_read(&settings), -EINVAL, "256KiB");
	setenv("KCOMM_TRANSPORTS", ",", 1);
	ASSERT_FAILS(kc_settings_read(&settings), -EINVAL, "KCOMM_TRANSPORTS");
	ASSERT_FAILS(kcomm_setting(0, NULL), -EINVAL, "NULL");
}

TEST(settings, a_misspelt_name_gets_one_suggestion)
{
	struct heard heard = { 0 };

	clearenv();
	setenv("KCOMM_SPIN", "1ms", 1);
	setenv("KCOMM_TRANPSORT", "shm", 1);
	setenv("KCOMM_LOG_LEVEL", "info", 1);
	setenv("kcomm_linger", "1s", 1);
	setenv("KCOMM_ZZZZZZZZ", "1", 1);
	kcomm_log_set_hook(hear, &heard);
	kc_settings_warn_unknown();
	kc_settings_warn_unknown();
	CU_ASSERT_STRING_EQUAL(heard.text,
			       "KCOMM_TRANPSORT is not a setting; did you mean KCOMM_TRANSPORTS?\n"
			       "KCOMM_LOG_LEVEL is not a setting; did you mean KCOMM_LOG?\n"
			       "kcomm_linger is not a setting; did you mean KCOMM_LINGER?\n"
			       "KCOMM_ZZZZZZZZ is not a setting; `kcommctl config` lists them\n");
}
