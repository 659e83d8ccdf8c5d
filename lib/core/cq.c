// SPDX-License-Identifier: MIT
/* Completion queues. Room for an event is taken at the post, so a completion cannot fail. */
#include <stdlib.h>

#include "core/wait.h"

#define FIRST_SIZE 4

int kcomm_cq_create(struct kcomm_ep *ep, struct kcomm_cq **cq)
{
	int err = cq ? kc_enter(ep) : kc_fail_null("cq");

	if (err)
		return err;
	*cq = calloc(1, sizeof(**cq));
	if (!*cq)
		return kc_leave(ep, kc_fail_errno("allocate a completion queue"));
	(*cq)->ep = ep;
	kc_list_append(&ep->cqs, &(*cq)->node);
	return kc_leave(ep, 0);
}

static void destroy(struct kcomm_cq *cq)
{
	kc_list_remove(&cq->node);
	free(cq->events);
	free(cq);
}

int kcomm_cq_destroy(struct kcomm_cq *cq)
{
	struct kcomm_ep *ep = cq ? cq->ep : NULL;
	int err = cq ? kc_enter(ep) : kc_fail_null("cq");

	if (err)
		return err;
	if (cq->pending)
		err = kc_fail(-EBUSY, "%zu operations are pending on this cq", cq->pending);
	else
		destroy(cq);
	return kc_leave(ep, err);
}

void kc_cq_free_all(struct kcomm_ep *ep)
{
	struct kcomm_cq *cq;

	kc_list_for_each(cq, &ep->cqs, node)
		destroy(cq);
}

int kc_cq_grow(struct kcomm_cq *cq)
{
	size_t size = kc_max(2 * cq->size, FIRST_SIZE);
	struct kcomm_event *events = reallocarray(NULL, size, sizeof(*events));

	if (!events)
		return kc_fail(-ENOMEM, "out of memory for %zu completions", size);
	for (size_t i = 0; i < cq->count; i++)
		events[i] = *kc_cq_event(cq, i);
	free(cq->events);
	cq->events = events;
	cq->size = size;
	cq->first = 0;
	return 0;
}

kc_inline int pop(struct kcomm_cq *cq, struct kcomm_event *events, size_t max)
{
	size_t count = kc_min(kc_min(max, cq->count), INT_MAX);

	for (size_t i = 0; i < count; i++)
		events[i] = *kc_cq_event(cq, i);
	cq->first += count;
	cq->count -= count;
	return (int)count;
}

static int check(const struct kcomm_cq *cq, const struct kcomm_event *events, size_t max)
{
	if (!cq)
		return kc_fail_null("cq");
	return events || !max ? 0 : kc_fail_null("events");
}

static kc_noinline int pop_slow(struct kcomm_cq *cq, struct kcomm_event *events, size_t max)
{
	int err = check(cq, events, max);

	if (!err)
		err = kc_enter(cq->ep);
	return err ? err : kc_leave(cq->ep, pop(cq, events, max));
}

int kcomm_cq_pop(struct kcomm_cq *cq, struct kcomm_event *events, size_t max)
{
	if (unlikely(!cq || !events || cq->ep->mode))
		return pop_slow(cq, events, max);
	return cq->count ? pop(cq, events, max) : 0;
}

static bool has_events(void *cq)
{
	return ((struct kcomm_cq *)cq)->count;
}

int kcomm_cq_wait(struct kcomm_cq *cq, struct kcomm_event *events, size_t max, int64_t timeout_ns)
{
	int err = check(cq, events, max);

	if (!err)
		err = kc_enter_to_wait(cq->ep);
	if (err)
		return err;
	if (max && !cq->count) {
		struct kc_waiter waiter = { .timeout_ns = timeout_ns, .interruptible = true };

		err = kc_wait_until(cq->ep, &waiter, has_events, cq);
	}
	return kc_leave(cq->ep, err ? err : pop(cq, events, max));
}
