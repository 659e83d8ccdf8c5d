// SPDX-License-Identifier: MIT
/*
 * The way into an endpoint that is thread-safe or forked.
 *
 * One lock guards a thread-safe endpoint. A waiter polls with it held, hands it over as soon
 * as another thread asks, and stays away while others use it and nothing completes. Asking
 * costs several journeys of a line, so for a few turns after that it lets go unasked. Nobody
 * sleeps with it, so it is given up by a plain store, and those who want it poll.
 *
 * Of the threads that sleep in a wait, the leader does so on the descriptor and the followers
 * on a futex. Whoever changes anything wakes them all, to look at their own requests.
 */
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/wait.h"
#include "util/clock.h"

#define SPINS 128
#define YIELDS 32
#define NAP_NS (50 * KC_US)
#define AWAY_PAUSES 16 /* the longest gap between looks: each takes the line from a sender */
#define AWAY_LOOKS 12
#define WATCH_PAUSES 24
#define SHY_TURNS 16

kc_inline bool try_take(struct kc_lock *lock)
{
	void *nobody = NULL;

	return __atomic_compare_exchange_n(&lock->owner, &nobody, __builtin_thread_pointer(), false,
					   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static kc_noinline void contend(struct kc_lock *lock)
{
	__atomic_fetch_add(&lock->wanted, 1, __ATOMIC_RELAXED);
	for (size_t turn = 0; kc_load(&lock->owner) || !try_take(lock); turn++) {
		if (turn < SPINS)
			kc_cpu_relax();
		else if (turn < SPINS + YIELDS)
			sched_yield();
		else
			kc_nap(NAP_NS * (int64_t)kc_min(turn - SPINS - YIELDS + 1, 20));
	}
	__atomic_fetch_sub(&lock->wanted, 1, __ATOMIC_RELAXED);
}

kc_inline void take(struct kc_lock *lock)
{
	if (unlikely(!try_take(lock)))
		contend(lock);
	kc_store(&lock->entries, lock->entries + 1);
	lock->depth = 1;
}

int kc_enter_slow(struct kcomm_ep *ep)
{
	if (ep->mode & KC_FORKED)
		return kc_fail(-ECHILD,
			       "this endpoint is the parent's; after fork(), open another");
	if (!(ep->mode & KC_SHARED))
		return 0;
	if (kc_load(&ep->lock.owner) == __builtin_thread_pointer())
		ep->lock.depth++;
	else
		take(&ep->lock);
	return 0;
}

static kc_noinline void wake_sleepers(struct kcomm_ep *ep)
{
	struct kc_lock *lock = &ep->lock;

	if (lock->followers) {
		lock->followers = false;
		kc_store(&lock->rousings, lock->rousings + 1);
		syscall(SYS_futex, &lock->rousings, FUTEX_WAKE_PRIVATE, INT_MAX);
	}
	if ((lock->leader || ep->armed) && !lock->leader_roused)
		eventfd_write(ep->wake_fd, 1);
	lock->leader_roused = lock->leader;
}

void kc_rouse(struct kcomm_ep *ep)
{
	struct kc_lock *lock = &ep->lock;

	if (likely(lock->events == ep->events && !ep->disturbed))
		return;
	kc_store(&lock->events, ep->events);
	ep->disturbed = false;
	if (unlikely(lock->followers | lock->leader | ep->armed))
		wake_sleepers(ep);
}

void kc_unlock(struct kcomm_ep *ep)
{
	if (--ep->lock.depth)
		return;
	kc_rouse(ep);
	kc_store_release(&ep->lock.owner, NULL);
}

/* A quiet wait must not silence the handlers of the threads that come in meanwhile. */
static __thread bool was_quiet;

void kc_lock_release(struct kcomm_ep *ep)
{
	if (!(ep->mode & KC_SHARED))
		return;
	was_quiet = ep->quiet;
	ep->quiet = false;
	kc_unlock(ep);
}

void kc_lock_resume(struct kcomm_ep *ep)
{
	if (!(ep->mode & KC_SHARED))
		return;
	take(&ep->lock);
	ep->quiet = was_quiet;
}

static void stay_away(struct kc_lock *lock, unsigned entries, uint64_t events)
{
	for (unsigned look = 0; look < AWAY_LOOKS; look++) {
		for (size_t pause = kc_min(2 << look / 2, AWAY_PAUSES); pause; pause--)
			kc_cpu_relax();
		if (kc_load(&lock->events) != events)
			return;
		if (kc_load(&lock->entries) == entries && !kc_load(&lock->owner) &&
		    !kc_load(&lock->wanted))
			return;
		entries = kc_load(&lock->entries);
	}
	/* The thread that asked may need this core before it can take the lock. */
	if (kc_load(&lock->wanted))
		sched_yield();
}

/* Looking at the lock would take its line from whoever is using it. */
static void watch(const struct kc_req *req)
{
	for (unsigned pause = 0; pause < WATCH_PAUSES && kc_req_pending(req); pause++)
		kc_cpu_relax();
}

bool kc_give_way(struct kcomm_ep *ep, const struct kc_req *only)
{
	unsigned entries = ep->lock.entries;
	uint64_t events = ep->events;

	kc_rouse(ep);
	if (!kc_load(&ep->lock.wanted) && (!ep->lock.shy || !kc_list_empty(&ep->works.busy)))
		return false;
	kc_lock_release(ep);
	if (only)
		watch(only);
	if (!only || kc_req_pending(only))
		stay_away(&ep->lock, entries, events);
	kc_lock_resume(ep);
	ep->lock.shy = ep->lock.entries != entries + 1 ? SHY_TURNS : ep->lock.shy - !!ep->lock.shy;
	return ep->events != events;
}

void kc_lock_follow(struct kcomm_ep *ep, int64_t deadline_ns)
{
	struct timespec deadline = kc_timespec(deadline_ns);
	struct kc_lock *lock = &ep->lock;
	uint32_t rousings;

	kc_rouse(ep);
	ep->stats->sleeps++;
	lock->followers = true;
	rousings = lock->rousings;
	kc_lock_release(ep);
	syscall(SYS_futex, &lock->rousings, FUTEX_WAIT_BITSET_PRIVATE, rousings, &deadline, NULL,
		FUTEX_BITSET_MATCH_ANY);
	kc_lock_resume(ep);
}
