// SPDX-License-Identifier: MIT
/* A link's queue pair, from its making to its end. */
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "transport/verbs/verbs.h"
#include "util/clock.h"

/* 0.64 ms between tries at a peer that has no receive posted. The default is 655 ms. */
#define RNR_TIMER 12
#define LAST_RECEIVE_NS (100 * KC_MS)
#define NAP_MAX_NS (2 * KC_MS)

struct kc_verbs_link *kc_verbs_link_new(struct kc_verbs *verbs, enum kc_verbs_state state)
{
	struct kc_verbs_link *link =
		calloc(1, sizeof(*link) + verbs->adapter.depth * sizeof(link->requests[0]));

	if (!link)
		return NULL;
	link->verbs = verbs;
	link->state = state;
	kc_list_init(&link->transfers);
	kc_list_init(&link->moving);
	kc_list_init(&link->due);
	kc_list_append(&verbs->links, &link->node);
	return link;
}

/* No query tells how much an adapter takes inline: it refuses a queue pair that asks too much. */
static struct ibv_qp *create_qp(struct kc_verbs_adapter *adapter, uint32_t *inline_len)
{
	for (*inline_len = adapter->inline_len;; *inline_len /= 2) {
		struct ibv_qp_init_attr attr = {
			.send_cq = adapter->cq,
			.recv_cq = adapter->cq,
			.srq = adapter->srq,
			.cap = { .max_send_wr = adapter->depth,
				 .max_send_sge = 1,
				 .max_inline_data = *inline_len },
			.qp_type = IBV_QPT_RC,
		};
		struct ibv_qp *qp = ibv_create_qp(adapter->pd, &attr);

		if (qp)
			adapter->inline_len = *inline_len;
		if (qp || !*inline_len)
			return qp;
	}
}

int kc_verbs_link_make_qp(struct kc_verbs_link *link)
{
	struct kc_verbs *verbs = link->verbs;
	int error = kc_verbs_adapter_grow(verbs);

	if (error)
		return error;
	link->qp = create_qp(&verbs->adapter, &link->inline_len);
	if (!link->qp)
		return errno;
	link->qp->qp_context = link;
	link->number = link->qp->qp_num;
	HASH_ADD(hh, verbs->by_number, number, sizeof(link->number), link);
	if (link->hh.tbl)
		return 0;
	ibv_destroy_qp(link->qp);
	link->qp = NULL;
	return ENOMEM;
}

/* An adapter waits 4.096 us << this for an answer. All its tries get half of the link's timeout. */
static uint8_t ack_timeout(const struct kc_verbs *verbs)
{
	int64_t each_ns =
		verbs->transport.config.settings->link_timeout_ns / 2 / (KC_VERBS_RETRIES + 1);

	return kc_min(63 - __builtin_clzll(each_ns / 4096), 31);
}

int kc_verbs_link_start(struct kc_verbs_link *link)
{
	static const enum ibv_qp_state steps[] = { IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS };
	const struct ibv_device_attr *limits = &link->verbs->adapter.limits;
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(steps) && !error; i++) {
		struct ibv_qp_attr attr = { .qp_state = steps[i] };
		int mask;

		if (rdma_init_qp_attr(link->id, &attr, &mask))
			return errno;
		attr.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
		attr.max_dest_rd_atomic = kc_min(attr.max_dest_rd_atomic, limits->max_qp_rd_atom);
		attr.max_rd_atomic = kc_min(attr.max_rd_atomic, limits->max_qp_init_rd_atom);
		attr.min_rnr_timer = RNR_TIMER;
		attr.timeout = ack_timeout(link->verbs);
		error = ibv_modify_qp(link->qp, &attr, mask);
	}
	return error;
}

void kc_verbs_link_open(struct kc_verbs_link *link)
{
	link->state = KC_VERBS_OPEN;
	link->conn->conn.used = true;
	link->verbs->stats->verbs_links++;
}

void kc_verbs_link_mark_due(struct kc_verbs_link *link)
{
	kc_list_include(&link->verbs->due, &link->due);
	kc_verbs_upcall(link->verbs, recall, 0);
}

void kc_verbs_link_fail(struct kc_verbs_link *link, const char *format, ...)
{
	va_list args;

	if (*link->cause)
		return;
	va_start(args, format);
	vsnprintf(link->cause, sizeof(link->cause), format, args);
	va_end(args);
	kc_verbs_link_mark_due(link);
}

/* A receive that is half filled comes back only if its queue pair is still there to flush it. */
static void await_last_receive(struct kc_verbs_link *link)
{
	struct pollfd events = { .fd = link->verbs->adapter.context->async_fd, .events = POLLIN };
	int64_t left_ns = LAST_RECEIVE_NS, end_ns = kc_now_ns() + left_ns;

	/* A signal must not end the wait. */
	for (; !link->drained && left_ns > 0; left_ns = end_ns - kc_now_ns()) {
		if (poll(&events, 1, (int)(left_ns / KC_MS) + 1) > 0 && events.revents != POLLIN)
			return;
		kc_verbs_adapter_hear(link->verbs);
	}
}

void kc_verbs_link_stop(struct kc_verbs_link *link)
{
	struct kc_verbs *verbs = link->verbs;
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	kc_verbs_link_fail(link, "it was closed here");
	if (!link->qp)
		return;
	/* An unanswered call's is still in RESET, from which there is no way to ERR. */
	if (link->qp->state != IBV_QPS_RESET && !ibv_modify_qp(link->qp, &attr, IBV_QP_STATE) &&
	    link->state == KC_VERBS_OPEN && !link->orderly)
		await_last_receive(link);
	/* Some drivers discard a queue pair's completions with it, and others leave them. */
	kc_verbs_reap_all(verbs);
	ibv_destroy_qp(link->qp);
	link->qp = NULL;
	kc_verbs_reap_all(verbs);
	HASH_DELETE(hh, verbs->by_number, link);
	kc_verbs_disown(link, NULL);
	kc_verbs_retire(link, link->posted, false);
	kc_verbs_upcall(verbs, stirred);
}

void kc_verbs_link_free(struct kc_verbs_link *link)
{
	kc_verbs_link_stop(link);
	if (link->id)
		rdma_destroy_id(link->id);
	if (link->conn)
		*(link == link->conn->parked ? &link->conn->parked : &link->conn->link) = NULL;
	kc_list_remove(&link->moving);
	kc_list_remove(&link->due);
	kc_list_remove(&link->node);
	free(link);
}

bool kc_verbs_link_wait(struct kc_verbs_link *link, uint64_t count, int64_t timeout_ns)
{
	struct kc_verbs *verbs = link->verbs;
	int64_t start_ns = kc_now_ns(), waited_ns = 0;

	for (; link->retired < count && !*link->cause && waited_ns < timeout_ns;
	     waited_ns = kc_now_ns() - start_ns) {
		if (kc_verbs_reap(verbs))
			continue;
		/* The peer may be waiting just so, behind sends that find no receive here. */
		kc_verbs_spill(verbs);
		kc_verbs_answer(verbs);
		kc_nap((int64_t)kc_min(waited_ns / 2, NAP_MAX_NS));
	}
	kc_verbs_upcall(verbs, stirred);
	return link->retired >= count;
}
