// SPDX-License-Identifier: MIT
/* NULL with a length of 0, and buffers of no bytes in any other shape, suit every operation. */
#include "job.h"

#define FORMS 4

static struct kcomm_op *emptied(struct kcomm_op *op, int form)
{
	static const struct iovec blanks[3];
	static const struct kcomm_tile none = { .size = 8, .dims = 2, .count = { 3, 0 } };

	op->iov = form == 1 || form == 2 ? blanks : NULL;
	op->len = form == 2 ? COUNT(blanks) : 0;
	op->tile = form == 3 ? &none : NULL;
	return op;
}

CASE(messages, .ranks = { 2, 1 })
{
	static const unsigned flags[] = { 0, KCOMM_SYNC, KCOMM_DELIVERY, KCOMM_INJECT };
	struct kcomm_req req;

	for (int i = 0; i < FORMS * FORMS * (int)COUNT(flags); i++) {
		struct kcomm_op *send = OP(SEND, .peer = next, .data = i,
					   .flags = KCOMM_DATA | flags[i / FORMS / FORMS]);
		struct kcomm_status status;

		OK(kcomm_post(ep, emptied(send, i % FORMS), &req));
		status = complete(emptied(OP(RECV, .peer = prev), i / FORMS % FORMS));
		EQ(status.len, 0);
		EQ(status.data, i);
		WAIT(&req);
	}
}

static void count_am(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	EQ(am->len + am->header_len, 0);
	++*(int *)context;
}

CASE(active_messages, .ranks = { 2, 1 })
{
	static int handled;

	OK(kcomm_am_register(ep, 0, count_am, &handled));
	OK(kcomm_am_inject(ep, next, 0, NULL, 0));
	for (int form = 0; form < FORMS; form++)
		OK(perform(emptied(OP(AM, .peer = next), form)));
	PROGRESS_UNTIL(handled == 1 + FORMS);
}

CASE(one_sided, .ranks = { 2, 1 }, .variants = PATHS)
{
	struct region region = share_region(0, 8, READ_WRITE);
	struct kcomm_req reqs[2];

	OK(kcomm_put(ep, &region.key, 0, NULL, 0, &reqs[0]));
	OK(kcomm_get(ep, &region.key, 8, NULL, 0, &reqs[1]));
	WAITALL(reqs, 2);
	for (int form = 0; form < FORMS; form++) {
		OK(perform(emptied(OP(GET, .key = &region.key), form)));
		OK(perform(emptied(OP(PUT, .key = &region.key, .flags = KCOMM_NOTIFY), form)));
	}
	for (int i = 0; rank == 0 && i < ranks * FORMS; i++)
		EQ(complete(OP(RECV, .peer = i % ranks)).flags, KCOMM_NOTIFY);
	if (rank == 0)
		check_poison(region.memory, 8);
}

CASE(collectives, .ranks = { 3, 1 })
{
	struct kcomm_group *world = kcomm_world(ep);

	OK(kcomm_broadcast(world, NULL, 0, 0));
	OK(kcomm_reduce(world, NULL, NULL, 0, KCOMM_F64, KCOMM_SUM, 0));
	OK(kcomm_allreduce(world, NULL, NULL, 0, KCOMM_F64, KCOMM_SUM));
	OK(kcomm_reduce_scatter(world, NULL, NULL, 0, KCOMM_F64, KCOMM_SUM));
	OK(kcomm_gather(world, NULL, NULL, 0, 0));
	OK(kcomm_scatter(world, NULL, NULL, 0, 0));
	OK(kcomm_allgather(world, NULL, NULL, 0));
	OK(kcomm_alltoall(world, NULL, NULL, 0));
	OK(kcomm_barrier(world));
}

CASE(waits, .ranks = { 1 })
{
	WAITALL(NULL, 0);
	EQ(kcomm_waitany(ep, NULL, 0, FOREVER), -ENOENT);
	EQ(kcomm_cq_pop(new_cq(), NULL, 0), 0);
}
