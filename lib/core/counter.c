// SPDX-License-Identifier: MIT
/* Counters of completions. Their counts are read without the lock. */
#include <stdlib.h>

#include "core/wait.h"

int kcomm_counter_create(struct kcomm_ep *ep, struct kcomm_counter **counter)
{
	int err = counter ? kc_enter(ep) : kc_fail_null("counter");

	if (err)
		return err;
	*counter = calloc(1, sizeof(**counter));
	if (!*counter)
		return kc_leave(ep, kc_fail_errno("allocate a counter"));
	(*counter)->ep = ep;
	kc_list_append(&ep->counters, &(*counter)->node);
	return kc_leave(ep, 0);
}

int kcomm_counter_destroy(struct kcomm_counter *counter)
{
	struct kcomm_ep *ep = counter ? counter->ep : NULL;
	int err = counter ? kc_enter(ep) : kc_fail_null("counter");

	if (err)
		return err;
	if (counter->pending)
		return kc_leave(ep, kc_fail(-EBUSY, "%zu operations are pending on this counter",
					    counter->pending));
	kc_list_remove(&counter->node);
	free(counter);
	return kc_leave(ep, 0);
}

void kc_counter_free_all(struct kcomm_ep *ep)
{
	struct kcomm_counter *counter;

	kc_list_for_each(counter, &ep->counters, node)
		free(counter);
}

uint64_t kcomm_counter_read(const struct kcomm_counter *counter)
{
	return counter ? kc_load_acquire(&counter->count) : 0;
}

uint64_t kcomm_counter_errors(const struct kcomm_counter *counter)
{
	return counter ? kc_load_acquire(&counter->errors) : 0;
}

void kc_counter_note_failure(struct kcomm_counter *counter, const struct kcomm_status *status)
{
	kc_store_release(&counter->errors, counter->errors + 1);
	if (!counter->failure.error)
		counter->failure = *status;
}

void kc_counter_count(struct kcomm_counter *counter)
{
	counter->pending--;
	kc_store_release(&counter->count, counter->count + 1);
}

int kcomm_counter_add(struct kcomm_counter *counter, uint64_t amount)
{
	int err = counter ? kc_enter(counter->ep) : kc_fail_null("counter");

	if (err)
		return err;
	kc_store_release(&counter->count, counter->count + amount);
	counter->ep->events++;
	return kc_leave(counter->ep, 0);
}

struct goal {
	struct kcomm_counter *counter;
	uint64_t threshold;
};

static bool is_reached(void *arg)
{
	struct goal *goal = arg;

	return goal->counter->count >= goal->threshold || goal->counter->failure.error;
}

int kcomm_counter_wait(struct kcomm_counter *counter, uint64_t threshold, int64_t timeout_ns)
{
	struct kc_waiter waiter = { .timeout_ns = timeout_ns, .interruptible = true };
	struct goal goal = { counter, threshold };
	int err = counter ? kc_enter_to_wait(counter->ep) : kc_fail_null("counter");

	if (err)
		return err;
	if (!is_reached(&goal))
		err = kc_wait_until(counter->ep, &waiter, is_reached, &goal);
	if (!err && counter->failure.error) {
		err = kc_explain(counter->ep, &counter->failure);
		counter->failure.error = 0;
	}
	return kc_leave(counter->ep, err);
}
