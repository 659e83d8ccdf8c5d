// SPDX-License-Identifier: MIT
/* Waiting for requests, and cancelling them. */
#include "core/wait.h"

#include "core/device.h"

bool kcomm_done(const struct kcomm_req *req)
{
	return !req || !kc_req_pending((const struct kc_req *)req);
}

static kc_noinline int wait_one(struct kcomm_ep *ep, struct kc_req *req, int64_t timeout_ns)
{
	int err = req ? kc_enter_to_wait(ep) : kc_fail_null("req");

	if (err)
		return err;
	if (kc_req_pending(req)) {
		struct kc_waiter waiter = {
			.timeout_ns = timeout_ns, .interruptible = true, .reqs = req, .count = 1
		};

		err = kc_wait_until(ep, &waiter, kc_req_is_over, req);
	}
	return kc_leave(ep, err ? err : kc_req_collect(ep, req));
}

int kcomm_wait(struct kcomm_ep *ep, struct kcomm_req *callers, int64_t timeout_ns)
{
	struct kc_req *req = kc_req_of(callers);

	if (likely(ep && req && !(ep->mode | ep->in_handler | ep->batched) &&
		   req->state == KC_DONE && !req->status.error)) {
		req->state = KC_IDLE;
		return 0;
	}
	return wait_one(ep, req, timeout_ns);
}

static int enter_with(struct kcomm_ep *ep, const struct kcomm_req *reqs, size_t count)
{
	if (!reqs && count)
		return kc_fail_null("reqs");
	if (count > INT_MAX)
		return kc_fail(-EINVAL, "count is %zu; the most is %d", count, INT_MAX);
	return kc_enter_to_wait(ep);
}

int kcomm_waitall(struct kcomm_ep *ep, struct kcomm_req *callers, size_t count, int64_t timeout_ns)
{
	struct kc_waiter waiter = { .timeout_ns = timeout_ns, .interruptible = true, .count = 1 };
	struct kc_req *reqs = kc_req_of(callers), *failed = NULL;
	int err = enter_with(ep, callers, count);

	if (err)
		return err;
	for (size_t i = 0; i < count; i++) {
		if (likely(!kc_req_pending(&reqs[i])))
			continue;
		waiter.reqs = &reqs[i];
		err = kc_wait_until(ep, &waiter, kc_req_is_over, &reqs[i]);
		if (err)
			return kc_leave(ep, err);
	}
	for (size_t i = count; i--;) {
		if (unlikely(reqs[i].state != KC_DONE))
			continue;
		if (unlikely(reqs[i].status.error))
			failed = &reqs[i];
		reqs[i].state = KC_IDLE;
	}
	return kc_leave(ep, failed ? kc_explain(ep, &failed->status) : 0);
}

struct search {
	struct kcomm_ep *ep;
	struct kc_req *reqs;
	size_t count;
	uint64_t events; /* as of the last pass */
	int found;
};

static bool find_done(struct search *search)
{
	bool pending = false;

	search->events = search->ep->events;
	for (size_t i = 0; i < search->count; i++) {
		if (search->reqs[i].state == KC_DONE) {
			search->found = (int)i;
			return true;
		}
		pending |= search->reqs[i].state != KC_IDLE;
	}
	search->found = -ENOENT;
	return !pending;
}

static bool any_is_over(void *arg)
{
	struct search *search = arg;

	return search->events != search->ep->events && find_done(search);
}

int kcomm_waitany(struct kcomm_ep *ep, struct kcomm_req *callers, size_t count, int64_t timeout_ns)
{
	struct kc_req *reqs = kc_req_of(callers);
	struct kc_waiter waiter = {
		.timeout_ns = timeout_ns, .interruptible = true, .reqs = reqs, .count = count
	};
	struct search search = { .ep = ep, .reqs = reqs, .count = count };
	int err = enter_with(ep, callers, count);

	if (err)
		return err;
	/* One peer may keep it busy for ever; the death of another must still be seen. */
	kc_tick(ep);
	if (ep->needs_service)
		kc_poll(ep);
	if (!find_done(&search))
		err = kc_wait_until(ep, &waiter, any_is_over, &search);
	if (err)
		return kc_leave(ep, err);
	if (search.found < 0)
		return kc_leave(ep, kc_fail(-ENOENT, "all %zu requests are idle", count));
	kc_req_collect(ep, &reqs[search.found]);
	return kc_leave(ep, search.found);
}

static int cancel(struct kcomm_ep *ep, struct kc_req *req)
{
	int err;

	if (req->state == KC_POSTED) {
		kc_recv_fail(ep, req, req->status.peer, -ECANCELED);
		return 0;
	}
	if (req->state == KC_ENDING && req->flags & KC_REQ_GATED) {
		kc_gate_cancel(ep, req->gate);
		return 0;
	}
	if (req->state == KC_ENDING && req->flags & (KC_REQ_WORK | KC_REQ_STAGED))
		return 0; /* its last bytes are arriving: at a multi-receive, or at a device */
	if (req->state == KC_ENDING && ep->upper.busy && ep->upper.ops->cancel(ep, req))
		return 0;
	if (req->state != KC_WORKING)
		return kc_fail(-ENOENT, "the request is not pending");
	err = kc_works_stock(&ep->works);
	if (!err)
		kc_send_cancel(ep, req->work);
	return err;
}

int kcomm_cancel(struct kcomm_ep *ep, struct kcomm_req *req)
{
	int err = req ? kc_enter(ep) : kc_fail_null("req");

	return err ? err : kc_leave(ep, cancel(ep, kc_req_of(req)));
}
