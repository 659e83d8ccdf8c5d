/* SPDX-License-Identifier: MIT */
/* What kcomm's counters say about a row. With other back ends there are none. */
#ifndef BENCH_COUNTERS_H
#define BENCH_COUNTERS_H

#include "net.h"

#define COUNTERS_MAX 128

struct counters {
	int64_t values[COUNTERS_MAX];
};

/* NULL past the last. */
const char *counters_name(size_t index);
void counters_start(struct counters *counters, struct net *net);
/* All sides call it. Leaves the change since the start: of both sides if there are two. */
void counters_stop(struct counters *counters, struct net *net, enum net_mode mode);
/* Names the data paths that carried a noticeable share of the bytes. */
void counters_describe_paths(const struct counters *counters, char *text, size_t len);
/* "module", "portable", "mixed", or NULL if this side has no link. */
const char *counters_host(struct net *net);

#endif
