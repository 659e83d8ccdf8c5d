// SPDX-License-Identifier: MIT
/* kcommctl why: who waits for whom, which messages lie unmatched, and cycles of waits. */
#include <inttypes.h>
#include <kcomm.h>
#include <stdio.h>

#include "endpoints.h"

static const struct column columns[] = {
	ENDPOINT_COLUMNS,   { "what", TEXT },	    { "operation", TEXT },
	{ "peer", NUMBER }, { "peer_pid", NUMBER }, { "channel", NUMBER },
	{ "tag", NUMBER },  { "length", BYTES },    { 0 },
};

static const char *const operations[] = {
	[KC_STATUS_SEND] = "send",	   [KC_STATUS_RECV] = "receive",
	[KC_STATUS_AM] = "active message", [KC_STATUS_RMA] = "one-sided",
	[KC_STATUS_FLUSH] = "flush",	   [KC_STATUS_COLLECTIVE] = "collective",
};

static void set_tag(json_t *row, const struct kc_status_note *note)
{
	if (note->kind > KC_STATUS_AM)
		set_text(row, "tag", NULL);
	else if (note->ignore == UINT64_MAX)
		set_text(row, "tag", "any");
	else if (note->ignore)
		set_formatted(row, "tag", "%#" PRIx64 "/%#" PRIx64, note->tag, ~note->ignore);
	else
		set_formatted(row, "tag", note->tag >> 32 ? "%#" PRIx64 : "%" PRIu64, note->tag);
}

static void add_note(json_t *rows, const struct endpoints *endpoints,
		     const struct endpoint *endpoint, const char *what,
		     const struct kc_status_note *note)
{
	const struct endpoint *other = find_peer(endpoints, endpoint, note->peer);
	json_t *row = add_endpoint_row(rows, endpoint);

	set_text(row, "what", what);
	set_text(row, "operation", NAME_OF(operations, note->kind));
	if (note->peer < 0)
		set_text(row, "peer", "any");
	else
		set_number(row, "peer", note->peer);
	set_number_if(row, "peer_pid", other, other ? other->pid : 0);
	set_number(row, "channel", note->channel);
	set_tag(row, note);
	set_number(row, "length", note->len);
}

static void add_endpoint(json_t *rows, const struct endpoints *endpoints,
			 const struct endpoint *endpoint)
{
	const struct kc_status_page *page = &endpoint->page;

	if (endpoint->stopped || !page->asleep)
		set_text(add_endpoint_row(rows, endpoint), "what", state_of(endpoint));
	else if (!endpoint->waits)
		set_text(add_endpoint_row(rows, endpoint), "what", "idle");
	if (!page->asleep)
		return;
	for (size_t i = 0; i < endpoint->waits; i++)
		add_note(rows, endpoints, endpoint, "waits", &page->waits[i]);
	if (page->waits_total > endpoint->waits)
		set_formatted(add_endpoint_row(rows, endpoint), "what", "%" PRIu64 " more waits",
			      page->waits_total - endpoint->waits);
	for (size_t i = 0; i < endpoint->unmatched; i++)
		add_note(rows, endpoints, endpoint, "unmatched", &page->unmatched[i]);
	if (page->unmatched_total > endpoint->unmatched)
		set_formatted(add_endpoint_row(rows, endpoint), "what",
			      "%" PRIu64 " more unmatched",
			      page->unmatched_total - endpoint->unmatched);
}

/* A depth-first walk along waits. */
struct walk {
	const struct endpoints *endpoints;
	const struct endpoint **path;
	size_t *depths; /* by endpoint: 0 if unseen, 1 + its place in path, or DONE */
	json_t *cycles;
};

#define DONE SIZE_MAX

static void add_cycle(struct walk *walk, size_t first, size_t end)
{
	json_t *cycle = json_array();

	for (size_t i = first; i < end; i++)
		add_endpoint_row(cycle, walk->path[i]);
	json_array_append_new(walk->cycles, cycle);
}

/* Returns true on finding a cycle, so that one knot of waits is reported once. */
static bool visit(struct walk *walk, const struct endpoint *endpoint, size_t depth)
{
	size_t *mark = &walk->depths[endpoint - walk->endpoints->list];
	bool found = false;

	if (*mark) {
		if (*mark != DONE)
			add_cycle(walk, *mark - 1, depth);
		return *mark != DONE;
	}
	walk->path[depth] = endpoint;
	*mark = depth + 1;
	for (size_t i = 0; i < endpoint->waits && !found; i++) {
		const struct endpoint *next =
			find_peer(walk->endpoints, endpoint, endpoint->page.waits[i].peer);

		found = next && visit(walk, next, depth + 1);
	}
	*mark = DONE;
	return found;
}

static json_t *find_cycles(const struct endpoints *endpoints)
{
	struct walk walk = {
		.endpoints = endpoints,
		.path = must(calloc(endpoints->count + 1, sizeof(const struct endpoint *))),
		.depths = must(calloc(endpoints->count + 1, sizeof(size_t))),
		.cycles = json_array(),
	};

	for_each_selected(endpoint, endpoints)
		visit(&walk, endpoint, 0);
	free(walk.path);
	free(walk.depths);
	return walk.cycles;
}

static void print_cycle(const json_t *cycle)
{
	size_t count = json_array_size(cycle);

	fputs("\nA cycle of waits: ", stdout);
	for (size_t i = 0; i <= count; i++) {
		const json_t *member = json_array_get(cycle, i < count ? i : 0);
		const json_t *rank = json_object_get(member, "rank");

		if (json_is_integer(rank))
			printf("rank %lld ", json_integer_value(rank));
		printf("(pid %lld)%s", json_integer_value(json_object_get(member, "pid")),
		       i < count ? " -> " : "\n");
	}
}

static int run(const struct options *options)
{
	struct endpoints endpoints = find_endpoints(options);
	json_t *rows = json_array(), *cycles = find_cycles(&endpoints);

	for_each_selected(endpoint, &endpoints)
		add_endpoint(rows, &endpoints, endpoint);
	free(endpoints.list);
	if (options->json) {
		print_json(json_pack("{soso}", "notes", rows, "cycles", cycles), false);
		return EXIT_SUCCESS;
	}
	report(options, "endpoints", columns, rows);
	for (size_t i = 0; i < json_array_size(cycles); i++)
		print_cycle(json_array_get(cycles, i));
	json_decref(cycles);
	return EXIT_SUCCESS;
}

const struct command why_command = {
	.name = "why",
	.summary = "who waits for whom, in a job that seems stuck",
	.details =
		"A sleeping endpoint lists what it waits for, and the messages that no receive has\n"
		"matched. A cycle that stays is a deadlock, unless a timeout or another message\n"
		"ends one of its waits. A masked tag reads TAG/BITS-THAT-MUST-MATCH.",
	.example = "kcommctl why",
	.takes = "pja",
	.run = run,
};
