// SPDX-License-Identifier: MIT
/*
 * What a wait does when its polls find nothing.
 *
 * With a core to itself it spins, and makes its first system call only after FIRST_LOOK_NS.
 * If a yield then lets someone else run, the core is crowded, and it yields after every poll
 * until yields stop switching. If yields keep costing a whole time slice, the competitor is not a
 * rank that would give the core back, so it sleeps instead: a sleeper is run when woken.
 * It also yields while it waits for a device, whose driver's threads may need the core.
 */
#include <sched.h>
#include <sys/resource.h>

#include "core/credit.h"
#include "core/protocols.h"
#include "core/wait.h"
#include "util/clock.h"

#define FIRST_LOOK_NS (100 * KC_US)
#define SLICE_NS (1500 * KC_US)
#define NO_YIELD_MAX_NS (50 * KC_MS)
#define NO_YIELD_SPIN_NS (20 * KC_US)
#define LONG_YIELDS 3 /* among the last eight */
#define YIELDS_PER_COUNT 64 /* the scheduler may decline many in a row */

static void judge_crowding(struct kcomm_ep *ep)
{
	long yields = kc_is_crowded(ep) ? YIELDS_PER_COUNT : 1;
	struct rusage usage;
	long switches;

	getrusage(RUSAGE_THREAD, &usage);
	switches = usage.ru_nivcsw - ep->switches;
	ep->switches = usage.ru_nivcsw;
	ep->patience = switches > yields / 32 ? 1 : KC_PATIENCE;
}

static void yield(struct kcomm_ep *ep, int64_t before_ns)
{
	int64_t took_ns;

	ep->stats->yields++;
	kc_lock_release(ep);
	sched_yield();
	took_ns = kc_now_ns() - before_ns;
	kc_lock_resume(ep);
	ep->long_yields = ep->long_yields << 1 | (took_ns > SLICE_NS);
	if (took_ns > SLICE_NS && __builtin_popcount(ep->long_yields) >= LONG_YIELDS)
		ep->no_yield_until_ns = before_ns + (int64_t)kc_min(8 * took_ns, NO_YIELD_MAX_NS);
	if (kc_is_crowded(ep) ? ++ep->yields % YIELDS_PER_COUNT == 0 : took_ns > 2 * KC_US)
		judge_crowding(ep);
}

bool kc_yield_turn(struct kcomm_ep *ep)
{
	int64_t now = kc_now_ns();

	if (now < ep->no_yield_until_ns || !ep->settings.spin_ns)
		return false;
	yield(ep, now);
	return true;
}

static int reason_to_give_up(struct kcomm_ep *ep, const struct kc_req *req)
{
	if (req->state != KC_POSTED)
		return 0;
	if (ep->shortage)
		return ep->shortage;
	return !(ep->mode & KC_SHARED) && kc_credit_blocks(ep, req) ? -ENOBUFS : 0;
}

/* Fails a receive that is awaited for ever, if no message can reach it. */
static bool give_up(struct kcomm_ep *ep, const struct kc_waiter *waiter)
{
	struct kc_req *stuck = NULL;
	int error = 0;

	if (waiter->timeout_ns != KCOMM_FOREVER || (kc_list_empty(&ep->holding) && !ep->shortage))
		return false;
	for (size_t i = waiter->count; i--;) {
		if (!kc_req_pending(&waiter->reqs[i]))
			continue;
		stuck = &waiter->reqs[i];
		error = reason_to_give_up(ep, stuck);
		if (!error)
			return false;
	}
	if (stuck)
		kc_recv_fail(ep, stuck, stuck->status.peer, error);
	return stuck;
}

static void idle(struct kcomm_ep *ep, struct kc_waiter *waiter, int64_t now)
{
	bool may_yield = now >= ep->no_yield_until_ns;
	int64_t spin_ns = ep->settings.spin_ns, idle_ns = now - waiter->idle_ns;

	if (!kc_list_empty(&ep->filling) && kc_fill_rescue(ep, now, false))
		return;
	if (idle_ns >= spin_ns || (!may_yield && idle_ns >= NO_YIELD_SPIN_NS)) {
		if (!give_up(ep, waiter))
			kc_sleep(ep, waiter);
	} else if (now >= waiter->look_ns) {
		waiter->look_ns = now + 2 * idle_ns;
		kc_request_service(ep);
		yield(ep, now);
	} else if ((kc_is_crowded(ep) || ep->devices.news.awaited) && may_yield) {
		yield(ep, now);
	} else {
		kc_cpu_relax();
	}
}

/* A test is the caller's only way in, so it keeps the clock and the slow peers in view. */
static int end_test(struct kcomm_ep *ep)
{
	kc_tick(ep);
	if (ep->chores)
		kc_poll(ep);
	if (!kc_list_empty(&ep->filling))
		kc_fill_rescue(ep, kc_now_ns(), false);
	return kc_fail(-ETIMEDOUT, "not complete yet");
}

int kc_wait_step(struct kcomm_ep *ep, struct kc_waiter *waiter)
{
	bool overtaken;
	int64_t now;

	if (waiter->timeout_ns <= 0)
		return end_test(ep);
	/* First: while the lock is away, another thread may take kcomm_wake()'s event. */
	overtaken =
		ep->mode & KC_SHARED && kc_give_way(ep, waiter->count == 1 ? waiter->reqs : NULL);
	if (waiter->interruptible && kc_load(&ep->woken) && kc_exchange(&ep->woken, false))
		return kc_fail(-EINTR, "the wait was interrupted by kcomm_wake()");
	now = kc_now_ns();
	if (!waiter->deadline_ns &&
	    __builtin_add_overflow(now, waiter->timeout_ns, &waiter->deadline_ns))
		waiter->deadline_ns = KCOMM_FOREVER;
	if (now >= waiter->deadline_ns)
		return kc_fail(-ETIMEDOUT, "not complete after %g s",
			       (double)waiter->timeout_ns / KC_SECOND);
	if (overtaken)
		return 0;
	if (!waiter->idle_ns || waiter->events != ep->events) {
		bool first = !waiter->idle_ns;

		waiter->events = ep->events;
		waiter->idle_ns = now;
		waiter->look_ns = now + FIRST_LOOK_NS;
		if (!first)
			return 0;
	}
	idle(ep, waiter, now);
	return 0;
}
