// SPDX-License-Identifier: MIT
/* Probes, claims and multi-receive buffers. */
#include "job.h"

CASE(leaves_the_message, .ranks = { 2, 1 }, .flags = VM)
{
	struct kcomm_req probe, send;

	for (size_t len = 0; len <= LARGE; len = len * 40 + 12) {
		CHECK(!waiting(prev, len));
		POST(&probe, PROBE, .peer = KCOMM_ANY_PEER, .ignore = UINT64_MAX);
		meet_serving();
		POST(&send, SEND, .peer = next, .tag = len, .flags = KCOMM_DATA, .data = 77,
		     .buf = fill(buffer(len), len, len), .len = len);
		WAIT(&probe);
		EQ(probe.status.peer, prev);
		EQ(probe.status.tag, len);
		EQ(probe.status.len, len);
		EQ(probe.status.data, 77);
		EQ(complete(OP(PROBE, .peer = prev, .tag = len)).len, len);
		expect_pattern(prev, len, len);
		CHECK(!waiting(prev, len));
		WAIT(&send);
		meet_serving();
	}
}

CASE(pending_probes_take_nothing)
{
	struct kcomm_req reqs[3];
	uint64_t word;

	POST(&reqs[0], PROBE, .peer = prev, .tag = 1);
	POST(&reqs[1], PROBE, .peer = KCOMM_ANY_PEER, .tag = 1);
	OK(kcomm_irecv(ep, prev, 1, &word, 8, &reqs[2]));
	meet();
	send_word(next, 1, 42);
	WAITALL(reqs, 3);
	EQ(reqs[0].status.len, 8);
	EQ(reqs[1].status.peer, prev);
	EQ(word, 42);
}

CASE(claim_hides_the_message, .ranks = { 2, 1 }, .variants = PLAIN | ALLOC)
{
	uint8_t *buf = buffer(MAX_SIZE);
	struct kcomm_req claim, sends[2];
	struct kcomm_status status;

	for (size_t i = 0; i < COUNT(sizes); i++) {
		size_t len = sizes[i], room = i % 3 == 2 ? len / 2 : len;

		if (i % 2)
			POST(&claim, PROBE, .peer = prev, .tag = i, .flags = KCOMM_CLAIM);
		meet_serving();
		isend_pattern(next, i, len, &sends[0]);
		isend_pattern(next, i, 5, &sends[1]);
		if (i % 2 == 0) {
			PROGRESS_UNTIL(waiting(prev, i));
			POST(&claim, PROBE, .peer = prev, .tag = i, .flags = KCOMM_CLAIM);
		}
		WAIT(&claim);
		EQ(claim.status.len, len);
		expect_pattern(prev, i, 5);
		CHECK(!waiting(prev, i));

		POST(&claim, RECV, .message = claim.status.buf, .buf = buf, .len = room);
		EQ(kcomm_wait(ep, &claim, FOREVER), room < len ? -EMSGSIZE : 0);
		status = claim.status;
		CHECK(status.peer == prev && status.tag == i && status.len == len);
		check_pattern(buf, room, i);
		WAITALL(sends, 2);
	}
}

static void expect_part(struct kcomm_cq *cq, const uint8_t *at, uint64_t tag, size_t len)
{
	struct kcomm_status status = next_event(cq).status;

	OK(status.error);
	EQ(status.flags, KCOMM_MORE);
	EQ(status.peer, prev);
	EQ(status.tag, tag);
	EQ(status.len, len);
	CHECK(status.buf == at);
	check_pattern(at, len, tag);
}

static void expect_end(struct kcomm_cq *cq, size_t used, int error)
{
	struct kcomm_status status = next_event(cq).status;

	EQ(status.error, error);
	EQ(status.flags & KCOMM_MORE, 0);
	EQ(status.len, used);
}

static uint8_t *post_multi(struct kcomm_cq *cq, size_t len, size_t min_free, struct kcomm_req *req)
{
	uint8_t *buf = buffer(len);

	POST(req, RECV, .peer = prev, .ignore = UINT64_MAX, .flags = KCOMM_MULTI, .buf = buf,
	     .len = len, .min_free = min_free, .cq = cq);
	return buf;
}

CASE(multi_packs_messages, .ranks = { 2, 1 }, .flags = VM)
{
	static const size_t lens[] = { 1, 0, 8, 17, 4096, 0, 100000 };
	static const size_t offsets[] = { 0, 8, 16, 24, 48, 4144, 4152, 104152 };
	struct kcomm_req sends[COUNT(lens)];
	struct kcomm_cq *cq = new_cq();

	for (int early = 0; early < 2; early++) {
		uint8_t *buf = early ? post_multi(cq, 104152 + 63, 64, NULL) : NULL;

		meet_serving();
		for (size_t i = 0; i < COUNT(lens); i++)
			isend_pattern(next, i, lens[i], &sends[i]);
		if (!early) {
			PROGRESS_UNTIL(waiting(prev, COUNT(lens) - 1));
			buf = post_multi(cq, 104152 + 63, 64, NULL);
		}
		for (size_t i = 0; i < COUNT(lens); i++)
			expect_part(cq, buf + offsets[i], i, lens[i]);
		expect_end(cq, 104152, 0);
		WAITALL(sends, COUNT(sends));
	}
}

CASE(multi_ends_when_the_next_does_not_fit)
{
	struct kcomm_cq *cq = new_cq();
	uint8_t *first = post_multi(cq, 100, 8, NULL), *second = post_multi(cq, 64, 8, NULL);

	meet();
	send_pattern(next, 0, 64);
	send_pattern(next, 1, 64);
	expect_part(cq, first, 0, 64);
	expect_end(cq, 64, 0);
	expect_part(cq, second, 1, 64);
	expect_end(cq, 64, 0);
	check_poison(first + 64, 36);
}

/* The buffer is the caller's again at the last event, so that waits for a slow transfer. */
CASE(multi_completes_last)
{
	struct kcomm_cq *cq = new_cq();
	uint8_t *buf = post_multi(cq, MIB + 8, 1, NULL);
	struct kcomm_req sends[2];

	isend_pattern(next, 0, MIB, &sends[0]);
	isend_pattern(next, 1, 8, &sends[1]);
	EQ(next_event(cq).status.flags, KCOMM_MORE);
	EQ(next_event(cq).status.flags, KCOMM_MORE);
	expect_end(cq, MIB + 8, 0);
	check_pattern(buf, MIB, 0);
	check_pattern(buf + MIB, 8, 1);
	WAITALL(sends, 2);
}

CASE(multi_can_be_cancelled)
{
	struct kcomm_cq *cq = new_cq();
	struct kcomm_req req;
	uint8_t *buf = post_multi(cq, 4096, 8, &req);

	send_pattern(next, 3, 24);
	expect_part(cq, buf, 3, 24);
	CHECK(!kcomm_done(&req));
	OK(kcomm_cancel(ep, &req));
	expect_end(cq, 24, -ECANCELED);
	meet();
	send_pattern(next, 4, 24);
	expect_pattern(prev, 4, 24);
}
