// SPDX-License-Identifier: MIT
/* Atomics: those that kcomm has, which takes them one element at a time. */
#include "transfer.h"

#define COUNT_MAX 128 /* so that a call fits an empty queue, and leaves before it returns */

/* A call, in the widest form. */
struct call {
	const struct fi_msg_atomic *msg;
	uint64_t form; /* 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC */
	const struct fi_ioc *compare;
	size_t compare_count;
	const struct fi_ioc *result;
	size_t result_count;
};

size_t kf_type(enum fi_datatype datatype, enum kcomm_type *type)
{
	static const struct {
		enum kcomm_type type;
		size_t size;
	} types[] = {
		[FI_INT8] = { KCOMM_I8, 1 },   [FI_UINT8] = { KCOMM_U8, 1 },
		[FI_INT16] = { KCOMM_I16, 2 }, [FI_UINT16] = { KCOMM_U16, 2 },
		[FI_INT32] = { KCOMM_I32, 4 }, [FI_UINT32] = { KCOMM_U32, 4 },
		[FI_INT64] = { KCOMM_I64, 8 }, [FI_UINT64] = { KCOMM_U64, 8 },
		[FI_FLOAT] = { KCOMM_F32, 4 }, [FI_DOUBLE] = { KCOMM_F64, 8 },
	};

	if ((unsigned)datatype > FI_DOUBLE)
		return 0;
	*type = types[datatype].type;
	return types[datatype].size;
}

static int atomic_of(enum fi_op op, bool is_float, uint64_t form)
{
	if ((op == FI_CSWAP) != (form == FI_COMPARE_ATOMIC))
		return -1;
	switch (op) {
	case FI_MIN:
		return KCOMM_ATOMIC_MIN;
	case FI_MAX:
		return KCOMM_ATOMIC_MAX;
	case FI_SUM:
		return KCOMM_ATOMIC_ADD;
	case FI_ATOMIC_WRITE:
		return KCOMM_ATOMIC_SWAP;
	case FI_ATOMIC_READ:
		return form ? KCOMM_ATOMIC_OR : -1;
	case FI_BOR:
		return is_float ? -1 : KCOMM_ATOMIC_OR;
	case FI_BAND:
		return is_float ? -1 : KCOMM_ATOMIC_AND;
	case FI_BXOR:
		return is_float ? -1 : KCOMM_ATOMIC_XOR;
	case FI_CSWAP:
		return is_float ? -1 : KCOMM_ATOMIC_CSWAP;
	default:
		return -1;
	}
}

/* Returns the size of an element, or 0 if kcomm has no such atomic. */
static size_t translate(enum fi_datatype datatype, enum fi_op op, uint64_t form,
			enum kcomm_atomic *atomic, enum kcomm_type *type)
{
	int found = atomic_of(op, datatype == FI_FLOAT || datatype == FI_DOUBLE, form);
	size_t size = kf_type(datatype, type);

	if (found < 0 || size < sizeof(uint32_t))
		return 0;
	*atomic = found;
	/* A read ors in no bits, whatever they stand for. */
	if (op == FI_ATOMIC_READ)
		*type = size == sizeof(uint32_t) ? KCOMM_U32 : KCOMM_U64;
	return size;
}

int kf_query_atomic(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op op,
		    struct fi_atomic_attr *attr, uint64_t flags)
{
	enum kcomm_atomic atomic;
	enum kcomm_type type;
	size_t size = translate(datatype, op, flags, &atomic, &type);

	if (!size || (flags && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC))
		return -FI_EOPNOTSUPP;
	if (attr)
		*attr = (struct fi_atomic_attr){ .count = COUNT_MAX, .size = size };
	return 0;
}

/* ---- Posting ---- */

static size_t count_of_elements(const struct fi_ioc *ioc, size_t count)
{
	size_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += ioc[i].count;
	return total;
}

static void *element(const struct fi_ioc *ioc, size_t index, size_t size)
{
	for (; index >= ioc->count; ioc++)
		index -= ioc->count;
	return (char *)ioc->addr + index * size;
}

