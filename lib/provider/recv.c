// SPDX-License-Identifier: MIT
/* Receives, tagged and not; multi-receives; and peeking, claiming and discarding. */
#include "transfer.h"

#define RX_FLAGS (FI_COMPLETION | FI_MORE | KF_LEVELS)

/* Sets what ep->recv matches, and returns a new op; or NULL, with the cause in *err. */
kf_inline struct kf_op *aim(struct kf_ep *ep, uint64_t kind, const struct fi_msg_tagged *msg,
			    uint64_t flags, int *err)
{
	struct kcomm_op *recv = &ep->recv;
	struct kf_op *op;

	if (msg->addr == FI_ADDR_UNSPEC || !(ep->caps & FI_DIRECTED_RECV)) {
		recv->peer = KCOMM_ANY_PEER;
	} else if (unlikely((recv->peer = kf_peer(ep, msg->addr)) < 0)) {
		*err = recv->peer;
		return NULL;
	}
	op = kf_op_new(ep, KF_RECV, kind | FI_RECV | (flags & FI_COMPLETION), msg->context);
	*err = op ? 0 : -FI_ENOMEM;
	recv->channel = kind == FI_TAGGED ? KF_TAGGED : KF_UNTAGGED;
	recv->tag = msg->tag;
	recv->ignore = msg->ignore;
	recv->context = op;
	return op;
}

kf_inline int post_into(struct kf_op *op, struct kcomm_op *recv, const struct iovec *iov,
			size_t count)
{
	op->room = kf_iov_len(iov, count);
	kf_set_buffer(recv, iov, count);
	return kf_op_posted(op, kcomm_post(op->ep->core, recv, &op->req));
}

/* ---- Multi-receive ---- */

static void report_part(struct kf_op *whole, const struct kcomm_status *status)
{
	struct kf_op *part = kf_op_new(whole->ep, KF_RECV, whole->flags, whole->context);

	if (!part) {
		kf_overrun(whole->sink);
		return;
	}
	part->room = whole->room; /* only a buffer's first message can be cut short */
	part->req.status = *status;
	kf_op_complete(part);
}

static void finish_multi(struct kf_op *op, const struct kcomm_event *event)
{
	if (event->status.flags & KCOMM_MORE) {
		report_part(op, &event->status);
		return;
	}
	op->flags = FI_MULTI_RECV | FI_COMPLETION | (event->status.error ? FI_MSG | FI_RECV : 0);
	op->req.status.len = 0;
	if (event->status.error)
		kf_count(op->sink->counter, true);
	kf_op_report(op);
}

static int post_multi(struct kf_op *op, const struct iovec *iov, size_t count)
{
	struct kcomm_op recv = op->ep->recv;

	recv.flags = KCOMM_MULTI;
	op->finish = finish_multi;
	return post_into(op, &recv, iov, count);
}

/* ---- Peeking, and taking what was claimed ---- */

/* The handle of a claimed message is kept in the caller's context. */
static void **claim_of(const struct kf_op *op)
{
	return &((struct fi_context *)op->context)->internal[0];
}

static void finish_discard(struct kf_op *op, const struct kcomm_event *event)
{
	if (event->status.error == -EMSGSIZE)
		op->req.status.error = 0;
	kf_op_complete(op);
}

/* A receive that leaves no room takes it. Had it been claimed, a failure here would lose it. */
static int discard_peeked(struct kf_op *op)
{
	struct kcomm_op recv = op->ep->recv;

	recv.peer = op->req.status.peer;
	op->finish = finish_discard;
	return post_into(op, &recv, NULL, 0);
}

static int take_claimed(struct kf_op *op, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct kcomm_op recv = op->ep->recv;
	void *message = *claim_of(op);

	if (!message) {
		kf_op_free(op->ep->domain, op);
		return kf_fail(-FI_EINVAL, "this context has claimed no message");
	}
	recv.message = message;
	op->finish = flags & FI_DISCARD ? finish_discard : NULL;
	return post_into(op, &recv, msg->msg_iov, flags & FI_DISCARD ? 0 : msg->iov_count);
}

