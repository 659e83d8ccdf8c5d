// SPDX-License-Identifier: MIT
/* Groups and their collectives, which are kcomm's own. */
#include <stdlib.h>

#include "transfer.h"

struct kf_group {
	struct fid_mc fid;
	struct kf_ep *ep;
	struct kcomm_group *core; /* NULL if the endpoint is not a member */
	LIST_ENTRY(kf_group) of_ep;
};

/* ---- Groups ---- */

static int group_close(struct fid *fid)
{
	struct kf_group *group = (struct kf_group *)fid;
	struct kf_domain *domain = group->ep->domain;

	kf_enter(domain);
	if (group->core)
		kcomm_group_free(group->core);
	LIST_REMOVE(group, of_ep);
	free(group);
	return (int)kf_leave(domain, 0);
}

static struct fi_ops fid_ops = KF_FID_OPS(group_close, KF_UNSUPPORTED, KF_UNSUPPORTED);

static int create(struct kf_ep *ep, const struct kf_set *set, struct kcomm_group **core)
{
	int *peers = calloc(set->count + 1, sizeof(*peers));
	int err = peers ? 0 : -FI_ENOMEM;
	bool member = false;

	for (size_t i = 0; i < set->count && !err; i++) {
		peers[i] = kf_peer(ep, set->members[i]);
		member |= peers[i] == kcomm_rank(ep->core);
		err = peers[i] < 0 ? peers[i] : 0;
	}
	if (!err && member && (err = kcomm_group_create(ep->core, peers, (int)set->count, core)))
		kf_fail_core(err);
	free(peers);
	return err;
}

int kf_join(struct fid_ep *fid, const void *addr, uint64_t flags, struct fid_mc **out,
	    void *context)
{
	const struct fi_collective_addr *members = addr;
	struct kf_ep *ep = kf_ep_of(fid);
	struct kf_group *group;
	struct kf_event *joined;
	int err;

	if (!(flags & FI_COLLECTIVE) || !members || !members->set)
		return kf_fail(-FI_ENOSYS, "only a set can be joined, by fi_join_collective()");
	if (!ep->eq)
		return kf_fail(-FI_ENOEQ, "bind an event queue before joining");
	group = calloc(1, sizeof(*group));
	if (!group)
		return -FI_ENOMEM;
	group->fid = (struct fid_mc){ { FI_CLASS_MC, context, &fid_ops }, (uintptr_t)group };
	group->ep = ep;
	/* Members count their groups, so nothing may fail once this one is made. */
	joined = kf_event_new(FI_JOIN_COMPLETE, &group->fid.fid);
	kf_enter(ep->domain);
	err = joined ? create(ep, (struct kf_set *)members->set, &group->core) : -FI_ENOMEM;
	if (err) {
		free(joined);
		free(group);
	} else {
		LIST_INSERT_HEAD(&ep->groups, group, of_ep);
		*out = &group->fid;
		kf_eq_post(ep->eq, joined);
	}
	return (int)kf_leave(ep->domain, err);
}

/* ---- Translating ---- */

static bool reduces(enum kcomm_collective kind)
{
	return kind == KCOMM_REDUCE || kind == KCOMM_ALLREDUCE || kind == KCOMM_REDUCE_SCATTER;
}

static bool has_root(enum kcomm_collective kind)
{
	return kind == KCOMM_BROADCAST || kind == KCOMM_REDUCE || kind == KCOMM_GATHER ||
	       kind == KCOMM_SCATTER;
}

static int reduction_of(enum fi_op op, bool is_float)
{
	switch (op) {
	case FI_MIN:
		return KCOMM_MIN;
	case FI_MAX:
		return KCOMM_MAX;
	case FI_SUM:
		return KCOMM_SUM;
	case FI_PROD:
		return KCOMM_PROD;
	case FI_BAND:
		return is_float ? -1 : KCOMM_AND;
	case FI_BOR:
		return is_float ? -1 : KCOMM_OR;
	case FI_BXOR:
		return is_float ? -1 : KCOMM_XOR;
	default:
		return -1;
	}
}

