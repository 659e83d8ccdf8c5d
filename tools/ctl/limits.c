// SPDX-License-Identifier: MIT
/* kcommctl limits: what the user holds of the module's resources. */
#include <unistd.h>

#include "module.h"

static const struct column columns[] = {
	{ "resource", TEXT },
	{ "used", NUMBER },
	{ "limit", NUMBER },
	{ 0 },
};

static int run(const struct options *options)
{
	struct kcdev_query query;
	int device = module_open(&query);
	json_t *rows = json_array();

	if (device < 0) {
		warnx("kernel module: %s", module_trouble(-device));
		return report(options, "limits", columns, rows);
	}
	close(device);
	for (uint32_t i = 0; i < KCDEV_LIMIT_COUNT; i++) {
		json_t *row = add_row(rows);

		set_text(row, "resource", module_limit_name(i));
		set_number(row, "used", query.used[i]);
		set_number_if(row, "limit", query.limit[i] != UINT64_MAX, query.limit[i]);
	}
	return report(options, "limits", columns, rows);
}

const struct command limits_command = {
	.name = "limits",
	.summary = "your use of the module's limits",
	.details =
		"Each counts all of your processes. The limit on pinned_bytes is ulimit -l; the\n"
		"others are set in /sys/module/kcomm/parameters.",
	.example = "kcommctl limits",
	.takes = "",
	.run = run,
};
