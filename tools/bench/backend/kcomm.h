/* SPDX-License-Identifier: MIT */
/* The timed calls, on kcomm. */
#ifndef BENCH_BACKEND_KCOMM_H
#define BENCH_BACKEND_KCOMM_H

#include <kcomm.h>

#define NET_HAS_SYNC 1
#define NET_HAS_ALL_COLLECTIVES 1
#define NET_HAS_TILES 1
#define NET_HAS_AM 1
#define NET_HAS_RMA 1
#define NET_HAS_MULTI 1
#define NET_HAS_NOTICES 1
#define NET_HAS_COUNTERS 1
#define NET_AM_ID 0

typedef struct kcomm_req net_req;

struct net {
	int rank;
	int ranks;
	int peer;
	struct kcomm_ep *ep;
	struct kcomm_group *world;
	struct kcomm_op notices[NET_BY_HANDLER + 1]; /* a receive for each enum net_notice */
	uint64_t handled; /* completions that the handler has seen since the last wait */
	uint64_t counted; /* the counter's value at the last wait */
} kc_line_aligned;

struct net_shape {
	struct kcomm_op op;
	struct kcomm_tile tile;
	struct iovec iov[NET_IOV_PIECES];
};

struct net_window {
	void *base;
	bool allocated;
	struct kcomm_mr *mr;
	struct kcomm_key key; /* of the other side's window */
};

kc_cold __attribute__((noreturn)) void net_fail(void);

kc_inline int must(int result)
{
	if (unlikely(result < 0))
		net_fail();
	return result;
}

kc_inline void net_send(struct net *net, int tag, const void *buf, size_t len)
{
	must(kcomm_send(net->ep, net->peer, tag, buf, len));
}

kc_inline void net_recv(struct net *net, int tag, void *buf, size_t len)
{
	must(kcomm_recv(net->ep, net->peer, tag, buf, len, NULL));
}

kc_inline void net_isend(struct net *net, int tag, const void *buf, size_t len, net_req *req)
{
	must(kcomm_isend(net->ep, net->peer, tag, buf, len, req));
}

kc_inline void net_irecv(struct net *net, int tag, void *buf, size_t len, net_req *req)
{
	must(kcomm_irecv(net->ep, net->peer, tag, buf, len, req));
}

kc_inline void net_irecv_any(struct net *net, void *buf, size_t len, net_req *req)
{
	must(kcomm_irecv(net->ep, KCOMM_ANY_PEER, KCOMM_ANY_TAG, buf, len, req));
}

kc_inline void net_waitall(struct net *net, net_req *reqs, size_t count)
{
	must(kcomm_waitall(net->ep, reqs, count, KCOMM_FOREVER));
}

kc_inline void net_inject(struct net *net, int tag, const void *buf, size_t len)
{
	must(kcomm_inject(net->ep, net->peer, tag, buf, len));
}

kc_inline void wait_for(struct net *net, net_req *req)
{
	must(kcomm_wait(net->ep, req, KCOMM_FOREVER));
}

kc_inline void post(struct net *net, struct kcomm_op *op, enum kcomm_opcode opcode, int tag,
		    net_req *req)
{
	op->opcode = opcode;
	op->peer = net->peer;
	op->tag = tag;
	must(kcomm_post(net->ep, op, req));
}

kc_inline void net_send_sync(struct net *net, int tag, const void *buf, size_t len)
{
	struct kcomm_op op = { .flags = KCOMM_SYNC, .buf = buf, .len = len };
	net_req req;

	post(net, &op, KCOMM_OP_SEND, tag, &req);
	wait_for(net, &req);
}

kc_inline void net_claim_recv(struct net *net, int tag, void *buf, size_t len)
{
	struct kcomm_op op = { .flags = KCOMM_CLAIM };
	net_req req;

	post(net, &op, KCOMM_OP_PROBE, tag, &req);
	wait_for(net, &req);
	op.flags = 0;
	op.message = req.status.buf;
	op.buf = buf;
	op.len = len;
	post(net, &op, KCOMM_OP_RECV, tag, &req);
	wait_for(net, &req);
}

kc_inline void net_isend_shape(struct net *net, int tag, struct net_shape *shape, net_req *req)
{
	post(net, &shape->op, KCOMM_OP_SEND, tag, req);
}

kc_inline void net_irecv_shape(struct net *net, int tag, struct net_shape *shape, net_req *req)
{
	post(net, &shape->op, KCOMM_OP_RECV, tag, req);
}

kc_inline void net_progress(struct net *net)
{
	must(kcomm_progress(net->ep));
}

