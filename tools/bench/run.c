/* SPDX-License-Identifier: MIT */
/* The list of workloads, and the buffers and the clock that they all use. */
#include <sys/mman.h>

#include "run.h"
#include "team.h"

#define FRESH_BUDGET (64 * KC_MIB)

static const struct workload *const families[] = {
	pingpong_workloads, rate_workloads,	stream_workloads,  collective_workloads,
	active_workloads,   onesided_workloads, scatter_workloads,
};

const struct workload *workload_at(size_t index)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		for (const struct workload *workload = families[i]; workload->name; workload++)
			if (!index--)
				return workload;
	return NULL;
}

void run_alloc(struct run *run, size_t count)
{
	run->out = data_alloc(count * run->stride);
	run->in = data_alloc(count * run->stride);
}

size_t run_fit(const struct run *run, size_t wanted, size_t budget)
{
	return kc_max(1, kc_min(wanted, budget / run->stride));
}

void run_prepare_fresh(struct run *run)
{
	run->stride = kc_round_up(run->stride, DATA_PAGE);
	run->rounds_max = run_fit(run, SIZE_MAX, FRESH_BUDGET / run->window);
}

static char *map_fresh(size_t len)
{
	void *buf = mmap(NULL, len, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (buf == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map %zu bytes", len);
	return buf;
}

void run_map_fresh(struct run *run, size_t count)
{
	run->out = map_fresh(count * run->stride);
	run->in = map_fresh(count * run->stride);
}

void run_unmap_fresh(struct run *run, size_t count)
{
	munmap(run->out, count * run->stride);
	munmap(run->in, count * run->stride);
	run->out = run->in = NULL;
}

void run_start(struct run *run)
{
	team_meet(run->net);
	run->started_ns = clock_ns();
}

void run_stop(struct run *run)
{
	run->elapsed_ns += clock_ns() - run->started_ns;
}
