/* SPDX-License-Identifier: MIT */
/* One row of results: a workload at one size, in several samples. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "counters.h"
#include "hop.h"
#include "options.h"

enum placement {
	PLACEMENT_NEAR,
	PLACEMENT_FAR,
	PLACEMENT_UNKNOWN, /* no hop was timed */
	PLACEMENT_UNSTEADY, /* its hops disagree with each other, or with the row's */
	PLACEMENT_COUNT,
};

struct sample {
	double value; /* in the workload's unit */
	double hop_ns;
	enum placement placement;
};

struct row {
	const struct workload *workload;
	size_t size;
	size_t sample_count;
	struct sample samples[2 * SAMPLES_MAX]; /* unsteady ones are taken again, within reason */
	struct counters counters; /* their change during the samples */
};

/* All sides call it with the row's workload and size set; rank 0 gets the results. */
void measure(struct row *row, struct net *net, struct hop *hop, const struct options *options);

#endif
