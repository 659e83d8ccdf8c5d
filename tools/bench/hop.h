/* SPDX-License-Identifier: MIT */
/* The time that a cache line takes from one side's core to the other's, with no library. */
#ifndef BENCH_HOP_H
#define BENCH_HOP_H

#include "net.h"

struct hop {
	struct hop_board *board; /* NULL unless there are two sides, and they can share memory */
	uint64_t count;
};

/* All sides call each of these together. */
void hop_open(struct hop *hop, struct net *net);
void hop_close(struct hop *hop);
/* One way, in nanoseconds, at rank 0. It is 0 elsewhere, and with no board. */
double hop_time(struct hop *hop, struct net *net);

#endif
