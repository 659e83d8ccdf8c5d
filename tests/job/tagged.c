// SPDX-License-Identifier: MIT
/* Tagged messages: their bytes, their order and what they match. */
#include "job.h"

/* Sends len bytes round the ring into a receive of room bytes, posted early or late. */
static void pass(size_t len, size_t room, bool early, uint8_t *out, uint8_t *in)
{
	size_t got = len < room ? len : room;
	struct kcomm_req send, recv;

	poison(in - 1, room + 65);
	if (early) {
		OK(kcomm_irecv(ep, prev, len, in, room, &recv));
		meet_serving();
	}
	OK(kcomm_isend(ep, next, len, fill(out, len, len + rank), len, &send));
	if (!early) {
		PROGRESS_UNTIL(waiting(prev, len));
		OK(kcomm_irecv(ep, prev, len, in, room, &recv));
	}
	WAIT(&send);
	poison(out, len);
	EQ(kcomm_wait(ep, &recv, FOREVER), len > room ? -EMSGSIZE : 0);
	EQ(recv.status.error, len > room ? -EMSGSIZE : 0);
	EQ(recv.status.peer, prev);
	EQ(recv.status.tag, len);
	EQ(recv.status.len, len);
	EQ(recv.status.flags, 0);
	CHECK(recv.status.buf == in);
	check_poison(in - 1, 1);
	check_pattern(in, got, len + prev);
	check_poison(in + got, room - got + 64);
}

CASE(every_size, .ranks = { 2, 1, 3 }, .variants = PATHS | STREAMING, .flags = VM)
{
	uint8_t *out = buffer(MAX_SIZE + 64), *in = buffer(MAX_SIZE + 256);

	for (size_t i = 0; i < COUNT(sizes); i++) {
		pass(sizes[i], sizes[i], true, out + i, in + 64 - i);
		pass(sizes[i], sizes[i] + 9, false, out, in + 64);
	}
}

CASE(every_small_size)
{
	uint8_t *out = buffer(800), *in = buffer(800);

	for (size_t len = 0; len <= 660; len++)
		pass(len, len, len % 2, out + len % 13, in + 1 + len % 11);
}

/* The thresholds that sizes[] has no close pair for are among these. */
CASE(around_every_16k)
{
	uint8_t *out = buffer(129 * KIB), *in = buffer(129 * KIB);

	for (size_t edge = 32 * KIB; edge <= 128 * KIB; edge += 16 * KIB)
		for (size_t len = edge - 1; len <= edge + 1; len++)
			for (int early = 0; early < 2; early++)
				pass(len, len, early, out, in + 1);
}

CASE(receive_too_short, .ranks = { 2, 1 }, .variants = PATHS)
{
	uint8_t *out = buffer(MAX_SIZE), *in = buffer(MAX_SIZE + 128);

	for (size_t i = 1; i < COUNT(sizes); i++) {
		for (int early = 0; early < 2; early++) {
			pass(sizes[i], 0, early, out, in + 1);
			pass(sizes[i], sizes[i] / 3, early, out, in + 1);
			pass(sizes[i], sizes[i] - 1, early, out, in + 1);
		}
	}
}

/* Mostly small, so as to fill the ring, with every size in between. */
static size_t mixed_size(size_t i)
{
	return i % 20 ? i % 40 : sizes[i / 20 % COUNT(sizes)];
}

/* All is posted before the receiver accepts the connection; but one variant has a fabric's link. */
CASE(one_tag_keeps_order, .variants = PATHS | SAFE, .flags = NO_JOIN)
{
	static struct kcomm_req reqs[1200];
	uint8_t *buf, *at;

	if (variant == SAFE)
		join();
	else
		join_unlinked();
	at = buf = buffer(16 * MIB);
	if (rank == 1)
		await(0);
	for (size_t i = 0; i < COUNT(reqs); at += mixed_size(i++)) {
		size_t len = mixed_size(i);

		if (rank == 0)
			OK(kcomm_isend(ep, 1, 5, fill(at, len, i), len, &reqs[i]));
		else
			OK(kcomm_irecv(ep, 0, 5, at, len, &reqs[i]));
		if (rank == 1 && i % 100 == 99)
			settle();
	}
	if (rank == 0) {
		LT(0, counted("backlogged"));
		nudge(1);
	}
	WAITALL(reqs, COUNT(reqs));
	for (size_t i = 0; rank == 1 && i < COUNT(reqs); buf += mixed_size(i++)) {
		EQ(reqs[i].status.len, mixed_size(i));
		check_pattern(buf, mixed_size(i), i);
	}
}

