// SPDX-License-Identifier: MIT
/* The short forms of the collectives. */
#include "core/ep.h"

#define RUN(group, ...) kcomm_coll_run(group, &(struct kcomm_coll){ __VA_ARGS__ })

int kcomm_barrier(struct kcomm_group *group)
{
	static const struct kcomm_coll barrier = { .kind = KCOMM_BARRIER };

	return kcomm_coll_run(group, &barrier);
}

int kcomm_broadcast(struct kcomm_group *group, void *buf, size_t len, int root)
{
	if (len && !buf)
		return kc_fail_null("buf");
	return RUN(group, .kind = KCOMM_BROADCAST, .in = buf, .out = buf, .count = len,
		   .root = root);
}

int kcomm_reduce(struct kcomm_group *group, const void *in, void *out, size_t count,
		 enum kcomm_type type, enum kcomm_reduction reduction, int root)
{
	return RUN(group, .kind = KCOMM_REDUCE, .in = in, .out = out, .count = count, .type = type,
		   .reduction = reduction, .root = root);
}

int kcomm_allreduce(struct kcomm_group *group, const void *in, void *out, size_t count,
		    enum kcomm_type type, enum kcomm_reduction reduction)
{
	return RUN(group, .kind = KCOMM_ALLREDUCE, .in = in, .out = out, .count = count,
		   .type = type, .reduction = reduction);
}

int kcomm_reduce_scatter(struct kcomm_group *group, const void *in, void *out, size_t count,
			 enum kcomm_type type, enum kcomm_reduction reduction)
{
	return RUN(group, .kind = KCOMM_REDUCE_SCATTER, .in = in, .out = out, .count = count,
		   .type = type, .reduction = reduction);
}

int kcomm_gather(struct kcomm_group *group, const void *in, void *out, size_t len, int root)
{
	return RUN(group, .kind = KCOMM_GATHER, .in = in, .out = out, .count = len, .root = root);
}

int kcomm_scatter(struct kcomm_group *group, const void *in, void *out, size_t len, int root)
{
	return RUN(group, .kind = KCOMM_SCATTER, .in = in, .out = out, .count = len, .root = root);
}

int kcomm_allgather(struct kcomm_group *group, const void *in, void *out, size_t len)
{
	return RUN(group, .kind = KCOMM_ALLGATHER, .in = in, .out = out, .count = len);
}

int kcomm_alltoall(struct kcomm_group *group, const void *in, void *out, size_t len)
{
	return RUN(group, .kind = KCOMM_ALLTOALL, .in = in, .out = out, .count = len);
}
