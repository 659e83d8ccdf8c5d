/* SPDX-License-Identifier: MIT */
/* The command line, and the rows that it asks for. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "run.h"

#define EXIT_USAGE 2
#define SAMPLES_MAX 1000
#define SIZES_MAX 64
#define WORKLOADS_MAX 64

struct sizes {
	size_t count;
	size_t items[SIZES_MAX];
};

struct options {
	const struct workload *workloads[WORKLOADS_MAX];
	size_t workload_count;
	bool named; /* one by one, so that a workload which cannot run is an error */
	struct sizes sizes; /* none: each workload's own */
	enum net_mode mode;
	int samples;
	int64_t sample_ns;
	int64_t far_ns;
	int iterations; /* 0: go by time */
	bool json;
	bool startup;
};

extern const char *const mode_names[];

/* Exits after --help, --list or a mistake. */
void options_parse(struct options *options, int argc, char **argv);
/* Drops the workloads that this job cannot run, and exits if that will not do. */
void options_fit(struct options *options, int ranks);
/* The sizes at which to run a workload. */
struct sizes options_sizes(const struct options *options, const struct workload *workload);

#endif
