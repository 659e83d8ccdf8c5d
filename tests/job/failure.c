// SPDX-License-Identifier: MIT
/* A dead peer is an error, once for each operation that needed it. A paused one is not dead. */
#include "job.h"

/* The promise is one second, to which a loaded machine cannot be held. */
#define SOON scaled(10 * SEC, SEC)
#define VICTIM 1

static void expect_reset(struct kcomm_req *req)
{
	FAILS(kcomm_wait(ep, req, SOON), -ECONNRESET, "1");
	EQ(req->status.peer, VICTIM);
}

/* Ranks 0 and 2. */
static void others_go_on(void)
{
	exchange(2 - rank, 8);
	exchange(2 - rank, LARGE);
}

/* Rank 0 kills the victim once it has got here. */
static void kill_victim(void)
{
	meet_serving();
	if (rank == VICTIM)
		for (nudge(0);;)
			pause();
	if (rank == 0) {
		await(VICTIM);
		kill_rank(VICTIM);
	}
	await_exit(VICTIM);
}

CASE(before_first_contact, .ranks = { 3 }, .flags = DEATHS | NO_JOIN | VM)
{
	struct kcomm_req req;

	join_unlinked();
	kill_victim();
	if (rank == 0)
		OK(kcomm_irecv(ep, VICTIM, 0, NULL, 0, &req));
	else
		isend_pattern(VICTIM, 0, LARGE, &req);
	expect_reset(&req);
	EQ(counted("peers_lost"), 1);

	/* Now that it is known, small sends fail too; only an inject has no request to say so. */
	isend_pattern(VICTIM, 0, 8, &req);
	expect_reset(&req);
	EQ(kcomm_send(ep, VICTIM, 0, NULL, 0), -ECONNRESET);
	EQ(kcomm_inject(ep, VICTIM, 0, NULL, 0), -ECONNRESET);
	EQ(kcomm_am_inject(ep, VICTIM, 0, NULL, 0), -ECONNRESET);
	others_go_on();
	await_links(1);
}

CASE(wakes_a_sleeper, .ranks = { 3 }, .variants = PLAIN | BACKGROUND,
     .flags = DEATHS | VM | THREADS)
{
	struct kcomm_req req;

	if (rank == VICTIM) {
		exchange(2, 8);
		await_asleep(0);
		await_asleep(2);
		kill_rank(VICTIM);
	}
	if (rank == 2)
		exchange(VICTIM, 8);
	OK(kcomm_irecv(ep, VICTIM, 0, NULL, 0, &req));
	nudge(VICTIM);
	expect_reset(&req);
	others_go_on();
}

/* A rank that is never idle must notice too. */
CASE(seen_while_busy, .ranks = { 3 }, .flags = DEATHS)
{
	struct kcomm_req req = { 0 };
	uint64_t done = 0;

	if (rank == VICTIM) {
		await(0);
		vanish();
	}
	if (rank == 0)
		OK(kcomm_irecv(ep, VICTIM, 0, NULL, 0, &req));
	for (int i = 0; !done; i++) {
		if (rank == 0 && i == 1000)
			nudge(VICTIM);
		if (rank == 0)
			send_word(2, 1, kcomm_done(&req));
		done = recv_word(2 - rank, 1);
		if (rank == 2)
			send_word(0, 1, done);
	}
	if (rank == 0)
		expect_reset(&req);
}

