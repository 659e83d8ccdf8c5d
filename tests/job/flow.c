// SPDX-License-Identifier: MIT
/* Bounded memory: senders are slowed, and nothing else is. */
#include "job.h"

#define CAP MIB
#define FLOOD_LEN 1000

/* Posts several times the cap to rank 0, all from one buffer. */
static struct kcomm_counter *flood(size_t count, size_t len)
{
	struct kcomm_counter *sent = new_counter();
	void *buf = fill(buffer(len), len, rank);

	for (size_t i = 0; i < count; i++)
		POST(NULL, SEND, .peer = 0, .tag = rank, .buf = buf, .len = len, .counter = sent);
	return sent;
}

static void drain(int from, size_t count, size_t len)
{
	for (size_t i = 0; i < count; i++)
		expect_pattern(from, from, len);
}

/* Ranks 1 to 3 flood rank 0, and rank 4 writes only once they are held back. */
static void flood_by_three(size_t cap, size_t len)
{
	size_t count = cap / (len + 128);

	if (rank == 0) {
		PROGRESS_UNTIL(counted("unexpected_peak") > cap / 4);
		board[2] = 1;
		EQ(recv_word(4, 0), 44);
		for (int from = 1; from <= 3; from++)
			drain(from, count, len);
		GE(cap, counted("unexpected_peak"));
		EQ(counted("unexpected_bytes"), 0);
	} else if (rank == 4) {
		while (board[0] < 3)
			nap(MSEC);
		send_word(0, 0, 44);
	} else {
		struct kcomm_counter *sent = flood(count, len);
		uint64_t before;

		do {
			before = kcomm_counter_read(sent);
			kcomm_counter_wait(sent, count, 100 * MSEC);
			board[1] += counted("credit_stalls");
		} while (kcomm_counter_read(sent) > before || !board[1] || !board[2]);
		board[0]++;
		OK(kcomm_counter_wait(sent, count, FOREVER));
	}
}

CASE(flood_under_the_default_cap, .ranks = { 5 }, .flags = NO_SANITIZER)
{
	flood_by_three(64 * MIB, KCOMM_EAGER_LEN);
	/* libfabric has pools of its own. */
	LT(self_status("VmHWM:") * KIB, (prefers("ofi") ? 128 : 80) * MIB);
}

CASE(flood_under_a_set_cap, .ranks = { 5 }, .env = { "KCOMM_UNEXPECTED_MAX=1M" }, .flags = VM)
{
	flood_by_three(CAP, FLOOD_LEN);
}

CASE(flood_of_empty_messages, .ranks = { 5 }, .attr = { .unexpected_max = CAP },
     .env = { "KCOMM_UNEXPECTED_MAX=1G" })
{
	flood_by_three(CAP, 0);
}

CASE(large_messages_stay_at_the_sender, .attr = { .unexpected_max = CAP })
{
	if (rank == 1) {
		struct kcomm_counter *sent = flood(100, LARGE);

		send_word(0, 0, 0);
		OK(kcomm_counter_wait(sent, 100, FOREVER));
	} else {
		recv_word(1, 0);
		LT(counted("unexpected_peak"), 100 * KIB);
		drain(1, 100, LARGE);
	}
}

CASE(posted_receives_leave_the_cap_alone, .attr = { .unexpected_max = 16 * MIB })
{
	static struct kcomm_req reqs[40000];

	if (rank == 1) {
		await(0);
		flood(1000, FLOOD_LEN);
		send_word(0, 0, 7);
		return;
	}
	for (size_t i = 0; i < COUNT(reqs); i++)
		OK(kcomm_irecv(ep, 1, 2 + i, NULL, 0, &reqs[i]));
	nudge(1);
	EQ(recv_word(1, 0), 7);
	drain(1, 1000, FLOOD_LEN);
}

/* The awaited message is behind more than the cap can hold. */
CASE(hopeless_receive, .attr = { .unexpected_max = CAP }, .flags = VM)
{
	const size_t count = 3 * CAP / FLOOD_LEN;
	struct kcomm_req req;

	if (rank == 1) {
		flood(count, FLOOD_LEN);
		send_word(0, 0, 7);
		return;
	}
	OK(kcomm_irecv(ep, 1, 0, NULL, 0, &req));
	EQ(kcomm_wait(ep, &req, 100 * MSEC), -ETIMEDOUT);
	FAILS(kcomm_wait(ep, &req, FOREVER), -ENOBUFS, "KCOMM_UNEXPECTED_MAX");
	CHECK(kcomm_done(&req));
	EQ(kcomm_recv(ep, KCOMM_ANY_PEER, 0, NULL, 0, NULL), -ENOBUFS);
	drain(1, count, FLOOD_LEN);
	EQ(recv_word(1, 0), 7);
}

