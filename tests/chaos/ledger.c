// SPDX-License-Identifier: MIT
/* The memory in which all ranks keep their accounts, what it excuses, and its audit. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "chaos.h"

struct ledger *ledger;

void ledger_open(void)
{
	char path[64];
	int fd = -1;

	if (rank == CONDUCTOR) {
		fd = memfd_create("ledger", MFD_CLOEXEC);
		OK(ftruncate(fd, sizeof(*ledger)));
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), fd);
	}
	share(CONDUCTOR, path, sizeof(path));
	if (rank != CONDUCTOR)
		fd = open(path, O_RDWR | O_CLOEXEC);
	ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(ledger != MAP_FAILED);
	meet();
	close(fd);
}

void ledger_close(void)
{
	OK(munmap(ledger, sizeof(*ledger)));
}

bool is_gone(int player)
{
	return ledger->players[player].fate != ALIVE;
}

bool may_be_cut(int a, int b)
{
	return ledger->cut && a % plan.nodes + b % plan.nodes == 1;
}

void check_loss(int peer)
{
	if (peer < 0 || peer >= plan.players)
		fail("a failure names %d, which is no rank", peer);
	if (is_gone(peer) || ledger->over)
		return;
	kcomm_explain(ep, &(struct kcomm_status){ .error = -ECONNRESET, .peer = peer });
	if (!may_be_cut(rank, peer))
		fail("rank %d is alive and in reach, but: %s", peer, kcomm_last_error());
	ledger->tally.failures_by_cut++;
}

static bool share_memory(int a, int b)
{
	return a % plan.nodes == b % plan.nodes && !(plan.tcp_only & (1U << a | 1U << b));
}

/* Whether every send that completed has to arrive. */
static bool is_reliable(int from, int to)
{
	enum fate sender = ledger->players[from].fate;

	if (is_gone(to) || may_be_cut(from, to))
		return false;
	return sender == ALIVE || sender == LEFT || share_memory(from, to);
}

static void audit_stream(int from, int to, enum stream stream)
{
	const struct pair *pair = &ledger->pairs[from][to];
	uint32_t turn = 0;

	for (uint32_t i = 0; i < pair->posted[stream]; i++) {
		const struct letter *letter = &pair->letters[stream][i];
		const char *fault = NULL;

		if (letter->sending == SENT && !letter->arrived && is_reliable(from, to))
			fault = "was sent, and never arrived";
		if (letter->sending == WITHDRAWN && letter->arrived)
			fault = "was both cancelled and delivered";
		if (letter->arrived && (stream == WILD || stream == ACTIVE)) {
			if (letter->turn < turn)
				fault = "overtook an earlier one";
			turn = letter->turn;
		}
		if (fault)
			fail("message %u of stream %d from rank %d to rank %d %s", i, stream, from,
			     to, fault);
	}
}

/* For run.sh to add up. */
static void write_tally(void)
{
	FILE *file = fopen(getenv("TEST_TALLY") ?: "/dev/null", "ae");

	CHECK(file);
#define PRINT(name) fprintf(file, #name " %" PRIu64 "\n", ledger->tally.name);
	TALLIES(PRINT)
	OK(fclose(file));
}

void audit(void)
{
	for (int to = 0; to < plan.players; to++) {
		const struct player *owner = &ledger->players[to];

		for (int from = 0; from < plan.players; from++)
			for (enum stream stream = 0; stream < STREAMS; stream++)
				audit_stream(from, to, stream);
		if (is_gone(to))
			continue;
		GE(owner->word, owner->adds_done);
		GE(owner->adds_tried, owner->word);
	}
	write_tally();
}
