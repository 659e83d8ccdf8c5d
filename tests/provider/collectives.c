// SPDX-License-Identifier: MIT
/* Sets, groups and collectives. Members go in the order C, A, B, so no rank is its address. */
#include "support.h"

static const int rank_of[SIDES] = { [A] = 1, [B] = 2, [C] = 0 };
static struct fid_av_set *sets[SIDES];
static struct fid_mc *groups[SIDES];
static int in[SIDES][SIDES], out[SIDES][SIDES];

static void join(int i)
{
	struct fi_av_set_attr only_c = { .start_addr = C, .end_addr = C, .stride = 1 };
	struct fid_av_set *all;
	struct fi_eq_entry entry;
	uint32_t event;
	fi_addr_t addr;

	OK(fi_av_set(sides[i].av, &only_c, &sets[i], NULL));
	OK(fi_av_set(sides[i].av, &(struct fi_av_set_attr){ .flags = FI_UNIVERSE }, &all, NULL));
	OK(fi_av_set_union(sets[i], all));
	OK(fi_close(&all->fid));
	OK(fi_av_set_addr(sets[i], &addr));
	OK(fi_join_collective(sides[i].ep, addr, sets[i], 0, &groups[i], &sides[i]));
	EQ(fi_eq_sread(sides[i].eq, &event, &entry, sizeof(entry), -1, 0), sizeof(entry));
	CU_ASSERT(event == FI_JOIN_COMPLETE && entry.context == &sides[i]);
}

static ssize_t post(int i, enum fi_collective_op kind)
{
	struct fid_ep *ep = sides[i].ep;
	fi_addr_t group = fi_mc_addr(groups[i]);

	switch (kind) {
	case FI_BARRIER:
		return fi_barrier(ep, group, NULL);
	case FI_BROADCAST:
		memcpy(out[i], in[i], sizeof(int));
		return fi_broadcast(ep, out[i], 1, NULL, group, B, FI_INT32, 0, NULL);
	case FI_ALLTOALL:
		return fi_alltoall(ep, in[i], 1, NULL, out[i], NULL, group, FI_INT32, 0, NULL);
	case FI_ALLREDUCE:
		return fi_allreduce(ep, in[i], 2, NULL, out[i], NULL, group, FI_INT32, FI_SUM, 0,
				    NULL);
	case FI_ALLGATHER:
		return fi_allgather(ep, in[i], 1, NULL, out[i], NULL, group, FI_INT32, 0, NULL);
	case FI_REDUCE_SCATTER:
		return fi_reduce_scatter(ep, in[i], 1, NULL, out[i], NULL, group, FI_INT32, FI_MAX,
					 0, NULL);
	case FI_REDUCE:
		return fi_reduce(ep, in[i], 1, NULL, out[i], NULL, group, B, FI_INT32, FI_PROD, 0,
				 NULL);
	case FI_SCATTER:
		return fi_scatter(ep, in[i], 1, NULL, out[i], NULL, group, B, FI_INT32, 0, NULL);
	default:
		return fi_gather(ep, in[i], 1, NULL, out[i], NULL, group, B, FI_INT32, 0, NULL);
	}
}

TEST(collectives, each_kind)
{
	/* Rank r gives 10 r + 1, 10 r + 2 and 10 r + 3. These are what A and B then have. */
	static const int want[][2][SIDES] = {
		[FI_BROADCAST] = { { 21 }, { 21 } },
		[FI_ALLTOALL] = { { 2, 12, 22 }, { 3, 13, 23 } },
		[FI_ALLREDUCE] = { { 33, 36 }, { 33, 36 } },
		[FI_ALLGATHER] = { { 1, 11, 21 }, { 1, 11, 21 } },
		[FI_REDUCE_SCATTER] = { { 22 }, { 23 } },
		[FI_REDUCE] = { { 0 }, { 231 } },
		[FI_SCATTER] = { { 22 }, { 23 } },
		[FI_GATHER] = { { 0 }, { 1, 11, 21 } },
	};

	open_sides((struct wishes){ 0 });
	for (int i = 0; i < SIDES; i++) {
		join(i);
		for (int at = 0; at < SIDES; at++)
			in[i][at] = 10 * rank_of[i] + at + 1;
	}
	for (enum fi_collective_op kind = FI_BARRIER; kind <= FI_GATHER; kind++) {
		memset(out, 0, sizeof(out));
		for (int i = 0; i < SIDES; i++)
			OK(post(i, kind));
		for (int i = 0; i < SIDES; i++)
			EQ(expect(sides[i].tx, NULL).flags, FI_COLLECTIVE);
		OK(memcmp(out, want[kind], sizeof(want[kind])));
	}
	EQ(fi_close(&a->ep->fid), -FI_EBUSY);
	OK(fi_close(&groups[A]->fid));
}

TEST(collectives, refuse_what_they_lack)
{
	struct fi_collective_attr attr = { .op = FI_SUM, .datatype = FI_INT8 };

	open_sides((struct wishes){ 0 });
	join(A);
	OK(fi_query_collective(a->domain, FI_ALLREDUCE, &attr, 0));
	EQ(attr.datatype_attr.size, 1);
	attr.op = FI_LXOR;
	EQ(fi_query_collective(a->domain, FI_ALLREDUCE, &attr, 0), -FI_EOPNOTSUPP);
	EQ(fi_allreduce(a->ep, in, 1, NULL, out, NULL, fi_mc_addr(groups[A]), FI_FLOAT, FI_BOR, 0,
			NULL),
	   -FI_EOPNOTSUPP);
	EQ(fi_barrier(a->ep, B, NULL), -FI_EINVAL);
	EQ(fi_av_set_insert(sets[A], B), -FI_EINVAL);
	OK(fi_av_set_remove(sets[A], B));
	OK(fi_av_set_insert(sets[A], B));
}