static int check_counts(const struct call *call)
{
	const struct fi_msg_atomic *msg = call->msg;
	size_t total = 0;

	for (size_t i = 0; i < msg->rma_iov_count; i++)
		total += msg->rma_iov[i].count;
	if (total > COUNT_MAX)
		return kf_fail(-FI_EMSGSIZE, "%zu elements are more than %d", total, COUNT_MAX);
	if ((msg->op != FI_ATOMIC_READ &&
	     count_of_elements(msg->msg_iov, msg->iov_count) != total) ||
	    (call->form && count_of_elements(call->result, call->result_count) < total) ||
	    (msg->op == FI_CSWAP && count_of_elements(call->compare, call->compare_count) < total))
		return kf_fail(-FI_EINVAL, "a buffer does not have the target's %zu elements",
			       total);
	return 0;
}

static int post_elements(struct kf_op *op, const struct call *call, size_t size)
{
	const struct fi_msg_atomic *msg = call->msg;
	struct kcomm_op *access = &op->ep->access;
	size_t index = 0;
	int err = 0;

	access->operand.u64 = access->compare.u64 = 0;
	for (size_t i = 0; i < msg->rma_iov_count; i++) {
		const struct fi_rma_ioc *range = &msg->rma_iov[i];

		access->region = range->key;
		for (size_t at = 0; at < range->count && !err; at++, index++) {
			access->offset = range->addr + at * size;
			access->buf = call->form ? element(call->result, index, size) : NULL;
			if (msg->op != FI_ATOMIC_READ)
				memcpy(&access->operand, element(msg->msg_iov, index, size), size);
			if (msg->op == FI_CSWAP)
				memcpy(&access->compare, element(call->compare, index, size), size);
			err = kf_access_post(op);
		}
	}
	return err;
}

static ssize_t apply(struct fid_ep *fid, const struct call *call, uint64_t flags)
{
	const struct fi_msg_atomic *msg = call->msg;
	struct kf_ep *ep = kf_ep_of(fid);
	enum kcomm_atomic atomic;
	enum kcomm_type type;
	size_t size = translate(msg->datatype, msg->op, call->form, &atomic, &type);
	struct kf_op *op;
	int err;

	if (!size)
		return kf_fail(-FI_EOPNOTSUPP, "there is no atomic %d on datatype %d", msg->op,
			       msg->datatype);
	err = kf_check(flags, KF_TX_DEFAULTS | FI_MORE | KF_SILENT, 0) ?: check_counts(call);
	if (err)
		return err;
	kf_enter(ep->domain);
	err = kf_access_begin(ep, msg->addr, FI_ATOMIC | (call->form ? FI_READ : FI_WRITE), flags,
			      msg->context, &op);
	if (err)
		return kf_leave(ep->domain, err);
	ep->access.opcode = KCOMM_OP_ATOMIC;
	ep->access.atomic = atomic;
	ep->access.type = type;
	return kf_leave(ep->domain, kf_access_end(op, post_elements(op, call, size)));
}

/* For the calls that name one remote range. A read's length is that of its result. */
static ssize_t apply_at(struct fid_ep *fid, struct call call, const struct fi_ioc *iov,
			size_t count, fi_addr_t addr, uint64_t offset, uint64_t key,
			enum fi_datatype datatype, enum fi_op op, void *context, uint64_t flags)
{
	struct fi_rma_ioc range = { offset,
				    op == FI_ATOMIC_READ ?
					    count_of_elements(call.result, call.result_count) :
					    count_of_elements(iov, count),
				    key };

	call.msg = &(struct fi_msg_atomic){ iov, NULL,	   count, addr,	   &range,
					    1,	 datatype, op,	  context, 0 };
	return apply(fid, &call, flags ?: kf_ep_of(fid)->tx_flags);
}

/* ---- The calls ---- */

static ssize_t atomic_writev(struct fid_ep *fid, const struct fi_ioc *iov, void **desc,
			     size_t count, fi_addr_t addr, uint64_t offset, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op, void *context)
{
	return apply_at(fid, (struct call){ 0 }, iov, count, addr, offset, key, datatype, op,
			context, 0);
}

static ssize_t atomic_write(struct fid_ep *fid, const void *buf, size_t count, void *desc,
			    fi_addr_t addr, uint64_t offset, uint64_t key,
			    enum fi_datatype datatype, enum fi_op op, void *context)
{
	return atomic_writev(fid, &(struct fi_ioc){ (void *)buf, count }, NULL, 1, addr, offset,
			     key, datatype, op, context);
}

static ssize_t atomic_writemsg(struct fid_ep *fid, const struct fi_msg_atomic *msg, uint64_t flags)
{
	return apply(fid, &(struct call){ .msg = msg }, flags);
}

