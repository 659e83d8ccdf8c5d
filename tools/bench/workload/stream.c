/* SPDX-License-Identifier: MIT */
/* Bandwidth: rank 0 sends windows of messages that neither side touches while the clock runs. */
#include "../run.h"

#define WINDOW 64
#define WINDOW_BUDGET (32 * KC_MIB)

static void prepare_window(struct run *run)
{
	run->window = run_fit(run, WINDOW, WINDOW_BUDGET);
	run->reqs = data_alloc(run->window * sizeof(*run->reqs));
}

static void prepare_heap(struct run *run)
{
	prepare_window(run);
	run_alloc(run, 1);
}

static void prepare_allocated(struct run *run)
{
	prepare_window(run);
	run->out = net_alloc(run->net, run->stride);
	run->in = net_alloc(run->net, run->stride);
}

static void release_allocated(struct run *run)
{
	net_free(run->net, run->out);
	net_free(run->net, run->in);
	run->out = run->in = NULL;
}

static void prepare_cold(struct run *run)
{
	prepare_window(run);
	run_prepare_fresh(run);
}

/* The buffer moves on by step bytes after each message. */
static void stream(struct run *run, uint64_t rounds, size_t step)
{
	char *buf = run->leads ? run->out : run->in;
	size_t buffers = step ? rounds * run->window : 1;

	for (size_t i = 0; run->leads && i < buffers; i++)
		data_write(run->out + i * step, run->size, data_next(&run->stamp));
	run_start(run);
	for (; rounds; rounds--) {
		for (size_t i = 0; i < run->window; i++, buf += step) {
			if (run->leads)
				net_isend(run->net, TAG_DATA, buf, run->size, &run->reqs[i]);
			else
				net_irecv(run->net, TAG_DATA, buf, run->size, &run->reqs[i]);
		}
		net_waitall(run->net, run->reqs, run->window);
		run_acknowledge(run);
	}
	run_stop(run);
	for (size_t i = 0; !run->leads && i < buffers; i++)
		data_check(run->in + i * step, run->size, data_next(&run->stamp));
}

static void loop_warm(struct run *run, uint64_t rounds)
{
	stream(run, rounds, 0);
}

static void loop_cold(struct run *run, uint64_t rounds)
{
	run_map_fresh(run, rounds * run->window);
	stream(run, rounds, run->stride);
	run_unmap_fresh(run, rounds * run->window);
}

const struct workload stream_workloads[] = {
	{
		.name = "stream",
		.help = "one untouched buffer is sent again and again",
		.sizes = "64k,1M,16M",
		.size_min = 1,
		.unit = UNIT_BYTES,
		.flags = WORKLOAD_DEFAULT | WORKLOAD_THREADS,
		.prepare = prepare_heap,
		.loop = loop_warm,
	},
	{
		.name = "stream-alloc",
		.help = "stream between buffers from the library's allocator",
		.sizes = "1M",
		.size_min = 1,
		.unit = UNIT_BYTES,
		.flags = WORKLOAD_DEFAULT,
		.prepare = prepare_allocated,
		.loop = loop_warm,
		.release = release_allocated,
	},
	{
		.name = "stream-cold",
		.help = "stream with buffers that are used once",
		.sizes = "64k,1M",
		.size_min = 1,
		.unit = UNIT_BYTES,
		.prepare = prepare_cold,
		.loop = loop_cold,
	},
	{ 0 },
};