static int peek(struct kf_op *op, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct kcomm_status *status = &op->req.status;
	struct kcomm_op probe = op->ep->recv;
	int err;

	probe.opcode = KCOMM_OP_PROBE;
	probe.flags =
		KCOMM_NOWAIT | ((flags & (FI_CLAIM | FI_DISCARD)) == FI_CLAIM ? KCOMM_CLAIM : 0);
	probe.cq = NULL;
	err = kcomm_post(op->ep->core, &probe, &op->req);
	if (err == -EAGAIN)
		*status = (struct kcomm_status){ .error = -FI_ENOMSG, .tag = msg->tag };
	else if (err)
		return kf_op_posted(op, err);
	if (!status->error && flags & FI_DISCARD)
		return discard_peeked(op);
	if (flags & FI_CLAIM)
		*claim_of(op) = status->error ? NULL : status->buf;
	status->buf = NULL;
	kf_op_report(op);
	return 0;
}

/* ---- The calls ---- */

kf_inline ssize_t receive(struct fid_ep *fid, uint64_t kind, const struct fi_msg_tagged *msg,
			  uint64_t flags)
{
	struct kf_ep *ep = kf_ep_of(fid);
	struct kf_op *op;
	int err;

	kf_enter(ep->domain);
	op = aim(ep, kind, msg, flags, &err);
	if (unlikely(!op))
		return kf_leave(ep->domain, err);
	if (flags & FI_PEEK)
		err = peek(op, msg, flags);
	else if (flags & FI_CLAIM)
		err = take_claimed(op, msg, flags);
	else if (unlikely(flags & FI_MULTI_RECV))
		err = post_multi(op, msg->msg_iov, msg->iov_count);
	else
		err = post_into(op, &ep->recv, msg->msg_iov, msg->iov_count);
	return kf_leave(ep->domain, err);
}

ssize_t kf_recv(struct fid_ep *fid, void *buf, size_t len, void *desc, fi_addr_t addr,
		void *context)
{
	struct iovec iov = { buf, len };
	struct fi_msg_tagged msg = { &iov, NULL, 1, addr, 0, 0, context, 0 };

	return receive(fid, FI_MSG, &msg, kf_ep_of(fid)->rx_flags & KF_RX_DEFAULTS);
}

ssize_t kf_recvmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
	struct fi_msg_tagged tagged = kf_with_no_tag(msg);

	return kf_check(flags, RX_FLAGS | FI_MULTI_RECV, msg->iov_count) ?:
		       receive(fid, FI_MSG, &tagged, flags & KF_RX_DEFAULTS);
}

ssize_t kf_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
		 fi_addr_t addr, void *context)
{
	return kf_recvmsg(fid, &(struct fi_msg){ iov, desc, count, addr, context, 0 },
			  kf_ep_of(fid)->rx_flags);
}

ssize_t kf_trecv(struct fid_ep *fid, void *buf, size_t len, void *desc, fi_addr_t addr,
		 uint64_t tag, uint64_t ignore, void *context)
{
	struct iovec iov = { buf, len };
	struct fi_msg_tagged msg = { &iov, NULL, 1, addr, tag, ignore, context, 0 };

	return receive(fid, FI_TAGGED, &msg, kf_ep_of(fid)->rx_flags & FI_COMPLETION);
}

ssize_t kf_trecvmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
	uint64_t allowed = RX_FLAGS | FI_PEEK | FI_CLAIM;

	if (flags & (FI_PEEK | FI_CLAIM))
		allowed |= FI_DISCARD;
	if (flags & FI_CLAIM && !msg->context)
		return kf_fail(-FI_EINVAL, "FI_CLAIM needs a struct fi_context");
	return kf_check(flags, allowed, msg->iov_count) ?: receive(fid, FI_TAGGED, msg, flags);
}

ssize_t kf_trecvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
		  fi_addr_t addr, uint64_t tag, uint64_t ignore, void *context)
{
	struct fi_msg_tagged msg = { iov, desc, count, addr, tag, ignore, context, 0 };

	return kf_trecvmsg(fid, &msg, kf_ep_of(fid)->rx_flags & FI_COMPLETION);
}
