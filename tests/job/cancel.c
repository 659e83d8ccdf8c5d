// SPDX-License-Identifier: MIT
/* A cancelled request is delivered or withdrawn, and never both. */
#include "job.h"

CASE(receive, .ranks = { 2, 1 })
{
	uint8_t *buf = buffer(8);
	struct kcomm_req reqs[3];

	OK(kcomm_irecv(ep, prev, 1, buf, 8, &reqs[0]));
	OK(kcomm_irecv(ep, KCOMM_ANY_PEER, KCOMM_ANY_TAG, buf, 8, &reqs[1]));
	POST(&reqs[2], PROBE, .peer = prev, .tag = 1);
	for (size_t i = 0; i < COUNT(reqs); i++) {
		OK(kcomm_cancel(ep, &reqs[i]));
		EQ(kcomm_wait(ep, &reqs[i], FOREVER), -ECANCELED);
		EQ(kcomm_cancel(ep, &reqs[i]), -ENOENT);
	}
	meet();
	send_word(next, 1, 5);
	EQ(recv_word(prev, 1), 5);
	check_poison(buf, 8);
}

CASE(too_late)
{
	struct kcomm_req reqs[2], idle = { 0 };

	OK(kcomm_irecv(ep, prev, 1, NULL, 0, &reqs[0]));
	OK(kcomm_isend(ep, next, 1, NULL, 0, &reqs[1]));
	PROGRESS_UNTIL(kcomm_done(&reqs[0]) && kcomm_done(&reqs[1]));
	EQ(kcomm_cancel(ep, &reqs[0]), -ENOENT);
	EQ(kcomm_cancel(ep, &reqs[1]), -ENOENT);
	EQ(kcomm_cancel(ep, &idle), -ENOENT);
	WAITALL(reqs, 2);
}

CASE(unmatched_send, .ranks = { 2, 1 }, .variants = PLAIN | ALLOC, .flags = VM)
{
	struct kcomm_req req;

	for (int sync = 0; sync < 2; sync++) {
		size_t len = sync ? 8 : LARGE;
		void *buf = memory_get(len);

		POST(&req, SEND, .peer = next, .tag = 1, .buf = buf, .len = len,
		     .flags = sync ? KCOMM_SYNC : 0);
		PROGRESS_UNTIL(waiting(prev, 1));
		meet_serving();
		OK(kcomm_cancel(ep, &req));
		EQ(kcomm_wait(ep, &req, FOREVER), -ECANCELED);
		memory_put(buf);
		meet_serving();
		send_pattern(next, 1, 3);
		expect_pattern(prev, 1, 3);
	}
}

CASE(send_in_line)
{
	struct kcomm_req reqs[3];
	uint64_t sent = 0;

	exchange(!rank, 8);
	meet();
	if (rank == 0) {
		sent = fill_queue(1, 8);
		for (size_t i = 0; i < COUNT(reqs); i++)
			isend_pattern(1, sent + i, 8, &reqs[i]);
		OK(kcomm_cancel(ep, &reqs[1]));
		EQ(kcomm_wait(ep, &reqs[1], FOREVER), -ECANCELED);
	}
	share(0, &sent, sizeof(sent));
	if (rank == 0) {
		WAITALL(reqs, COUNT(reqs));
	} else {
		expect_pattern(0, sent + 2, 8);
		CHECK(waiting(0, sent) && !waiting(0, sent + 1));
	}
}

/* Posts, cancels after a random while, and returns whether it was delivered all the same. */
static bool race(const struct kcomm_op *op, uint64_t *random)
{
	struct kcomm_req req;
	int error;

	OK(kcomm_post(ep, op, &req));
	for (uint64_t turns = random_below(random, 12); turns--;)
		spin();
	error = kcomm_cancel(ep, &req);
	CHECK(!error || error == -ENOENT);
	error = kcomm_wait(ep, &req, FOREVER);
	CHECK(!error || error == -ECANCELED);
	return !error;
}

CASE(both_sides_race, .variants = PATHS)
{
	static const size_t lens[] = { 8, 20 * KIB, 600 * KIB };
	uint8_t *buf = buffer(600 * KIB);
	uint64_t random = rank;

	for (int i = 0; i < scaled(300, 30000); i++) {
		size_t len = lens[i % COUNT(lens)];
		struct kcomm_op op = {
			.opcode = rank ? KCOMM_OP_RECV : KCOMM_OP_SEND,
			.flags = rank ? 0 : KCOMM_SYNC,
			.peer = !rank,
			.buf = buf,
			.len = len,
		};
		bool delivered;

		poison(buf, len);
		if (rank == 0)
			fill(buf, len, i);
		meet_serving();
		delivered = race(&op, &random);
		if (rank == 0)
			poison(buf, len);
		send_word(!rank, 1, delivered);
		EQ(recv_word(!rank, 1), delivered);
		if (rank == 1 && delivered)
			check_pattern(buf, len, i);
		else
			check_poison(buf, len);
	}
}

CASE(begun_transfer_with_a_paused_sender, .variants = PATHS)
{
	const size_t len = 32 * MIB;
	uint8_t *buf = buffer(len);
	struct kcomm_req req;
	bool done;

	if (rank == 0) {
		OK(kcomm_send(ep, 1, 0, fill(buf, len, 0), len));
		return;
	}
	OK(kcomm_irecv(ep, 0, 0, buf, len, &req));
	PROGRESS_UNTIL(*(volatile uint8_t *)buf != POISON);
	pause_rank(0);
	kcomm_cancel(ep, &req);
	done = kcomm_wait(ep, &req, 20 * MSEC) != -ETIMEDOUT;
	if (!done)
		resume_rank(0);
	WAIT(&req);
	check_pattern(buf, len, 0);
	poison(buf, len);
	if (done)
		resume_rank(0);
	meet_serving();
	check_poison(buf, len);
}

/* The sender writes over its buffer as soon as it has it back, and that must not show. */
CASE(begun_transfer_with_a_paused_receiver, .variants = PATHS)
{
	const size_t len = 32 * MIB;
	uint8_t *buf = buffer(len);
	struct kcomm_req req;
	bool done;

	if (rank == 1) {
		OK(kcomm_irecv(ep, 0, 0, buf, len, &req));
		PROGRESS_UNTIL(*(volatile uint8_t *)buf != POISON);
		nudge(0);
		WAIT(&req);
		check_pattern(buf, len, 0);
		return;
	}
	OK(kcomm_isend(ep, 1, 0, fill(buf, len, 0), len, &req));
	serve(1);
	pause_rank(1);
	kcomm_cancel(ep, &req);
	done = kcomm_wait(ep, &req, 20 * MSEC) != -ETIMEDOUT;
	if (done)
		poison(buf, len);
	resume_rank(1);
	WAIT(&req);
	poison(buf, len);
}
