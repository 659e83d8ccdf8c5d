// SPDX-License-Identifier: MIT
/* The endpoint's one descriptor, and sleeping on it: in a wait, or in the caller's event loop. */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sdt.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "core/commands.h"
#include "core/device.h"
#include "core/wait.h"
#include "util/clock.h"
#include "util/fd.h"

#define SHORTAGE_NAP_NS (10 * KC_MS)

static int watch(struct kcomm_ep *ep, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	return fd < 0 ? -1 : epoll_ctl(ep->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

int kc_sleep_open(struct kcomm_ep *ep)
{
	kc_fd_begin();
	ep->epoll_fd = kc_fd_end(epoll_create1(EPOLL_CLOEXEC));
	if (ep->epoll_fd < 0)
		return kc_fail_errno("create an epoll set");
	kc_fd_begin();
	ep->wake_fd = kc_fd_end(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (watch(ep, ep->wake_fd))
		return kc_fail_errno("create an eventfd");
	kc_fd_begin();
	ep->timer_fd = kc_fd_end(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
	return watch(ep, ep->timer_fd) ? kc_fail_errno("create a timer") : 0;
}

void kc_sleep_close(struct kcomm_ep *ep)
{
	/* An interrupted wait may return, and its thread finalize, before kcomm_wake() is over. */
	while (kc_load_acquire(&ep->wakers))
		kc_nap(KC_US);
	kc_fd_close(ep->timer_fd);
	kc_fd_close(ep->wake_fd);
	kc_fd_close(ep->epoll_fd);
}

static void disarm(struct kcomm_ep *ep)
{
	for (unsigned i = 0; i < ep->transport_count; i++)
		if (ep->transports[i]->ops->disarm)
			ep->transports[i]->ops->disarm(ep->transports[i]);
	if (ep->upper.armed)
		ep->upper.ops->disarm(ep);
	ep->upper.armed = false;
	ep->status->asleep = false;
}

static void set_timer(struct kcomm_ep *ep)
{
	int64_t due_ns = ep->upper.busy ? ep->upper.due_ns : 0;
	int64_t when_ns = kc_sooner(kc_sooner(ep->recall_ns, due_ns), kc_devices_due(ep));
	struct itimerspec timer = { .it_value = kc_timespec(when_ns) };

	if (ep->timer_ns != when_ns)
		timerfd_settime(ep->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
	ep->timer_ns = when_ns;
}

/* True if the descriptor will be readable when there is next anything to do. */
static bool arm(struct kcomm_ep *ep, struct kc_req *reqs, size_t count)
{
	uint64_t events = ep->events;
	bool was_quiet = ep->quiet;

	if (!kc_list_empty(&ep->filling) && kc_fill_rescue(ep, 0, true))
		return false;
	if (!kc_list_empty(&ep->commanding)) {
		kc_batches_settle(ep);
		return false;
	}
	/* The poll below is a quiet one, and would leave these waiting. */
	if (ep->check_lonely && !was_quiet)
		kc_peers_fail_receives(ep);
	kc_credit_settle(ep);
	kc_rouse(ep);
	ep->disturbed = false;
	for (unsigned i = 0; i < ep->transport_count; i++)
		if (ep->transports[i]->ops->arm)
			ep->transports[i]->ops->arm(ep->transports[i]);
	if (ep->upper.busy)
		ep->upper.ops->arm(ep);
	ep->upper.armed |= ep->upper.busy;
	ep->until_tick = KC_TICK_POLLS;
	ep->quiet = true;
	kc_poll(ep);
	ep->quiet = was_quiet;
	if (ep->events != events || ep->disturbed || !kc_list_empty(&ep->shm.polled) ||
	    (was_quiet ? ep->needs_service : kc_has_urgent_chores(ep))) {
		disarm(ep);
		return false;
	}
	kc_store(&ep->lock.events, ep->events);
	set_timer(ep);
	kc_status_note(ep, reqs, count);
	return true;
}

void kc_awake(struct kcomm_ep *ep, int timeout_ms)
{
	struct epoll_event events[8];
	uint64_t value;
	int count;

	ep->armed = false;
	if (timeout_ms) {
		ep->lock.leader = true;
		kc_lock_release(ep);
	}
	count = epoll_wait(ep->epoll_fd, events, ARRAY_SIZE(events), timeout_ms);
	if (timeout_ms) {
		kc_lock_resume(ep);
		ep->lock.leader = ep->lock.leader_roused = false;
	}
	ep->disturbed = true;
	if (ep->lock.leader)
		return; /* what the descriptor holds is that thread's to find */
	disarm(ep);
	for (int i = 0; i < count; i++) {
		int fd = events[i].data.fd;

		if (fd == ep->timer_fd)
			ep->timer_ns = 0;
		if (fd < 0 || (read(fd, &value, sizeof(value)) > 0 && fd == ep->timer_fd))
			kc_request_service(ep);
	}
}

static int ms_until(int64_t deadline_ns)
{
	int64_t left_ns = deadline_ns - kc_now_ns();

	if (deadline_ns == KCOMM_FOREVER)
		return -1;
	return left_ns <= 0 ? 0 : (int)kc_min((left_ns - 1) / KC_MS + 1, INT_MAX);
}

/* The descriptor stays readable for what cannot be taken yet. */
static void nap(struct kcomm_ep *ep, int64_t ns)
{
	ep->stats->sleeps++;
	kc_lock_release(ep);
	kc_nap(ns > 0 ? ns : 0);
	kc_lock_resume(ep);
	kc_request_service(ep);
}

void kc_sleep(struct kcomm_ep *ep, const struct kc_waiter *waiter)
{
	if (ep->lock.leader) {
		kc_lock_follow(ep, waiter->deadline_ns);
	} else if (ep->shortage) {
		nap(ep, SHORTAGE_NAP_NS);
	} else if (ep->devices.stalled) {
		ep->devices.stalled = false;
		nap(ep, kc_devices_due(ep) - kc_now_ns());
	} else if (arm(ep, waiter->reqs, waiter->count)) {
		ep->stats->sleeps++;
		STAP_PROBE(kcomm, sleep);
		kc_awake(ep, ms_until(waiter->deadline_ns));
		STAP_PROBE(kcomm, wake);
	}
}

int kcomm_fd(struct kcomm_ep *ep)
{
	int err = kc_enter(ep);

	return err ? err : kc_leave(ep, ep->epoll_fd);
}

int kcomm_arm(struct kcomm_ep *ep)
{
	int err = kc_enter_to_wait(ep);

	if (err)
		return err;
	if (ep->has_thread)
		return kc_leave(ep, kc_fail(-EINVAL, "the progress thread has the descriptor"));
	if (ep->armed)
		kc_awake(ep, 0);
	if (ep->shortage) {
		errno = -ep->shortage;
		kc_request_service(ep);
		return kc_leave(ep, kc_fail_errno("hear from a peer"));
	}
	if (!arm(ep, NULL, 0))
		return kc_leave(ep, kc_fail(-EAGAIN, "there is more to do; progress first"));
	ep->armed = ep->chores = true;
	return kc_leave(ep, 0);
}

int kcomm_wake(struct kcomm_ep *ep)
{
	int saved = errno;

	/* No message: that would not be safe in a signal handler. */
	if (!ep || ep->mode & KC_FORKED)
		return ep ? -ECHILD : -EINVAL;
	__atomic_fetch_add(&ep->wakers, 1, __ATOMIC_RELAXED);
	kc_store_release(&ep->woken, true);
	eventfd_write(ep->wake_fd, 1);
	__atomic_fetch_sub(&ep->wakers, 1, __ATOMIC_RELEASE);
	errno = saved;
	return 0;
}