CASE(oldest_receive_wins, .ranks = { 2, 1 })
{
	struct kcomm_req reqs[64];
	uint64_t words[COUNT(reqs)], random = 1;

	for (size_t i = 0; i < COUNT(reqs); i++) {
		int peer = random_below(&random, 2) ? prev : KCOMM_ANY_PEER;
		uint64_t tag = random_below(&random, 2) ? 9 : KCOMM_ANY_TAG;

		OK(kcomm_irecv(ep, peer, tag, &words[i], 8, &reqs[i]));
	}
	meet();
	for (size_t i = 0; i < COUNT(reqs); i++)
		send_word(next, 9, i);
	WAITALL(reqs, COUNT(reqs));
	for (size_t i = 0; i < COUNT(reqs); i++) {
		EQ(words[i], i);
		EQ(reqs[i].status.peer, prev);
		EQ(reqs[i].status.tag, 9);
	}
}

CASE(oldest_message_wins, .ranks = { 2, 1 })
{
	for (uint64_t i = 0; i < 6; i++)
		send_word(next, i % 3, i);
	send_word(next, 99, 0);
	recv_word(prev, 99);
	EQ(recv_word(prev, 1), 1);
	EQ(recv_word(KCOMM_ANY_PEER, KCOMM_ANY_TAG), 0);
	EQ(recv_word(KCOMM_ANY_PEER, 1), 4);
	EQ(recv_word(prev, KCOMM_ANY_TAG), 2);
	EQ(recv_word(prev, 2), 5);
	EQ(recv_word(prev, 0), 3);
}

CASE(wildcard_keeps_each_senders_order, .ranks = { 5, 32 }, .flags = VM)
{
	uint64_t seen[MAX_RANKS] = { 0 }, word;
	struct kcomm_status status;

	for (int i = 0; rank && i < 1000; i++)
		send_word(0, rank + i, i);
	for (int i = 0; !rank && i < 1000 * (ranks - 1); i++) {
		OK(kcomm_recv(ep, KCOMM_ANY_PEER, KCOMM_ANY_TAG, &word, 8, &status));
		EQ(status.tag, status.peer + word);
		EQ(word, seen[status.peer]++);
	}
}

CASE(empty_messages, .ranks = { 2, 1 })
{
	static const size_t lens[] = { 0, 8, 0, 0, 0, 0 };
	struct kcomm_req req;

	OK(kcomm_send(ep, next, 1, NULL, 0));
	send_word(next, 1, 1);
	OK(kcomm_isend(ep, next, 1, NULL, 0, &req));
	OK(kcomm_inject(ep, next, 1, NULL, 0));
	OK(perform(OP(SEND, .peer = next, .tag = 1, .iov = &(struct iovec){ 0 }, .len = 1)));
	OK(perform(OP(SEND, .peer = next, .tag = 1, .iov = &(struct iovec){ 0 }, .len = 0)));
	WAIT(&req);
	for (size_t i = 0; i < COUNT(lens); i++) {
		struct kcomm_status status;

		EQ(kcomm_recv(ep, prev, 1, NULL, 0, &status), lens[i] ? -EMSGSIZE : 0);
		EQ(status.len, lens[i]);
	}
}

CASE(eager_needs_no_receive, .ranks = { 2, 1 })
{
	for (int tag = 0; tag < 500; tag++)
		send_pattern(next, tag, KCOMM_EAGER_LEN);
	for (int tag = 500; tag--;)
		expect_pattern(prev, tag, KCOMM_EAGER_LEN);
}

CASE(no_peer, .ranks = { 1 })
{
	uint8_t *buf = buffer(LARGE);
	struct kcomm_req reqs[2];

	OK(kcomm_isend(ep, KCOMM_NO_PEER, 1, buf, LARGE, &reqs[0]));
	OK(kcomm_irecv(ep, KCOMM_NO_PEER, 1, buf, LARGE, &reqs[1]));
	CHECK(kcomm_done(&reqs[0]) && kcomm_done(&reqs[1]));
	OK(kcomm_waitall(ep, reqs, 2, 0));
	EQ(reqs[1].status.len, 0);
	EQ(reqs[1].status.peer, KCOMM_NO_PEER);
	OK(kcomm_send(ep, KCOMM_NO_PEER, 1, buf, 8));
	OK(kcomm_inject(ep, KCOMM_NO_PEER, 1, buf, 8));
	OK(kcomm_recv(ep, KCOMM_NO_PEER, 1, buf, 8, NULL));
	EQ(complete(OP(RECV, .peer = KCOMM_NO_PEER, .buf = buf, .len = 8)).len, 0);
	check_poison(buf, LARGE);
}

