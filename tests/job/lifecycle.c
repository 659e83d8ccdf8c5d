// SPDX-License-Identifier: MIT
/* Starting and finishing: init, clone and finalize. */
#include <stdio.h>

#include "job.h"

static void check_alone(struct kcomm_ep *alone)
{
	int value = 3;

	EQ(kcomm_rank(alone), 0);
	EQ(kcomm_size(alone), 1);
	OK(kcomm_send(alone, 0, 0, NULL, 0));
	OK(kcomm_recv(alone, 0, 0, NULL, 0, NULL));
	OK(kcomm_allreduce(kcomm_world(alone), &value, &value, 1, KCOMM_I32, KCOMM_SUM));
	EQ(value, 3);
	OK(kcomm_finalize(alone));
}

CASE(no_launcher_or_no_job, .ranks = { 1 }, .flags = NO_JOIN)
{
	struct kcomm_ep *alone;

	OK(kcomm_open(NULL, &alone));
	check_alone(alone);
	OK(clearenv());
	OK(kcomm_init(NULL, &alone));
	check_alone(alone);
	OK(kcomm_init(&(struct kcomm_attr){ 0 }, &alone));
	check_alone(alone);
}

CASE(unusable_launcher, .ranks = { 1 }, .flags = NO_JOIN)
{
	struct kcomm_ep *never;

	OK(setenv("PMI_FD", "999", 1));
	LT(kcomm_init(NULL, &never), 0);
	CHECK(strstr(kcomm_last_error(), "PMI_FD"));
}

CASE(rank_gone_before_init, .ranks = { 3 }, .flags = NO_JOIN | DEATHS)
{
	struct kcomm_ep *never;

	if (rank == 1)
		vanish();
	LT(kcomm_init(NULL, &never), 0);
}

/* Numbers the ranks backwards, so that the launcher's order would show. */
static int gather_backwards(const void *mine, void *all, size_t len, void *context)
{
	CHECK(context == &rank);
	for (int i = 0; i < ranks; i++) {
		uint8_t *part = (uint8_t *)all + (ranks - 1 - i) * len;

		share(i, memcpy(part, mine, len), len);
	}
	return 0;
}

static int fail_to_gather(const void *mine, void *all, size_t len, void *context)
{
	return 1;
}

CASE(own_allgather, .ranks = { 3 }, .flags = NO_JOIN)
{
	struct kcomm_attr *attr = ATTR(.allgather = fail_to_gather, .context = &rank,
				       .rank = ranks - 1 - rank, .ranks = ranks);

	OK(setenv("PMI_FD", "999", 1));
	LT(kcomm_init(attr, &ep), 0);
	CHECK(strstr(kcomm_last_error(), "allgather"));
	attr->allgather = gather_backwards;
	OK(kcomm_init(attr, &ep));
	EQ(kcomm_rank(ep), ranks - 1 - rank);
	EQ(kcomm_size(ep), ranks);
	send_word(ranks - 1 - next, 0, rank);
	EQ(recv_word(ranks - 1 - prev, 0), prev);
}

#define VERSION_AT 2 /* in an address of any release */

/* To each rank, the others seem to be of a later one. */
static int gather_from_the_future(const void *mine, void *all, size_t len, void *context)
{
	for (int i = 0; i < ranks; i++) {
		uint8_t *part = (uint8_t *)all + i * len;

		share(i, memcpy(part, mine, len), len);
		part[VERSION_AT] += i == rank ? 0 : 100;
	}
	*(int *)context = ((const uint8_t *)mine)[VERSION_AT];
	return 0;
}

CASE(another_wire_version, .flags = NO_JOIN)
{
	int version = 0;
	char both[80];

	EQ(kcomm_init(ATTR(.allgather = gather_from_the_future, .context = &version, .rank = rank,
			   .ranks = ranks),
		      &(struct kcomm_ep *){ NULL }),
	   -EPROTONOSUPPORT);
	snprintf(both, sizeof(both), "version %d and this library has version %d;", version + 100,
		 version);
	check_last_error(PLACE(__LINE__), both);
}

CASE(endpoints_share_nothing, .ranks = { 3, 1 }, .flags = VM)
{
	struct kcomm_ep *eps[4] = { ep };

	OK(kcomm_init(NULL, &eps[1]));
	OK(kcomm_clone(ep, NULL, &eps[2]));
	OK(kcomm_clone(eps[2], ATTR(.flags = KCOMM_THREAD_SAFE), &eps[3]));
	for (size_t i = 0; i < COUNT(eps); i++) {
		ep = eps[i];
		CHECK(kcomm_rank(ep) == rank && kcomm_size(ep) == ranks);
		send_word(next, 0, i);
		meet_serving();
	}
	/* Each outlives the one that it came from. */
	for (size_t i = 0; i < COUNT(eps); i++) {
		ep = eps[i];
		EQ(recv_word(prev, 0), i);
		OK(kcomm_barrier(kcomm_world(ep)));
		OK(leave());
	}
}

CASE(late_receiver, .flags = VM)
{
	if (rank == 0) {
		await(1);
		for (int i = 0; i < 10; i++)
			send_pattern(1, i, sizes[i]);
		OK(leave());
		return;
	}
	nudge(0);
	await_exit(0);
	for (int i = 0; i < 10; i++)
		expect_pattern(0, i, sizes[i]);
	EQ(kcomm_recv(ep, 0, 0, NULL, 0, NULL), -ECONNRESET);
	EQ(counted("peers_lost"), 0);
}

