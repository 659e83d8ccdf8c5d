/* SPDX-License-Identifier: MIT */
/* What the calls that move data offer the endpoint, and each other. */
#ifndef KF_TRANSFER_H
#define KF_TRANSFER_H

#include "op.h"

/* Not libfabric's: the call is one of the fi_inject() family, which never make an entry. */
#define KF_SILENT (1ULL << 60)

#define KF_TX_FLAGS (KF_TX_DEFAULTS | FI_MORE | FI_REMOTE_CQ_DATA)

extern struct fi_ops_msg kf_msg_ops;
extern struct fi_ops_tagged kf_tagged_ops;
extern struct fi_ops_rma kf_rma_ops;
extern struct fi_ops_atomic kf_atomic_ops;
extern struct fi_ops_collective kf_collective_ops;

kf_inline struct kf_ep *kf_ep_of(struct fid_ep *fid)
{
	return (struct kf_ep *)fid;
}

/* ---- recv.c ---- */

ssize_t kf_recv(struct fid_ep *fid, void *buf, size_t len, void *desc, fi_addr_t addr,
		void *context);
ssize_t kf_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
		 fi_addr_t addr, void *context);
ssize_t kf_recvmsg(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags);
ssize_t kf_trecv(struct fid_ep *fid, void *buf, size_t len, void *desc, fi_addr_t addr,
		 uint64_t tag, uint64_t ignore, void *context);
ssize_t kf_trecvv(struct fid_ep *fid, const struct iovec *iov, void **desc, size_t count,
		  fi_addr_t addr, uint64_t tag, uint64_t ignore, void *context);
ssize_t kf_trecvmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t flags);

/* ---- endpoint.c ---- */

kf_cold int kf_fail_flags(uint64_t unknown);
kf_cold int kf_fail_iov(size_t count);

kf_inline int kf_check(uint64_t flags, uint64_t allowed, size_t iov_count)
{
	if (unlikely(flags & ~allowed))
		return kf_fail_flags(flags & ~allowed);
	return likely(iov_count <= KF_IOV_MAX) ? 0 : kf_fail_iov(iov_count);
}

/* One entry goes as a plain buffer, which has the faster paths. */
kf_inline void kf_set_buffer(struct kcomm_op *op, const struct iovec *iov, size_t count)
{
	op->buf = count == 1 ? iov->iov_base : NULL;
	op->len = count == 1 ? iov->iov_len : count;
	op->iov = count > 1 ? iov : NULL;
}

kf_inline size_t kf_iov_len(const struct iovec *iov, size_t count)
{
	size_t len = 0;

	for (size_t i = 0; i < count; i++)
		len += iov[i].iov_len;
	return len;
}

kf_inline struct fi_msg_tagged kf_with_no_tag(const struct fi_msg *msg)
{
	return (struct fi_msg_tagged){ .msg_iov = msg->msg_iov,
				       .iov_count = msg->iov_count,
				       .addr = msg->addr,
				       .context = msg->context,
				       .data = msg->data };
}

/* As a default, FI_INJECT is for the calls that are small enough. */
kf_inline uint64_t kf_tx_defaults(const struct kf_ep *ep, size_t len)
{
	return ep->tx_flags & KF_TX_DEFAULTS & ~(len > KCOMM_EAGER_LEN ? FI_INJECT : 0);
}

kf_inline int kf_check_inject(uint64_t flags, size_t len)
{
	if (unlikely(flags & FI_INJECT && len > KCOMM_EAGER_LEN))
		return kf_fail(-FI_EMSGSIZE, "%zu bytes are more than inject_size, which is %d",
			       len, KCOMM_EAGER_LEN);
	return 0;
}

/* ---- order.c ---- */

int kf_order_open(struct kf_ep *ep);
/* Call these before a post, which has to wait if they return -FI_EAGAIN. */
int kf_order_send(struct kf_ep *ep, int peer);
int kf_order_access(struct kf_ep *ep, int peer);

/* ---- rma.c ---- */

/* Starts to take the data that peers' writes bring for the receive queue. */
int kf_notices_await(struct kf_ep *ep);
/*
 * A one-sided operation may be several of kcomm's. Begin one, which sets ep->access to its
 * defaults; post that for each part until one fails; and end it with the last result. flags are
 * the call's; kind is the entry's.
 */
int kf_access_begin(struct kf_ep *ep, fi_addr_t addr, uint64_t kind, uint64_t flags, void *context,
		    struct kf_op **op);
int kf_access_post(struct kf_op *op);
int kf_access_end(struct kf_op *op, int err);

/* ---- atomic.c ---- */

/* kcomm's type for a datatype, and its size; or 0 if there is none. */
size_t kf_type(enum fi_datatype datatype, enum kcomm_type *type);
int kf_query_atomic(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op op,
		    struct fi_atomic_attr *attr, uint64_t flags);

/* ---- collective.c ---- */

int kf_join(struct fid_ep *fid, const void *addr, uint64_t flags, struct fid_mc **mc,
	    void *context);
int kf_query_collective(struct fid_domain *domain, enum fi_collective_op kind,
			struct fi_collective_attr *attr, uint64_t flags);

#endif
