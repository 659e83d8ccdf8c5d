// SPDX-License-Identifier: MIT
/*
 * Stands between the library and libibverbs, and turns Soft-RoCE into a small adapter that
 * forgives nothing.
 */
#include <dlfcn.h>

#include "verbs.h"

#define REAL(name) ((__typeof__(name) *)dlvsym(RTLD_NEXT, #name, "IBVERBS_1.1"))
#define QUEUES 64
#define DEPTH_MAX 256

static struct limits limits;
static struct ibv_context_ops real_ops;
static __typeof__(((struct verbs_context *)NULL)->query_port) real_query_port;

static struct queue {
	uint32_t number;
	uint64_t posted;
	uint64_t completed;
	uint64_t ids[DEPTH_MAX];
} queues[QUEUES];
static size_t queue_count;

struct ibv_qp *last_qp;

void limit_adapter(const struct limits *wanted)
{
	GE(DEPTH_MAX, wanted->send_depth);
	limits = *wanted;
}

static struct queue *queue_of(uint32_t number)
{
	for (size_t i = queue_count; i--;)
		if (queues[i].number == number)
			return &queues[i];
	fail("there is no queue pair %u", number);
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct queue *queue = queue_of(qp->qp_num);

	CHECK(!wr->next);
	GE(1, wr->num_sge);
	if (wr->num_sge) {
		LT(0, wr->sg_list->length);
		GE(wr->send_flags & IBV_SEND_INLINE ? limits.inline_len : limits.message_len,
		   wr->sg_list->length);
	}
	LT(queue->posted - queue->completed, limits.send_depth);
	queue->ids[queue->posted++ % DEPTH_MAX] = wr->wr_id;
	last_qp = qp;
	return real_ops.post_send(qp, wr, bad);
}

/* An entry of a send queue is free only once it, or a later one, has been seen to complete. */
static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *completions)
{
	int count = real_ops.poll_cq(cq, room, completions);

	for (struct ibv_wc *wc = completions; wc < completions + count; wc++) {
		struct queue *queue = queue_of(wc->qp_num);

		for (uint64_t i = queue->completed; i < queue->posted; i++)
			if (queue->ids[i % DEPTH_MAX] == wc->wr_id)
				queue->completed = i + 1;
	}
	return count;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		      size_t len)
{
	int error = real_query_port(context, port, attr, len);

	attr->max_msg_sz = limits.message_len;
	return error;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = REAL(ibv_open_device)(device);

	if (context && limits.send_depth) {
		real_ops = context->ops;
		context->ops.post_send = post_send;
		context->ops.poll_cq = poll_cq;
		real_query_port = verbs_get_ctx(context)->query_port;
		verbs_get_ctx(context)->query_port = query_port;
	}
	return context;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	int error = REAL(ibv_query_device)(context, attr);

	if (limits.send_depth) {
		attr->max_qp_wr = limits.send_depth;
		attr->max_srq_wr = limits.receive_depth;
		attr->max_cqe = limits.completions;
		attr->max_qp_rd_atom = attr->max_qp_init_rd_atom = 1;
	}
	return error;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp *qp;

	if (!limits.send_depth)
		return REAL(ibv_create_qp)(pd, attr);
	GE(limits.send_depth, attr->cap.max_send_wr);
	if (attr->cap.max_inline_data > limits.inline_len) {
		errno = EINVAL;
		return NULL;
	}
	qp = REAL(ibv_create_qp)(pd, attr);
	CHECK(qp && queue_count < QUEUES);
	queues[queue_count++].number = qp->qp_num;
	return qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	if (limits.send_depth && mask & IBV_QP_MAX_QP_RD_ATOMIC)
		EQ(attr->max_rd_atomic, 1);
	if (limits.send_depth && mask & IBV_QP_MAX_DEST_RD_ATOMIC)
		EQ(attr->max_dest_rd_atomic, 1);
	return REAL(ibv_modify_qp)(qp, attr, mask);
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	if (limits.send_depth)
		GE(limits.receive_depth, attr->attr.max_wr);
	return REAL(ibv_create_srq)(pd, attr);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *cq_context,
			     struct ibv_comp_channel *channel, int vector)
{
	if (limits.send_depth)
		GE(limits.completions, size);
	return REAL(ibv_create_cq)(context, size, cq_context, channel, vector);
}
