// SPDX-License-Identifier: MIT
/* Who is told of a completion: queues, counters and handlers. */
#include "job.h"

CASE(queue_is_in_order_and_unbounded, .variants = PLAIN | SAFE, .flags = VM)
{
	static char contexts[20000];
	struct kcomm_cq *cq = new_cq();
	struct kcomm_event events[64];

	EQ(kcomm_cq_pop(cq, events, COUNT(events)), 0);
	for (size_t i = 0; i < COUNT(contexts); i++)
		POST(NULL, RECV, .peer = prev, .tag = i, .cq = cq, .context = &contexts[i]);
	for (size_t i = 0; i <= COUNT(contexts); i++)
		OK(kcomm_inject(ep, next, i, NULL, 0));
	OK(kcomm_recv(ep, prev, COUNT(contexts), NULL, 0, NULL));
	EQ(kcomm_cq_pop(cq, NULL, 0), 0);
	for (size_t i = 0, max = 1; i < COUNT(contexts); max = max % COUNT(events) + 1) {
		size_t want = COUNT(contexts) - i < max ? COUNT(contexts) - i : max;

		EQ(max % 2 ? kcomm_cq_pop(cq, events, max) : kcomm_cq_wait(cq, events, max, 0),
		   want);
		for (size_t k = 0; k < want; k++, i++) {
			EQ(events[k].status.tag, i);
			CHECK(events[k].context == &contexts[i] && !events[k].req);
		}
	}
	EQ(kcomm_cq_pop(cq, events, 1), 0);
	OK(kcomm_cq_destroy(cq));
}

CASE(queue_and_counter_and_request)
{
	struct kcomm_counter *counter = new_counter();
	struct kcomm_cq *cq = new_cq();
	struct kcomm_event event;
	struct kcomm_req req;

	exchange(!rank, 8);
	POST(&req, RECV, .peer = prev, .tag = 6, .cq = cq, .counter = counter);
	FAILS(kcomm_cq_destroy(cq), -EBUSY, "pending");
	FAILS(kcomm_counter_destroy(counter), -EBUSY, "pending");
	meet();
	send_word(next, 6, 0);
	meet();
	EQ(kcomm_cq_pop(cq, &event, 1), 0);
	event = next_event(cq);
	CHECK(event.req == &req);
	CHECK(event.status.error == -EMSGSIZE && req.status.error == -EMSGSIZE);
	EQ(kcomm_waitany(ep, &req, 1, 0), -ENOENT);
	EQ(kcomm_counter_read(counter), 1);
	OK(kcomm_cq_destroy(cq));
	OK(kcomm_counter_destroy(counter));
}

static void count_call(struct kcomm_ep *at, const struct kcomm_event *event)
{
	CHECK(at == ep);
	OK(event->status.error);
	++*(size_t *)event->context;
}

static void drop_am(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
}

/* Most of these complete inside the post, yet no handler may run there. */
CASE(every_operation_tells_each_once, .ranks = { 2, 1 }, .variants = PLAIN | ALLOC)
{
	struct region region = share_region(ranks - 1, 64, READ_WRITE);
	struct kcomm_counter *counter = new_counter();
	struct kcomm_cq *cq = new_cq();
	uint64_t word = 0;
	size_t calls = 0;
	struct kcomm_op ops[] = {
		*OP(SEND, .peer = next, .buf = &word, .len = 8),
		*OP(SEND, .peer = KCOMM_NO_PEER),
		*OP(SEND, .peer = next, .flags = KCOMM_INJECT),
		*OP(PROBE, .peer = prev),
		*OP(RECV, .peer = prev, .buf = &word, .len = 8),
		*OP(RECV, .peer = prev),
		*OP(AM, .peer = next),
		*OP(PUT, .key = &region.key, .buf = &word, .len = 8),
		*OP(GET, .key = &region.key, .buf = &word, .len = 8),
		*OP(ATOMIC, .key = &region.key, .type = KCOMM_U64),
		*OP(FLUSH, .peer = next),
	};

	OK(kcomm_am_register(ep, 0, drop_am, NULL));
	for (size_t i = 0; i < 2 * COUNT(ops); i++) {
		struct kcomm_op op = ops[i % COUNT(ops)];
		size_t before = calls;

		op.cq = i < COUNT(ops) ? cq : NULL;
		op.handler = op.cq ? NULL : count_call;
		op.counter = counter;
		op.context = &calls;
		OK(kcomm_post(ep, &op, NULL));
		EQ(calls, before);
		if (op.cq)
			OK(next_event(cq).status.error);
		else
			PROGRESS_UNTIL(calls > before);
		OK(kcomm_counter_wait(counter, i + 1, FOREVER));
	}
	settle();
	EQ(calls, COUNT(ops));
	EQ(kcomm_counter_read(counter), 2 * COUNT(ops));
	EQ(kcomm_cq_pop(cq, &(struct kcomm_event){ 0 }, 1), 0);
}

