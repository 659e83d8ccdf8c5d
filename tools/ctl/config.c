// SPDX-License-Identifier: MIT
/* kcommctl config: the library's settings, as this environment has them. */
#include <kcomm.h>

#include "report.h"

static const struct column columns[] = {
	{ "name", TEXT },    { "value", TEXT },	  { "default", TEXT },
	{ "accepts", TEXT }, { "meaning", TEXT }, { 0 },
};

static int run(const struct options *options)
{
	struct kcomm_setting setting;
	json_t *rows = json_array();
	int status = EXIT_SUCCESS, err;

	for (size_t i = 0; (err = kcomm_setting(i, &setting)) != -ENOENT; i++) {
		json_t *row = add_row(rows);

		set_text(row, "name", setting.name);
		set_text(row, "value", err ? NULL : setting.value);
		set_text(row, "default", setting.fallback);
		set_text(row, "accepts", setting.accepts);
		set_text(row, "meaning", setting.help);
		if (err) {
			warnx("%s", kcomm_last_error());
			status = EXIT_FAILURE;
		}
	}
	report(options, "settings", columns, rows);
	return status;
}

const struct command config_command = {
	.name = "config",
	.summary = "the settings, and their values in this environment",
	.details = "A variable that is set wrongly is explained, and makes the exit status 1.",
	.example = "KCOMM_SPIN=50us kcommctl config",
	.takes = "",
	.run = run,
};
