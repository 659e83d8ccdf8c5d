// SPDX-License-Identifier: MIT
/* Operations on deep queues. Each message has a tag of its own, and is met out of order. */
#include "scale.h"

#define IGNORED 0xf /* the tag bits that a masked receive ignores */
#define BURST 64

static uint64_t tag_of(size_t i)
{
	return (uint64_t)i << 4;
}

/* Each goes into its word of got. */
static void post_receive(const struct pair *pair, struct kcomm_op op, size_t i, uint64_t *got,
			 struct kcomm_req *reqs)
{
	op.opcode = KCOMM_OP_RECV;
	op.tag = tag_of(i);
	op.buf = &got[i];
	op.len = sizeof(*got);
	check(kcomm_post(pair->here, &op, &reqs[i]));
}

static void send_all(const struct pair *pair, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t word = scrambled(i, count);

		check(kcomm_inject(pair->there, pair->to_here, tag_of(word), &word, sizeof(word)));
		if (i % BURST == 0)
			pair_round_trip(pair);
	}
	pair_round_trip(pair);
}

static double match(const struct pair *pair, size_t count, struct kcomm_op op, bool late)
{
	struct kcomm_req *reqs = zeroed(count, sizeof(*reqs));
	uint64_t *got = zeroed(count, sizeof(*got));
	int64_t start_ns = kc_now_ns();
	double ns;

	if (late)
		send_all(pair, count);
	for (size_t i = 0; i < count; i++)
		post_receive(pair, op, i, got, reqs);
	if (!late)
		send_all(pair, count);
	check(kcomm_waitall(pair->here, reqs, count, 0));
	ns = ns_each(start_ns, count);
	for (size_t i = 0; i < count; i++)
		if (got[i] != i)
			errx(EXIT_FAILURE, "receive %zu got the wrong message", i);
	free(got);
	free(reqs);
	return ns;
}

static double posted(const struct pair *pair, size_t count)
{
	return match(pair, count, (struct kcomm_op){ .peer = pair->to_there }, false);
}

static double posted_any(const struct pair *pair, size_t count)
{
	return match(pair, count, (struct kcomm_op){ .peer = KCOMM_ANY_PEER }, false);
}

static double posted_masked(const struct pair *pair, size_t count)
{
	return match(pair, count, (struct kcomm_op){ .peer = pair->to_there, .ignore = IGNORED },
		     false);
}

static double late(const struct pair *pair, size_t count)
{
	return match(pair, count, (struct kcomm_op){ .peer = pair->to_there }, true);
}

static double late_any(const struct pair *pair, size_t count)
{
	return match(pair, count, (struct kcomm_op){ .peer = KCOMM_ANY_PEER }, true);
}

static double late_masked(const struct pair *pair, size_t count)
{
	return match(pair, count, (struct kcomm_op){ .peer = pair->to_there, .ignore = IGNORED },
		     true);
}

static struct kcomm_req *post_all(struct kcomm_ep *ep, struct kcomm_op op, size_t count)
{
	struct kcomm_req *reqs = zeroed(count, sizeof(*reqs));

	for (size_t i = 0; i < count; i++) {
		op.tag = tag_of(i);
		check(kcomm_post(ep, &op, &reqs[i]));
	}
	return reqs;
}

static double cancel(const struct pair *pair, size_t count, struct kcomm_op op)
{
	struct kcomm_req *reqs = post_all(pair->here, op, count);
	int64_t start_ns;
	double ns;

	pair_round_trip(pair);
	start_ns = kc_now_ns();
	for (size_t i = 0; i < count; i++) {
		struct kcomm_req *req = &reqs[scrambled(i, count)];

		check(kcomm_cancel(pair->here, req));
		pair_finish(pair, req, -ECANCELED);
	}
	ns = ns_each(start_ns, count);
	free(reqs);
	return ns;
}

static double cancel_receive(const struct pair *pair, size_t count)
{
	return cancel(pair, count,
		      (struct kcomm_op){ .opcode = KCOMM_OP_RECV, .peer = pair->to_there });
}

static double cancel_send(const struct pair *pair, size_t count)
{
	return cancel(pair, count,
		      (struct kcomm_op){ .opcode = KCOMM_OP_SEND,
					 .flags = KCOMM_SYNC,
					 .peer = pair->to_there });
}

static double finalize(const struct pair *pair, size_t count)
{
	struct pair doomed = pair_open(pair->here);
	struct kcomm_op op = { .opcode = KCOMM_OP_RECV, .peer = doomed.to_here };
	struct kcomm_req *reqs = post_all(doomed.there, op, count);
	int64_t start_ns = kc_now_ns();
	double ns;

	check(kcomm_finalize(doomed.there));
	ns = ns_each(start_ns, count);
	check(kcomm_peer_remove(pair->here, doomed.to_there));
	free(reqs);
	return ns;
}

const struct probe depth_probes[] = {
	{ "posted", "receives", 1000, posted, "a message meets its receive" },
	{ "posted-any", "receives", 1000, posted_any, "the same, from any peer" },
	{ "posted-masked", "receives", 1000, posted_masked, "the same, with a tag mask" },
	{ "late", "messages", 1000, late, "a message is stored, and received later" },
	{ "late-any", "messages", 1000, late_any, "the same, from any peer" },
	{ "late-masked", "messages", 1000, late_masked, "the same, with a tag mask" },
	{ "cancel-receive", "receives", 1000, cancel_receive, "a receive is cancelled" },
	{ "cancel-send", "messages", 1000, cancel_send, "a send is withdrawn from its receiver" },
	{ "finalize", "receives", 1000, finalize, "finalize, over its pending receives" },
	{ 0 },
};