CASE(wildcard_has_hope_in_a_quiet_rank, .ranks = { 3 }, .attr = { .unexpected_max = CAP })
{
	const size_t count = 3 * CAP / FLOOD_LEN;

	if (rank == 0) {
		EQ(recv_word(KCOMM_ANY_PEER, 0), 7);
		drain(1, count, FLOOD_LEN);
	} else if (rank == 1) {
		struct kcomm_counter *sent = flood(count, FLOOD_LEN);

		EQ(kcomm_counter_wait(sent, count, 100 * MSEC), -ETIMEDOUT);
		nudge(2);
		OK(kcomm_counter_wait(sent, count, FOREVER));
	} else {
		await(1);
		send_word(0, 0, 7);
	}
}

CASE(held_back_sender_does_all_else, .attr = { .unexpected_max = CAP }, .variants = NO_CMA)
{
	const size_t count = 3 * CAP / FLOOD_LEN;
	struct region region = share_region(0, LARGE, READ_WRITE);
	int64_t sum = 1;

	if (rank == 1) {
		struct kcomm_counter *sent = flood(count, FLOOD_LEN);

		PROGRESS_UNTIL(board[0]);
		EQ(kcomm_counter_wait(sent, count, 20 * MSEC), -ETIMEDOUT);
		OK(perform(OP(PUT, .key = &region.key, .buf = fill(buffer(LARGE), LARGE, 1),
			      .len = LARGE)));
		expect_pattern(0, 5, LARGE);
	} else {
		PROGRESS_UNTIL(counted("unexpected_bytes") > CAP / 8);
		board[0] = 1;
		send_pattern(1, 5, LARGE);
		check_pattern(region.memory, LARGE, 1);
	}
	OK(kcomm_barrier(kcomm_world(ep)));
	OK(kcomm_allreduce(kcomm_world(ep), &sum, &sum, 1, KCOMM_I64, KCOMM_SUM));
	EQ(sum, 2);
	if (rank == 0)
		drain(1, count, FLOOD_LEN);
}

CASE(budget_for_each_peer, .ranks = { 32 }, .flags = SHM_ONLY | NO_SANITIZER)
{
	size_t descriptors = open_descriptors();

	meet();
	for (int other = 1; other < ranks; other++) {
		if (rank && rank != other)
			continue;
		exchange(rank ? 0 : other, 8);
		/* One way only: a sender's bulk buffers count as resident at their reader too. */
		for (int i = 0; i < 40; i++)
			(rank ? expect_pattern : send_pattern)(rank ? 0 : other, i,
							       KCOMM_EAGER_LEN);
	}
	if (rank)
		return;
	GE(descriptors + 2 * (size_t)(ranks - 1), open_descriptors());
	/* Both directions' rings are mapped here, and each is charged to one side. */
	GE(4 * MIB + 2 * 64 * KIB * (ranks - 1), self_status("RssShmem:") * KIB);
	note("%zu descriptors and %zu KiB shared for %d peers", open_descriptors() - descriptors,
	     self_status("RssShmem:"), ranks - 1);
}

/* With the narrowest window, one short message leaves too little for a long one. */
CASE(a_sender_starves_right_behind_its_first_message, .flags = SHM_ONLY, .ranks = { 8 },
     .env = { "KCOMM_UNEXPECTED_MAX=256KiB" })
{
	const size_t lens[] = { 1000, 16 * KIB };
	struct kcomm_req reqs[2];

	if (rank > 1)
		return;
	for (size_t i = 0; i < 2; i++) {
		if (rank)
			OK(kcomm_irecv(ep, 0, i, buffer(lens[i]), lens[i], &reqs[i]));
		else
			isend_pattern(1, i, lens[i], &reqs[i]);
	}
	if (rank) {
		await(0);
	} else {
		PROGRESS_UNTIL(counted("credit_stalls"));
		nudge(1);
	}
	WAITALL(reqs, 2);
}
