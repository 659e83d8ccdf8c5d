/* SPDX-License-Identifier: MIT */
/* The timed calls, on MPI. Its default error handler ends the job, so no result is checked. */
#ifndef BENCH_BACKEND_MPI_H
#define BENCH_BACKEND_MPI_H

#include <mpi.h>

#define NET_HAS_SYNC 1
#define NET_HAS_ALL_COLLECTIVES 1
#define NET_HAS_TILES 1
#define NET_HAS_RMA 1

typedef MPI_Request net_req;

struct net {
	int rank;
	int ranks;
	int peer;
} kc_line_aligned;

struct net_shape {
	void *buf;
	MPI_Datatype type;
};

struct net_window {
	void *base;
	MPI_Win win;
};

kc_inline void net_send(struct net *net, int tag, const void *buf, size_t len)
{
	MPI_Send(buf, (int)len, MPI_BYTE, net->peer, tag, MPI_COMM_WORLD);
}

kc_inline void net_recv(struct net *net, int tag, void *buf, size_t len)
{
	MPI_Recv(buf, (int)len, MPI_BYTE, net->peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

kc_inline void net_isend(struct net *net, int tag, const void *buf, size_t len, net_req *req)
{
	MPI_Isend(buf, (int)len, MPI_BYTE, net->peer, tag, MPI_COMM_WORLD, req);
}

kc_inline void net_irecv(struct net *net, int tag, void *buf, size_t len, net_req *req)
{
	MPI_Irecv(buf, (int)len, MPI_BYTE, net->peer, tag, MPI_COMM_WORLD, req);
}

kc_inline void net_irecv_any(struct net *net, void *buf, size_t len, net_req *req)
{
	MPI_Irecv(buf, (int)len, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, req);
}

kc_inline void net_waitall(struct net *net, net_req *reqs, size_t count)
{
	MPI_Waitall((int)count, reqs, MPI_STATUSES_IGNORE);
}

kc_inline void net_inject(struct net *net, int tag, const void *buf, size_t len)
{
	net_send(net, tag, buf, len);
}

kc_inline void net_send_sync(struct net *net, int tag, const void *buf, size_t len)
{
	MPI_Ssend(buf, (int)len, MPI_BYTE, net->peer, tag, MPI_COMM_WORLD);
}

kc_inline void net_claim_recv(struct net *net, int tag, void *buf, size_t len)
{
	MPI_Message message;

	MPI_Mprobe(net->peer, tag, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
	MPI_Mrecv(buf, (int)len, MPI_BYTE, &message, MPI_STATUS_IGNORE);
}

kc_inline void net_isend_shape(struct net *net, int tag, struct net_shape *shape, net_req *req)
{
	MPI_Isend(shape->buf, 1, shape->type, net->peer, tag, MPI_COMM_WORLD, req);
}

kc_inline void net_irecv_shape(struct net *net, int tag, struct net_shape *shape, net_req *req)
{
	MPI_Irecv(shape->buf, 1, shape->type, net->peer, tag, MPI_COMM_WORLD, req);
}

kc_inline void net_put(struct net *net, struct net_window *window, const void *buf, size_t len)
{
	MPI_Put(buf, (int)len, MPI_BYTE, net->peer, 0, (int)len, MPI_BYTE, window->win);
	MPI_Win_flush(net->peer, window->win);
}

kc_inline void net_get(struct net *net, struct net_window *window, void *buf, size_t len)
{
	MPI_Get(buf, (int)len, MPI_BYTE, net->peer, 0, (int)len, MPI_BYTE, window->win);
	MPI_Win_flush_local(net->peer, window->win);
}

kc_inline uint64_t net_increment(struct net *net, struct net_window *window)
{
	uint64_t one = 1, old;

	MPI_Fetch_and_op(&one, &old, MPI_UINT64_T, net->peer, 0, MPI_SUM, window->win);
	MPI_Win_flush_local(net->peer, window->win);
	return old;
}

kc_inline void net_barrier(struct net *net)
{
	MPI_Barrier(MPI_COMM_WORLD);
}

kc_inline void net_broadcast(struct net *net, void *buf, size_t len)
{
	MPI_Bcast(buf, (int)len, MPI_BYTE, 0, MPI_COMM_WORLD);
}

kc_inline void net_sum(struct net *net, const double *in, double *out, size_t count)
{
	MPI_Allreduce(in, out, (int)count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

kc_inline void net_collective(struct net *net, enum net_collective kind, const double *in,
			      double *out, size_t count, int root)
{
	int n = (int)count;

	switch (kind) {
	case NET_BROADCAST:
		MPI_Bcast(out, n, MPI_DOUBLE, root, MPI_COMM_WORLD);
		break;
	case NET_REDUCE:
		MPI_Reduce(in, out, n, MPI_DOUBLE, MPI_SUM, root, MPI_COMM_WORLD);
		break;
	case NET_REDUCE_SCATTER:
		MPI_Reduce_scatter_block(in, out, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		break;
	case NET_GATHER:
		MPI_Gather(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, root, MPI_COMM_WORLD);
		break;
	case NET_SCATTER:
		MPI_Scatter(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, root, MPI_COMM_WORLD);
		break;
	case NET_ALLGATHER:
		MPI_Allgather(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, MPI_COMM_WORLD);
		break;
	case NET_ALLTOALL:
		MPI_Alltoall(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, MPI_COMM_WORLD);
		break;
	}
}

#endif
