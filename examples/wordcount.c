// SPDX-License-Identifier: MIT
/*
 * Counts words in the manner of a task runtime. Ranks share out the files, and send each word as
 * an active message to the rank that owns it. The owners then send their totals to rank 0, which
 * prints what `sort | uniq -c` would in the C locale.
 *
 *	kcomm-run -n 4 wordcount FILE...
 */
#define _GNU_SOURCE 1
#include <ctype.h>
#include <err.h>
#include <inttypes.h>
#include <kcomm.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { AM_WORD, AM_TOTAL };

struct word {
	struct table *table;
	uint64_t count;
	size_t len;
	char text[];
};

/* Where the messages of one id end up. */
struct table {
	void *tree;
	uint64_t tallied;
};

static uint64_t sent; /* in this phase */

static void check(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", kcomm_last_error());
}

static void *must(void *allocated)
{
	if (!allocated)
		errx(EXIT_FAILURE, "out of memory");
	return allocated;
}

static int compare(const void *left, const void *right)
{
	const struct word *a = left, *b = right;
	int order = memcmp(a->text, b->text, a->len < b->len ? a->len : b->len);

	return order ? order : (a->len > b->len) - (a->len < b->len);
}

static void tally(struct word *word)
{
	struct word *known = *(struct word **)must(tsearch(word, &word->table->tree, compare));

	word->table->tallied++;
	if (known != word) {
		known->count += word->count;
		free(word);
	}
}

static void on_long_word(struct kcomm_ep *ep, const struct kcomm_event *event)
{
	check(event->status.error);
	tally(event->context);
}

static void on_word(struct kcomm_ep *ep, const struct kcomm_am *am, void *context)
{
	struct word *word = must(malloc(sizeof(*word) + am->len));

	*word = (struct word){ .table = context, .count = am->data, .len = am->len };
	if (am->payload) {
		memcpy(word->text, am->payload, am->len);
		tally(word);
	} else {
		/* Too long to come along: say where it should go. */
		struct kcomm_op fetch = {
			.opcode = KCOMM_OP_RECV,
			.message = am->message,
			.buf = word->text,
			.len = word->len,
			.handler = on_long_word,
			.context = word,
		};

		check(kcomm_post(ep, &fetch, NULL));
	}
}

/* While this waits, handlers run for the words that others send here. */
static void send_word(struct kcomm_ep *ep, int peer, unsigned id, const char *text, size_t len,
		      uint64_t count)
{
	struct kcomm_op op = {
		.opcode = KCOMM_OP_AM,
		.flags = KCOMM_DATA,
		.peer = peer,
		.am_id = id,
		.buf = text,
		.len = len,
		.data = count,
	};
	struct kcomm_req req;

	check(kcomm_post(ep, &op, &req));
	check(kcomm_wait(ep, &req, KCOMM_FOREVER));
	sent++;
}

/* Ends a phase: once no rank is sending, the words sent and the words tallied must come level. */
static void settle(struct kcomm_ep *ep, const struct table *table)
{
	uint64_t travelling;

	do {
		check(kcomm_progress(ep));
		travelling = sent - table->tallied;
		check(kcomm_allreduce(kcomm_world(ep), &travelling, &travelling, 1, KCOMM_U64,
				      KCOMM_SUM));
	} while (travelling);
	sent = 0;
}

static void send_line(struct kcomm_ep *ep, const char *line, size_t len)
{
	for (size_t start = 0, end; start < len; start = end + 1) {
		uint32_t hash = 2166136261; /* FNV-1a */

		for (end = start; end < len && !isspace((unsigned char)line[end]); end++)
			hash = (hash ^ (unsigned char)line[end]) * 16777619;
		if (end > start)
			send_word(ep, (int)(hash % kcomm_size(ep)), AM_WORD, line + start,
				  end - start, 1);
	}
}

static bool send_file(struct kcomm_ep *ep, const char *path)
{
	FILE *file = fopen(path, "r");
	char *line = NULL;
	size_t room = 0;
	ssize_t len;
	bool whole;

	while (file && (len = getline(&line, &room, file)) > 0)
		send_line(ep, line, len);
	whole = file && feof(file);
	if (!whole)
		warn("%s", path);
	if (file)
		fclose(file);
	free(line);
	return whole;
}

static void send_total(const void *node, VISIT visit, void *ep)
{
	const struct word *word = *(struct word *const *)node;

	if (visit == postorder || visit == leaf)
		send_word(ep, 0, AM_TOTAL, word->text, word->len, word->count);
}

static void print_total(const void *node, VISIT visit, int depth)
{
	const struct word *word = *(struct word *const *)node;

	if (visit == postorder || visit == leaf) {
		printf("%7" PRIu64 " ", word->count);
		fwrite(word->text, 1, word->len, stdout);
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	struct table owned = { 0 }, totals = { 0 };
	struct kcomm_ep *ep;
	bool whole = true;

	if (argc < 2)
		errx(EXIT_FAILURE, "usage: wordcount FILE...");
	check(kcomm_init(NULL, &ep));
	check(kcomm_am_register(ep, AM_WORD, on_word, &owned));
	check(kcomm_am_register(ep, AM_TOTAL, on_word, &totals));

	for (int i = 1 + kcomm_rank(ep); i < argc; i += kcomm_size(ep))
		whole &= send_file(ep, argv[i]);
	settle(ep, &owned);
	twalk_r(owned.tree, send_total, ep);
	settle(ep, &totals);
	twalk(totals.tree, print_total);
	if (fflush(stdout))
		err(EXIT_FAILURE, "standard output");

	tdestroy(owned.tree, free);
	tdestroy(totals.tree, free);
	check(kcomm_finalize(ep));
	return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
