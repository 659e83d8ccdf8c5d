/* SPDX-License-Identifier: MIT */
/* The one loop in which every call waits: poll, then yield, then sleep. */
#ifndef KC_CORE_WAIT_H
#define KC_CORE_WAIT_H

#include "core/progress.h"

#define KC_PATIENCE 128
#define KC_BRIEF_YIELDS 8

/* The caller sets the first four, and may use one waiter for several waits in a row. */
struct kc_waiter {
	int64_t timeout_ns;
	bool interruptible;
	struct kc_req *reqs; /* if it waits for any one of some requests */
	size_t count;

	int64_t deadline_ns; /* 0 until it is needed */
	int64_t idle_ns; /* since when nothing has happened, or 0 */
	int64_t look_ns; /* when to look at sockets, and for others who want this core */
	uint64_t events;
};

/* Between polls. Returns 0 to go on, -ETIMEDOUT or -EINTR. */
int kc_wait_step(struct kcomm_ep *ep, struct kc_waiter *waiter);

kc_inline bool kc_is_crowded(const struct kcomm_ep *ep)
{
	return ep->patience == 1;
}

/* Lets others have a crowded core. False where the wait should sleep instead. */
bool kc_yield_turn(struct kcomm_ep *ep);

/* Between looks at a word in shared memory, before a proper wait. False once that is due. */
kc_inline bool kc_linger(struct kcomm_ep *ep, unsigned looks)
{
	if (kc_is_crowded(ep))
		return looks < KC_BRIEF_YIELDS && kc_yield_turn(ep);
	kc_cpu_relax();
	return looks < KC_PATIENCE;
}

/* Progresses until is_ready(arg), which is called with the lock held. */
kc_inline int kc_wait_until(struct kcomm_ep *ep, struct kc_waiter *waiter, bool (*is_ready)(void *),
			    void *arg)
{
	unsigned polls = waiter->timeout_ns > 0 ? ep->patience : 1;

	ep->user_waits++;
	for (;;) {
		int err;

		kc_poll(ep);
		if (is_ready(arg))
			return 0;
		if (likely(--polls && !(kc_load(&ep->lock.wanted) | ep->lock.shy)))
			continue;
		err = kc_wait_step(ep, waiter);
		if (is_ready(arg))
			return 0;
		if (err)
			return err;
		polls = ep->patience;
	}
}

kc_inline bool kc_req_is_over(void *req)
{
	return !kc_req_pending(req);
}

/* Returns the status.error of a request that is over, and makes it idle. */
kc_inline int kc_req_collect(struct kcomm_ep *ep, struct kc_req *req)
{
	req->state = KC_IDLE;
	return likely(!req->status.error) ? 0 : kc_explain(ep, &req->status);
}

/* For calls that post and wait, which nothing interrupts. */
kc_inline int kc_wait_posted(struct kcomm_ep *ep, struct kc_req *req)
{
	if (kc_req_pending(req)) {
		struct kc_waiter waiter = { .timeout_ns = KCOMM_FOREVER, .reqs = req, .count = 1 };

		kc_wait_until(ep, &waiter, kc_req_is_over, req);
	}
	kc_send_batched(ep);
	return kc_req_collect(ep, req);
}

/* sleep.c */
int kc_sleep_open(struct kcomm_ep *ep);
void kc_sleep_close(struct kcomm_ep *ep);
/* Sleeps until something may have happened, or the deadline. It may return at once. */
void kc_sleep(struct kcomm_ep *ep, const struct kc_waiter *waiter);
/* Waits on the descriptor, and ends the arrangements for sleep. */
void kc_awake(struct kcomm_ep *ep, int timeout_ms);

/* lock.c: what a thread-safe endpoint does around a blocking call */
void kc_lock_release(struct kcomm_ep *ep);
void kc_lock_resume(struct kcomm_ep *ep);
/* Sleeps while another thread does so on the descriptor. */
void kc_lock_follow(struct kcomm_ep *ep, int64_t deadline_ns);

#endif
