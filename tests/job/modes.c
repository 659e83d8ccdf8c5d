// SPDX-License-Identifier: MIT
/* The ways to send: synchronous, on delivery, without waiting, injected, built in place. */
#include "job.h"

static const size_t some_sizes[] = { 0, 8, KCOMM_EAGER_LEN, LARGE };

CASE(sync_waits_for_a_match, .ranks = { 2, 1 }, .flags = VM)
{
	struct kcomm_req req;

	for (size_t i = 0; i < COUNT(some_sizes); i++) {
		size_t len = some_sizes[i];

		POST(&req, SEND, .peer = next, .tag = i, .flags = KCOMM_SYNC,
		     .buf = fill(buffer(len), len, i), .len = len);
		PROGRESS_UNTIL(waiting(prev, i));
		meet_serving();
		settle();
		CHECK(!kcomm_done(&req));
		meet_serving();
		expect_pattern(prev, i, len);
		WAIT(&req);
	}
}

CASE(delivery_waits_for_the_peer)
{
	struct kcomm_req req;

	for (size_t i = 0; i < COUNT(some_sizes); i++) {
		size_t len = some_sizes[i];

		meet();
		if (rank == 0) {
			POST(&req, SEND, .peer = 1, .tag = i, .flags = KCOMM_DELIVERY,
			     .buf = fill(buffer(len), len, i), .len = len);
			settle();
			CHECK(!kcomm_done(&req));
			nudge(1);
			WAIT(&req);
			nudge(1);
			continue;
		}
		await(0);
		/* A small one is delivered without a receive. */
		if (len <= KCOMM_EAGER_LEN)
			serve(0);
		expect_pattern(0, i, len);
		if (len > KCOMM_EAGER_LEN)
			serve(0);
	}
}

CASE(nowait_queues_nothing)
{
	for (size_t len = 8; len <= KCOMM_EAGER_LEN; len *= 8) {
		uint64_t sent = 0;

		exchange(!rank, 8);
		meet();
		if (rank == 0) {
			sent = fill_queue(1, len);
			LT(0, sent);
			EQ(kcomm_post(ep,
				      OP(AM, .peer = 1, .flags = KCOMM_NOWAIT | KCOMM_INJECT,
					 .buf = buffer(len), .len = len),
				      NULL),
			   -EAGAIN);
		}
		share(0, &sent, sizeof(sent));
		for (uint64_t tag = 0; rank == 1 && tag < sent; tag++)
			expect_pattern(0, tag, len);
		exchange(!rank, 8);
		CHECK(!waiting(0, sent));
	}
}

/* A caller with its own backlog retries, and must get through by progress alone. */
CASE(nowait_gets_through, .flags = VM)
{
	for (uint64_t i = 0; i < 5000; i++) {
		const struct kcomm_op *op = OP(SEND, .peer = 1, .buf = &i, .len = 8,
					       .flags = KCOMM_NOWAIT | KCOMM_INJECT);
		int error = 0;

		if (rank == 0)
			PROGRESS_UNTIL((error = kcomm_post(ep, op, NULL)) != -EAGAIN);
		else
			EQ(recv_word(0, 0), i);
		OK(error);
	}
}

static void inject_patterns(int to, uint64_t count)
{
	uint8_t buf[KCOMM_EAGER_LEN];

	for (uint64_t tag = 0; tag < count; tag++)
		OK(kcomm_inject(ep, to, tag, fill(buf, sizeof(buf), tag), sizeof(buf)));
}

static void expect_patterns(int from, uint64_t count)
{
	for (uint64_t tag = 0; tag < count; tag++)
		expect_pattern(from, tag, KCOMM_EAGER_LEN);
}

/* Far more than the queue holds, from one buffer, while the receiver stays away. */
CASE(inject_copies)
{
	if (rank == 0)
		inject_patterns(1, 3 * MIB / KCOMM_EAGER_LEN);
	meet();
	if (rank == 1)
		expect_patterns(0, 3 * MIB / KCOMM_EAGER_LEN);
}

