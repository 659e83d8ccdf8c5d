// SPDX-License-Identifier: MIT
/* kcommctl regions: each pinned region, and each endpoint's total of registered memory. */
#include "module.h"

static const struct column columns[] = {
	{ "pid", NUMBER },
	{ "name", TEXT },
	{ "kind", TEXT },
	{ "count", NUMBER },
	{ "size", BYTES },
	{ "region", NUMBER },
	{ "pinned", BYTES },
	{ "rights", TEXT },
	{ "state", TEXT },
	{ "mapped_by", TEXT },
	{ 0 },
};

static void add_total(json_t *rows, const struct endpoint *endpoint)
{
	json_t *row = add_endpoint_row(rows, endpoint);

	set_text(row, "kind", "registered");
	set_number(row, "count", endpoint->page.regions);
	set_number(row, "size", endpoint->page.region_bytes);
}

static json_t *mapping_pids(uint64_t region)
{
	char text[SYSFS_TEXT_LEN], *at = module_text("regions", region, "mapped_by", text);
	json_t *pids = json_array();

	for (uint64_t context; (context = strtoull(at, &at, 10));)
		json_array_append_new(
			pids, json_integer((json_int_t)module_number("contexts", context, "pid")));
	return pids;
}

static void add_pinned(json_t *rows, uint64_t region)
{
	uint64_t context = module_number("regions", region, "context");
	json_t *row = add_row(rows);
	char text[SYSFS_TEXT_LEN];

	set_number(row, "pid", module_number("regions", region, "pid"));
	set_text(row, "name", module_text("contexts", context, "comm", text));
	set_number(row, "context", context);
	set_text(row, "kind", "pinned");
	set_number(row, "count", 1);
	set_number(row, "size", module_number("regions", region, "bytes"));
	set_number(row, "region", region);
	set_number(row, "pinned", module_number("regions", region, "pinned_bytes"));
	set_text(row, "rights", module_text("regions", region, "rights", text));
	set_text(row, "state", module_text("regions", region, "state", text));
	json_object_set_new(row, "mapped_by", mapping_pids(region));
}

static int run(const struct options *options)
{
	struct endpoints endpoints = find_endpoints(options);
	uint64_t *regions = module_list("regions", options, &endpoints);
	json_t *rows = json_array();

	for_each_selected(endpoint, &endpoints)
		if (endpoint->page.regions)
			add_total(rows, endpoint);
	for (const uint64_t *region = regions; *region; region++)
		add_pinned(rows, *region);
	free(regions);
	free(endpoints.list);
	return report(options, "regions", columns, rows);
}

const struct command regions_command = {
	.name = "regions",
	.summary = "registered and pinned memory",
	.details =
		"A `registered` row sums up an endpoint's regions, pinned or not. With the module,\n"
		"each region that holds pins also has a `pinned` row, whose MAPPED_BY lists the\n"
		"processes that have attached it.",
	.example = "kcommctl regions --json | jq '[.regions[].pinned] | add'",
	.takes = "pja",
	.run = run,
};
