// SPDX-License-Identifier: MIT
/* Uses of the library that many cases share. */
#include "../job.h"

#define EXCHANGE_TAG 0xe8c0000

struct peer_log peer_log;

int perform(const struct kcomm_op *op)
{
	struct kcomm_req req;

	return kcomm_post(ep, op, &req) ?: kcomm_wait(ep, &req, FOREVER);
}

struct kcomm_status complete(const struct kcomm_op *op)
{
	struct kcomm_req req;

	OK(kcomm_post(ep, op, &req));
	WAIT(&req);
	return req.status;
}

void send_pattern(int to, uint64_t tag, size_t len)
{
	void *buf = fill(memory_get(len), len, tag);

	OK(kcomm_send(ep, to, tag, buf, len));
	memory_put(buf);
}

void isend_pattern(int to, uint64_t tag, size_t len, struct kcomm_req *req)
{
	OK(kcomm_isend(ep, to, tag, fill(buffer(len), len, tag), len, req));
}

void expect_pattern(int from, uint64_t tag, size_t len)
{
	uint8_t *buf = memory_get(len + 8);
	struct kcomm_status status;

	OK(kcomm_recv(ep, from, tag, buf, len + 8, &status));
	EQ(status.peer, from);
	EQ(status.tag, tag);
	EQ(status.len, len);
	check_pattern(buf, len, tag);
	check_poison(buf + len, 8);
	memory_put(buf);
}

void send_word(int to, uint64_t tag, uint64_t word)
{
	OK(kcomm_send(ep, to, tag, &word, sizeof(word)));
}

uint64_t recv_word(int from, uint64_t tag)
{
	struct kcomm_status status;
	uint64_t word;

	OK(kcomm_recv(ep, from, tag, &word, sizeof(word), &status));
	EQ(status.len, sizeof(word));
	return word;
}

void exchange(int other, size_t len)
{
	if (rank < other)
		send_pattern(other, EXCHANGE_TAG + rank, len);
	expect_pattern(other, EXCHANGE_TAG + other, len);
	if (rank > other)
		send_pattern(other, EXCHANGE_TAG + rank, len);
}

int all_to_all(size_t len)
{
	struct kcomm_req *reqs = buffer(sizeof(*reqs) * 2 * ranks);
	uint8_t *out = buffer(ranks * len), *in = buffer(ranks * len);
	int error = 0;

	for (int i = 0; i < ranks && !error; i++) {
		fill(out + i * len, len, rank * ranks + i);
		error = kcomm_irecv(ep, i, EXCHANGE_TAG, in + i * len, len, &reqs[i]) ?:
				kcomm_isend(ep, i, EXCHANGE_TAG, out + i * len, len,
					    &reqs[ranks + i]);
	}
	error = error ?: kcomm_waitall(ep, reqs, 2 * (size_t)ranks, FOREVER);
	for (int i = 0; i < ranks && !error; i++)
		check_pattern(in + i * len, len, i * ranks + rank);
	return error;
}

bool waiting(int from, uint64_t tag)
{
	int error = perform(OP(PROBE, .peer = from, .tag = tag, .flags = KCOMM_NOWAIT));

	CHECK(!error || error == -EAGAIN);
	return !error;
}

uint64_t fill_queue(int to, size_t len)
{
	uint8_t buf[KCOMM_EAGER_LEN];
	int64_t full_ns = 0;

	for (uint64_t tag = 0;;) {
		int error = perform(OP(SEND, .peer = to, .tag = tag, .flags = KCOMM_NOWAIT,
				       .buf = fill(buf, len, tag), .len = len));

		if (error != -EAGAIN) {
			OK(error);
			full_ns = 0;
			tag++;
			continue;
		}
		/* An adapter makes room by itself, for as long as the peer has receives posted. */
		full_ns = full_ns ?: now();
		if (!over_an_adapter() || now() - full_ns > 500 * MSEC)
			return tag;
	}
}

struct region share_region(int owner, size_t len, unsigned flags)
{
	struct region region = { 0 };

	if (rank == owner) {
		region.memory = buffer(len);
		OK(kcomm_mr_register(ep, region.memory, len, flags, &region.mr));
		OK(kcomm_mr_key(region.mr, &region.key));
	}
	share(owner, &region.key, sizeof(region.key));
	return region;
}

uint64_t counted(const char *stat)
{
	uint64_t value;

	OK(kcomm_stat(ep, stat, &value));
	return value;
}

struct kcomm_cq *new_cq(void)
{
	struct kcomm_cq *cq;

	OK(kcomm_cq_create(ep, &cq));
	return cq;
}

struct kcomm_event next_event(struct kcomm_cq *cq)
{
	struct kcomm_event event;

	EQ(kcomm_cq_wait(cq, &event, 1, FOREVER), 1);
	return event;
}

struct kcomm_counter *new_counter(void)
{
	struct kcomm_counter *counter;

	OK(kcomm_counter_create(ep, &counter));
	return counter;
}

void record_peer(struct kcomm_ep *at, int peer, enum kcomm_peer_event event, void *context)
{
	CHECK(at == ep);
	peer_log.counts[event]++;
	peer_log.peer = peer;
}
