/* SPDX-License-Identifier: MIT */
/* How the sides keep in step. Two sides may be threads, so they use messages, not collectives. */
#ifndef BENCH_TEAM_H
#define BENCH_TEAM_H

#include <time.h>

#include "net.h"

static inline int64_t clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline void team_meet(struct net *net)
{
	char nothing = 0;

	if (net->ranks == 2)
		net_swap(net, &nothing, &nothing, 0);
	else
		net_barrier(net);
}

/* From rank 0 to all. */
static inline void team_share(struct net *net, void *buf, size_t len)
{
	if (net->ranks != 2)
		net_broadcast(net, buf, len);
	else if (net->rank == 0)
		net_send(net, TAG_CONTROL, buf, len);
	else
		net_recv(net, TAG_CONTROL, buf, len);
}

#endif
