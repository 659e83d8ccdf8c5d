// SPDX-License-Identifier: MIT
/* Very many queues, regions, receives and senders. kcomm-scale has the times. */
#include "job.h"

#define QUEUES 65536
#define DEEP 2000
#define LOW_BITS 0xf

/* Each of 0 to count - 1 once. */
static size_t scrambled(size_t i, size_t count)
{
	return i * 2654435761U % count;
}

CASE(completion_queues, .ranks = { 1 })
{
	static struct kcomm_cq *cqs[QUEUES];
	struct kcomm_event events[2];

	for (size_t i = 0; i < QUEUES; i++) {
		cqs[i] = new_cq();
		POST(NULL, RECV, .peer = 0, .tag = i, .cq = cqs[i]);
	}
	for (size_t i = 0; i < QUEUES; i++)
		OK(kcomm_send(ep, 0, scrambled(i, QUEUES), NULL, 0));
	for (size_t i = 0; i < QUEUES; i++) {
		EQ(kcomm_cq_wait(cqs[i], events, COUNT(events), FOREVER), 1);
		EQ(events[0].status.tag, i);
		if (i % 2)
			OK(kcomm_cq_destroy(cqs[i]));
	}
}

/* The directory is outgrown three times, and is read between. */
CASE(regions_by_id, .variants = ALLOC)
{
	static struct kcomm_mr *mrs[10000];
	const size_t count = COUNT(mrs), step = count / 10;
	uint64_t *words = buffer(count * sizeof(*words));

	exchange(next, 8);
	for (size_t end = step; end <= count; end += step) {
		for (size_t i = end - step; rank == 0 && i < end; i++)
			OK(kcomm_mr_register_id(ep, &words[i], 8, READ_WRITE, i << 20, &mrs[i]));
		meet_serving();
		for (uint64_t i = 0; rank == 1 && i < end; i += end < count ? 97 : 1)
			complete(OP(PUT, .peer = 0, .region = i << 20, .buf = &i, .len = 8));
		meet_serving();
	}
	for (size_t i = 0; rank == 0 && i < count; i++) {
		EQ(words[i], i);
		OK(kcomm_mr_deregister(mrs[i]));
	}
	if (over_shared_memory())
		EQ(counted("rma_served"), 0);
}

static void send_scrambled(int to)
{
	for (size_t i = 0; i < DEEP; i++)
		send_word(to, scrambled(i, DEEP) << 4 | (i & LOW_BITS), scrambled(i, DEEP));
}

static void post_masked(int from, uint64_t words[DEEP], struct kcomm_req reqs[DEEP])
{
	for (size_t i = 0; i < DEEP; i++)
		POST(&reqs[i], RECV, .peer = from, .tag = i << 4, .ignore = LOW_BITS,
		     .buf = &words[i], .len = sizeof(*words));
}

CASE(masks_met_out_of_order)
{
	static struct kcomm_req reqs[DEEP];
	static uint64_t words[DEEP];

	for (int round = 0; round < 4; round++) {
		bool late = round % 2;

		if (rank == 1) {
			recv_word(0, 0);
			send_scrambled(0);
			send_word(0, UINT32_MAX, 0);
			continue;
		}
		poison(words, sizeof(words));
		if (!late)
			post_masked(round < 2 ? 1 : KCOMM_ANY_PEER, words, reqs);
		send_word(1, 0, 0);
		recv_word(1, UINT32_MAX);
		if (late)
			post_masked(round < 2 ? 1 : KCOMM_ANY_PEER, words, reqs);
		WAITALL(reqs, DEEP);
		for (size_t i = 0; i < DEEP; i++)
			EQ(words[i], i);
	}
}

/* A message that no mask takes has moved the receives to their index. */
CASE(an_end_fails_only_its_own_masks, .ranks = { 3 })
{
	static struct kcomm_req reqs[2][DEEP];
	static uint64_t words[2][DEEP];

	if (rank) {
		recv_word(0, 0);
		send_word(0, UINT32_MAX, 0);
		if (rank == 1) {
			OK(leave());
			return;
		}
		recv_word(0, 0);
		send_scrambled(0);
		return;
	}
	for (int from = 1; from <= 2; from++) {
		post_masked(from, words[from - 1], reqs[from - 1]);
		send_word(from, 0, 0);
		recv_word(from, UINT32_MAX);
	}
	for (size_t i = 0; i < DEEP; i++)
		EQ(kcomm_wait(ep, &reqs[0][i], FOREVER), -ECONNRESET);
	send_word(2, 0, 0);
	WAITALL(reqs[1], DEEP);
}

CASE(sends_cancelled_out_of_order)
{
	static struct kcomm_req reqs[DEEP];
	static uint64_t words[DEEP];

	if (rank == 0) {
		recv_word(1, 1);
		for (uint64_t i = 0; i < DEEP; i += 3)
			EQ(recv_word(1, 0), i);
		CHECK(!waiting(1, 0));
		return;
	}
	for (size_t i = 0; i < DEEP; i++) {
		words[i] = i;
		POST(&reqs[i], SEND, .flags = KCOMM_SYNC, .peer = 0, .buf = &words[i], .len = 8);
	}
	complete(OP(SEND, .flags = KCOMM_DELIVERY, .peer = 0, .tag = 2));
	for (size_t i = 0; i < DEEP; i++)
		if (scrambled(i, DEEP) % 3)
			OK(kcomm_cancel(ep, &reqs[scrambled(i, DEEP)]));
	for (size_t i = 0; i < DEEP; i++)
		if (i % 3)
			EQ(kcomm_wait(ep, &reqs[i], FOREVER), -ECANCELED);
	send_word(0, 1, 0);
	WAITALL(reqs, DEEP);
}

/* With the usual window each, these senders would hold four times the cap. */
CASE(many_senders_keep_to_the_cap, .ranks = { 16 }, .attr = { .unexpected_max = 512 * KIB })
{
	const size_t len = 16 * KIB, count = 40;
	struct kcomm_counter *sent = new_counter();
	void *buf = fill(buffer(len), len, rank);

	for (size_t i = 0; rank && i < count; i++)
		POST(NULL, SEND, .peer = 0, .tag = rank, .buf = buf, .len = len, .counter = sent);
	if (rank) {
		OK(kcomm_counter_wait(sent, count, FOREVER));
		return;
	}
	FAILS(kcomm_recv(ep, KCOMM_ANY_PEER, 0, NULL, 0, NULL), -ENOBUFS, "KCOMM_UNEXPECTED_MAX");
	for (int from = 1; from < ranks; from++)
		for (size_t i = 0; i < count; i++)
			expect_pattern(from, from, len);
	LT(256 * KIB, counted("unexpected_peak"));
	GE(512 * KIB, counted("unexpected_peak"));
}