CASE(counter_threshold_and_failures)
{
	struct kcomm_counter *counter = new_counter();
	struct kcomm_req cancelled;

	OK(kcomm_counter_wait(counter, 0, 0));
	for (int tag = 0; tag < 4; tag++)
		POST(tag == 3 ? &cancelled : NULL, RECV, .peer = prev, .tag = tag,
		     .counter = counter);
	OK(kcomm_send(ep, next, 0, NULL, 0));
	OK(kcomm_counter_wait(counter, 1, FOREVER));
	meet();

	send_word(next, 1, 0);
	PROGRESS_UNTIL(kcomm_counter_read(counter) == 2);
	OK(kcomm_cancel(ep, &cancelled));
	PROGRESS_UNTIL(kcomm_counter_read(counter) == 3);
	EQ(kcomm_counter_errors(counter), 2);
	EQ(kcomm_counter_wait(counter, 100, FOREVER), -EMSGSIZE);
	EQ(kcomm_counter_wait(counter, 100, 0), -ETIMEDOUT);
	meet();

	OK(kcomm_counter_add(counter, 96));
	OK(kcomm_send(ep, next, 2, NULL, 0));
	OK(kcomm_counter_wait(counter, 100, FOREVER));
	EQ(kcomm_counter_read(counter), 100);
	EQ(kcomm_counter_errors(counter), 2);
}

#define HOPS 2000

static void relay(struct kcomm_ep *at, const struct kcomm_event *event);

static void post_relay(void *context)
{
	POST(malloc(sizeof(struct kcomm_req)), RECV, .peer = prev, .ignore = UINT64_MAX,
	     .handler = relay, .context = context);
}

static void relay(struct kcomm_ep *at, const struct kcomm_event *event)
{
	uint64_t hop = event->status.tag;

	CHECK(kcomm_done(event->req));
	free(fill(event->req, sizeof(*event->req), 0));
	if (hop + 1 < HOPS)
		OK(kcomm_inject(at, next, hop + 1, NULL, 0));
	if (hop + ranks < HOPS)
		post_relay(event->context);
	OK(kcomm_counter_add(event->context, 1));
}

CASE(handlers_post_and_free, .ranks = { 2, 1 }, .variants = PLAIN | SAFE | BACKGROUND,
     .flags = THREADS)
{
	struct kcomm_counter *hops = new_counter();

	post_relay(hops);
	if (rank == 0)
		OK(kcomm_inject(ep, next, 0, NULL, 0));
	OK(kcomm_counter_wait(hops, HOPS / ranks, FOREVER));
}

