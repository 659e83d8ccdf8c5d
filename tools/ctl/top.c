// SPDX-License-Identifier: MIT
/* kcommctl top: rates, from the difference between two readings of the status pages. */
#include <stdio.h>
#include <unistd.h>

#include "endpoints.h"
#include "util/settings.h"

#define CLEAR_SCREEN "\033[H\033[J"

static const struct column columns[] = {
	ENDPOINT_COLUMNS,
	{ "state", TEXT },
	{ "sends", NUMBER },
	{ "recvs", NUMBER },
	{ "sent", BYTES },
	{ "received", BYTES },
	{ "outgoing", NUMBER },
	{ "unmatched", NUMBER },
	{ "pinned", BYTES },
	{ "paths", TEXT },
	{ 0 },
};

struct sample {
	struct endpoints endpoints;
	double time_s;
};

static struct sample take_sample(const struct options *options)
{
	struct endpoints endpoints = find_endpoints(options);

	return (struct sample){ endpoints, (double)kc_now_ns() / KC_SECOND };
}

/* One that is new began from zero. */
static const struct kc_stats *stats_in(const struct sample *sample, const struct endpoint *endpoint)
{
	static const struct kc_stats zeros;

	for_each_selected(earlier, &sample->endpoints)
		if (earlier->inode == endpoint->inode)
			return &earlier->page.stats;
	return &zeros;
}

static void set_rate(json_t *row, const char *key, uint64_t growth, double seconds)
{
	double rate = (double)growth / seconds;

	set_number_if(row, key, rate < 0x1p63, rate < 0x1p63 ? (uint64_t)rate : 0);
}

static bool uses_transport(const struct kc_status_page *page, unsigned transport)
{
	for (const struct kc_status_peer *peer = page->peers; peer < page->peers + page->peer_rows;
	     peer++)
		if (peer->state == KC_STATUS_LIVE && peer->id != page->id &&
		    peer->transport == transport)
			return true;
	return false;
}

/* The transports to its live peers, and then the busy paths among the row's rates. */
static void set_paths(json_t *row, const struct kc_status_page *page)
{
	static const char *const paths[] = { "pipelined", "mapped", "cma", "module",
					     "tcp",	  "verbs",  "ofi", "ucx" };
	char separator = ':';
	char text[256] = "", *at = text;

	for (unsigned id = 0; id < KC_TRANSPORT_COUNT; id++)
		if (uses_transport(page, id))
			at += sprintf(at, "%s%s", at == text ? "" : "+", kc_transport_names[id]);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		json_int_t rate = json_integer_value(json_object_get(row, paths[i]));
		char *bytes = must(format_bytes(rate));

		if (rate) {
			at += sprintf(at, "%c %s %s", separator, paths[i], bytes);
			separator = ',';
		}
		free(bytes);
	}
	set_text(row, "paths", *text ? text : NULL);
}

static void add_rates(json_t *rows, const struct endpoint *endpoint, const struct kc_stats *then,
		      double seconds)
{
	const struct kc_status_page *page = &endpoint->page;
	json_t *row = add_endpoint_row(rows, endpoint);

#define GROWTH(counter) (page->stats.counter - then->counter)
	set_text(row, "state", state_of(endpoint));
	set_rate(row, "sends", GROWTH(eager_sent) + GROWTH(large_sent), seconds);
	set_rate(row, "recvs", GROWTH(eager_received) + GROWTH(large_received), seconds);
	set_rate(row, "sent", GROWTH(eager_sent_bytes) + GROWTH(large_sent_bytes), seconds);
	set_rate(row, "received", GROWTH(eager_received_bytes) + GROWTH(large_received_bytes),
		 seconds);
	set_rate(row, "pipelined", GROWTH(pipelined_bytes), seconds);
	set_rate(row, "mapped", GROWTH(mapped_bytes), seconds);
	set_rate(row, "cma", GROWTH(cma_bytes), seconds);
	set_rate(row, "module", GROWTH(command_bytes), seconds);
	set_rate(row, "tcp", GROWTH(tcp_sent_bytes) + GROWTH(tcp_received_bytes), seconds);
	set_rate(row, "verbs",
		 GROWTH(verbs_sent_bytes) + GROWTH(verbs_received_bytes) +
			 GROWTH(verbs_read_bytes) + GROWTH(verbs_written_bytes),
		 seconds);
	set_rate(row, "ofi",
		 GROWTH(ofi_sent_bytes) + GROWTH(ofi_received_bytes) + GROWTH(ofi_direct_bytes),
		 seconds);
	set_rate(row, "ucx",
		 GROWTH(ucx_sent_bytes) + GROWTH(ucx_received_bytes) + GROWTH(ucx_direct_bytes),
		 seconds);
	set_rate(row, "backlogged", GROWTH(backlogged), seconds);
	set_rate(row, "sleeps", GROWTH(sleeps), seconds);
#undef GROWTH
	set_number(row, "outgoing", page->stats.outgoing_now);
	set_number(row, "unmatched", page->stats.unexpected_now);
	set_number(row, "unmatched_bytes", page->stats.unexpected_bytes);
	set_number(row, "pinned", endpoint->pinned_bytes);
	set_paths(row, page);
}

static void show(const struct options *options, const struct sample *then, const struct sample *now)
{
	json_t *rows = json_array();

	for_each_selected(endpoint, &now->endpoints)
		add_rates(rows, endpoint, stats_in(then, endpoint), now->time_s - then->time_s);
	if (!options->json && !options->count && isatty(STDOUT_FILENO))
		fputs(CLEAR_SCREEN, stdout);
	if (options->json)
		print_json(json_pack("{so}", "endpoints", rows), true);
	else
		report(options, "endpoints", columns, rows);
}

static int run(const struct options *options)
{
	struct sample then = take_sample(options), now;

	for (int64_t shown = 0; (!options->count || shown < options->count) && !fflush(stdout);
	     shown++) {
		kc_nap(options->interval_ns);
		now = take_sample(options);
		show(options, &then, &now);
		free(then.endpoints.list);
		then = now;
	}
	free(then.endpoints.list);
	return EXIT_SUCCESS;
}

const struct command top_command = {
	.name = "top",
	.summary = "live rates, queue depths and paths for each endpoint",
	.details =
		"SENDS to RECEIVED are messages and their bytes in a second. OUTGOING operations\n"
		"are in line or under way, and UNMATCHED messages wait for a receive. PINNED is the\n"
		"whole process's. PATHS names the transports to its peers, and then the bytes that\n"
		"it moved in a second on each network and on each path for large data.",
	.example = "kcommctl top --interval 500ms",
	.takes = "pjaic",
	.run = run,
};
