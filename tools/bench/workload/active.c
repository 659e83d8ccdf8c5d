/* SPDX-License-Identifier: MIT */
/* Active messages: no receive is posted, and a handler reads each payload where it lies. */
#include "../run.h"

#if NET_HAS_AM

#define WINDOW 64
#define PAYLOAD_MAX 4096

struct inbox {
	size_t size;
	uint64_t stamp;
	size_t arrived; /* and not yet awaited */
};

void inbox_deliver(struct inbox *inbox, const void *payload, size_t len)
{
	if (unlikely(len != inbox->size))
		errx(EXIT_FAILURE, "wrong data: %zu bytes came, not %zu", len, inbox->size);
	data_check(payload, len, data_next(&inbox->stamp));
	inbox->arrived++;
}

static void prepare(struct run *run)
{
	struct inbox *inbox = data_alloc(sizeof(*inbox));

	*inbox = (struct inbox){ .size = run->size, .stamp = run->stamp };
	run->state = inbox;
	run->window = run->workload->variant;
	run_alloc(run, 1);
	net_am_listen(run->net, inbox);
}

kc_inline void send_some(struct run *run, size_t count)
{
	for (; count; count--) {
		data_write(run->out, run->size, data_next(&run->stamp));
		net_am_send(run->net, run->out, run->size);
	}
}

kc_inline void await_some(struct run *run, size_t count)
{
	struct inbox *inbox = run->state;

	while (inbox->arrived < count)
		net_progress(run->net);
	inbox->arrived -= count;
}

/* Rank 0 sends count messages, and rank 1 answers with one. */
kc_inline void repeat(struct run *run, uint64_t rounds, size_t count)
{
	run_start(run);
	for (; rounds; rounds--) {
		if (run->leads) {
			send_some(run, count);
			await_some(run, 1);
		} else {
			await_some(run, count);
			send_some(run, 1);
		}
	}
	run_stop(run);
}

static void loop_pingpong(struct run *run, uint64_t rounds)
{
	repeat(run, rounds, 1);
}

static void loop_rate(struct run *run, uint64_t rounds)
{
	repeat(run, rounds, WINDOW);
}

#endif

const struct workload active_workloads[] = {
#if NET_HAS_AM
	{
		.name = "am-pingpong",
		.help = "one-way time of an active message",
		.sizes = "8,256",
		.size_max = PAYLOAD_MAX,
		.unit = UNIT_US,
		.uses = NET_USE_AM,
		.variant = 2,
		.prepare = prepare,
		.loop = loop_pingpong,
	},
	{
		.name = "am-rate",
		.help = "windows of 64 active messages, each window answered by one",
		.sizes = "8,256",
		.size_max = PAYLOAD_MAX,
		.unit = UNIT_MESSAGES,
		.uses = NET_USE_AM,
		.variant = WINDOW,
		.prepare = prepare,
		.loop = loop_rate,
	},
#endif
	{ 0 },
};
