// SPDX-License-Identifier: MIT
/* Reads and writes, and the frame that atomics share with them. A key is a region's id. */
#include "transfer.h"

/* ---- An access, in parts ---- */

static void finish_part(struct kf_op *op, const struct kcomm_event *event)
{
	struct kcomm_status *status = &op->req.status;

	status->error = status->error ?: event->status.error;
	status->len += event->status.len;
	if (--op->parts)
		return;
	op->ep->links[status->peer].accesses--;
	kf_op_complete(op);
}

int kf_access_begin(struct kf_ep *ep, fi_addr_t addr, uint64_t kind, uint64_t flags, void *context,
		    struct kf_op **out)
{
	uint64_t order = KF_ACCESS_ORDER | (kind & FI_RMA ? KF_RMA_ORDER : KF_ATOMIC_ORDER);
	int peer = kf_peer(ep, addr), err = peer < 0 ? peer : 0;
	struct kf_op *op;

	if (!err && unlikely(ep->order & KF_ACCESS_AFTER_SEND))
		err = kf_order_access(ep, peer);
	if (err)
		return err;
	op = kf_op_new(ep, kind & FI_READ ? KF_READ : KF_WRITE, kind | (flags & FI_COMPLETION),
		       context);
	if (!op)
		return -FI_ENOMEM;
	if (flags & KF_SILENT)
		op->flags &= ~FI_COMPLETION;
	op->finish = finish_part;
	op->parts = 0;
	op->req.status = (struct kcomm_status){ .peer = peer };
	ep->access.flags = (ep->order & order ? KCOMM_FENCE : 0) |
			   (flags & FI_MORE ? 0 : KCOMM_PROMPT) |
			   (flags & FI_INJECT ? KCOMM_NOWAIT : 0);
	ep->access.peer = peer;
	ep->access.context = op;
	*out = op;
	return 0;
}

int kf_access_post(struct kf_op *op)
{
	struct kf_ep *ep = op->ep;
	int err = kcomm_post(ep->core, &ep->access, NULL);

	op->parts += !err;
	/* The others follow the first, which has settled whether the call is taken. */
	ep->access.flags &= ~(KCOMM_FENCE | KCOMM_NOWAIT);
	return err;
}

int kf_access_end(struct kf_op *op, int err)
{
	if (err && !op->parts)
		return kf_op_posted(op, err);
	op->req.status.error = err ? kf_fail_core(err) : 0;
	if (op->parts)
		op->ep->links[op->req.status.peer].accesses++;
	else
		kf_op_complete(op);
	return 0;
}

/* ---- Data for the target's queue: a notice, whose tag is the length of the write ---- */

static void finish_notice(struct kf_op *op, const struct kcomm_event *event)
{
	struct kf_ep *ep = op->ep;

	op->req.status.len = event->status.tag;
	op->req.status.tag = 0;
	kf_op_report(op);
	if (kf_notices_await(ep))
		kf_overrun(&ep->sinks[KF_NOTICE]);
}

int kf_notices_await(struct kf_ep *ep)
{
	struct kf_op *op = kf_op_new(ep, KF_NOTICE, FI_RMA | FI_REMOTE_WRITE | FI_COMPLETION, NULL);
	struct kcomm_op recv = { .opcode = KCOMM_OP_RECV,
				 .peer = KCOMM_ANY_PEER,
				 .channel = KF_NOTICES,
				 .ignore = UINT64_MAX,
				 .cq = ep->events,
				 .context = op };

	if (!op)
		return -FI_ENOMEM;
	op->finish = finish_notice;
	return kf_op_posted(op, kcomm_post(ep->core, &recv, &op->req));
}

/* ---- Reads and writes ---- */

/* Fills slice with the len bytes that start at skip, and returns how many entries that took. */
static size_t cut(const struct fi_msg_rma *msg, size_t skip, size_t len, struct iovec *slice)
{
	size_t count = 0;

	for (const struct iovec *iov = msg->msg_iov; len; iov++) {
		size_t left = iov->iov_len > skip ? iov->iov_len - skip : 0;

		if (left) {
			slice[count].iov_base = (char *)iov->iov_base + skip;
			slice[count].iov_len = left < len ? left : len;
			len -= slice[count++].iov_len;
		}
		skip -= iov->iov_len - left;
	}
	return count;
}

/* The local buffer says how much moves, and the last remote range takes all that is left. */
static int post_ranges(struct kf_op *op, const struct fi_msg_rma *msg, size_t total, bool notify)
{
	struct kcomm_op *access = &op->ep->access;
	struct iovec slice[KF_IOV_MAX];
	size_t done = 0;
	int err = 0;

	for (size_t i = 0; i < msg->rma_iov_count && !err; i++) {
		const struct fi_rma_iov *range = &msg->rma_iov[i];
		bool last = i + 1 == msg->rma_iov_count;
		size_t len = last || range->len > total - done ? total - done : range->len;

		if (last && notify)
			access->flags |= KCOMM_NOTIFY | KCOMM_DATA | (i ? KCOMM_FENCE : 0);
		access->region = range->key;
		access->offset = range->addr;
		kf_set_buffer(access, slice, cut(msg, done, len, slice));
		err = kf_access_post(op);
		done += len;
	}
	return err;
}

