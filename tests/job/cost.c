// SPDX-License-Identifier: MIT
/* Fast when busy and free when idle, in counts and shares that hold on a loaded machine. */
#include <inttypes.h>
#include <malloc.h>
#include <sched.h>

#include "job.h"

static void pass(uint64_t word)
{
	if (rank == 0)
		send_word(1, 0, word);
	else
		EQ(recv_word(0, 0), word);
}

static uint64_t stalls(void)
{
	return counted("yields") + counted("sleeps") + counted("wakes_sent");
}

/*
 * A rank whose peer has lost its core yields, sleeps and wakes it, and counts each. The calls
 * of such a message are set aside, as are the next ones, which may finish what it began. The
 * rest would have been made between two ranks with a core each.
 */
CASE(busy_ranks_make_no_system_calls, .flags = SHM_ONLY | NO_SANITIZER)
{
	uint64_t first, calls, stalled;
	bool after_stall = true;
	int64_t start;
	size_t heap;

	for (int i = 0; i < 1000; i++)
		pass(i);
	syscalls_watch();
	meet_serving();
	heap = mallinfo2().uordblks;
	start = now();
	stalled = stalls();
	calls = first = syscalls_made(-1);
	for (int i = 0; i < 1000000; i++) {
		pass(i);
		if (syscalls_made(-1) == calls)
			continue;
		if (stalls() == stalled && !after_stall)
			board[0] += syscalls_made(-1) - calls;
		after_stall = stalls() != stalled;
		stalled = stalls();
		calls = syscalls_made(-1);
	}
	board[1] += calls - first;
	GE(heap + MIB, mallinfo2().uordblks);
	meet_serving();
	if (rank == 1)
		return;
	note("%" PRIu64 " system calls, %" PRIu64 " of them with both ranks running", board[1],
	     board[0]);
	/* Sockets are looked at by elapsed time, of which a loaded machine takes more. */
	LT(board[0], 100 + (now() - start) / (10 * MSEC));
}

/* In a guest, a rank is also charged for emulation, for a busy host and for Soft-RoCE. */
static int64_t allowed(int64_t cpu_ns)
{
	return getenv("TEST_MODULE") ? 8 * cpu_ns : cpu_ns;
}

/* Ranks wait for rank 0 in a receive, a full send, a large send and a barrier. */
CASE(waiting_is_free, .ranks = { 5 }, .flags = NO_SANITIZER)
{
	const int64_t duration = scaled(SEC, 10 * SEC);
	uint8_t *buf = buffer(64 * KIB);
	uint64_t sleeps;
	int64_t cpu;

	/* libfabric fills a pool at the first large send. */
	OK(all_to_all(over_a_library() ? 64 * KIB : 8));
	OK(kcomm_barrier(kcomm_world(ep)));
	meet();
	if (rank == 2)
		fill_queue(0, 8);
	meet();
	sleeps = counted("sleeps");
	cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	if (rank == 0) {
		nap(duration);
		send_word(1, 0, 0);
		OK(kcomm_recv(ep, 3, 0, buf, 64 * KIB, NULL));
	} else if (rank == 1) {
		recv_word(0, 0);
	} else if (rank < 4) {
		OK(kcomm_send(ep, 0, 0, buf, rank == 2 ? 8 : 64 * KIB));
	}
	OK(kcomm_barrier(kcomm_world(ep)));
	cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu;
	LT(cpu, allowed(duration / 100));
	/* Woken by an event, and not by a timer. */
	LT(counted("sleeps") - sleeps, 10);
	if (rank == 1)
		note("%.2f%% of a core", 100.0 * (double)cpu / (double)duration);
}

CASE(idle_progress_thread_is_free, .variants = BACKGROUND, .flags = NO_SANITIZER)
{
	const int64_t duration = scaled(SEC / 2, 10 * SEC);
	int64_t cpu;

	exchange(!rank, 8);
	cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	nap(duration);
	LT(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu, allowed(duration / 100));
}

static void keep_two_cores(void)
{
	cpu_set_t cores;

	OK(sched_getaffinity(0, sizeof(cores), &cores));
	for (int core = CPU_SETSIZE - 1; CPU_COUNT(&cores) > 2; core--)
		CPU_CLR(core, &cores);
	OK(sched_setaffinity(0, sizeof(cores), &cores));
}

/* A rank that spun away its time slice would use milliseconds of CPU time for each hop. */
CASE(more_ranks_than_cores, .ranks = { 3, 8, 32 }, .flags = NO_JOIN | NO_SANITIZER)
{
	const int64_t laps = scaled(100, 10000);
	int64_t cpu;

	keep_two_cores();
	join();
	OK(all_to_all(8));
	cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	for (int64_t lap = 0; lap < laps; lap++) {
		if (rank)
			recv_word(prev, 0);
		send_word(next, 0, lap);
		if (!rank)
			recv_word(prev, 0);
		OK(kcomm_barrier(kcomm_world(ep)));
	}
	cpu = (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu) / laps;
	if (rank == 0)
		note("%" PRId64 " us of CPU time for a hop and a barrier", cpu / USEC);
	/* libfabric makes its connections meanwhile, and each of its polls is dearer. */
	LT(cpu, allowed(prefers("ofi") ? 2 * MSEC : MSEC));
}
