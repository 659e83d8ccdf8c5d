/* SPDX-License-Identifier: MIT */
/* What the parts of kcomm-scale share. */
#ifndef BENCH_SCALE_H
#define BENCH_SCALE_H

#include <err.h>
#include <kcomm.h>
#include <stdlib.h>

#include "util/clock.h"

/* Two connected endpoints. One thread drives both, so no figure depends on where cores lie. */
struct pair {
	struct kcomm_ep *here, *there;
	int to_here, to_there; /* each one's index at the other */
};

/* An operation, timed while there are count of something. */
struct probe {
	const char *name;
	const char *things;
	size_t usual;
	/* Returns nanoseconds for each operation, and leaves the pair as it was. */
	double (*run)(const struct pair *pair, size_t count);
	const char *help;
};

/* Each ends with an entry that has no name. */
extern const struct probe depth_probes[], peer_probes[], object_probes[];

static inline int check(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", kcomm_last_error());
	return result;
}

static inline void *zeroed(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

static inline double ns_each(int64_t start_ns, size_t operations)
{
	return (double)(kc_now_ns() - start_ns) / (double)operations;
}

/* Visits 0 to count - 1 once each, in no order that a list or a prefetcher would like. */
static inline size_t scrambled(size_t i, size_t count)
{
	return i * 2654435761U % count;
}

/* pair.c */
struct kcomm_ep *open_endpoint(void);
/* Opens an endpoint, and has it exchange a message with here. */
struct pair pair_open(struct kcomm_ep *here);
/* Drives both until the request is complete, which must be with this error. */
void pair_finish(const struct pair *pair, const struct kcomm_req *req, int error);
/* A message each way. */
void pair_round_trip(const struct pair *pair);

/* memory.c */
void report_memory(void);

#endif
