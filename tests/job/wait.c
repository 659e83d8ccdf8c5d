// SPDX-License-Identifier: MIT
/* Waits: what they return, when they time out, and what interrupts them. */
#include <signal.h>
#include <sys/time.h>

#include "job.h"

CASE(timeouts, .ranks = { 1 }, .variants = PLAIN | SAFE | BACKGROUND)
{
	struct kcomm_counter *counter = new_counter();
	struct kcomm_cq *cq = new_cq();
	struct kcomm_event event;
	struct kcomm_req req;
	static const int64_t timeouts[] = { INT64_MIN, -1, 0, 1, 300 * USEC, 5 * MSEC };

	OK(kcomm_irecv(ep, 0, 1, NULL, 0, &req));
	for (size_t i = 0; i < COUNT(timeouts); i++) {
		int64_t start = now();

		EQ(kcomm_wait(ep, &req, timeouts[i]), -ETIMEDOUT);
		EQ(kcomm_waitall(ep, &req, 1, timeouts[i]), -ETIMEDOUT);
		EQ(kcomm_waitany(ep, &req, 1, timeouts[i]), -ETIMEDOUT);
		EQ(kcomm_cq_wait(cq, &event, 1, timeouts[i]), -ETIMEDOUT);
		EQ(kcomm_counter_wait(counter, 1, timeouts[i]), -ETIMEDOUT);
		GE((now() - start) / 5, timeouts[i]);
		CHECK(!kcomm_done(&req));
	}
	OK(kcomm_send(ep, 0, 1, NULL, 0));
	OK(kcomm_wait(ep, &req, FOREVER - 1));
}

CASE(a_test_drives_progress)
{
	struct kcomm_req reqs[2];

	isend_pattern(next, 1, LARGE, &reqs[0]);
	OK(kcomm_irecv(ep, prev, 1, buffer(LARGE), LARGE, &reqs[1]));
	while (kcomm_waitall(ep, reqs, 2, 0) == -ETIMEDOUT)
		nap(10 * USEC);
	check_pattern(reqs[1].status.buf, LARGE, 1);
}

CASE(idle_requests, .ranks = { 1 })
{
	struct kcomm_req reqs[2] = { 0 };

	CHECK(kcomm_done(&reqs[0]));
	WAIT(&reqs[0]);
	WAITALL(reqs, 2);
	WAITALL(NULL, 0);
	EQ(kcomm_waitany(ep, reqs, 2, FOREVER), -ENOENT);
	EQ(kcomm_waitany(ep, NULL, 0, FOREVER), -ENOENT);

	send_word(0, 1, 1);
	OK(kcomm_irecv(ep, 0, 1, NULL, 0, &reqs[1]));
	EQ(kcomm_wait(ep, &reqs[1], FOREVER), -EMSGSIZE);
	EQ(kcomm_wait(ep, &reqs[1], FOREVER), -EMSGSIZE);
	WAITALL(reqs, 2);
	EQ(kcomm_waitany(ep, reqs, 2, FOREVER), -ENOENT);
}

CASE(posting_sets_up_all_but_the_context)
{
	struct kcomm_req reqs[2];
	void *context;

	fill(reqs, sizeof(reqs), 1);
	context = reqs[0].context = reqs[1].context = &context;
	OK(kcomm_irecv(ep, prev, 1, buffer(LARGE), LARGE, &reqs[0]));
	POST(&reqs[1], SEND, .peer = next, .tag = 1, .buf = buffer(LARGE), .len = LARGE,
	     .context = reqs);
	WAITALL(reqs, 2);
	CHECK(reqs[0].context == context && reqs[1].context == context);
	CHECK(reqs[1].status.peer == next && reqs[1].status.len == LARGE);
}

CASE(waitall_reports_in_array_order)
{
	struct kcomm_req reqs[4];

	if (rank == 1) {
		await_asleep(0);
		send_word(0, 1, 0);
		nap(5 * MSEC);
		OK(kcomm_send(ep, 0, 3, NULL, 0));
		OK(kcomm_send(ep, 0, 0, NULL, 0));
		return;
	}
	for (size_t i = 0; i < COUNT(reqs); i++)
		OK(kcomm_irecv(ep, 1, i, NULL, 0, &reqs[i]));
	OK(kcomm_cancel(ep, &reqs[2]));
	nudge(1);
	EQ(kcomm_waitall(ep, reqs, COUNT(reqs), FOREVER), -EMSGSIZE);
	CHECK(kcomm_done(&reqs[0]) && kcomm_done(&reqs[3]));
	EQ(reqs[2].status.error, -ECANCELED);
	EQ(kcomm_waitany(ep, reqs, COUNT(reqs), 0), -ENOENT);
}

CASE(waitany_returns_each_once)
{
	struct kcomm_req reqs[7];

	for (size_t i = 0; i < COUNT(reqs); i++)
		OK(kcomm_irecv(ep, prev, i, NULL, 0, &reqs[i]));
	for (size_t i = 0; i < COUNT(reqs); i++) {
		meet();
		OK(kcomm_send(ep, next, i * 3 % 7, &i, i % 2));
		EQ(kcomm_waitany(ep, reqs, COUNT(reqs), FOREVER), i * 3 % 7);
		EQ(reqs[i * 3 % 7].status.error, i % 2 ? -EMSGSIZE : 0);
	}
	EQ(kcomm_waitany(ep, reqs, COUNT(reqs), FOREVER), -ENOENT);
}

