// SPDX-License-Identifier: MIT
/* Messages, tagged and not. */
#include "support.h"

static const size_t sizes[] = { 0, 1, 8, 9, 17, 4096, 16384, 16385, LARGE };

TEST(messages, carry_length_tag_and_data)
{
	open_sides((struct wishes){ 0 });
	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		size_t len = sizes[i / 2];
		uint64_t tag = UINT64_MAX - i;
		char *out = pattern(len, i), *in = zeros(LARGE);
		struct fi_cq_tagged_entry entry;

		POST(fi_tsenddata(a->ep, out, len, NULL, ~i, B, tag, out));
		if (i % 2)
			settle();
		OK(fi_trecv(b->ep, in, LARGE, NULL, A, tag ^ 1, 1, in));
		entry = expect(b->rx, in);
		EQ(entry.flags, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA);
		CU_ASSERT(entry.len == len && entry.tag == tag && entry.data == ~i);
		CU_ASSERT(has_pattern(in, len, i));
		EQ(expect(a->tx, out).flags, FI_TAGGED | FI_SEND);
	}
	EQ(fi_cntr_read(a->sent), 2 * ARRAY_SIZE(sizes));
	EQ(fi_cntr_read(b->received), 2 * ARRAY_SIZE(sizes));
}

TEST(messages, match_by_kind_and_source)
{
	char untagged, from_c, tagged;

	open_sides((struct wishes){ 0 });
	OK(fi_trecv(b->ep, &from_c, 1, NULL, C, 0, UINT64_MAX, &from_c));
	OK(fi_trecv(b->ep, &tagged, 1, NULL, FI_ADDR_UNSPEC, 0, 0, &tagged));
	OK(fi_recv(b->ep, &untagged, 1, NULL, FI_ADDR_UNSPEC, &untagged));
	POST(fi_inject(a->ep, "u", 1, B));
	EQ(expect(b->rx, &untagged).flags, FI_MSG | FI_RECV);
	POST(fi_tinject(a->ep, "t", 1, B, 0));
	expect(b->rx, &tagged);
	POST(fi_tinject(c->ep, "c", 1, B, 99));
	EQ(expect(b->rx, &from_c).tag, 99);
	CU_ASSERT(untagged == 'u' && tagged == 't' && from_c == 'c');
	expect_nothing(a->tx);
	EQ(fi_cntr_read(a->sent), 2);
}

/* An MPI rank may compute for any time after a send, which must not wait for it. */
TEST(messages, injected_need_no_more_calls)
{
	struct fi_cq_tagged_entry entry;
	char byte;

	open_sides((struct wishes){ 0 });
	for (int i = 0; i < 3; i++)
		POST(fi_inject(a->ep, "x", 1, B));
	for (int i = 0; i < 3; i++) {
		OK(fi_recv(b->ep, &byte, 1, NULL, A, NULL));
		EQ(fi_cq_sread(b->rx, &entry, 1, NULL, 60000), 1);
	}
}

TEST(messages, gather_and_scatter)
{
	char *out = pattern(LARGE, 1), *in = zeros(LARGE);
	struct iovec from[5] = {
		{ out, 1 }, { out + 1, 0 }, { out + 1, 9 }, { out + 10, LARGE - 10 }
	};
	struct iovec to[2] = { { in, 5000 }, { in + 5000, LARGE - 5000 } };

	open_sides((struct wishes){ 0 });
	EQ(fi_sendv(a->ep, from, NULL, 5, B, out), -FI_EINVAL);
	POST(fi_sendv(a->ep, from, NULL, 4, B, out));
	OK(fi_recvv(b->ep, to, NULL, 2, A, in));
	EQ(expect(b->rx, in).len, LARGE);
	CU_ASSERT(has_pattern(in, LARGE, 1));
	expect(a->tx, out);
}

TEST(messages, truncation_says_what_was_lost)
{
	open_sides((struct wishes){ 0 });
	for (size_t len = 100; len <= LARGE; len *= 1000) {
		char *in = zeros(len);
		struct fi_cq_err_entry entry;

		POST(fi_tsenddata(a->ep, pattern(len, 1), len, NULL, 5, B, 6, NULL));
		OK(fi_trecv(b->ep, in, 40, NULL, A, 0, UINT64_MAX, in));
		entry = expect_error(b->rx, in, FI_ETRUNC);
		CU_ASSERT(entry.len == 40 && entry.olen == len - 40);
		CU_ASSERT(entry.tag == 6 && entry.data == 5);
		CU_ASSERT(has_pattern(in, 40, 1) && !in[40]);
		expect(a->tx, NULL);
	}
	EQ(fi_cntr_readerr(b->received), 2);
}

TEST(messages, selective_completion_keeps_errors)
{
	char byte;
	struct iovec iov = { &byte, 1 };
	struct fi_msg msg = { .msg_iov = &iov, .iov_count = 1, .addr = A, .context = &msg };

	open_sides((struct wishes){ .bind_flags = FI_SELECTIVE_COMPLETION });
	for (int len = 1; len <= 3; len++)
		POST(fi_send(a->ep, "xyz", len % 2 ? 1 : 2, NULL, B, NULL));
	OK(fi_recv(b->ep, &byte, 1, NULL, A, NULL));
	OK(fi_recv(b->ep, &byte, 1, NULL, A, &byte));
	OK(fi_recvmsg(b->ep, &msg, FI_COMPLETION));
	expect_error(b->rx, &byte, FI_ETRUNC);
	expect(b->rx, &msg);
	expect_nothing(a->tx);
	EQ(fi_cntr_read(a->sent), 3);
}

