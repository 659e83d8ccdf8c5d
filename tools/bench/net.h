/* SPDX-License-Identifier: MIT */
/*
 * What the workloads ask of a communication library. One back end is chosen at compile
 * time, and its timed calls are inline, so nothing stands between a workload and the library.
 * Every call ends the program on failure.
 *
 * A back end defines struct net, which has at least rank and ranks, and the type net_req.
 * Messages go to the other of two sides. Every back end has:
 *
 *   net_send(net, tag, buf, len)         net_isend(net, tag, buf, len, req)
 *   net_recv(net, tag, buf, len)         net_irecv(net, tag, buf, len, req)
 *   net_inject(net, tag, buf, len)       net_waitall(net, reqs, count)
 *   net_irecv_any(net, buf, len, req)    of any tag, from any side
 *   net_claim_recv(net, tag, buf, len)   probe for the message, claim it, then receive it
 *   net_barrier(net)                     net_sum(net, in, out, count), of doubles
 *   net_broadcast(net, buf, len)         from rank 0
 *   net_isend_shape(net, tag, shape, req), net_irecv_shape(net, tag, shape, req)
 *
 * It sets these to 1 for what else it has:
 *
 *   NET_HAS_SYNC     net_send_sync(net, tag, buf, len)
 *   NET_HAS_ALL_COLLECTIVES
 *                    net_collective(net, kind, in, out, count, root), of blocks of count doubles
 *   NET_HAS_TILES    net_shape_tile()
 *   NET_HAS_AM       net_am_send(net, buf, len), net_progress(net), net_am_listen()
 *   NET_HAS_RMA      net_put(net, window, buf, len), net_get(net, window, buf, len) and
 *                    net_increment(net, window), each complete at the target on return
 *   NET_HAS_MULTI    net_multi_send(net, buf, len, req), net_multi_recv(net, buf, len, count)
 *   NET_HAS_NOTICES  net_irecv_notice(net, notice, buf, len), net_await(net, notice, count)
 */
#ifndef BENCH_NET_H
#define BENCH_NET_H

#include <err.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "util/base.h"

#define EXIT_UNSUPPORTED 77
#define NET_IOV_PIECES 4 /* libfabric's limit */

enum net_mode {
	NET_PLAIN, /* a process for each side */
	NET_THREAD_SAFE, /* the same, with the library ready for any thread */
	NET_CLONES, /* two threads of one process, with an endpoint each */
	NET_SHARED, /* two threads of one process on one thread-safe endpoint */
};

/* Some libraries are faster without these, so each is asked for only when it will be used. */
enum {
	NET_USE_AM = 1 << 0,
	NET_USE_RMA_ALLOCATED = 1 << 1,
	NET_USE_RMA_HEAP = 1 << 2,
	NET_USE_MULTI = 1 << 3,
};

/* Two threads on one endpoint are the same peer, so no tag is used in both directions. */
enum { TAG_CONTROL, TAG_CONTROL_BACK, TAG_DATA_BACK, TAG_DATA /* and all above */ };

/* How the completion of a receive is announced, other than through its request. */
enum net_notice { NET_BY_QUEUE, NET_BY_COUNTER, NET_BY_HANDLER };

/* A broadcast uses only out, and reductions add. */
enum net_collective {
	NET_BROADCAST,
	NET_REDUCE,
	NET_REDUCE_SCATTER,
	NET_GATHER,
	NET_SCATTER,
	NET_ALLGATHER,
	NET_ALLTOALL,
};

/* A plane of doubles in a larger array. The first index varies fastest. */
struct net_tile {
	double *first;
	size_t count[2];
	size_t stride[2]; /* in doubles */
};

/* The active-message workloads define these, and the back end's handler calls them. */
struct inbox;
void inbox_deliver(struct inbox *inbox, const void *payload, size_t len);

kc_inline bool net_mode_has_threads(enum net_mode mode)
{
	return mode == NET_CLONES || mode == NET_SHARED;
}

kc_inline bool net_mode_has_locks(enum net_mode mode)
{
	return mode == NET_THREAD_SAFE || mode == NET_SHARED;
}

#ifndef BENCH_BACKEND
#define BENCH_BACKEND "backend/kcomm.h"
#endif
#include BENCH_BACKEND

/* Opens sides[0], and in the modes with threads sides[1] too, as rank 1 of 2. */
void net_open(struct net sides[2], enum net_mode mode, unsigned uses);
void net_close(struct net sides[2], enum net_mode mode);
/* The name and version of the library that is running. */
const char *net_library(void);

/* Memory from the library's own allocator. */
void *net_alloc(struct net *net, size_t len);
void net_free(struct net *net, void *ptr);

/* A shape is a scattered buffer, described once and used again and again. */
void net_shape_iov(struct net_shape *shape, const struct iovec iov[NET_IOV_PIECES]);
void net_shape_free(struct net_shape *shape);

#if NET_HAS_TILES
void net_shape_tile(struct net_shape *shape, const struct net_tile *tile);
#endif

#if NET_HAS_AM
void net_am_listen(struct net *net, struct inbox *inbox);
#endif

#if NET_HAS_RMA
/*
 * Both sides call these, and each exposes len bytes at window->base to the other: heap, or
 * the library's own memory if heap is NULL.
 */
void net_window_open(struct net *net, struct net_window *window, void *heap, size_t len);
void net_window_close(struct net *net, struct net_window *window);
#endif

/* Each of two sides gives len bytes and gets the other's. */
static inline void net_swap(struct net *net, const void *mine, void *theirs, size_t len)
{
	if (net->rank == 0) {
		net_recv(net, TAG_CONTROL_BACK, theirs, len);
		net_send(net, TAG_CONTROL, mine, len);
	} else {
		net_send(net, TAG_CONTROL_BACK, mine, len);
		net_recv(net, TAG_CONTROL, theirs, len);
	}
}

#endif
