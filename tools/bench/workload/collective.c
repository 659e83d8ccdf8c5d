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

#if NET_HAS_ALL_COLLECTIVES
/* Whether a rank gives a block to each, and whether it gets one from each. */
kc_inline bool deals(enum net_collective kind)
{
	return kind == NET_REDUCE_SCATTER || kind == NET_SCATTER || kind == NET_ALLTOALL;
}

kc_inline bool collects(enum net_collective kind)
{
	return kind == NET_GATHER || kind == NET_ALLGATHER || kind == NET_ALLTOALL;
}

/* The size is the longer buffer's, but a block has at least one double. */
static size_t block_count(const struct run *run)
{
	enum net_collective kind = run->workload->variant;
	size_t blocks = deals(kind) || collects(kind) ? run->net->ranks : 1;

	return kc_max(run->size / sizeof(double) / blocks, 1);
}

static void prepare_blocks(struct run *run)
{
	run->stride = kc_max(run->stride, run->net->ranks * sizeof(double));
	prepare_allreduce(run);
}

/* Terms are as above, with i running through all of a rank's blocks. */
kc_inline void one_round(struct run *run, enum net_collective kind, size_t count, int root)
{
	double *terms = (double *)run->out, *got = (double *)run->in;
	int rank = run->net->rank, ranks = run->net->ranks;
	bool from_root = kind == NET_BROADCAST || kind == NET_SCATTER;
	double base = (uint16_t)++run->stamp,
	       first = base + (double)(deals(kind) ? rank * count : 0);

	if (!from_root || rank == root)
		data_write_series(kind == NET_BROADCAST ? got : terms,
				  deals(kind) ? ranks * count : count, base + rank, 1);
	net_collective(run->net, kind, terms, got, count, root);
	if (rank != root && (kind == NET_REDUCE || kind == NET_GATHER))
		return;
	if (from_root && (rank != root || kind == NET_SCATTER))
		data_check_series(got, count, first + root, 1);
	if (kind == NET_REDUCE || kind == NET_REDUCE_SCATTER)
		data_check_series(got, count, ranks * (first + (ranks - 1) / 2.0), ranks);
	for (int from = 0; collects(kind) && from < ranks; from++)
		data_check_series(got + from * count, count, first + from, 1);
}

/* The root moves on each round, and a barrier ends the last, so no rank just runs ahead. */
static void loop_blocks(struct run *run, uint64_t rounds)
{
	int root = (int)(run->stamp % run->net->ranks);
	size_t count = block_count(run);

	run_start(run);
	for (; rounds; rounds--) {
		one_round(run, run->workload->variant, count, root);
		root = root + 1 < run->net->ranks ? root + 1 : 0;
	}
	net_barrier(run->net);
	run_stop(run);
}

#define BLOCKS_WORKLOAD(name_, kind, help_)                                                    \
	{                                                                                      \
		.name = (name_), .help = (help_), .sizes = "8,1M", .size_min = sizeof(double), \
		.unit = UNIT_US, .flags = WORKLOAD_ANY_RANKS, .variant = (kind),               \
		.prepare = prepare_blocks, .loop = loop_blocks,                                \
	}
#endif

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
#if NET_HAS_ALL_COLLECTIVES
	BLOCKS_WORKLOAD("broadcast", NET_BROADCAST, "doubles from each rank in turn to all"),
	BLOCKS_WORKLOAD("reduce", NET_REDUCE, "a sum of doubles, at each rank in turn"),
	BLOCKS_WORKLOAD("reduce-scatter", NET_REDUCE_SCATTER, "a sum, of which each gets a block"),
	BLOCKS_WORKLOAD("gather", NET_GATHER, "a block from all, to each rank in turn"),
	BLOCKS_WORKLOAD("scatter", NET_SCATTER, "a block for all, from each rank in turn"),
	BLOCKS_WORKLOAD("allgather", NET_ALLGATHER, "a block from each rank to all"),
	BLOCKS_WORKLOAD("alltoall", NET_ALLTOALL, "a different block from each rank to each"),
#endif
	{ 0 },
};
