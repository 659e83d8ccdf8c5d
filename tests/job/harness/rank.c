// SPDX-License-Identifier: MIT
/* The life of one rank: before its case, after it, and when a check fails. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "harness.h"

#define LINKED_RANKS_MAX 12

struct kcomm_ep *ep;
int rank, ranks, next, prev;
unsigned variant;
_Atomic uint64_t *board;
struct page *page;
size_t descriptors_kept;

static const struct job_case *test;
/* Places are kept relative to this, since each process loads the program elsewhere. */
static const char start[] = "its start";
static _Thread_local const char *thread_place = start;

void mark(const char *place)
{
	thread_place = place;
	atomic_store_explicit(&page->members[rank].place, (intptr_t)place - (intptr_t)start,
			      memory_order_relaxed);
}

const char *place_of(int member)
{
	return basename((const char *)((intptr_t)start + page->members[member].place));
}

static bool decide(enum verdict verdict)
{
	uint32_t undecided = VERDICT_OK;

	return atomic_compare_exchange_strong(&page->verdict, &undecided, verdict);
}

void fail(const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	dprintf(STDERR_FILENO, "rank %d, %s: %s\n", rank, basename(thread_place), text);
	decide(VERDICT_FAIL);
	_exit(1);
}

void fail_check(const char *place, const char *text, int64_t a, int64_t b)
{
	mark(place);
	fail("%s: got %" PRId64 " against %" PRId64 " (last error: %s)", text, a, b,
	     kcomm_last_error());
}

void check_last_error(const char *place, const char *word)
{
	mark(place);
	if (!strcasestr(kcomm_last_error(), word))
		fail("the error does not say \"%s\": %s", word, kcomm_last_error());
}

void note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(page->note, sizeof(page->note), format, args);
	va_end(args);
}

void skip(const char *why)
{
	if (decide(VERDICT_SKIP))
		note("%s", why);
	_exit(0);
}

void await_links(int count)
{
	char links[32];

	if (!fabric())
		return;
	snprintf(links, sizeof(links), "%s_links", fabric());
	PROGRESS_UNTIL(counted(links) == (uint64_t)count);
	meet_serving();
}

/*
 * No packet goes over verbs until both sides have driven progress, but many cases send to a rank
 * that stays out of the library. And over ofi and ucx a short case would run on TCP alone. A probe
 * makes the link, and no message.
 */
static void link_all(int count)
{
	if (!fabric() || ranks > LINKED_RANKS_MAX)
		return;
	for (int i = rank + 1; i < ranks; i++)
		waiting(i, 0);
	await_links(count);
}

void join_unlinked(void)
{
	struct kcomm_attr attr = test->attr;

	attr.size = sizeof(attr);
	attr.flags |= variant == SAFE ? KCOMM_THREAD_SAFE : 0;
	attr.flags |= variant == BACKGROUND ? KCOMM_PROGRESS_THREAD : 0;
	OK(kcomm_init(&attr, &ep));
	EQ(kcomm_rank(ep), rank);
	EQ(kcomm_size(ep), ranks);
}

void join(void)
{
	join_unlinked();
	link_all(ranks - 1);
}

void join_both_ways(void)
{
	const char *network = fabric() ?: "tcp";
	bool apart = rank % 4 == 2;
	char transports[16];

	snprintf(transports, sizeof(transports), "%s%s", apart ? "" : "shm,", network);
	OK(setenv("KCOMM_TRANSPORTS", transports, 1));
	join_unlinked();
	if (strcmp(network, "tcp") != 0)
		OK(setenv("KCOMM_TRANSPORTS", network, 1)); /* for fabric() */
	link_all(apart ? ranks - 1 : (ranks + 1) / 4);
}

void join_mixed(void)
{
	if (getenv("KCOMM_TRANSPORTS"))
		skip("it chooses its own transports");
	join_both_ways();
}

struct kcomm_ep *open_to_ranks(const struct kcomm_attr *given)
{
	struct kcomm_attr attr = given ? *given : *ATTR();
	struct kcomm_ep *opened;

	attr.flags |= getenv(NODES_VARIABLE) ? KCOMM_NETWORK : 0;
	OK(kcomm_open(&attr, &opened));
	return opened;
}

int leave(void)
{
	int error = kcomm_finalize(ep);

	ep = NULL;
	return error;
}

static void attach(const char *page_path)
{
	int fd = open(page_path, O_RDWR);
	const char *number = getenv("PMI_RANK");

	page = mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED || !number)
		err(1, "not a rank of a job that job-test started");
	close(fd);
	rank = (int)strtol(number, NULL, 10);
	ranks = page->ranks;
	next = (rank + 1) % ranks;
	prev = (rank + ranks - 1) % ranks;
	variant = page->variant;
	board = page->board;
	page->members[rank].pid = getpid();
	page->members[rank].self = &page->members[rank];
	test = cases;
	for (size_t i = 0; i < page->index; i++)
		test = test->next;
}

static void take_place(void)
{
	const char *nodes = getenv(NODES_VARIABLE);
	char path[PATH_MAX];

	if (!nodes)
		return;
	snprintf(path, sizeof(path), "%s/%d", nodes, rank % 2);
	enter_node(path);
}

static bool all_done(void)
{
	for (int i = 0; i < ranks; i++)
		if (page->members[i].state == STATE_RUNNING)
			return false;
	return true;
}

int rank_main(const char *page_path)
{
	size_t descriptors;

	attach(page_path);
	take_place();
	descriptors = open_descriptors();
	if (!(test->flags & NO_JOIN))
		join();

	test->run();

	set_state(rank, STATE_DONE);
	if (ep) {
		PROGRESS_UNTIL(all_done());
		OK(leave());
	}
	buffers_release();
	/* libfabric 1.17 leaks a connection that it has only just accepted. */
	if (!prefers("ofi"))
		GE(descriptors + descriptors_kept, open_descriptors());
	EQ(lines_with("/proc/self/maps", "memfd:kcomm"), 0);
	set_state(rank, STATE_PASSED);
	return 0;
}
