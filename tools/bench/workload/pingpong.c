/* SPDX-License-Identifier: MIT */
/* Latency: one message goes back and forth, newly written and wholly read each time. */
#include "../run.h"

typedef void send_call(struct net *net, int tag, const void *buf, size_t len);

static void prepare_warm(struct run *run)
{
	run->window = 2;
	run_alloc(run, 1);
}

static void prepare_cold(struct run *run)
{
	run->window = 2;
	run_prepare_fresh(run);
}

static void prepare_skewed(struct run *run)
{
	run->stride += KC_LINE;
	prepare_warm(run);
}

static void prepare_exchange(struct run *run)
{
	run_alloc(run, 1);
}

/* The buffers start skew and three times skew bytes in, and move on by step after each round. */
kc_inline void bounce(struct run *run, uint64_t rounds, send_call *send, size_t skew, size_t step)
{
	struct net *net = run->net;
	char *out = run->out + skew, *in = run->in + 3 * skew;
	size_t size = run->size;

	run_start(run);
	for (; rounds; rounds--, out += step, in += step) {
		uint64_t ping = data_next(&run->stamp), pong = data_next(&run->stamp);

		if (run->leads) {
			data_write(out, size, ping);
			send(net, TAG_DATA, out, size);
			net_recv(net, TAG_DATA_BACK, in, size);
			data_check(in, size, pong);
		} else {
			net_recv(net, TAG_DATA, in, size);
			data_check(in, size, ping);
			data_write(out, size, pong);
			send(net, TAG_DATA_BACK, out, size);
		}
	}
	run_stop(run);
}

static void loop_warm(struct run *run, uint64_t rounds)
{
	bounce(run, rounds, net_send, 0, 0);
}

static void loop_skewed(struct run *run, uint64_t rounds)
{
	bounce(run, rounds, net_send, 13, 0);
}

static void loop_exchange(struct run *run, uint64_t rounds)
{
	net_req reqs[2];

	run_start(run);
	for (; rounds; rounds--) {
		uint64_t ping = data_next(&run->stamp), pong = data_next(&run->stamp);

		net_irecv(run->net, TAG_DATA, run->in, run->size, &reqs[0]);
		data_write(run->out, run->size, run->leads ? ping : pong);
		net_isend(run->net, TAG_DATA, run->out, run->size, &reqs[1]);
		net_waitall(run->net, reqs, 2);
		data_check(run->in, run->size, run->leads ? pong : ping);
	}
	run_stop(run);
}

static void loop_cold(struct run *run, uint64_t rounds)
{
	run_map_fresh(run, rounds);
	bounce(run, rounds, net_send, 0, run->stride);
	run_unmap_fresh(run, rounds);
}

#if NET_HAS_SYNC
static void loop_sync(struct run *run, uint64_t rounds)
{
	bounce(run, rounds, net_send_sync, 0, 0);
}
#endif

const struct workload pingpong_workloads[] = {
	{
		.name = "pingpong",
		.help = "one-way time of a message that is written and read",
		.sizes = "8,256,4k,64k,1M,16M",
		.unit = UNIT_US,
		.flags = WORKLOAD_DEFAULT | WORKLOAD_THREADS,
		.prepare = prepare_warm,
		.loop = loop_warm,
	},
	{
		.name = "pingpong-cold",
		.help = "pingpong with buffers that are used once",
		.sizes = "64k,1M",
		.unit = UNIT_US,
		.prepare = prepare_cold,
		.loop = loop_cold,
	},
	{
		.name = "pingpong-odd",
		.help = "pingpong with buffers that are not aligned",
		.sizes = "17,1001,16385,100003,3000017",
		.unit = UNIT_US,
		.prepare = prepare_skewed,
		.loop = loop_skewed,
	},
	{
		.name = "exchange",
		.help = "both sides write, send, receive and read at once",
		.sizes = "24,3000,40000,700000",
		.unit = UNIT_US,
		.prepare = prepare_exchange,
		.loop = loop_exchange,
	},
#if NET_HAS_SYNC
	{
		.name = "pingpong-sync",
		.help = "pingpong with sends that wait to be matched",
		.sizes = "8",
		.unit = UNIT_US,
		.prepare = prepare_warm,
		.loop = loop_sync,
	},
#endif
	{ 0 },
};
