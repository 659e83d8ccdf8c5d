// SPDX-License-Identifier: MIT
/* kcommctl stats: each endpoint's counters, and the module's for it. */
#include <string.h>

#include "module.h"

struct counter {
	const char *name;
	const char *meaning;
	size_t offset; /* in struct kc_stats */
};

static const struct counter counters[] = {
#define COUNTER(name, meaning) { #name, meaning, offsetof(struct kc_stats, name) },
	KC_STATS(COUNTER)
#undef COUNTER
};

/* Named after their files in sysfs. */
static const struct counter module_counters[] = {
	{ "kernel.ioctls", .meaning = "calls that the module saw" },
	{ "kernel.notes_sent", .meaning = "notes sent on its links" },
	{ "kernel.notes_received", .meaning = "notes received on them" },
	{ "kernel.wakes_sent", .meaning = "peers woken through the module" },
	{ "kernel.commands", .meaning = "copies and atomics that the module ran" },
	{ "kernel.copied_bytes", .meaning = "their bytes" },
	{ "kernel.faults", .meaning = "page faults on peers' regions" },
	{ "kernel.revalidations", .meaning = "times that a region was found unchanged" },
	{ "kernel.invalidations", .meaning = "times that one had lost its pages" },
	{ "kernel.limit_hits", .meaning = "calls refused by a limit" },
};

static const struct column columns[] = {
	ENDPOINT_COLUMNS, { "counter", TEXT }, { "value", NUMBER }, { "meaning", TEXT }, { 0 },
};

/* A table has a row for each counter that is not 0; JSON, one for each endpoint with all. */
static void add_counter(json_t *rows, const struct options *options,
			const struct endpoint *endpoint, const struct counter *counter,
			uint64_t value)
{
	json_t *row;

	if (options->json) {
		row = json_array_get(rows, json_array_size(rows) - 1);
		set_number(json_object_get(row, "counters"), counter->name, value);
	} else if (value || options->zeros) {
		row = add_endpoint_row(rows, endpoint);
		set_text(row, "counter", counter->name);
		set_number(row, "value", value);
		set_text(row, "meaning", counter->meaning);
	}
}

static void add_endpoint(json_t *rows, const struct options *options,
			 const struct endpoint *endpoint)
{
	const uint64_t *values = (const uint64_t *)&endpoint->page.stats;
	uint64_t context = endpoint->page.context;

	if (options->json)
		json_object_set_new(add_endpoint_row(rows, endpoint), "counters", json_object());
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		add_counter(rows, options, endpoint, &counters[i],
			    values[counters[i].offset / sizeof(*values)]);
	for (size_t i = 0; context && i < ARRAY_SIZE(module_counters); i++) {
		const char *file = module_counters[i].name + strlen("kernel.");

		add_counter(rows, options, endpoint, &module_counters[i],
			    module_number("contexts", context, file));
	}
}

static int run(const struct options *options)
{
	struct endpoints endpoints = find_endpoints(options);
	json_t *rows = json_array();

	for_each_selected(endpoint, &endpoints)
		add_endpoint(rows, options, endpoint);
	free(endpoints.list);
	return report(options, "stats", columns, rows);
}

const struct command stats_command = {
	.name = "stats",
	.summary = "each endpoint's counters",
	.details =
		"They count from when the endpoint was opened. Those that begin with `kernel.` are\n"
		"the module's. JSON always has every counter.",
	.example = "kcommctl stats --json | jq '[.stats[].counters.sleeps] | add'",
	.takes = "pjaz",
	.run = run,
};
