/* SPDX-License-Identifier: MIT */
/* A workload, and one run of it at one size. Every side runs the same code, and rank 0 leads. */
#ifndef BENCH_RUN_H
#define BENCH_RUN_H

#include "data.h"
#include "net.h"

#define RUN_SIZE_MAX (1024 * KC_MIB)

struct run {
	const struct workload *workload;
	struct net *net;
	bool leads;
	size_t size; /* prepare() may round it down to one that it can use */
	uint64_t stamp; /* of the last message: all sides step it alike */

	/* Set by prepare(), which allocates the pointers; they are freed for it. */
	size_t window; /* messages or operations in a round */
	uint64_t rounds_max; /* in one call of loop() */
	size_t stride; /* from one message's buffer to the next */
	char *out;
	char *in;
	net_req *reqs;
	void *state;

	int64_t started_ns;
	int64_t elapsed_ns;
};

enum unit { UNIT_NS, UNIT_US, UNIT_MESSAGES, UNIT_BYTES };

enum {
	WORKLOAD_DEFAULT = 1 << 0, /* runs when none is named */
	WORKLOAD_ANY_RANKS = 1 << 1,
	WORKLOAD_THREADS = 1 << 2, /* the sides may be threads of one process */
	WORKLOAD_ONE_SIZE = 1 << 3, /* --sizes does not apply */
};

struct workload {
	const char *name;
	const char *help;
	const char *sizes; /* the default, spelt as for --sizes */
	size_t size_min;
	size_t size_max; /* 0 for RUN_SIZE_MAX */
	enum unit unit;
	unsigned flags;
	unsigned uses; /* NET_USE_* */
	int variant; /* for functions that several workloads share */
	void (*prepare)(struct run *run);
	/* Times its rounds between run_start() and run_stop(). */
	void (*loop)(struct run *run, uint64_t rounds);
	void (*release)(struct run *run); /* optional */
};

/* Each ends with an entry that has no name. */
extern const struct workload pingpong_workloads[], rate_workloads[], stream_workloads[],
	collective_workloads[], active_workloads[], onesided_workloads[], scatter_workloads[];

/* Those that this back end can run; NULL past the last. */
const struct workload *workload_at(size_t index);

/* Gives the run a buffer to send from and one to receive in, each for count messages. */
void run_alloc(struct run *run, size_t count);
/* As many messages as wanted, or as fit in budget bytes, but at least one. */
size_t run_fit(const struct run *run, size_t wanted, size_t budget);
/* For buffers that are used once: maps new ones for count messages, and unmaps them. */
void run_map_fresh(struct run *run, size_t count);
void run_unmap_fresh(struct run *run, size_t count);
/* Sets up a run that calls run_map_fresh() for run->window messages a round. */
void run_prepare_fresh(struct run *run);

/* All sides meet, and then the clock starts. */
void run_start(struct run *run);
void run_stop(struct run *run);

/* The receiver tells the sender to go on. */
kc_inline void run_acknowledge(struct run *run)
{
	char nothing = 0;

	if (run->leads)
		net_recv(run->net, TAG_DATA_BACK, &nothing, 0);
	else
		net_send(run->net, TAG_DATA_BACK, &nothing, 0);
}

#endif
