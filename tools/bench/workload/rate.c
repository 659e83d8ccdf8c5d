/* SPDX-License-Identifier: MIT */
/*
 * Message rate: rank 0 writes and sends a window of messages, and rank 1 reads them all and
 * acknowledges. The workloads differ in how the window is sent and received.
 */
#include "../run.h"

#define WINDOW 64
#define DEEP_WINDOW 1024
#define WINDOW_BUDGET (64 * KC_MIB)
#define INJECT_MAX 4096

static void prepare_window(struct run *run, size_t wanted)
{
	run->window = run_fit(run, wanted, WINDOW_BUDGET);
	run->reqs = data_alloc(run->window * sizeof(*run->reqs));
	run_alloc(run, run->window);
}

static void prepare(struct run *run)
{
	prepare_window(run, WINDOW);
}

static void prepare_deep(struct run *run)
{
	prepare_window(run, DEEP_WINDOW);
}

/* Libraries pad the messages in one buffer differently, unless they are whole words. */
static void prepare_multi(struct run *run)
{
	run->size = run->stride = run->size / 8 * 8;
	prepare(run);
}

kc_inline char *in_at(const struct run *run, size_t i)
{
	return run->in + i * run->stride;
}

/* Writes message i of the window, and returns it. */
kc_inline char *compose(const struct run *run, size_t i)
{
	char *buf = run->out + i * run->stride;

	data_write(buf, run->size, run->stamp + i * DATA_STAMP_STEP);
	return buf;
}

kc_inline void check_window(const struct run *run)
{
	for (size_t i = 0; i < run->window; i++)
		data_check(in_at(run, i), run->size, run->stamp + i * DATA_STAMP_STEP);
}

kc_inline void repeat(struct run *run, uint64_t rounds, void (*send)(struct run *),
		      void (*receive)(struct run *))
{
	run_start(run);
	for (; rounds; rounds--) {
		run->stamp += run->window * DATA_STAMP_STEP;
		if (run->leads) {
			send(run);
		} else {
			receive(run);
			check_window(run);
		}
		run_acknowledge(run);
	}
	run_stop(run);
}

kc_inline void send_posted(struct run *run)
{
	for (size_t i = 0; i < run->window; i++)
		net_isend(run->net, TAG_DATA, compose(run, i), run->size, &run->reqs[i]);
	net_waitall(run->net, run->reqs, run->window);
}

kc_inline void receive_posted(struct run *run)
{
	for (size_t i = 0; i < run->window; i++)
		net_irecv(run->net, TAG_DATA, in_at(run, i), run->size, &run->reqs[i]);
	net_waitall(run->net, run->reqs, run->window);
}

static void loop_posted(struct run *run, uint64_t rounds)
{
	repeat(run, rounds, send_posted, receive_posted);
}

kc_inline void send_injected(struct run *run)
{
	for (size_t i = 0; i < run->window; i++)
		net_inject(run->net, TAG_DATA, compose(run, i), run->size);
}

static void loop_injected(struct run *run, uint64_t rounds)
{
	repeat(run, rounds, send_injected, receive_posted);
}

/* An empty message follows the window, and only then are its receives posted. */
kc_inline void send_ahead(struct run *run)
{
	for (size_t i = 0; i < run->window; i++)
		net_isend(run->net, TAG_DATA, compose(run, i), run->size, &run->reqs[i]);
	net_send(run->net, TAG_DATA + 1, run->out, 0);
	net_waitall(run->net, run->reqs, run->window);
}

kc_inline void receive_late(struct run *run)
{
	net_recv(run->net, TAG_DATA + 1, run->in, 0);
	receive_posted(run);
}

static void loop_late(struct run *run, uint64_t rounds)
{
	repeat(run, rounds, send_ahead, receive_late);
}

kc_inline void receive_any(struct run *run)
{
	for (size_t i = 0; i < run->window; i++)
		net_irecv_any(run->net, in_at(run, i), run->size, &run->reqs[i]);
	net_waitall(run->net, run->reqs, run->window);
}

static void loop_any(struct run *run, uint64_t rounds)
{
	repeat(run, rounds, send_posted, receive_any);
}

#if NET_HAS_ALL_COLLECTIVES
/* Rank 0 takes each sender's window in whatever order they come, so all messages are alike. */
static void loop_funnel(struct run *run, uint64_t rounds)
{
	struct net *net = run->net;
	size_t each = run->window / (net->ranks - 1);

	net->peer = run->leads ? net->peer : 0;
	run_start(run);
	for (; rounds; rounds--) {
		uint64_t stamp = data_next(&run->stamp);

		if (run->leads)
			receive_any(run);
		for (size_t i = 0; run->leads && i < run->window; i++)
			data_check(in_at(run, i), run->size, stamp);
		if (!run->leads)
			data_write(run->out, run->size, stamp);
		for (size_t i = 0; !run->leads && i < each; i++)
			net_isend(net, TAG_DATA, run->out, run->size, &run->reqs[i]);
		if (!run->leads)
			net_waitall(net, run->reqs, each);
		net_barrier(net);
	}
	run_stop(run);
}

static void prepare_funnel(struct run *run)
{
	size_t senders = run->net->ranks - 1;

	if (!senders)
		errx(EXIT_FAILURE, "funnel needs two ranks or more");
	run->window = kc_max(run_fit(run, senders * WINDOW, WINDOW_BUDGET) / senders, 1) * senders;
	run->reqs = data_alloc(run->window * sizeof(*run->reqs));
	run->out = data_alloc(run->stride);
	run->in = data_alloc(run->leads ? run->window * run->stride : 0);
}
#endif

