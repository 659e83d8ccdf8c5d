// SPDX-License-Identifier: MIT
/* Orders the ranks' steps through the driver's page, unseen by the library. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "harness.h"

static uint32_t nudges_taken[MAX_RANKS];

static void ring(int member)
{
	page->members[member].bell++;
	syscall(SYS_futex, &page->members[member].bell, FUTEX_WAKE, INT_MAX, NULL);
}

static void ring_all(void)
{
	for (int i = 0; i < ranks; i++)
		ring(i);
}

static void sleep_until(bool (*ready)(int argument), int argument)
{
	_Atomic uint32_t *bell = &page->members[rank].bell;

	for (uint32_t seen = *bell; !ready(argument); seen = *bell)
		syscall(SYS_futex, bell, FUTEX_WAIT, seen, NULL);
}

void set_state(int member, enum state state)
{
	page->members[member].state = state;
	ring_all();
}

void spin(void)
{
	static _Thread_local unsigned turns;
	int done = kcomm_progress(ep);

	/* Not a check, which would hide the caller's place. */
	if (done < 0)
		fail("kcomm_progress: %s", kcomm_last_error());
	/* Polling ranks must not crowd out the one with work, and a yield may cost a time slice. */
	if (++turns % 8 == 0)
		nap(ranks > 8 ? 2 * MSEC : 10 * USEC);
}

void settle(void)
{
	for (int i = 0; i < 20; i++) {
		GE(kcomm_progress(ep), 0);
		nap(250 * USEC);
	}
}

void nudge(int to)
{
	page->members[to].nudges[rank]++;
	ring(to);
}

bool nudged(int from)
{
	if (page->members[rank].nudges[from] == nudges_taken[from])
		return false;
	nudges_taken[from]++;
	return true;
}

void await(int from)
{
	sleep_until(nudged, from);
}

void serve(int from)
{
	while (!nudged(from))
		spin();
}

static int arrive(void)
{
	int meeting = (int)++page->members[rank].meetings;

	ring_all();
	return meeting;
}

static bool all_arrived(int meeting)
{
	for (int i = 0; i < ranks; i++)
		if (page->members[i].state == STATE_RUNNING &&
		    (int)page->members[i].meetings < meeting)
			return false;
	return true;
}

void meet(void)
{
	sleep_until(all_arrived, arrive());
}

void meet_serving(void)
{
	int meeting = arrive();

	while (!all_arrived(meeting))
		spin();
}

void share(int root, void *bytes, size_t len)
{
	GE(sizeof(page->parcel), len);
	if (rank == root)
		memcpy(page->parcel, bytes, len);
	meet();
	memcpy(bytes, page->parcel, len);
	meet();
}

int64_t clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SEC + time.tv_nsec;
}

int64_t now(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

void nap(int64_t ns)
{
	struct timespec left = { .tv_sec = ns / SEC, .tv_nsec = ns % SEC };

	while (nanosleep(&left, &left))
		;
}

void dawdle(int64_t ns)
{
	for (int64_t end = now() + ns; now() < end;)
		;
}