kc_inline void net_irecv_notice(struct net *net, enum net_notice notice, void *buf, size_t len)
{
	struct kcomm_op *op = &net->notices[notice];

	op->buf = buf;
	op->len = len;
	must(kcomm_post(net->ep, op, NULL));
}

kc_inline void await_queue(struct kcomm_cq *cq, size_t count)
{
	struct kcomm_event events[64];

	while (count) {
		int got = must(kcomm_cq_wait(cq, events, ARRAY_SIZE(events), KCOMM_FOREVER));

		for (int i = 0; i < got; i++)
			must(events[i].status.error);
		count -= got;
	}
}

kc_inline void net_await(struct net *net, enum net_notice notice, size_t count)
{
	const struct kcomm_op *op = &net->notices[notice];

	switch (notice) {
	case NET_BY_QUEUE:
		await_queue(op->cq, count);
		break;
	case NET_BY_COUNTER:
		net->counted += count;
		must(kcomm_counter_wait(op->counter, net->counted, KCOMM_FOREVER));
		break;
	case NET_BY_HANDLER:
		while (net->handled < count)
			net_progress(net);
		net->handled = 0;
		break;
	}
}

kc_inline void net_multi_send(struct net *net, const void *buf, size_t len, net_req *req)
{
	net_isend(net, TAG_DATA, buf, len, req);
}

kc_inline void net_multi_recv(struct net *net, void *buf, size_t len, size_t count)
{
	struct kcomm_op op = net->notices[NET_BY_HANDLER];
	net_req req;

	op.flags = KCOMM_MULTI;
	op.buf = buf;
	op.len = len * count;
	op.min_free = len;
	must(kcomm_post(net->ep, &op, &req));
	wait_for(net, &req);
	net->handled = 0;
}

kc_inline void net_am_send(struct net *net, const void *buf, size_t len)
{
	must(kcomm_am_inject(net->ep, net->peer, NET_AM_ID, buf, len));
}

kc_inline void net_put(struct net *net, struct net_window *window, const void *buf, size_t len)
{
	net_req req;

	must(kcomm_put(net->ep, &window->key, 0, buf, len, &req));
	wait_for(net, &req);
}

kc_inline void net_get(struct net *net, struct net_window *window, void *buf, size_t len)
{
	net_req req;

	must(kcomm_get(net->ep, &window->key, 0, buf, len, &req));
	wait_for(net, &req);
}

kc_inline uint64_t net_increment(struct net *net, struct net_window *window)
{
	uint64_t old;
	net_req req;

	must(kcomm_fetch_add(net->ep, &window->key, 0, 1, &old, &req));
	wait_for(net, &req);
	return old;
}

kc_inline void net_barrier(struct net *net)
{
	must(kcomm_barrier(net->world));
}

kc_inline void net_broadcast(struct net *net, void *buf, size_t len)
{
	must(kcomm_broadcast(net->world, buf, len, 0));
}

kc_inline void net_sum(struct net *net, const double *in, double *out, size_t count)
{
	must(kcomm_allreduce(net->world, in, out, count, KCOMM_F64, KCOMM_SUM));
}

kc_inline void net_collective(struct net *net, enum net_collective kind, const double *in,
			      double *out, size_t count, int root)
{
	struct kcomm_group *world = net->world;
	size_t len = count * sizeof(double);

	switch (kind) {
	case NET_BROADCAST:
		must(kcomm_broadcast(world, out, len, root));
		break;
	case NET_REDUCE:
		must(kcomm_reduce(world, in, out, count, KCOMM_F64, KCOMM_SUM, root));
		break;
	case NET_REDUCE_SCATTER:
		must(kcomm_reduce_scatter(world, in, out, count, KCOMM_F64, KCOMM_SUM));
		break;
	case NET_GATHER:
		must(kcomm_gather(world, in, out, len, root));
		break;
	case NET_SCATTER:
		must(kcomm_scatter(world, in, out, len, root));
		break;
	case NET_ALLGATHER:
		must(kcomm_allgather(world, in, out, len));
		break;
	case NET_ALLTOALL:
		must(kcomm_alltoall(world, in, out, len));
		break;
	}
}

/* The endpoint's counters. The names end with NULL. */
kc_inline const char *net_counter_name(size_t index)
{
	return kcomm_stat_name(index);
}

kc_inline uint64_t net_counter(struct net *net, size_t index)
{
	uint64_t value;

	must(kcomm_stat(net->ep, kcomm_stat_name(index), &value));
	return value;
}

#endif
