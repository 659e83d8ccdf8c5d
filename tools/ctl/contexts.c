// SPDX-License-Identifier: MIT
/* kcommctl contexts: a row for each endpoint, and for each context that has no status page. */
#include "module.h"

static const struct column columns[] = {
	ENDPOINT_COLUMNS,
	{ "ranks", NUMBER },
	{ "job", TEXT },
	{ "state", TEXT },
	{ "queues", NUMBER },
	{ "regions", NUMBER },
	{ "allocated", BYTES },
	{ "pinned", BYTES },
	{ "context", NUMBER },
	{ "module", TEXT },
	{ 0 },
};

static void set_context(json_t *row, uint64_t context, int error)
{
	set_number_if(row, "pinned", context, module_number("contexts", context, "pinned_bytes"));
	set_number_if(row, "context", context, context);
	set_text(row, "module", context ? "in use" : module_trouble(error));
}

static void add_endpoint(json_t *rows, const struct endpoint *endpoint)
{
	const struct kc_status_page *page = &endpoint->page;
	json_t *row = add_endpoint_row(rows, endpoint);

	set_number_if(row, "ranks", page->job && page->ranks > 0, page->ranks);
	set_text(row, "state", state_of(endpoint));
	set_number(row, "queues", page->queues);
	set_number(row, "regions", page->regions);
	set_number(row, "allocated", page->alloc_bytes);
	set_context(row, page->context, page->module_error);
}

static void add_bare_context(json_t *rows, uint64_t context)
{
	json_t *row = add_row(rows);
	char text[SYSFS_TEXT_LEN];

	set_number(row, "pid", module_number("contexts", context, "pid"));
	set_text(row, "name", module_text("contexts", context, "comm", text));
	set_number(row, "queues", module_number("contexts", context, "queues"));
	set_number(row, "regions", module_number("contexts", context, "regions"));
	set_context(row, context, 0);
}

static int run(const struct options *options)
{
	struct endpoints endpoints = find_endpoints(options);
	uint64_t *contexts = module_list("contexts", options, &endpoints);
	json_t *rows = json_array();

	for_each_selected(endpoint, &endpoints)
		add_endpoint(rows, endpoint);
	for (const uint64_t *context = contexts; *context; context++)
		if (!find_context(&endpoints, *context))
			add_bare_context(rows, *context);
	free(contexts);
	free(endpoints.list);
	return report(options, "contexts", columns, rows);
}

const struct command contexts_command = {
	.name = "contexts",
	.summary = "each endpoint: its process, its job and what it holds",
	.details = "CONTEXT is the module's number for the endpoint; MODULE says why it has none.\n"
		   "ALLOCATED is memory from kcomm_alloc().",
	.example = "kcommctl contexts --json | jq '.contexts[].pid'",
	.takes = "pja",
	.run = run,
};