CASE(each_pending_operation_fails_once, .ranks = { 3 }, .variants = NO_CMA, .flags = DEATHS | VM)
{
	struct region region = share_region(VICTIM, LARGE, READ_WRITE);
	struct kcomm_cq *cq = new_cq();
	uint8_t *buf = buffer(LARGE);
	struct kcomm_op ops[] = {
		*OP(SEND, .buf = buf, .len = LARGE),
		*OP(SEND, .flags = KCOMM_SYNC),
		*OP(SEND, .flags = KCOMM_DELIVERY),
		*OP(RECV, .tag = 1),
		*OP(RECV, .ignore = 6),
		*OP(RECV, .flags = KCOMM_MULTI, .buf = buf, .len = 64, .min_free = 8),
		*OP(PROBE, .flags = KCOMM_CLAIM),
		*OP(AM, .buf = buf, .len = LARGE),
		*OP(PUT, .key = &region.key, .buf = buf, .len = LARGE),
		*OP(GET, .key = &region.key, .buf = buffer(LARGE), .len = LARGE),
		*OP(ATOMIC, .key = &region.key, .type = KCOMM_U64, .flags = KCOMM_FENCE),
		*OP(FLUSH, .flags = 0),
		*OP(SEND, .buf = buf, .len = 8), /* waits in line */
	};

	if (rank == VICTIM) {
		exchange(0, 8);
		nudge(0);
		await(0);
		vanish();
	}
	if (rank == 0) {
		bool direct;

		exchange(VICTIM, 8);
		direct = kcomm_key_direct(ep, &region.key, FOREVER);
		await(VICTIM);
		for (size_t i = 0; i < COUNT(ops); i++) {
			if (i == COUNT(ops) - 1)
				fill_queue(VICTIM, 8);
			ops[i].peer = VICTIM;
			ops[i].cq = cq;
			ops[i].context = &ops[i];
			OK(kcomm_post(ep, &ops[i], NULL));
		}
		nudge(VICTIM);
		for (size_t i = 0; i < COUNT(ops); i++) {
			struct kcomm_event event = next_event(cq);
			struct kcomm_op *op = event.context;

			/*
			 * Those that never needed the victim were over before it died. An adapter may
			 * have found room for the last one.
			 */
			if (op != &ops[COUNT(ops) - 1] || !fabric() || event.status.error)
				EQ(event.status.error, op->key && direct ? 0 : -ECONNRESET);
			EQ(event.status.peer, VICTIM);
			if (event.status.error)
				FAILS(kcomm_explain(ep, &event.status), -ECONNRESET, "has died");
			CHECK(op->cq);
			op->cq = NULL;
		}
	}
	others_go_on();
	EQ(kcomm_cq_pop(cq, &(struct kcomm_event){ 0 }, 1), 0);
	OK(kcomm_cq_destroy(cq));
}

/* The two sides take turns until the first bytes have landed, and then the victim dies. */
static void die_between_fragments(int sender)
{
	const size_t len = 16 * MIB;
	uint8_t *buf = buffer(len);
	struct kcomm_req req;

	if (rank == 2) {
		others_go_on();
		return;
	}
	if (rank == sender)
		OK(kcomm_isend(ep, !rank, 0, fill(buf, len, 0), len, &req));
	else
		OK(kcomm_irecv(ep, !rank, 0, buf, len, &req));
	if (rank == 0)
		nudge(VICTIM);
	for (await(!rank); !board[0]; await(!rank)) {
		GE(kcomm_progress(ep), 0);
		board[0] = rank != sender && buf[0] != POISON;
		nudge(!rank);
	}
	nudge(!rank);
	if (rank == VICTIM)
		kill_rank(VICTIM);
	await_exit(VICTIM);
	expect_reset(&req);
	others_go_on();
}

CASE(sender_between_fragments, .ranks = { 3 }, .variants = NO_CMA, .flags = DEATHS | VM)
{
	die_between_fragments(VICTIM);
}

CASE(receiver_between_fragments, .ranks = { 3 }, .variants = NO_CMA, .flags = DEATHS)
{
	die_between_fragments(0);
}

CASE(sender_in_rendezvous, .variants = PATHS, .flags = DEATHS)
{
	uint8_t *buf = buffer(LARGE);
	struct kcomm_req reqs[2];
	void *claimed = NULL;

	if (rank == VICTIM) {
		isend_pattern(0, 0, LARGE, &reqs[0]);
		isend_pattern(0, 1, LARGE, &reqs[1]);
	} else {
		claimed = complete(OP(PROBE, .peer = VICTIM, .tag = 1, .flags = KCOMM_CLAIM)).buf;
	}
	kill_victim();
	OK(kcomm_irecv(ep, VICTIM, 1234, NULL, 0, &reqs[0]));
	expect_reset(&reqs[0]);
	OK(kcomm_irecv(ep, VICTIM, 0, buf, LARGE, &reqs[0]));
	expect_reset(&reqs[0]);
	POST(&reqs[1], RECV, .message = claimed, .buf = buf, .len = LARGE);
	expect_reset(&reqs[1]);
}

/* The receiver has not even accepted the connection when the sender is gone. */
CASE(completed_sends_outlive_their_sender, .flags = DEATHS | SHM_ONLY | VM)
{
	struct kcomm_req req;

	if (rank == VICTIM) {
		await(0);
		for (size_t i = 0; sizes[i] <= KCOMM_EAGER_LEN; i++)
			send_pattern(0, i, sizes[i]);
		vanish();
	}
	nudge(VICTIM);
	await_exit(VICTIM);
	expect_pattern(VICTIM, 5, sizes[5]);
	OK(kcomm_irecv(ep, VICTIM, 1234, NULL, 0, &req));
	expect_reset(&req);
	for (size_t i = 0; sizes[i] <= KCOMM_EAGER_LEN; i++)
		if (i != 5)
			expect_pattern(VICTIM, i, sizes[i]);
}

