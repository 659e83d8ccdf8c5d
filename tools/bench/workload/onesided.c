/* SPDX-License-Identifier: MIT */
/*
 * One-sided access: rank 0 completes each operation before it starts the next. Rank 1 waits
 * inside the library meanwhile, so paths that need the owner's help get it.
 */
#include <inttypes.h>

#include "../run.h"
#include "../team.h"

#if NET_HAS_RMA

#define ON_ALLOCATED NET_USE_RMA_ALLOCATED
#define ON_HEAP NET_USE_RMA_HEAP

static void prepare(struct run *run)
{
	run->state = data_alloc(sizeof(struct net_window));
	run_alloc(run, 1);
	net_window_open(run->net, run->state, run->workload->uses == ON_HEAP ? run->in : NULL,
			run->stride);
}

static void release(struct run *run)
{
	team_meet(run->net);
	net_window_close(run->net, run->state);
}

static void stop(struct run *run)
{
	run_stop(run);
	team_share(run->net, &run->stamp, sizeof(run->stamp));
}

static void loop_put(struct run *run, uint64_t rounds)
{
	struct net_window *window = run->state;

	data_write(run->out, run->size, data_next(&run->stamp));
	run_start(run);
	for (; run->leads && rounds; rounds--)
		net_put(run->net, window, run->out, run->size);
	stop(run);
	if (!run->leads)
		data_check(window->base, run->size, run->stamp);
}

static void loop_get(struct run *run, uint64_t rounds)
{
	struct net_window *window = run->state;

	data_write(window->base, run->size, data_next(&run->stamp));
	run_start(run);
	for (; run->leads && rounds; rounds--)
		net_get(run->net, window, run->out, run->size);
	stop(run);
	if (run->leads)
		data_check(run->out, run->size, run->stamp);
}

static void loop_fetch_add(struct run *run, uint64_t rounds)
{
	struct net_window *window = run->state;

	data_write(window->base, run->size, data_next(&run->stamp));
	run_start(run);
	for (; run->leads && rounds; rounds--) {
		uint64_t old = net_increment(run->net, window);

		if (unlikely(old != run->stamp))
			errx(EXIT_FAILURE, "wrong data: fetched %#" PRIx64 ", not %#" PRIx64, old,
			     run->stamp);
		run->stamp++;
	}
	stop(run);
	if (!run->leads)
		data_check(window->base, run->size, run->stamp);
}

#define ONESIDED(name_, help_, sizes_, flags_, uses_, loop_)                             \
	{                                                                                \
		.name = (name_), .help = (help_), .sizes = (sizes_), .size_min = 1,      \
		.unit = UNIT_NS, .flags = (flags_), .uses = (uses_), .prepare = prepare, \
		.loop = (loop_), .release = release,                                     \
	}

#endif

const struct workload onesided_workloads[] = {
#if NET_HAS_RMA
	ONESIDED("put", "a put to the library's own memory", "8,64k", 0, ON_ALLOCATED, loop_put),
	ONESIDED("get", "a get from the library's own memory", "8,64k", 0, ON_ALLOCATED, loop_get),
	ONESIDED("fetch-add", "an atomic on the library's own memory", "8", WORKLOAD_ONE_SIZE,
		 ON_ALLOCATED, loop_fetch_add),
	ONESIDED("put-heap", "a put to registered heap", "8,1M", 0, ON_HEAP, loop_put),
	ONESIDED("get-heap", "a get from registered heap", "8,1M", 0, ON_HEAP, loop_get),
	ONESIDED("fetch-add-heap", "an atomic on registered heap", "8", WORKLOAD_ONE_SIZE, ON_HEAP,
		 loop_fetch_add),
#endif
	{ 0 },
};