kc_inline void receive_claimed(struct run *run)
{
	for (size_t i = 0; i < run->window; i++)
		net_claim_recv(run->net, TAG_DATA, in_at(run, i), run->size);
}

static void loop_claimed(struct run *run, uint64_t rounds)
{
	repeat(run, rounds, send_posted, receive_claimed);
}

#if NET_HAS_NOTICES
kc_inline void receive_noticed(struct run *run)
{
	enum net_notice notice = run->workload->variant;

	for (size_t i = 0; i < run->window; i++)
		net_irecv_notice(run->net, notice, in_at(run, i), run->size);
	net_await(run->net, notice, run->window);
}

static void loop_noticed(struct run *run, uint64_t rounds)
{
	repeat(run, rounds, send_posted, receive_noticed);
}
#else
#define loop_noticed loop_posted /* the library's fastest way to the same end */
#endif

#if NET_HAS_MULTI
kc_inline void send_multi(struct run *run)
{
	for (size_t i = 0; i < run->window; i++)
		net_multi_send(run->net, compose(run, i), run->size, &run->reqs[i]);
	net_waitall(run->net, run->reqs, run->window);
}

kc_inline void receive_multi(struct run *run)
{
	net_multi_recv(run->net, run->in, run->size, run->window);
}

static void loop_multi(struct run *run, uint64_t rounds)
{
	repeat(run, rounds, send_multi, receive_multi);
}
#else
#define loop_multi loop_posted
#endif

/* Here the acknowledgement says that every receive is posted. */
static void loop_deep(struct run *run, uint64_t rounds)
{
	struct net *net = run->net;

	run_start(run);
	for (; rounds; rounds--) {
		run->stamp += run->window * DATA_STAMP_STEP;
		for (size_t i = 0; !run->leads && i < run->window; i++)
			net_irecv(net, TAG_DATA + (int)i, in_at(run, i), run->size, &run->reqs[i]);
		run_acknowledge(run);
		for (size_t i = run->window; run->leads && i--;)
			net_isend(net, TAG_DATA + (int)i, compose(run, i), run->size,
				  &run->reqs[i]);
		net_waitall(net, run->reqs, run->window);
		if (!run->leads)
			check_window(run);
	}
	run_acknowledge(run);
	run_stop(run);
}

#define NOTICED(suffix, notice, what)                                                         \
	{                                                                                     \
		.name = "rate-" suffix, .help = "rate with receives that complete to " what,  \
		.sizes = "8", .unit = UNIT_MESSAGES, .variant = (notice), .prepare = prepare, \
		.loop = loop_noticed,                                                         \
	}

const struct workload rate_workloads[] = {
	{
		.name = "rate",
		.help = "windows of 64 messages, written, read and acknowledged",
		.sizes = "8,256,4k",
		.unit = UNIT_MESSAGES,
		.flags = WORKLOAD_DEFAULT | WORKLOAD_THREADS,
		.prepare = prepare,
		.loop = loop_posted,
	},
	{
		.name = "deep",
		.help = "1,024 tags are posted, then sent in reverse",
		.sizes = "8",
		.size_max = WINDOW_BUDGET / DEEP_WINDOW,
		.unit = UNIT_MESSAGES,
		.flags = WORKLOAD_DEFAULT | WORKLOAD_THREADS,
		.prepare = prepare_deep,
		.loop = loop_deep,
	},
	{
		.name = "rate-inject",
		.help = "rate with sends that need no request",
		.sizes = "8,256",
		.size_max = INJECT_MAX,
		.unit = UNIT_MESSAGES,
		.prepare = prepare,
		.loop = loop_injected,
	},
	{
		.name = "rate-late",
		.help = "rate with every message sent before its receive is posted",
		.sizes = "8,1000,20000",
		.size_max = WINDOW_BUDGET / WINDOW,
		.unit = UNIT_MESSAGES,
		.prepare = prepare,
		.loop = loop_late,
	},
	{
		.name = "rate-any",
		.help = "rate with receives of any tag, from any rank",
		.sizes = "8,1000",
		.unit = UNIT_MESSAGES,
		.prepare = prepare,
		.loop = loop_any,
	},
#if NET_HAS_ALL_COLLECTIVES
	{
		.name = "funnel",
		.help = "every other rank sends a window to rank 0, which takes any",
		.sizes = "8,1000",
		.size_max = WINDOW_BUDGET / WINDOW,
		.unit = UNIT_MESSAGES,
		.flags = WORKLOAD_ANY_RANKS,
		.prepare = prepare_funnel,
		.loop = loop_funnel,
	},
#endif
	{
		.name = "rate-claim",
		.help = "rate with each message probed for, claimed and received",
		.sizes = "8",
		.unit = UNIT_MESSAGES,
		.prepare = prepare,
		.loop = loop_claimed,
	},
	{
		.name = "rate-multi",
		.help = "rate with one multi-receive buffer for a window",
		.sizes = "8,256",
		.size_min = 8,
		.size_max = INJECT_MAX,
		.unit = UNIT_MESSAGES,
		.uses = NET_USE_MULTI,
		.prepare = prepare_multi,
		.loop = loop_multi,
	},
	NOTICED("cq", NET_BY_QUEUE, "a queue"),
	NOTICED("counter", NET_BY_COUNTER, "a counter"),
	NOTICED("handler", NET_BY_HANDLER, "a handler"),
	{ 0 },
};