CASE(masks_over_all_bits, .ranks = { 2, 1 })
{
	const uint64_t base = 0x0123456789abcdef;
	struct kcomm_req early[32];

	/* Each receive can match one message only: half come before it, and half after. */
	for (int bit = 0; bit < 32; bit++)
		POST(&early[bit], RECV, .peer = prev, .tag = base, .ignore = 1ULL << 2 * bit);
	meet();
	for (int bit = 64; bit--;)
		OK(kcomm_send(ep, next, base ^ 1ULL << bit, NULL, 0));
	WAITALL(early, COUNT(early));
	for (int bit = 0; bit < 64; bit++) {
		const struct kcomm_op *op =
			OP(RECV, .peer = prev, .tag = base, .ignore = 1ULL << bit);

		EQ(bit % 2 ? complete(op).tag : early[bit / 2].status.tag, base ^ 1ULL << bit);
	}
}

CASE(any_tag_is_ordinary_in_post)
{
	send_word(next, 3, 3);
	OK(perform(OP(SEND, .peer = next, .tag = KCOMM_ANY_TAG)));
	EQ(complete(OP(RECV, .peer = prev, .tag = KCOMM_ANY_TAG)).tag, UINT64_MAX);
	EQ(recv_word(prev, KCOMM_ANY_TAG), 3);
}

CASE(no_wildcard_crosses_channels, .ranks = { 2, 1 })
{
	static const uint16_t channels[] = { 1, 2, 256, KCOMM_CHANNELS - 1 };
	struct kcomm_req any;
	uint16_t got;

	OK(kcomm_irecv(ep, KCOMM_ANY_PEER, KCOMM_ANY_TAG, NULL, 0, &any));
	for (size_t i = 0; i < COUNT(channels); i++)
		OK(perform(OP(SEND, .peer = next, .channel = channels[i], .buf = &channels[i],
			      .len = 2)));
	OK(kcomm_barrier(kcomm_world(ep)));
	for (size_t i = COUNT(channels); i--;) {
		OK(perform(OP(RECV, .peer = KCOMM_ANY_PEER, .channel = channels[i],
			      .ignore = UINT64_MAX, .buf = &got, .len = 2)));
		EQ(got, channels[i]);
	}
	CHECK(!kcomm_done(&any));
	meet();
	OK(perform(OP(SEND, .peer = next, .tag = 4)));
	WAIT(&any);
	EQ(any.status.tag, 4);
}

CASE(immediate_word, .ranks = { 2, 1 })
{
	uint8_t *out = buffer(MAX_SIZE), *in = buffer(MAX_SIZE);
	struct kcomm_status status;
	struct kcomm_req send;

	for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
		size_t len = sizes[i / 2];
		unsigned flags = i % 2 ? KCOMM_DATA : 0;

		POST(&send, SEND, .peer = next, .flags = flags, .data = ~i,
		     .buf = fill(out, len, i), .len = len);
		OK(kcomm_recv(ep, prev, 0, in, len, &status));
		WAIT(&send);
		EQ(status.flags, flags);
		EQ(status.data, flags ? ~i : 0);
		check_pattern(in, len, i);
	}
}

/* Each match is with the youngest of many, so a search along a list would take minutes. */
CASE(many_distinct_tags, .attr = { .unexpected_max = 256 * MIB })
{
	const size_t count = prefers("verbs") ? 10000 : 300000; /* that runs only emulated */
	struct kcomm_req *reqs = buffer(count * sizeof(*reqs));

	for (size_t i = 0; rank == 0 && i < count; i++)
		OK(kcomm_irecv(ep, 1, i << 20, NULL, 0, &reqs[i]));
	meet();
	for (size_t i = 2 * count; rank == 1 && i--;)
		OK(kcomm_send(ep, 0, i << 20, NULL, 0));
	if (rank == 1)
		return;
	WAITALL(reqs, count);
	EQ(counted("unexpected"), count);
	for (size_t i = count; i < 2 * count; i++)
		OK(kcomm_recv(ep, 1, i << 20, NULL, 0, NULL));
}

CASE(all_pairs, .ranks = { 4, 9, 32 }, .variants = PLAIN | ALLOC)
{
	OK(all_to_all(8));
	OK(all_to_all(KCOMM_EAGER_LEN));
	OK(all_to_all(100 * KIB));
}
