// SPDX-License-Identifier: MIT
/* Keeps a domain's ops, and turns kcomm's events into their completions. */
#include "op.h"

#include <stdlib.h>

#define SLAB_OPS 128
#define BATCH 32

/* Pending ops are on no list, which posting would pay for. Cancelling looks through these. */
struct kf_slab {
	struct kf_slab *next;
	struct kf_op ops[SLAB_OPS];
};

bool kf_ops_grow(struct kf_domain *domain)
{
	struct kf_slab *slab = calloc(1, sizeof(*slab));

	if (!slab)
		return false;
	slab->next = domain->slabs;
	domain->slabs = slab;
	for (size_t i = SLAB_OPS; i--;)
		kf_op_free(domain, &slab->ops[i]);
	return true;
}

void kf_ops_release(struct kf_domain *domain)
{
	while (domain->slabs) {
		struct kf_slab *slab = domain->slabs;

		domain->slabs = slab->next;
		free(slab);
	}
}

/* Visits an endpoint's pending ops until visit returns true, and returns whether it did. */
static bool each_op(struct kf_ep *ep, bool (*visit)(struct kf_op *op, void *arg), void *arg)
{
	for (struct kf_slab *slab = ep->domain->slabs; slab; slab = slab->next)
		for (size_t i = 0; i < SLAB_OPS; i++)
			if (slab->ops[i].ep == ep && visit(&slab->ops[i], arg))
				return true;
	return false;
}

static bool cancel_if_named(struct kf_op *op, void *context)
{
	return op->context == context && !kcomm_cancel(op->ep->core, &op->req);
}

int kf_ops_cancel(struct kf_ep *ep, void *context)
{
	if (!context)
		return kf_fail(-FI_EINVAL, "only an operation with a context can be cancelled");
	return each_op(ep, cancel_if_named, context) ? 0 : -FI_ENOENT;
}

/* What was injected counts as sent, so it is left to go out. */
static bool withdraw(struct kf_op *op, void *unused)
{
	if (op->flags & FI_COMPLETION)
		kcomm_cancel(op->ep->core, &op->req);
	return false;
}

static bool drop(struct kf_op *op, void *unused)
{
	kf_op_free(op->ep->domain, op);
	return false;
}

void kf_ops_abandon(struct kf_ep *ep)
{
	int err;

	each_op(ep, withdraw, NULL);
	err = kcomm_finalize(ep->core);
	if (err)
		kf_fail_core(err);
	each_op(ep, drop, NULL);
}

void kf_overrun(const struct kf_sink *sink)
{
	kf_fail(-FI_ENOMEM, "out of memory for a completion");
	kf_count(sink->counter, true);
	if (!sink->cq)
		return;
	sink->cq->overrun = true;
	if (sink->cq->watch.armed)
		kf_watch_rouse(&sink->cq->watch);
}

void kf_ep_progress(struct kf_ep *ep)
{
	struct kcomm_event events[BATCH];
	bool more;

	kcomm_progress(ep->core);
	do {
		int count = kcomm_cq_pop(ep->events, events, BATCH);

		more = count == BATCH;
		for (int i = 0; i < count; i++) {
			struct kf_op *op = events[i].context;

			if (likely(!op->finish)) {
				kf_op_complete(op);
				continue;
			}
			op->finish(op, &events[i]);
			more = true; /* it may have posted */
		}
	} while (more);
}