CASE(finalize_waits_for_its_sends, .variants = PATHS | BACKGROUND, .flags = THREADS)
{
	uint8_t buf[1000];
	struct kcomm_req req;

	if (rank == 0) {
		for (int i = 0; i < 1000; i++)
			OK(kcomm_inject(ep, 1, i, fill(buf, sizeof(buf), i), sizeof(buf)));
		isend_pattern(1, 1000, LARGE, &req);
		nudge(1);
		OK(leave());
		return;
	}
	await_asleep(0);
	for (int i = 0; i <= 1000; i++)
		expect_pattern(0, i, i < 1000 ? sizeof(buf) : LARGE);
}

/* Each tells the other that it will match nothing more, so neither lingers. */
CASE(both_leave_a_large_send, .attr = { .linger_ns = 3600 * SEC }, .flags = VM)
{
	struct kcomm_req req;
	int error;

	isend_pattern(next, 0, LARGE, &req);
	meet();
	error = leave();
	CHECK(!error || error == -ETIMEDOUT);
	CHECK(kcomm_done(&req) && req.status.error);
}

static void drop_a_send(int64_t linger_ns)
{
	struct kcomm_req req;
	int64_t start = now();

	if (rank == 1) {
		serve(0);
		EQ(kcomm_recv(ep, 0, 0, buffer(LARGE), LARGE, NULL), -ECONNRESET);
		return;
	}
	isend_pattern(1, 0, LARGE, &req);
	EQ(leave(), -ETIMEDOUT);
	GE(now() - start, linger_ns);
	nudge(1);
}

CASE(linger_from_the_setting, .env = { "KCOMM_LINGER=50ms", "KCOMM_LOG=off" },
     .variants = PLAIN | ALLOC)
{
	drop_a_send(50 * MSEC);
}

CASE(linger_from_attr, .attr = { .linger_ns = 50 * MSEC },
     .env = { "KCOMM_LINGER=3600s", "KCOMM_LOG=off" })
{
	drop_a_send(50 * MSEC);
}

CASE(no_linger, .attr = { .linger_ns = -1 }, .env = { "KCOMM_LINGER=3600s", "KCOMM_LOG=off" })
{
	drop_a_send(0);
}

/* The harness checks descriptors and mappings, and a sanitizer the heap. */
CASE(finalize_frees_everything, .variants = PLAIN | ALLOC)
{
	struct region region = share_region(0, LARGE, READ_WRITE);
	struct kcomm_req req;

	OK(perform(OP(PUT, .key = &region.key, .buf = buffer(LARGE), .len = LARGE)));
	POST(NULL, RECV, .peer = prev, .tag = 1, .cq = new_cq(), .counter = new_counter());
	POST(NULL, SEND, .peer = next, .tag = 2, .cq = new_cq());
	OK(kcomm_am_inject(ep, next, 1, NULL, 0));
	send_word(next, 3, 0);
	OK(perform(OP(PROBE, .peer = prev, .tag = 3, .flags = KCOMM_CLAIM)));
	OK(kcomm_irecv(ep, rank, 4, NULL, 0, &req));
	meet_serving();
	OK(leave());
	CHECK(kcomm_done(&req));
	EQ(req.status.error, -ECANCELED);
}

CASE(closed_peer, .attr = { .on_peer = record_peer })
{
	struct region region = share_region(1, 8, READ_WRITE);
	struct kcomm_req req;
	int error;

	if (rank == 1) {
		OK(perform(OP(PROBE, .peer = 0)));
		OK(leave());
		return;
	}
	isend_pattern(1, 0, LARGE, &req);
	EQ(kcomm_wait(ep, &req, FOREVER), -ECONNRESET);
	PROGRESS_UNTIL(peer_log.counts[KCOMM_PEER_CLOSED]);
	await_exit(1);
	error = perform(OP(ATOMIC, .key = &region.key, .type = KCOMM_U64));
	CHECK(error == -ECONNRESET || error == -ESTALE);
	settle();
	EQ(peer_log.counts[KCOMM_PEER_CLOSED], 1);
	EQ(peer_log.counts[KCOMM_PEER_DIED], 0);
}

/* A rank that finalizes without ever being in touch has closed, not died. */
CASE(closed_before_contact, .ranks = { 3 })
{
	if (rank == 1) {
		OK(leave());
	} else if (rank == 2) {
		await_asleep(0);
		send_word(0, 0, 2);
	} else {
		await_exit(1);
		nudge(2);
		EQ(recv_word(KCOMM_ANY_PEER, 0), 2);
	}
}

CASE(over_and_over, .ranks = { 3 }, .flags = NO_JOIN)
{
	uint64_t random = rank;

	for (int64_t i = 0, count = scaled(150, 10000); i < count; i++) {
		join_unlinked();
		nap((int64_t)random_below(&random, 200 * USEC));
		if (i % 4 == 1)
			OK(kcomm_barrier(kcomm_world(ep)));
		if (i % 4 >= 2)
			send_word(next, 0, i);
		if (i % 4 >= 2)
			EQ(recv_word(prev, 0), i);
		nap((int64_t)random_below(&random, 200 * USEC));
		OK(leave());
	}
}