CASE(completed_large_send_outlives_its_sender, .variants = PATHS, .flags = DEATHS | SHM_ONLY)
{
	uint8_t *buf = buffer(LARGE);
	struct kcomm_req req;

	if (rank == VICTIM) {
		send_pattern(0, 0, LARGE);
		board[0] = 1;
		vanish();
	}
	OK(kcomm_irecv(ep, VICTIM, 0, buf, LARGE, &req));
	for (; !board[0]; nap(2 * MSEC))
		GE(kcomm_progress(ep), 0);
	await_exit(VICTIM);
	WAIT(&req);
	check_pattern(buf, LARGE, 0);
}

/* Each sender is killed at a random point of its stream, perhaps in the middle of a write. */
CASE(at_random_in_a_stream, .ranks = { 9 }, .variants = PATHS, .flags = DEATHS | SHM_ONLY)
{
	uint8_t *buf = buffer(64 * KIB);
	uint64_t random = 1;

	for (uint64_t i = 0; rank; board[rank] = ++i)
		OK(kcomm_send(ep, 0, i, fill(buf, sizes[i % 24], i), sizes[i % 24]));
	for (int from = 1; from < ranks; from++) {
		uint64_t fatal = random_below(&random, 2000), i;
		int error;

		for (i = 0; !(error = kcomm_recv(ep, from, i, buf, 64 * KIB, NULL)); i++) {
			check_pattern(buf, sizes[i % 24], i);
			if (i == fatal)
				kill_rank(from);
		}
		EQ(error, -ECONNRESET);
		GE(i, board[from]);
	}
}

/* A wildcard watches a rank on another node only once they are in contact. */
static void make_contact(void)
{
	if (!over_shared_memory())
		OK(all_to_all(8));
}

CASE(fails_the_oldest_wildcard_only, .ranks = { 3 }, .flags = DEATHS | VM)
{
	struct kcomm_req reqs[2];

	make_contact();
	OK(kcomm_irecv(ep, KCOMM_ANY_PEER, 7, NULL, 0, &reqs[0]));
	OK(kcomm_irecv(ep, KCOMM_ANY_PEER, KCOMM_ANY_TAG, NULL, 0, &reqs[1]));
	kill_victim();
	expect_reset(&reqs[0]);
	meet();
	OK(kcomm_send(ep, 2 - rank, 0, NULL, 0));
	WAIT(&reqs[1]);
}

CASE(fails_the_next_wildcard, .ranks = { 3 }, .flags = DEATHS)
{
	struct kcomm_req req;

	kill_victim();
	EQ(kcomm_recv(ep, VICTIM, 0, NULL, 0, NULL), -ECONNRESET);
	OK(kcomm_irecv(ep, KCOMM_ANY_PEER, 7, NULL, 0, &req));
	expect_reset(&req);
	meet();
	send_word(2 - rank, 7, 0);
	recv_word(KCOMM_ANY_PEER, 7);
}

CASE(on_peer_spares_wildcards, .ranks = { 3 }, .flags = DEATHS, .attr = { .on_peer = record_peer })
{
	struct kcomm_req req;

	make_contact();
	OK(kcomm_irecv(ep, KCOMM_ANY_PEER, 7, NULL, 0, &req));
	kill_victim();
	PROGRESS_UNTIL(peer_log.counts[KCOMM_PEER_DIED]);
	EQ(peer_log.peer, VICTIM);
	meet();
	OK(kcomm_send(ep, 2 - rank, 7, NULL, 0));
	WAIT(&req);
	EQ(peer_log.counts[KCOMM_PEER_DIED], 1);
	EQ(peer_log.counts[KCOMM_PEER_JOINED], 0);
}

CASE(wildcard_fails_when_all_have_left, .ranks = { 3 })
{
	struct kcomm_req req;

	if (rank) {
		if (rank == 1)
			exchange(0, 8);
		await(0);
		OK(leave());
		return;
	}
	exchange(1, 8);
	OK(kcomm_irecv(ep, KCOMM_ANY_PEER, 7, NULL, 0, &req));
	nudge(1);
	EQ(kcomm_recv(ep, 1, 0, NULL, 0, NULL), -ECONNRESET);
	EQ(kcomm_wait(ep, &req, 10 * MSEC), -ETIMEDOUT);
	nudge(2);
	EQ(kcomm_wait(ep, &req, SOON), -ECONNRESET);
	EQ(kcomm_recv(ep, KCOMM_ANY_PEER, 7, NULL, 0, NULL), -ECONNRESET);
}

