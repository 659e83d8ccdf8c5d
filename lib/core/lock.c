// SPDX-License-Identifier: MIT
/*
 * The way into an endpoint that is thread-safe, forked or missing.
 *
 * One mutex guards a thread-safe endpoint. A waiter polls with it held, hands it over as
 * soon as another thread asks, and stays away while others keep using it. Of the threads
 * that sleep, the leader does so on the descriptor and the followers on a condition;
 * whoever changes anything wakes them all, to look at their own requests.
 */
#include <sys/eventfd.h>

#include "core/wait.h"
#include "util/clock.h"

#define SPINS 200 /* before a thread sleeps on the mutex */
#define AWAY_SPINS 16
#define AWAY_TURNS 8

void kc_lock_init(struct kc_lock *lock)
{
	pthread_mutex_init(&lock->mutex, NULL);
	pthread_cond_init(&lock->roused, NULL);
}

void kc_lock_destroy(struct kc_lock *lock)
{
	pthread_cond_destroy(&lock->roused);
	pthread_mutex_destroy(&lock->mutex);
}

static kc_noinline void contend(struct kc_lock *lock)
{
	bool locked = false;

	__atomic_fetch_add(&lock->wanted, 1, __ATOMIC_RELAXED);
	for (unsigned spin = 0; spin < SPINS && !locked; spin++) {
		kc_cpu_relax();
		locked = !kc_load(&lock->owner) && !pthread_mutex_trylock(&lock->mutex);
	}
	if (!locked)
		pthread_mutex_lock(&lock->mutex);
	__atomic_fetch_sub(&lock->wanted, 1, __ATOMIC_RELAXED);
}

static void own(struct kc_lock *lock)
{
	kc_store(&lock->owner, pthread_self());
	kc_store(&lock->entries, lock->entries + 1);
	lock->depth = 1;
}

static void take(struct kc_lock *lock)
{
	if (pthread_mutex_trylock(&lock->mutex))
		contend(lock);
	own(lock);
}

static void drop(struct kc_lock *lock)
{
	kc_store(&lock->owner, 0);
	pthread_mutex_unlock(&lock->mutex);
}

int kc_enter_slow(struct kcomm_ep *ep)
{
	if (!ep)
		return kc_fail_null("ep");
	if (ep->mode & KC_FORKED)
		return kc_fail(-ECHILD,
			       "this endpoint is the parent's; after fork(), open another");
	if (!(ep->mode & KC_SHARED))
		return 0;
	if (kc_load(&ep->lock.owner) == pthread_self())
		ep->lock.depth++;
	else
		take(&ep->lock);
	return 0;
}

void kc_rouse(struct kcomm_ep *ep)
{
	struct kc_lock *lock = &ep->lock;

	if (likely(lock->events == ep->events && !ep->disturbed))
		return;
	lock->events = ep->events;
	ep->disturbed = false;
	if (lock->followers)
		pthread_cond_broadcast(&lock->roused);
	lock->followers = 0;
	if ((lock->leader || ep->armed) && !lock->leader_roused)
		eventfd_write(ep->wake_fd, 1);
	lock->leader_roused = lock->leader;
}

void kc_unlock(struct kcomm_ep *ep)
{
	if (--ep->lock.depth)
		return;
	kc_rouse(ep);
	drop(&ep->lock);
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

bool kc_give_way(struct kcomm_ep *ep)
{
	struct kc_lock *lock = &ep->lock;
	unsigned entries = lock->entries;
	uint64_t events = ep->events;

	kc_rouse(ep);
	if (!kc_load(&lock->wanted))
		return false;
	kc_lock_release(ep);
	for (unsigned turn = 0; turn < AWAY_TURNS; turn++) {
		for (unsigned spin = 0; spin < AWAY_SPINS; spin++)
			kc_cpu_relax();
		if (kc_load(&lock->entries) == entries && !kc_load(&lock->wanted))
			break;
		entries = kc_load(&lock->entries);
	}
	/* A thread that sleeps on the mutex needs a core before it can take it. */
	if (kc_load(&lock->wanted))
		sched_yield();
	kc_lock_resume(ep);
	return ep->events != events;
}

void kc_lock_follow(struct kcomm_ep *ep, int64_t deadline_ns)
{
	struct timespec deadline = kc_timespec(deadline_ns);
	struct kc_lock *lock = &ep->lock;
	bool quiet = ep->quiet;

	kc_rouse(ep);
	ep->stats->sleeps++;
	ep->quiet = false;
	lock->followers++;
	kc_store(&lock->owner, 0);
	pthread_cond_clockwait(&lock->roused, &lock->mutex, CLOCK_MONOTONIC, &deadline);
	own(lock);
	ep->quiet = quiet;
}
