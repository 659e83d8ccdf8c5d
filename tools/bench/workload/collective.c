/* SPDX-License-Identifier: MIT */
/* Collectives, on any number of ranks. */
#include "../run.h"

static void loop_barrier(struct run *run, uint64_t rounds)
{
	run_start(run);
	for (; rounds; rounds--)
		net_barrier(run->net);
	run_stop(run);
}

static void prepare_allreduce(struct run *run)
{
	run->size -= run->size % sizeof(double);
	run_alloc(run, 1);
}

/* Term i of rank r is base + r + i, so every sum is known and differs from the last round's. */
static void loop_allreduce(struct run *run, uint64_t rounds)
{
	double *terms = (double *)run->out, *sums = (double *)run->in;
	double rank = run->net->rank, ranks = run->net->ranks;
	size_t count = run->size / sizeof(double);

	run_start(run);
	for (; rounds; rounds--) {
		double base = (uint16_t)++run->stamp;

		data_write_series(terms, count, base + rank, 1);
		net_sum(run->net, terms, sums, count);
		data_check_series(sums, count, ranks * (base + (ranks - 1) / 2), ranks);
	}
	run_stop(run);
}

const struct workload collective_workloads[] = {
	{
		.name = "barrier",
		.help = "a barrier of all ranks",
		.sizes = "0",
		.unit = UNIT_US,
		.flags = WORKLOAD_DEFAULT | WORKLOAD_ANY_RANKS | WORKLOAD_ONE_SIZE,
		.loop = loop_barrier,
	},
	{
		.name = "allreduce",
		.help = "a sum of doubles over all ranks, written and read",
		.sizes = "8,1M",
		.size_min = sizeof(double),
		.unit = UNIT_US,
		.flags = WORKLOAD_DEFAULT | WORKLOAD_ANY_RANKS,
		.prepare = prepare_allreduce,
		.loop = loop_allreduce,
	},
	{ 0 },
};
