// SPDX-License-Identifier: MIT
/* Sends, tagged and not. Each call is a copy of one function, folded for its own arguments. */
#include "transfer.h"

kf_inline unsigned core_flags(uint64_t flags)
{
	return (flags & FI_REMOTE_CQ_DATA ? KCOMM_DATA : 0) |
	       (flags & FI_INJECT ? KCOMM_INJECT | KCOMM_NOWAIT : 0) |
	       (flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE) ? KCOMM_DELIVERY : 0) |
	       (flags & FI_MATCH_COMPLETE ? KCOMM_SYNC : 0) | (flags & FI_MORE ? 0 : KCOMM_PROMPT);
}

kf_inline int post(struct kf_ep *ep, uint64_t kind, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct kcomm_op *send = &ep->send;
	struct kf_op *op;
	int err = kf_check_inject(flags, kf_iov_len(msg->msg_iov, msg->iov_count));

	if (unlikely(err))
		return err;
	send->peer = kf_peer(ep, msg->addr);
	if (unlikely(send->peer < 0))
		return send->peer;
	if (unlikely(ep->order & (KF_SEND_AFTER_ACCESS | KF_ACCESS_AFTER_SEND)) &&
	    (err = kf_order_send(ep, send->peer)))
		return err;
	send->flags = core_flags(flags);
	send->channel = kind == FI_TAGGED ? KF_TAGGED : KF_UNTAGGED;
	send->tag = msg->tag;
	send->data = msg->data;
	kf_set_buffer(send, msg->msg_iov, msg->iov_count);
	if (flags & KF_SILENT) {
		send->cq = NULL;
		err = kcomm_post(ep->core, send, NULL);
		if (unlikely(err))
			return kf_fail_core(err);
		kf_count(ep->sinks[KF_SEND].counter, false);
		return 0;
	}
	op = kf_op_new(ep, KF_SEND, kind | FI_SEND | (flags & FI_COMPLETION), msg->context);
	if (unlikely(!op))
		return -FI_ENOMEM;
	send->cq = ep->events;
	send->context = op;
	return kf_op_posted(op, kcomm_post(ep->core, send, &op->req));
}

static ssize_t send_vector(struct fid_ep *fid, uint64_t kind, const struct fi_msg_tagged *msg,
			   uint64_t flags)
{
	struct kf_ep *ep = kf_ep_of(fid);
	int err = kf_check(flags, KF_TX_FLAGS, msg->iov_count);

	if (err)
		return err;
	kf_enter(ep->domain);
	return kf_leave(ep->domain, post(ep, kind, msg, flags & KF_TX_FLAGS));
}

kf_inline ssize_t send_plain(struct fid_ep *fid, uint64_t kind, const void *buf, size_t len,
			     uint64_t data, fi_addr_t addr, uint64_t tag, void *context,
			     uint64_t flags)
{
	struct kf_ep *ep = kf_ep_of(fid);
	struct iovec iov = { (void *)buf, len };
	struct fi_msg_tagged msg = { &iov, NULL, 1, addr, tag, 0, context, data };

	kf_enter(ep->domain);
	flags |= flags & KF_SILENT ? FI_INJECT : kf_tx_defaults(ep, len);
	return kf_leave(ep->domain, post(ep, kind, &msg, flags));
}

static ssize_t send_iov(struct fid_ep *fid, uint64_t kind, const struct iovec *iov, size_t count,
			fi_addr_t addr, uint64_t tag, void *context)
{
	struct fi_msg_tagged msg = { iov, NULL, count, addr, tag, 0, context, 0 };

	return send_vector(fid, kind, &msg, kf_tx_defaults(kf_ep_of(fid), kf_iov_len(iov, count)));
}

/* ---- Untagged ---- */

static ssize_t msg_send(struct fid_ep *fid, const void *buf, size_t len, void *desc, fi_addr_t addr,
			void *context)
{
	return send_plain(fid, FI_MSG, buf, len, 0, addr, 0, context, 0);
}

static ssize_t msg_senddata(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			    uint64_t data, fi_addr_t addr, void *context)
{
	return send_plain(fid, FI_MSG, buf, len, data, addr, 0, context, FI_REMOTE_CQ_DATA);
}

static ssize_t msg_inject(struct fid_ep *fid, const void *buf, size_t len, fi_addr_t addr)
{
	return send_plain(fid, FI_MSG, buf, len, 0, addr, 0, NULL, KF_SILENT);
}

static ssize_t msg_injectdata(struct fid_ep *fid, const void *buf, size_t len, uint64_t data,
			      fi_addr_t addr)
{
	return send_plain(fid, FI_MSG, buf, len, data, addr, 0, NULL,
			  KF_SILENT | FI_REMOTE_CQ_DATA);
}

static ssize_t msg_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t addr, void *context)
{
	return send_iov(fid, FI_MSG, iov, count, addr, 0, context);
}

static ssize_t msg_sendmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
	struct fi_msg_tagged tagged = kf_with_no_tag(msg);

	return send_vector(fid, FI_MSG, &tagged, flags);
}

struct fi_ops_msg kf_msg_ops = {
	.size = sizeof(kf_msg_ops),
	.recv = kf_recv,
	.recvv = kf_recvv,
	.recvmsg = kf_recvmsg,
	.send = msg_send,
	.sendv = msg_sendv,
	.sendmsg = msg_sendmsg,
	.inject = msg_inject,
	.senddata = msg_senddata,
	.injectdata = msg_injectdata,
};

/* ---- Tagged ---- */

static ssize_t tagged_send(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			   fi_addr_t addr, uint64_t tag, void *context)
{
	return send_plain(fid, FI_TAGGED, buf, len, 0, addr, tag, context, 0);
}

static ssize_t tagged_senddata(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			       uint64_t data, fi_addr_t addr, uint64_t tag, void *context)
{
	return send_plain(fid, FI_TAGGED, buf, len, data, addr, tag, context, FI_REMOTE_CQ_DATA);
}

static ssize_t tagged_inject(struct fid_ep *fid, const void *buf, size_t len, fi_addr_t addr,
			     uint64_t tag)
{
	return send_plain(fid, FI_TAGGED, buf, len, 0, addr, tag, NULL, KF_SILENT);
}

static ssize_t tagged_injectdata(struct fid_ep *fid, const void *buf, size_t len, uint64_t data,
				 fi_addr_t addr, uint64_t tag)
{
	return send_plain(fid, FI_TAGGED, buf, len, data, addr, tag, NULL,
			  KF_SILENT | FI_REMOTE_CQ_DATA);
}

static ssize_t tagged_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			    fi_addr_t addr, uint64_t tag, void *context)
{
	return send_iov(fid, FI_TAGGED, iov, count, addr, tag, context);
}

static ssize_t tagged_sendmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return send_vector(fid, FI_TAGGED, msg, flags);
}

struct fi_ops_tagged kf_tagged_ops = {
	.size = sizeof(kf_tagged_ops),
	.recv = kf_trecv,
	.recvv = kf_trecvv,
	.recvmsg = kf_trecvmsg,
	.send = tagged_send,
	.sendv = tagged_sendv,
	.sendmsg = tagged_sendmsg,
	.inject = tagged_inject,
	.senddata = tagged_senddata,
	.injectdata = tagged_injectdata,
};