/* Sets coll's kind, type and reduction. Returns the size of an element, or -FI_EOPNOTSUPP. */
static ssize_t translate(enum fi_collective_op kind, enum fi_datatype datatype, enum fi_op op,
			 struct kcomm_coll *coll)
{
	static const enum kcomm_collective kinds[] = {
		[FI_BARRIER] = KCOMM_BARRIER,	  [FI_BROADCAST] = KCOMM_BROADCAST,
		[FI_ALLTOALL] = KCOMM_ALLTOALL,	  [FI_ALLREDUCE] = KCOMM_ALLREDUCE,
		[FI_ALLGATHER] = KCOMM_ALLGATHER, [FI_REDUCE_SCATTER] = KCOMM_REDUCE_SCATTER,
		[FI_REDUCE] = KCOMM_REDUCE,	  [FI_SCATTER] = KCOMM_SCATTER,
		[FI_GATHER] = KCOMM_GATHER,
	};
	int reduction = reduction_of(op, datatype == FI_FLOAT || datatype == FI_DOUBLE);
	size_t size = kf_type(datatype, &coll->type);

	if ((unsigned)kind > FI_GATHER)
		return -FI_EOPNOTSUPP;
	coll->kind = kinds[kind];
	if (kind == FI_BARRIER)
		return 0;
	if (!size || (reduces(coll->kind) && reduction < 0))
		return -FI_EOPNOTSUPP;
	coll->reduction = reduces(coll->kind) ? reduction : 0;
	return (ssize_t)size;
}

int kf_query_collective(struct fid_domain *domain, enum fi_collective_op kind,
			struct fi_collective_attr *attr, uint64_t flags)
{
	struct kcomm_coll coll;
	ssize_t size = attr ? translate(kind, attr->datatype, attr->op, &coll) : -FI_EINVAL;

	if (size < 0)
		return (int)size;
	attr->datatype_attr = (struct fi_atomic_attr){ size ? SSIZE_MAX / size : 0, size };
	attr->max_members = INT_MAX;
	attr->mode = 0;
	return 0;
}

/* ---- Posting ---- */

static struct kcomm_group *find_group(struct kf_ep *ep, fi_addr_t addr)
{
	struct kf_group *group;

	LIST_FOREACH(group, &ep->groups, of_ep)
		if (group->fid.fi_addr == addr)
			return group->core;
	return NULL;
}

static int find_root(struct kf_ep *ep, struct kcomm_group *group, fi_addr_t addr)
{
	int peer = kf_peer(ep, addr);

	for (int rank = 0; peer >= 0 && rank < kcomm_group_size(group); rank++)
		if (kcomm_group_peer(group, rank) == peer)
			return rank;
	return kf_fail(-FI_EINVAL, "the root is not a member of the group");
}

static int post(struct kf_ep *ep, const struct fi_msg_collective *msg, struct kcomm_coll *coll,
		uint64_t flags)
{
	struct kcomm_group *group = find_group(ep, msg->coll_addr);
	struct kf_op *op;

	if (!group)
		return kf_fail(-FI_EINVAL, "coll_addr is no group that this endpoint is in");
	if (translate(msg->coll, msg->datatype, msg->op, coll) < 0)
		return kf_fail(-FI_EOPNOTSUPP, "collective %d has no op %d on datatype %d",
			       msg->coll, msg->op, msg->datatype);
	coll->root = has_root(coll->kind) ? find_root(ep, group, msg->root_addr) : 0;
	if (coll->root < 0)
		return coll->root;
	op = kf_op_new(ep, KF_COLLECTIVE, FI_COLLECTIVE | (flags & FI_COMPLETION), msg->context);
	if (!op)
		return -FI_ENOMEM;
	coll->cq = ep->events;
	coll->context = op;
	return kf_op_posted(op, kcomm_coll_post(group, coll, &op->req));
}

static ssize_t coll_msg(struct fid_ep *fid, const struct fi_msg_collective *msg,
			struct fi_ioc *result, void **result_desc, size_t result_count,
			uint64_t flags)
{
	struct kcomm_coll coll = { .out = result_count ? result->addr : NULL };
	struct kf_ep *ep = kf_ep_of(fid);
	int err = kf_check(flags, FI_COMPLETION | FI_MORE | FI_SEND | FI_RECV | KF_LEVELS, 0);

	if (!err && (msg->iov_count > 1 || result_count > 1))
		err = kf_fail(-FI_EINVAL, "a collective's vectors have one entry");
	if (err)
		return err;
	coll.in = msg->iov_count ? msg->msg_iov->addr : NULL;
	coll.count = msg->iov_count ? msg->msg_iov->count : result_count ? result->count : 0;
	if (msg->coll == FI_BROADCAST && !coll.out)
		coll.out = (void *)coll.in;
	kf_enter(ep->domain);
	return kf_leave(ep->domain, post(ep, msg, &coll, flags));
}

