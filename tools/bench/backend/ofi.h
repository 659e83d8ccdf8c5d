/* SPDX-License-Identifier: MIT */
/* The timed calls, on libfabric. Whatever is small enough is injected, and has no completion. */
#ifndef BENCH_BACKEND_OFI_H
#define BENCH_BACKEND_OFI_H

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#define NET_HAS_MULTI 1
#define NET_HAS_RMA 1

/* Its address is the operation's context. */
typedef struct {
	struct fi_context context; /* a claimed message is kept here */
	size_t awaited; /* completions */
	bool missed; /* a probe found nothing */
} net_req;

struct net {
	int rank;
	int ranks;
	struct fid_ep *ep;
	struct fid_cq *cq;
	fi_addr_t peer;
	size_t inject_len;
	bool by_address; /* remote memory is named so, and not by offset */
	struct fid_av *av;
	struct fid_domain *domain;
	struct fid_fabric *fabric;
} kc_line_aligned;

struct net_shape {
	struct iovec iov[NET_IOV_PIECES];
};

struct net_window {
	void *base;
	void *allocated;
	struct fid_mr *mr;
	struct fi_rma_iov remote;
};

kc_cold __attribute__((noreturn)) void net_fail(ssize_t error);
/* Returns only if the failure is that of a probe that missed. */
kc_cold void read_failure(struct net *net);

kc_inline void must(ssize_t result)
{
	if (unlikely(result < 0))
		net_fail(result);
}

kc_inline void net_progress(struct net *net)
{
	struct fi_cq_msg_entry entries[64];
	ssize_t count = fi_cq_read(net->cq, entries, ARRAY_SIZE(entries));

	if (unlikely(count < 0 && count != -FI_EAGAIN))
		read_failure(net);
	for (ssize_t i = 0; i < count; i++)
		if (entries[i].flags != FI_MULTI_RECV) /* alone, it only returns the buffer */
			((net_req *)entries[i].op_context)->awaited--;
}

/* Whether the call that gave this result has to be made again. */
kc_inline bool refused(struct net *net, ssize_t result)
{
	if (likely(result != -FI_EAGAIN)) {
		must(result);
		return false;
	}
	net_progress(net);
	return true;
}

kc_inline void net_waitall(struct net *net, net_req *reqs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		while (reqs[i].awaited)
			net_progress(net);
}

kc_inline void net_isend(struct net *net, int tag, const void *buf, size_t len, net_req *req)
{
	bool inject = len <= net->inject_len;

	req->awaited = !inject;
	while (refused(net, inject ? fi_tinject(net->ep, buf, len, net->peer, tag) :
				     fi_tsend(net->ep, buf, len, NULL, net->peer, tag, req)))
		continue;
}

kc_inline void net_irecv(struct net *net, int tag, void *buf, size_t len, net_req *req)
{
	req->awaited = 1;
	while (refused(net, fi_trecv(net->ep, buf, len, NULL, FI_ADDR_UNSPEC, tag, 0, req)))
		continue;
}

kc_inline void net_irecv_any(struct net *net, void *buf, size_t len, net_req *req)
{
	req->awaited = 1;
	while (refused(net, fi_trecv(net->ep, buf, len, NULL, FI_ADDR_UNSPEC, 0, UINT64_MAX, req)))
		continue;
}

kc_inline void net_send(struct net *net, int tag, const void *buf, size_t len)
{
	net_req req;

	net_isend(net, tag, buf, len, &req);
	net_waitall(net, &req, 1);
}

kc_inline void net_recv(struct net *net, int tag, void *buf, size_t len)
{
	net_req req;

	net_irecv(net, tag, buf, len, &req);
	net_waitall(net, &req, 1);
}

kc_inline void net_inject(struct net *net, int tag, const void *buf, size_t len)
{
	net_send(net, tag, buf, len);
}

kc_inline void receive_with(struct net *net, const struct fi_msg_tagged *msg, uint64_t flags)
{
	net_req *req = msg->context;

	req->awaited = 1;
	while (refused(net, fi_trecvmsg(net->ep, msg, flags | FI_COMPLETION)))
		continue;
	net_waitall(net, req, 1);
}

kc_inline void net_claim_recv(struct net *net, int tag, void *buf, size_t len)
{
	net_req req;
	struct iovec iov = { buf, len };
	struct fi_msg_tagged msg = { .addr = FI_ADDR_UNSPEC, .tag = tag, .context = &req };

	do {
		req.missed = false;
		receive_with(net, &msg, FI_PEEK | FI_CLAIM);
	} while (req.missed);
	msg.msg_iov = &iov;
	msg.iov_count = 1;
	receive_with(net, &msg, FI_CLAIM);
}

kc_inline void net_isend_shape(struct net *net, int tag, struct net_shape *shape, net_req *req)
{
	req->awaited = 1;
	while (refused(net,
		       fi_tsendv(net->ep, shape->iov, NULL, NET_IOV_PIECES, net->peer, tag, req)))
		continue;
}

kc_inline void net_irecv_shape(struct net *net, int tag, struct net_shape *shape, net_req *req)
{
	req->awaited = 1;
	while (refused(net, fi_trecvv(net->ep, shape->iov, NULL, NET_IOV_PIECES, FI_ADDR_UNSPEC,
				      tag, 0, req)))
		continue;
}

/* Multi-receive buffers take only untagged messages. */
kc_inline void net_multi_send(struct net *net, const void *buf, size_t len, net_req *req)
{
	req->awaited = 0;
	while (refused(net, fi_inject(net->ep, buf, len, net->peer)))
		continue;
}

kc_inline void net_multi_recv(struct net *net, void *buf, size_t len, size_t count)
{
	net_req req = { .awaited = count };
	struct iovec iov = { buf, len * count };
	struct fi_msg msg = {
		.msg_iov = &iov, .iov_count = 1, .addr = FI_ADDR_UNSPEC, .context = &req
	};

	while (refused(net, fi_recvmsg(net->ep, &msg, FI_MULTI_RECV | FI_COMPLETION)))
		continue;
	net_waitall(net, &req, 1);
}

kc_inline void net_put(struct net *net, struct net_window *window, const void *buf, size_t len)
{
	net_req req = { .awaited = 1 };
	struct iovec iov = { (void *)buf, len };
	struct fi_rma_iov remote = { window->remote.addr, len, window->remote.key };
	struct fi_msg_rma msg = { &iov, NULL, 1, net->peer, &remote, 1, &req, 0 };

	while (refused(net, fi_writemsg(net->ep, &msg, FI_DELIVERY_COMPLETE | FI_COMPLETION)))
		continue;
	net_waitall(net, &req, 1);
}

kc_inline void net_get(struct net *net, struct net_window *window, void *buf, size_t len)
{
	net_req req = { .awaited = 1 };

	while (refused(net, fi_read(net->ep, buf, len, NULL, net->peer, window->remote.addr,
				    window->remote.key, &req)))
		continue;
	net_waitall(net, &req, 1);
}

kc_inline uint64_t net_increment(struct net *net, struct net_window *window)
{
	net_req req = { .awaited = 1 };
	uint64_t one = 1, old;

	while (refused(net, fi_fetch_atomic(net->ep, &one, 1, NULL, &old, NULL, net->peer,
					    window->remote.addr, window->remote.key, FI_UINT64,
					    FI_SUM, &req)))
		continue;
	net_waitall(net, &req, 1);
	return old;
}

#include "pairwise.h"

#endif