static int check_lengths(const struct fi_msg_rma *msg, size_t total, uint64_t flags)
{
	size_t room = 0;

	for (size_t i = 0; i < msg->rma_iov_count; i++)
		room += msg->rma_iov[i].len;
	if (!msg->rma_iov_count || room < total)
		return kf_fail(-FI_EINVAL, "the remote ranges have %zu bytes, and the buffer %zu",
			       room, total);
	return kf_check_inject(flags, total);
}

static ssize_t transfer(struct fid_ep *fid, uint64_t way, const struct fi_msg_rma *msg,
			uint64_t flags)
{
	size_t total = kf_iov_len(msg->msg_iov, msg->iov_count);
	struct kf_ep *ep = kf_ep_of(fid);
	struct kf_op *op;
	int err;

	if (way == FI_READ)
		flags &= ~(FI_INJECT | FI_REMOTE_CQ_DATA);
	err = check_lengths(msg, total, flags);
	if (err)
		return err;
	kf_enter(ep->domain);
	err = kf_access_begin(ep, msg->addr, FI_RMA | way, flags, msg->context, &op);
	if (err)
		return kf_leave(ep->domain, err);
	ep->access.opcode = way == FI_READ ? KCOMM_OP_GET : KCOMM_OP_PUT;
	ep->access.flags |= flags & FI_INJECT ? KCOMM_INJECT : 0;
	ep->access.tag = total;
	ep->access.data = msg->data;
	err = post_ranges(op, msg, total, flags & FI_REMOTE_CQ_DATA);
	return kf_leave(ep->domain, kf_access_end(op, err));
}

static ssize_t transfer_msg(struct fid_ep *fid, uint64_t way, const struct fi_msg_rma *msg,
			    uint64_t flags)
{
	int err =
		kf_check(flags, KF_TX_FLAGS, msg->iov_count) ?: kf_check(0, 0, msg->rma_iov_count);

	return err ?: transfer(fid, way, msg, flags);
}

static ssize_t transfer_iov(struct fid_ep *fid, uint64_t way, const struct iovec *iov, size_t count,
			    fi_addr_t addr, uint64_t offset, uint64_t key, void *context)
{
	struct fi_rma_iov range = { offset, kf_iov_len(iov, count), key };
	struct fi_msg_rma msg = { iov, NULL, count, addr, &range, 1, context, 0 };

	return transfer_msg(fid, way, &msg, kf_tx_defaults(kf_ep_of(fid), range.len));
}

static ssize_t write_plain(struct fid_ep *fid, const void *buf, size_t len, uint64_t data,
			   fi_addr_t addr, uint64_t offset, uint64_t key, void *context,
			   uint64_t flags)
{
	struct iovec iov = { (void *)buf, len };
	struct fi_rma_iov range = { offset, len, key };
	struct fi_msg_rma msg = { &iov, NULL, 1, addr, &range, 1, context, data };

	flags |= flags & KF_SILENT ? FI_INJECT : kf_tx_defaults(kf_ep_of(fid), len);
	return transfer(fid, FI_WRITE, &msg, flags);
}

static ssize_t rma_read(struct fid_ep *fid, void *buf, size_t len, void *desc, fi_addr_t addr,
			uint64_t offset, uint64_t key, void *context)
{
	return transfer_iov(fid, FI_READ, &(struct iovec){ buf, len }, 1, addr, offset, key,
			    context);
}

static ssize_t rma_readv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t addr, uint64_t offset, uint64_t key, void *context)
{
	return transfer_iov(fid, FI_READ, iov, count, addr, offset, key, context);
}

static ssize_t rma_readmsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return transfer_msg(fid, FI_READ, msg, flags);
}

static ssize_t rma_write(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			 fi_addr_t addr, uint64_t offset, uint64_t key, void *context)
{
	return write_plain(fid, buf, len, 0, addr, offset, key, context, 0);
}

static ssize_t rma_writev(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t addr, uint64_t offset, uint64_t key, void *context)
{
	return transfer_iov(fid, FI_WRITE, iov, count, addr, offset, key, context);
}

static ssize_t rma_writemsg(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return transfer_msg(fid, FI_WRITE, msg, flags);
}

static ssize_t rma_inject(struct fid_ep *fid, const void *buf, size_t len, fi_addr_t addr,
			  uint64_t offset, uint64_t key)
{
	return write_plain(fid, buf, len, 0, addr, offset, key, NULL, KF_SILENT);
}

static ssize_t rma_writedata(struct fid_ep *fid, const void *buf, size_t len, void *desc,
			     uint64_t data, fi_addr_t addr, uint64_t offset, uint64_t key,
			     void *context)
{
	return write_plain(fid, buf, len, data, addr, offset, key, context, FI_REMOTE_CQ_DATA);
}

static ssize_t rma_injectdata(struct fid_ep *fid, const void *buf, size_t len, uint64_t data,
			      fi_addr_t addr, uint64_t offset, uint64_t key)
{
	return write_plain(fid, buf, len, data, addr, offset, key, NULL,
			   KF_SILENT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_rma kf_rma_ops = {
	.size = sizeof(kf_rma_ops),
	.read = rma_read,
	.readv = rma_readv,
	.readmsg = rma_readmsg,
	.write = rma_write,
	.writev = rma_writev,
	.writemsg = rma_writemsg,
	.inject = rma_inject,
	.writedata = rma_writedata,
	.injectdata = rma_injectdata,
};