static void ignore_am(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
}

CASE(progress_counts_and_done_drives_none)
{
	struct kcomm_req reqs[3];
	int total = 0;

	OK(kcomm_am_register(ep, 0, ignore_am, NULL));
	exchange(!rank, 8);
	EQ(kcomm_progress(ep), 0);
	for (size_t i = 0; rank == 0 && i < COUNT(reqs); i++)
		OK(kcomm_irecv(ep, 1, 1, NULL, 0, &reqs[i]));
	meet();
	for (size_t i = 0; rank == 1 && i < COUNT(reqs); i++) {
		OK(kcomm_send(ep, 0, 1, NULL, 0));
		OK(kcomm_am_inject(ep, 0, 0, NULL, 0));
	}
	meet();
	if (rank == 1)
		return;
	CHECK(!kcomm_done(&reqs[0]));
	while (counted("am_handled") < 3)
		total += kcomm_progress(ep);
	EQ(total, 6);
	EQ(kcomm_progress(ep), 0);
}

/* Neither over a connection still to be made, nor over one that has gone quiet. */
CASE(empty_message_wakes_a_sleeper, .flags = VM)
{
	for (int i = 0; i < 5; i++) {
		if (rank == 0) {
			await_asleep(1);
			OK(kcomm_send(ep, 1, 1, NULL, 0));
		} else {
			nudge(0);
			OK(kcomm_recv(ep, 0, 1, NULL, 0, NULL));
			GE(counted("sleeps"), i + 1);
		}
		meet_serving();
	}
}

CASE(freed_space_wakes_a_sender, .flags = VM)
{
	const uint64_t count = 20000;

	if (rank == 0)
		nudge(1);
	else
		await_asleep(0);
	for (uint64_t i = 0; i < count; i++) {
		if (rank == 0)
			send_word(1, 0, i);
		else
			EQ(recv_word(0, 0), i);
	}
}

/* With no spinning, each exchange races with the other side's falling asleep. */
CASE(no_wake_is_lost, .ranks = { 2, 3 }, .env = { "KCOMM_SPIN=0" })
{
	uint64_t random = rank;

	for (int64_t i = 0, count = scaled(5000, 1000000); i < count; i++) {
		if (rank)
			EQ(recv_word(prev, 0), i);
		dawdle((int64_t)random_below(&random, 5 * USEC));
		send_word(next, 0, i);
		if (!rank)
			EQ(recv_word(prev, 0), i);
	}
}

CASE(wake_interrupts_one_wait, .ranks = { 1 }, .variants = PLAIN | SAFE | BACKGROUND)
{
	struct kcomm_req pending, done;
	struct kcomm_event event;

	OK(kcomm_irecv(ep, 0, 1, NULL, 0, &pending));
	OK(kcomm_isend(ep, KCOMM_NO_PEER, 1, NULL, 0, &done));
	OK(kcomm_wake(ep));
	WAIT(&done);
	EQ(kcomm_wait(ep, &pending, FOREVER), -EINTR);
	EQ(kcomm_wait(ep, &pending, MSEC), -ETIMEDOUT);
	OK(kcomm_wake(ep));
	EQ(kcomm_waitall(ep, &pending, 1, FOREVER), -EINTR);
	OK(kcomm_wake(ep));
	EQ(kcomm_waitany(ep, &pending, 1, FOREVER), -EINTR);
	OK(kcomm_wake(ep));
	EQ(kcomm_cq_wait(new_cq(), &event, 1, FOREVER), -EINTR);
	OK(kcomm_wake(ep));
	EQ(kcomm_counter_wait(new_counter(), 1, FOREVER), -EINTR);
	OK(kcomm_send(ep, 0, 1, NULL, 0));
	WAIT(&pending);
}

CASE(wake_spares_blocking_calls)
{
	if (rank == 0) {
		await_asleep(1);
		send_word(1, 0, 0);
		await_asleep(1);
		expect_pattern(1, 0, LARGE);
		await_asleep(1);
		OK(kcomm_barrier(kcomm_world(ep)));
		return;
	}
	OK(kcomm_wake(ep));
	nudge(0);
	recv_word(0, 0);
	nudge(0);
	send_pattern(0, 0, LARGE);
	nudge(0);
	OK(kcomm_barrier(kcomm_world(ep)));
	EQ(kcomm_counter_wait(new_counter(), 1, FOREVER), -EINTR);
}

static volatile sig_atomic_t alarms;

static void wake_on_twentieth(int number)
{
	if (++alarms == 20)
		kcomm_wake(ep);
}

CASE(signals_interrupt_only_by_wake, .ranks = { 1 }, .flags = VM)
{
	struct kcomm_counter *counter = new_counter();
	const struct timeval tick = { .tv_usec = 1000 };
	int64_t start;

	OK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = wake_on_twentieth }, NULL));
	OK(setitimer(ITIMER_REAL, &(struct itimerval){ tick, tick }, NULL));
	EQ(kcomm_counter_wait(counter, 1, FOREVER), -EINTR);
	GE(alarms, 20);
	start = now();
	EQ(kcomm_counter_wait(counter, 1, 20 * MSEC), -ETIMEDOUT);
	GE(now() - start, 20 * MSEC);
	OK(setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
}
