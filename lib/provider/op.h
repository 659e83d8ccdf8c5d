/* SPDX-License-Identifier: MIT */
/* An op follows one operation from its post until its entry has been read. */
#ifndef KF_OP_H
#define KF_OP_H

#include "provider.h"

/* Takes each event of an op that needs more than kf_op_complete(). */
typedef void kf_finisher(struct kf_op *op, const struct kcomm_event *event);

struct kf_op {
	struct kcomm_req req; /* its status becomes the entry */
	struct kf_op *next; /* in a queue, or among the spare */
	struct kf_ep *ep; /* NULL unless it is pending */
	const struct kf_sink *sink;
	kf_finisher *finish;
	void *context;
	uint64_t flags; /* the entry's, and FI_COMPLETION if success is to make one */
	union {
		size_t room; /* a receive's */
		size_t parts; /* of a one-sided operation, not complete yet */
	};
	fi_addr_t source;
};

/* Adds spare ops. False if there is no memory. */
kf_cold bool kf_ops_grow(struct kf_domain *domain);
void kf_ops_release(struct kf_domain *domain);
/* Cancels one of the endpoint's operations that has this context. */
int kf_ops_cancel(struct kf_ep *ep, void *context);
/* Finalizes the endpoint's core, and drops its pending operations with no entry. */
void kf_ops_abandon(struct kf_ep *ep);
/* Advances an endpoint, and completes what is over. */
void kf_ep_progress(struct kf_ep *ep);

/* flags are the entry's, and may have FI_COMPLETION. NULL if there is no memory. */
kf_inline struct kf_op *kf_op_new(struct kf_ep *ep, unsigned sink, uint64_t flags, void *context)
{
	struct kf_domain *domain = ep->domain;
	struct kf_op *op;

	if (unlikely(!domain->spare) && !kf_ops_grow(domain))
		return NULL;
	op = domain->spare;
	domain->spare = op->next;
	op->ep = ep;
	op->sink = &ep->sinks[sink];
	op->finish = NULL;
	op->context = context;
	op->flags = flags | op->sink->implied;
	return op;
}

kf_inline void kf_op_free(struct kf_domain *domain, struct kf_op *op)
{
	op->ep = NULL;
	op->next = domain->spare;
	domain->spare = op;
}

/* Returns the result of a post, which frees the op if it failed. */
kf_inline int kf_op_posted(struct kf_op *op, int err)
{
	if (likely(!err))
		return 0;
	kf_op_free(op->ep->domain, op);
	return kf_fail_core(err);
}

kf_inline void kf_count(struct kf_counter *counter, bool failed)
{
	if (likely(!counter))
		return;
	++*(failed ? &counter->errors : &counter->count);
	if (unlikely(counter->watch.armed))
		kf_watch_rouse(&counter->watch);
}

/* Makes an op, whose status is set, an entry if it is to have one. */
kf_inline void kf_op_report(struct kf_op *op)
{
	const struct kcomm_status *status = &op->req.status;
	struct kf_cq *cq = op->sink->cq;
	struct kf_ep *ep = op->ep;

	if (unlikely(!cq) || !(op->flags & FI_COMPLETION || status->error)) {
		kf_op_free(ep->domain, op);
		return;
	}
	op->source = (size_t)status->peer < ep->link_count ? ep->links[status->peer].addr :
							     FI_ADDR_NOTAVAIL;
	op->ep = NULL;
	op->next = NULL;
	*cq->end = op;
	cq->end = &op->next;
	if (unlikely(cq->watch.armed))
		kf_watch_rouse(&cq->watch);
}

kf_inline void kf_op_complete(struct kf_op *op)
{
	kf_count(op->sink->counter, op->req.status.error);
	kf_op_report(op);
}

/* An entry was due, and there is no memory for it. */
kf_cold void kf_overrun(const struct kf_sink *sink);

kf_inline void kf_progress(const struct kf_watch *watch)
{
	for (size_t i = 0; i < watch->count; i++)
		kf_ep_progress(watch->eps[i]);
}

#endif