static ssize_t run(struct fid_ep *fid, enum fi_collective_op kind, const void *buf, size_t count,
		   void *result, fi_addr_t group, fi_addr_t root, enum fi_datatype datatype,
		   enum fi_op op, uint64_t flags, void *context)
{
	struct fi_ioc in = { (void *)buf, count }, out = { result, count };
	struct fi_msg_collective msg = { &in, NULL, 1, group, root, kind, datatype, op, context };

	return coll_msg(fid, &msg, &out, NULL, 1,
			flags | (kf_ep_of(fid)->tx_flags & FI_COMPLETION));
}

static ssize_t barrier2(struct fid_ep *fid, fi_addr_t group, uint64_t flags, void *context)
{
	return run(fid, FI_BARRIER, NULL, 0, NULL, group, 0, FI_VOID, FI_NOOP, flags, context);
}

static ssize_t barrier(struct fid_ep *fid, fi_addr_t group, void *context)
{
	return barrier2(fid, group, 0, context);
}

static ssize_t broadcast(struct fid_ep *fid, void *buf, size_t count, void *desc, fi_addr_t group,
			 fi_addr_t root, enum fi_datatype datatype, uint64_t flags, void *context)
{
	return run(fid, FI_BROADCAST, buf, count, buf, group, root, datatype, FI_NOOP, flags,
		   context);
}

static ssize_t alltoall(struct fid_ep *fid, const void *buf, size_t count, void *desc, void *result,
			void *result_desc, fi_addr_t group, enum fi_datatype datatype,
			uint64_t flags, void *context)
{
	return run(fid, FI_ALLTOALL, buf, count, result, group, 0, datatype, FI_NOOP, flags,
		   context);
}

static ssize_t allgather(struct fid_ep *fid, const void *buf, size_t count, void *desc,
			 void *result, void *result_desc, fi_addr_t group,
			 enum fi_datatype datatype, uint64_t flags, void *context)
{
	return run(fid, FI_ALLGATHER, buf, count, result, group, 0, datatype, FI_NOOP, flags,
		   context);
}

static ssize_t allreduce(struct fid_ep *fid, const void *buf, size_t count, void *desc,
			 void *result, void *result_desc, fi_addr_t group,
			 enum fi_datatype datatype, enum fi_op op, uint64_t flags, void *context)
{
	return run(fid, FI_ALLREDUCE, buf, count, result, group, 0, datatype, op, flags, context);
}

static ssize_t reduce_scatter(struct fid_ep *fid, const void *buf, size_t count, void *desc,
			      void *result, void *result_desc, fi_addr_t group,
			      enum fi_datatype datatype, enum fi_op op, uint64_t flags,
			      void *context)
{
	return run(fid, FI_REDUCE_SCATTER, buf, count, result, group, 0, datatype, op, flags,
		   context);
}

static ssize_t reduce(struct fid_ep *fid, const void *buf, size_t count, void *desc, void *result,
		      void *result_desc, fi_addr_t group, fi_addr_t root, enum fi_datatype datatype,
		      enum fi_op op, uint64_t flags, void *context)
{
	return run(fid, FI_REDUCE, buf, count, result, group, root, datatype, op, flags, context);
}

static ssize_t scatter(struct fid_ep *fid, const void *buf, size_t count, void *desc, void *result,
		       void *result_desc, fi_addr_t group, fi_addr_t root,
		       enum fi_datatype datatype, uint64_t flags, void *context)
{
	return run(fid, FI_SCATTER, buf, count, result, group, root, datatype, FI_NOOP, flags,
		   context);
}

static ssize_t gather(struct fid_ep *fid, const void *buf, size_t count, void *desc, void *result,
		      void *result_desc, fi_addr_t group, fi_addr_t root, enum fi_datatype datatype,
		      uint64_t flags, void *context)
{
	return run(fid, FI_GATHER, buf, count, result, group, root, datatype, FI_NOOP, flags,
		   context);
}

struct fi_ops_collective kf_collective_ops = {
	.size = sizeof(kf_collective_ops),
	.barrier = barrier,
	.broadcast = broadcast,
	.alltoall = alltoall,
	.allreduce = allreduce,
	.allgather = allgather,
	.reduce_scatter = reduce_scatter,
	.reduce = reduce,
	.scatter = scatter,
	.gather = gather,
	.msg = coll_msg,
	.barrier2 = barrier2,
};