static int collective(int kind, uint8_t *buf)
{
	if (kind == 0)
		return kcomm_barrier(kcomm_world(ep));
	if (kind == 1)
		return kcomm_broadcast(kcomm_world(ep), buf, LARGE, VICTIM);
	return kcomm_allreduce(kcomm_world(ep), buf, buf, kind == 2 ? 1 : LARGE, KCOMM_U8,
			       KCOMM_SUM);
}

/* The survivors then stay out of the library, so each must see the death for itself. */
static void die_in_collective(int kind)
{
	uint8_t *buf = buffer(LARGE);

	OK(collective(kind, buf));
	meet_serving();
	if (rank == VICTIM) {
		await_asleep(0);
		kill_rank(VICTIM);
	}
	nudge(VICTIM);
	FAILS(collective(kind, buf), -ECONNRESET, "1");
	EQ(kcomm_group_failed(kcomm_world(ep)), VICTIM);
	/* But a large message that was offered over a network takes both sides to withdraw. */
	if (kind == 3 && !over_shared_memory())
		meet_serving();
	meet();
	EQ(collective(0, buf), -ECONNRESET);
	if (rank == 0 || rank == 2)
		others_go_on();
}

CASE(in_a_barrier, .ranks = { 3, 8 }, .flags = DEATHS | VM)
{
	die_in_collective(0);
}

CASE(in_a_broadcast, .ranks = { 3, 8 }, .flags = DEATHS)
{
	die_in_collective(1);
}

CASE(in_a_small_allreduce, .ranks = { 3, 8 }, .flags = DEATHS)
{
	die_in_collective(2);
}

CASE(in_a_large_allreduce, .ranks = { 3, 8 }, .flags = DEATHS)
{
	die_in_collective(3);
}

/* Its memory stays mapped here, but must stop looking like a live target. */
CASE(owner_of_a_region, .variants = PATHS, .flags = DEATHS)
{
	struct region region = share_region(VICTIM, LARGE, READ_WRITE);
	uint8_t *buf = buffer(LARGE);
	struct kcomm_req req;

	OK(perform(OP(GET, .key = &region.key, .buf = buf, .len = LARGE)));
	kill_victim();
	EQ(kcomm_recv(ep, VICTIM, 0, NULL, 0, NULL), -ECONNRESET);
	OK(kcomm_put(ep, &region.key, 0, buf, LARGE, &req));
	expect_reset(&req);
	OK(kcomm_fetch_add(ep, &region.key, 0, 1, NULL, &req));
	expect_reset(&req);
	EQ(kcomm_key_direct(ep, &region.key, FOREVER), -ECONNRESET);
}

/* The origin dies with an access announced, which must not hold up the owner for good. */
CASE(origin_in_mid_copy, .variants = PLAIN | ALLOC, .flags = DEATHS | VM)
{
	const size_t len = 8 * MIB;
	struct region region = share_region(0, len, READ_WRITE);
	uint8_t *buf = fill(buffer(len), len, 0);

	while (rank == VICTIM)
		OK(perform(OP(PUT, .key = &region.key, .buf = buf, .len = len)));
	PROGRESS_UNTIL(*(volatile uint8_t *)region.memory != POISON);
	kill_rank(VICTIM);
	OK(kcomm_mr_deregister(region.mr));
}

/* With its window full. tests/net and tests/verbs take their own links past the timeout. */
CASE(paused_is_not_dead, .flags = NO_JOIN)
{
	int64_t pause_ns = scaled(over_a_library() ? 5 * SEC : 1200 * MSEC, 10 * SEC);
	struct kcomm_req reqs[2];

	if (over_a_library())
		OK(setenv("KCOMM_LINK_TIMEOUT", "2s", 1));
	join();
	exchange(!rank, 8);
	meet();
	if (rank == VICTIM) {
		await(0);
		for (uint64_t tag = 0; tag < board[0]; tag++)
			expect_pattern(0, tag, KCOMM_EAGER_LEN);
		expect_pattern(0, 1000000, LARGE);
		EQ(waiting(0, KCOMM_ANY_TAG), false);
		OK(kcomm_send(ep, 0, 0, NULL, 0));
		return;
	}
	pause_rank(VICTIM);
	board[0] = fill_queue(VICTIM, KCOMM_EAGER_LEN);
	isend_pattern(VICTIM, 1000000, LARGE, &reqs[0]);
	OK(kcomm_irecv(ep, VICTIM, 0, NULL, 0, &reqs[1]));
	EQ(kcomm_waitany(ep, reqs, 2, pause_ns), -ETIMEDOUT);
	resume_rank(VICTIM);
	nudge(VICTIM);
	WAITALL(reqs, 2);
}