TEST(messages, complete_at_the_level_asked)
{
	struct fi_msg msg = { .addr = B, .context = &msg };

	open_sides((struct wishes){ 0 });
	EQ(fi_sendmsg(a->ep, &msg, FI_COMMIT_COMPLETE), -FI_EBADFLAGS);
	POST(fi_sendmsg(a->ep, &msg, FI_MATCH_COMPLETE));
	expect_nothing(a->tx);
	OK(fi_recv(b->ep, NULL, 0, NULL, A, NULL));
	expect(a->tx, &msg);
	POST(fi_sendmsg(a->ep, &msg, FI_DELIVERY_COMPLETE));
	EQ(fi_cntr_wait(a->sent, 2, 30), -FI_ETIMEDOUT);
	expect(a->tx, &msg);
}

TEST(messages, cancel)
{
	char first, second;

	open_sides((struct wishes){ 0 });
	OK(fi_trecv(b->ep, &first, 1, NULL, A, 1, 0, &first));
	OK(fi_trecv(b->ep, &second, 1, NULL, A, 1, 0, &second));
	OK(fi_cancel(&b->ep->fid, &first));
	EQ(fi_cancel(&b->ep->fid, &first), -FI_ENOENT);
	expect_error(b->rx, &first, FI_ECANCELED);
	POST(fi_tinject(a->ep, "x", 1, B, 1));
	expect(b->rx, &second);
	EQ(fi_cancel(&b->ep->fid, &second), -FI_ENOENT);
}

TEST(messages, peek_claim_and_discard)
{
	struct fi_context context = { 0 };
	struct iovec iov = { zeros(LARGE), LARGE };
	struct fi_msg_tagged msg = { &iov, NULL, 1, FI_ADDR_UNSPEC, 0, 0xff, &context, 0 };
	const size_t lens[] = { LARGE, 10, LARGE, 30 };

	open_sides((struct wishes){ 0 });
	EQ(fi_trecvmsg(b->ep, &msg, FI_CLAIM), -FI_EINVAL);
	OK(fi_trecvmsg(b->ep, &msg, FI_PEEK));
	expect_error(b->rx, &context, FI_ENOMSG);
	for (unsigned i = 0; i < ARRAY_SIZE(lens); i++)
		POST(fi_tsend(a->ep, pattern(lens[i], i), lens[i], NULL, B, i, NULL));
	POST(fi_inject(a->ep, NULL, 0, B));
	OK(fi_recv(b->ep, NULL, 0, NULL, A, NULL));
	expect(b->rx, NULL);

	OK(fi_trecvmsg(b->ep, &msg, FI_PEEK));
	EQ(expect(b->rx, &context).len, LARGE);
	OK(fi_trecvmsg(b->ep, &msg, FI_PEEK | FI_CLAIM));
	EQ(expect(b->rx, &context).tag, 0);
	OK(fi_trecvmsg(b->ep, &msg, FI_PEEK | FI_DISCARD));
	EQ(expect(b->rx, &context).tag, 1);
	OK(fi_trecvmsg(b->ep, &msg, FI_CLAIM));
	EQ(expect(b->rx, &context).len, LARGE);
	CU_ASSERT(has_pattern(iov.iov_base, LARGE, 0));
	OK(fi_trecvmsg(b->ep, &msg, FI_PEEK | FI_CLAIM));
	EQ(expect(b->rx, &context).tag, 2);
	OK(fi_trecvmsg(b->ep, &msg, FI_CLAIM | FI_DISCARD));
	expect(b->rx, &context);
	OK(fi_trecvmsg(b->ep, &msg, 0));
	EQ(expect(b->rx, &context).tag, 3);
	for (unsigned i = 0; i < ARRAY_SIZE(lens); i++)
		expect(a->tx, NULL);
}

TEST(messages, multi_receive_fills_and_releases)
{
	struct iovec iov = { zeros(100), 100 };
	struct fi_msg msg = { &iov, NULL, 1, FI_ADDR_UNSPEC, &msg, 0 };
	size_t min_free = 40;

	open_sides((struct wishes){ 0 });
	OK(fi_setopt(&b->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &min_free,
		     sizeof(min_free)));
	OK(fi_recvmsg(b->ep, &msg, FI_MULTI_RECV));
	for (unsigned i = 0; i < 4; i++)
		POST(fi_inject(a->ep, pattern(20, i), 20, B));
	for (unsigned i = 0; i < 3; i++) {
		struct fi_cq_tagged_entry entry = expect(b->rx, &msg);

		EQ(entry.flags, FI_MSG | FI_RECV);
		CU_ASSERT(entry.len == 20 && has_pattern(entry.buf, 20, i));
	}
	EQ(expect(b->rx, &msg).flags, FI_MULTI_RECV);
	OK(fi_recvmsg(b->ep, &msg, FI_MULTI_RECV));
	CU_ASSERT(has_pattern(expect(b->rx, &msg).buf, 20, 3));
	OK(fi_cancel(&b->ep->fid, &msg));
	expect_error(b->rx, &msg, FI_ECANCELED);
}

TEST(messages, queues_outgrow_their_size)
{
	enum { COUNT = 20000 };
	uint32_t *in = zeros(COUNT * sizeof(*in));

	open_sides((struct wishes){ 0 });
	for (uint32_t i = 0; i < COUNT; i++)
		OK(fi_trecv(b->ep, &in[i], sizeof(*in), NULL, FI_ADDR_UNSPEC, 3, 0, &in[i]));
	for (uint32_t i = 0; i < COUNT; i++)
		POST(fi_tinject(a->ep, &i, sizeof(i), B, 3));
	for (uint32_t i = 0; i < COUNT; i++) {
		expect(b->rx, &in[i]);
		EQ(in[i], i);
	}
}