static void try_to_wait(struct kcomm_ep *at, const struct kcomm_event *event)
{
	struct kcomm_req *pending = event->context;
	struct kcomm_event spare;

	FAILS(kcomm_wait(at, pending, FOREVER), -EDEADLK, "handler");
	EQ(kcomm_waitall(at, pending, 1, FOREVER), -EDEADLK);
	EQ(kcomm_waitany(at, pending, 1, FOREVER), -EDEADLK);
	EQ(kcomm_cq_wait(new_cq(), &spare, 1, FOREVER), -EDEADLK);
	EQ(kcomm_counter_wait(new_counter(), 1, FOREVER), -EDEADLK);
	EQ(kcomm_recv(at, prev, 2, NULL, 0, NULL), -EDEADLK);
	EQ(kcomm_send(at, next, 3, buffer(LARGE), LARGE), -EDEADLK);
	EQ(kcomm_flush(at, next, FOREVER), -EDEADLK);
	EQ(kcomm_barrier(kcomm_world(at)), -EDEADLK);
	FAILS(kcomm_finalize(at), -EDEADLK, "handler");
	OK(kcomm_cancel(at, pending));
}

CASE(no_wait_inside_a_handler, .variants = PLAIN | SAFE | BACKGROUND, .flags = THREADS)
{
	struct kcomm_req pending;

	OK(kcomm_irecv(ep, prev, 1, NULL, 0, &pending));
	POST(NULL, SEND, .peer = KCOMM_NO_PEER, .handler = try_to_wait, .context = &pending);
	EQ(kcomm_wait(ep, &pending, FOREVER), -ECANCELED);

	/* The refused calls have left nothing behind. */
	send_word(next, 2, 22);
	EQ(recv_word(prev, 2), 22);
	CHECK(!waiting(prev, 3));
	OK(kcomm_barrier(kcomm_world(ep)));
}

CASE(prompt_sends_need_no_later_call, .flags = VM)
{
	exchange(next, 8);
	if (rank == 0) {
		for (uint64_t tag = 0; tag < 3; tag++)
			POST(NULL, SEND, .flags = KCOMM_INJECT | KCOMM_PROMPT, .peer = 1,
			     .tag = tag);
		await(1);
		return;
	}
	for (uint64_t tag = 0; tag < 3; tag++)
		expect_pattern(0, tag, 0);
	nudge(0);
}

/* Receives are posted first, so that each message is taken straight from its queue. */
CASE(wildcards_and_data_reach_a_queue, .variants = PLAIN | SAFE)
{
	const size_t lens[] = { 0, 8, 9, 3000 };
	struct kcomm_req reqs[COUNT(lens)];
	struct kcomm_cq *cq = new_cq();
	uint64_t bytes;

	exchange(next, 8);
	for (size_t i = 0; rank == 1 && i < COUNT(lens); i++)
		POST(&reqs[i], RECV, .peer = i % 2 ? 0 : KCOMM_ANY_PEER, .channel = 3, .tag = 6,
		     .ignore = i ? 1 : 0, .buf = buffer(4 * KIB), .len = 4 * KIB, .cq = cq,
		     .context = &reqs[i]);
	bytes = counted("eager_received_bytes");
	meet();
	for (size_t i = 0; i < COUNT(lens); i++) {
		struct kcomm_event event;

		if (rank == 0) {
			POST(NULL, SEND, .flags = KCOMM_INJECT | KCOMM_DATA, .peer = 1,
			     .channel = 3, .tag = 6 + !!i, .data = ~i, .len = lens[i],
			     .buf = fill(buffer(4 * KIB), lens[i], i));
			continue;
		}
		event = next_event(cq);
		CHECK(event.req == &reqs[i] && event.context == &reqs[i] && kcomm_done(&reqs[i]));
		CHECK(event.status.peer == 0 && event.status.tag == 6U + !!i);
		CHECK(event.status.flags == KCOMM_DATA && event.status.data == ~i);
		EQ(event.status.len, lens[i]);
		EQ(reqs[i].status.len, lens[i]);
		check_pattern(event.status.buf, lens[i], i);
		bytes += lens[i];
	}
	EQ(counted("eager_received_bytes"), bytes);
}