CASE(inject_waits_for_room)
{
	if (rank == 0) {
		nudge(1);
		inject_patterns(1, 32 * MIB / KCOMM_EAGER_LEN);
		nudge(1);
	} else {
		await_asleep(0);
		nap(20 * MSEC);
		CHECK(!nudged(0));
		expect_patterns(0, 32 * MIB / KCOMM_EAGER_LEN);
	}
}

/* Every rank injects and none receives, so waiting for room would be a deadlock. */
CASE(inject_without_hope_of_room, .ranks = { 1, 2, 3 }, .attr = { .unexpected_max = 256 * KIB })
{
	uint8_t buf[KCOMM_EAGER_LEN];
	uint64_t sent = 0;
	int error;

	while (!(error = kcomm_inject(ep, next, sent, fill(buf, sizeof(buf), sent), sizeof(buf))))
		LT(++sent * sizeof(buf), 6 * MIB);
	FAILS(error, -ENOBUFS, "KCOMM_UNEXPECTED_MAX");
	LT(3 * MIB, sent * sizeof(buf));
	board[rank] = sent;
	meet_serving();
	expect_patterns(prev, board[prev]);
	OK(kcomm_flush(ep, next, FOREVER));
	meet_serving();
	CHECK(!waiting(prev, board[prev]));
}

static void build(void *payload, size_t len, void *context)
{
	uint64_t *built = context;

	fill(payload, len, (*built)++);
}

CASE(fill_builds_during_the_post, .ranks = { 2, 1 })
{
	static struct kcomm_req reqs[400];
	uint64_t built = 0;

	for (size_t i = 0; i < COUNT(reqs); i++) {
		POST(&reqs[i], SEND, .peer = next, .tag = i, .fill = build, .context = &built,
		     .len = sizes[1 + i % 14]);
		EQ(built, i + 1);
	}
	meet();
	for (size_t i = 0; i < COUNT(reqs); i++)
		expect_pattern(prev, i, sizes[1 + i % 14]);
	WAITALL(reqs, COUNT(reqs));
	EQ(built, COUNT(reqs));
}

CASE(flush_waits_for_arrival)
{
	OK(kcomm_flush(ep, rank, FOREVER));
	if (rank == 1) {
		await(0);
		serve(0);
		EQ(counted("unexpected"), 200);
		meet();
		return;
	}
	inject_patterns(1, 200);
	EQ(kcomm_flush(ep, 1, 5 * MSEC), -ETIMEDOUT);
	nudge(1);
	OK(kcomm_flush(ep, 1, FOREVER));
	nudge(1);
	meet();
}

CASE(flush_covers_only_earlier_sends)
{
	struct kcomm_req before, flush, after;

	if (rank == 1) {
		serve(0);
		expect_pattern(0, 1, LARGE);
		serve(0);
		expect_pattern(0, 2, LARGE);
		return;
	}
	isend_pattern(1, 1, LARGE, &before);
	POST(&flush, FLUSH, .peer = 1);
	isend_pattern(1, 2, LARGE, &after);
	settle();
	CHECK(!kcomm_done(&flush));
	nudge(1);
	WAIT(&flush);
	CHECK(kcomm_done(&before) && !kcomm_done(&after));
	nudge(1);
	WAIT(&after);
}

/* The receiver closes before it can answer, which must not look like a loss. */
CASE(flush_to_a_peer_that_took_all_and_left)
{
	if (rank == 1) {
		expect_pattern(0, 1, 8);
		expect_pattern(0, 2, LARGE);
		OK(leave());
		return;
	}
	send_pattern(1, 1, 8);
	send_pattern(1, 2, LARGE);
	await_exit(1);
	OK(kcomm_flush(ep, 1, FOREVER));
	OK(kcomm_flush(ep, 1, FOREVER));
}

CASE(flush_to_a_peer_that_missed_one, .flags = SHM_ONLY)
{
	if (rank == 1) {
		expect_pattern(0, 1, 8);
		OK(leave());
		return;
	}
	send_pattern(1, 1, 8);
	await_exit(1);
	/* It succeeds, since nothing has told this rank of the close. */
	OK(kcomm_inject(ep, 1, 2, "lost", 4));
	EQ(kcomm_flush(ep, 1, FOREVER), -ECONNRESET);
}
