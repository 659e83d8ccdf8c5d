/* SPDX-License-Identifier: MIT */
/*
 * The timed calls, on UCX. Requests live in the caller's storage and have no callback, and
 * each call says that its memory is the host's, so that UCX need not look it up.
 */
#ifndef BENCH_BACKEND_UCX_H
#define BENCH_BACKEND_UCX_H

#include <ucp/api/ucp.h>

#define NET_HAS_SYNC 1
#define NET_HAS_AM 1
#define NET_HAS_RMA 1
#define NET_AM_ID 0
#define EXACT_TAG ((ucp_tag_t)-1)
#define REQUEST_ROOM 312

/* UCX keeps its own part of a request just below the address that it is given. */
typedef struct {
	char room[REQUEST_ROOM];
	void *pending; /* NULL if the call completed at once */
} kc_line_aligned net_req;

struct net {
	int rank;
	int ranks;
	ucp_context_h context;
	ucp_worker_h worker;
	ucp_ep_h ep;
	struct {
		void *ptr;
		ucp_mem_h memh;
	} blocks[2]; /* from net_alloc() */
} kc_line_aligned;

struct net_shape {
	ucp_dt_iov_t iov[NET_IOV_PIECES];
};

struct net_window {
	void *base;
	ucp_mem_h memh;
	uint64_t remote;
	ucp_rkey_h rkey;
};

kc_cold __attribute__((noreturn)) void net_fail(ucs_status_t status);

kc_inline void must(ucs_status_t status)
{
	if (unlikely(status != UCS_OK))
		net_fail(status);
}

/* Only the fields in the mask are read, so the rest are not worth clearing. */
kc_inline ucp_request_param_t *describe(ucp_request_param_t *param, net_req *req, uint32_t more)
{
	param->op_attr_mask = UCP_OP_ATTR_FIELD_REQUEST | UCP_OP_ATTR_FIELD_MEMORY_TYPE | more;
	param->request = &req->pending;
	param->memory_type = UCS_MEMORY_TYPE_HOST;
	return param;
}

kc_inline void net_progress(struct net *net)
{
	ucp_worker_progress(net->worker);
}

kc_inline void finish(struct net *net, ucs_status_ptr_t pending)
{
	ucs_status_t status;

	if (!pending)
		return;
	if (unlikely(UCS_PTR_IS_ERR(pending)))
		net_fail(UCS_PTR_STATUS(pending));
	while ((status = ucp_request_check_status(pending)) == UCS_INPROGRESS)
		net_progress(net);
	must(status);
}

kc_inline void net_waitall(struct net *net, net_req *reqs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		finish(net, reqs[i].pending);
}

kc_inline void net_isend(struct net *net, int tag, const void *buf, size_t len, net_req *req)
{
	ucp_request_param_t param;

	req->pending = ucp_tag_send_nbx(net->ep, buf, len, tag, describe(&param, req, 0));
}

kc_inline void net_irecv(struct net *net, int tag, void *buf, size_t len, net_req *req)
{
	ucp_request_param_t param;

	describe(&param, req, 0);
	req->pending = ucp_tag_recv_nbx(net->worker, buf, len, tag, EXACT_TAG, &param);
}

kc_inline void net_irecv_any(struct net *net, void *buf, size_t len, net_req *req)
{
	ucp_request_param_t param;

	req->pending = ucp_tag_recv_nbx(net->worker, buf, len, 0, 0, describe(&param, req, 0));
}

/* The flag is UCX's hint for a send that will be waited for at once. */
kc_inline void net_send(struct net *net, int tag, const void *buf, size_t len)
{
	ucp_request_param_t param;
	net_req req;

	describe(&param, &req, UCP_OP_ATTR_FLAG_FAST_CMPL);
	finish(net, ucp_tag_send_nbx(net->ep, buf, len, tag, &param));
}

kc_inline void net_recv(struct net *net, int tag, void *buf, size_t len)
{
	net_req req;

	net_irecv(net, tag, buf, len, &req);
	finish(net, req.pending);
}

kc_inline void net_inject(struct net *net, int tag, const void *buf, size_t len)
{
	net_send(net, tag, buf, len);
}

kc_inline void net_send_sync(struct net *net, int tag, const void *buf, size_t len)
{
	ucp_request_param_t param;
	net_req req;

	finish(net, ucp_tag_send_sync_nbx(net->ep, buf, len, tag, describe(&param, &req, 0)));
}

kc_inline void net_claim_recv(struct net *net, int tag, void *buf, size_t len)
{
	ucp_request_param_t param;
	ucp_tag_recv_info_t info;
	ucp_tag_message_h message;
	net_req req;

	while (!(message = ucp_tag_probe_nb(net->worker, tag, EXACT_TAG, 1, &info)))
		net_progress(net);
	describe(&param, &req, 0);
	finish(net, ucp_tag_msg_recv_nbx(net->worker, buf, len, message, &param));
}

kc_inline void net_isend_shape(struct net *net, int tag, struct net_shape *shape, net_req *req)
{
	ucp_request_param_t param;

	describe(&param, req, UCP_OP_ATTR_FIELD_DATATYPE)->datatype = ucp_dt_make_iov();
	req->pending = ucp_tag_send_nbx(net->ep, shape->iov, NET_IOV_PIECES, tag, &param);
}

kc_inline void net_irecv_shape(struct net *net, int tag, struct net_shape *shape, net_req *req)
{
	ucp_request_param_t param;

	describe(&param, req, UCP_OP_ATTR_FIELD_DATATYPE)->datatype = ucp_dt_make_iov();
	req->pending =
		ucp_tag_recv_nbx(net->worker, shape->iov, NET_IOV_PIECES, tag, EXACT_TAG, &param);
}

kc_inline void net_am_send(struct net *net, const void *buf, size_t len)
{
	ucp_request_param_t param;
	net_req req;

	describe(&param, &req, UCP_OP_ATTR_FIELD_FLAGS)->flags = UCP_AM_SEND_FLAG_EAGER;
	finish(net, ucp_am_send_nbx(net->ep, NET_AM_ID, NULL, 0, buf, len, &param));
}

kc_inline void net_put(struct net *net, struct net_window *window, const void *buf, size_t len)
{
	ucp_request_param_t param;
	net_req req;

	describe(&param, &req, 0);
	finish(net, ucp_put_nbx(net->ep, buf, len, window->remote, window->rkey, &param));
	finish(net, ucp_worker_flush_nbx(net->worker, &param));
}

kc_inline void net_get(struct net *net, struct net_window *window, void *buf, size_t len)
{
	ucp_request_param_t param;
	net_req req;

	describe(&param, &req, 0);
	finish(net, ucp_get_nbx(net->ep, buf, len, window->remote, window->rkey, &param));
}

kc_inline uint64_t net_increment(struct net *net, struct net_window *window)
{
	ucp_request_param_t param;
	uint64_t one = 1, old;
	net_req req;

	describe(&param, &req, UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER);
	param.datatype = ucp_dt_make_contig(sizeof(old));
	param.reply_buffer = &old;
	finish(net, ucp_atomic_op_nbx(net->ep, UCP_ATOMIC_OP_ADD, &one, 1, window->remote,
				      window->rkey, &param));
	return old;
}

#include "pairwise.h"

#endif