static ssize_t atomic_inject(struct fid_ep *fid, const void *buf, size_t count, fi_addr_t addr,
			     uint64_t offset, uint64_t key, enum fi_datatype datatype,
			     enum fi_op op)
{
	return apply_at(fid, (struct call){ 0 }, &(struct fi_ioc){ (void *)buf, count }, 1, addr,
			offset, key, datatype, op, NULL, KF_SILENT | FI_INJECT);
}

static ssize_t fetch_v(struct fid_ep *fid, const struct fi_ioc *iov, void **desc, size_t count,
		       struct fi_ioc *result, void **result_desc, size_t result_count,
		       fi_addr_t addr, uint64_t offset, uint64_t key, enum fi_datatype datatype,
		       enum fi_op op, void *context)
{
	struct call call = { NULL, FI_FETCH_ATOMIC, NULL, 0, result, result_count };

	return apply_at(fid, call, iov, count, addr, offset, key, datatype, op, context, 0);
}

static ssize_t fetch(struct fid_ep *fid, const void *buf, size_t count, void *desc, void *result,
		     void *result_desc, fi_addr_t addr, uint64_t offset, uint64_t key,
		     enum fi_datatype datatype, enum fi_op op, void *context)
{
	return fetch_v(fid, &(struct fi_ioc){ (void *)buf, count }, NULL, 1,
		       &(struct fi_ioc){ result, count }, NULL, 1, addr, offset, key, datatype, op,
		       context);
}

static ssize_t fetch_msg(struct fid_ep *fid, const struct fi_msg_atomic *msg, struct fi_ioc *result,
			 void **result_desc, size_t result_count, uint64_t flags)
{
	return apply(fid, &(struct call){ msg, FI_FETCH_ATOMIC, NULL, 0, result, result_count },
		     flags);
}

static ssize_t compare_v(struct fid_ep *fid, const struct fi_ioc *iov, void **desc, size_t count,
			 const struct fi_ioc *compare, void **compare_desc, size_t compare_count,
			 struct fi_ioc *result, void **result_desc, size_t result_count,
			 fi_addr_t addr, uint64_t offset, uint64_t key, enum fi_datatype datatype,
			 enum fi_op op, void *context)
{
	struct call call = {
		NULL, FI_COMPARE_ATOMIC, compare, compare_count, result, result_count
	};

	return apply_at(fid, call, iov, count, addr, offset, key, datatype, op, context, 0);
}

static ssize_t compare_plain(struct fid_ep *fid, const void *buf, size_t count, void *desc,
			     const void *compare, void *compare_desc, void *result,
			     void *result_desc, fi_addr_t addr, uint64_t offset, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op, void *context)
{
	return compare_v(fid, &(struct fi_ioc){ (void *)buf, count }, NULL, 1,
			 &(struct fi_ioc){ (void *)compare, count }, NULL, 1,
			 &(struct fi_ioc){ result, count }, NULL, 1, addr, offset, key, datatype,
			 op, context);
}

static ssize_t compare_msg(struct fid_ep *fid, const struct fi_msg_atomic *msg,
			   const struct fi_ioc *compare, void **compare_desc, size_t compare_count,
			   struct fi_ioc *result, void **result_desc, size_t result_count,
			   uint64_t flags)
{
	struct call call = { msg, FI_COMPARE_ATOMIC, compare, compare_count, result, result_count };

	return apply(fid, &call, flags);
}

static int valid(enum fi_datatype datatype, enum fi_op op, uint64_t form, size_t *count)
{
	int err = kf_query_atomic(NULL, datatype, op, NULL, form);

	if (!err)
		*count = COUNT_MAX;
	return err;
}

static int write_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return valid(datatype, op, 0, count);
}

static int fetch_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return valid(datatype, op, FI_FETCH_ATOMIC, count);
}

static int compare_valid(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op,
			 size_t *count)
{
	return valid(datatype, op, FI_COMPARE_ATOMIC, count);
}

struct fi_ops_atomic kf_atomic_ops = {
	.size = sizeof(kf_atomic_ops),
	.write = atomic_write,
	.writev = atomic_writev,
	.writemsg = atomic_writemsg,
	.inject = atomic_inject,
	.readwrite = fetch,
	.readwritev = fetch_v,
	.readwritemsg = fetch_msg,
	.compwrite = compare_plain,
	.compwritev = compare_v,
	.compwritemsg = compare_msg,
	.writevalid = write_valid,
	.readwritevalid = fetch_valid,
	.compwritevalid = compare_valid,
};
