// SPDX-License-Identifier: MIT
/*
 * Sleeping until a queue or a counter has news.
 *
 * Arming a watch arms its kcomm endpoints, and any later call on one of them undoes that. So in a
 * shared domain each call ends by rousing all armed watches, whose sleepers arm again. Arming
 * itself rouses only those that it brings news to, or two sleepers would keep each other awake.
 */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "op.h"

#define MS 1000000L
#define SECOND (1000 * MS)
#define SPIN_NS (MS / 10)
#define STAND_BACK_NS MS
#define ARM_TRIES 4

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t kf_deadline_ns(int timeout_ms)
{
	return timeout_ms < 0 ? INT64_MAX : now_ns() + timeout_ms * MS;
}

int kf_timeout_ms(int64_t deadline_ns)
{
	int64_t left_ns = deadline_ns - now_ns();

	if (deadline_ns == INT64_MAX)
		return -1;
	return left_ns <= 0 ? 0 : (int)((left_ns + MS - 1) / MS);
}

static int add_fd(struct kf_watch *watch, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	if (fd < 0 || epoll_ctl(watch->fd, EPOLL_CTL_ADD, fd, &event))
		return kf_fail(-errno, "cannot set up a wait object: %m");
	return 0;
}

int kf_wait_check(enum fi_wait_obj kind)
{
	if (kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_FD ||
	    kind == FI_WAIT_YIELD)
		return 0;
	return kf_fail(-FI_ENOSYS, "the only wait object is FI_WAIT_FD");
}

int kf_watch_open(struct kf_watch *watch, struct kf_domain *domain, enum fi_wait_obj kind)
{
	int err = kf_wait_check(kind);

	*watch = (struct kf_watch){ .domain = domain, .fd = -1, .rouse_fd = -1 };
	if (err || kind == FI_WAIT_NONE)
		return err;
	watch->fd = epoll_create1(EPOLL_CLOEXEC);
	if (watch->fd >= 0)
		watch->rouse_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	err = add_fd(watch, watch->rouse_fd);
	if (err)
		kf_watch_close(watch);
	return err;
}

static void disarm(struct kf_watch *watch)
{
	if (watch->armed && watch->domain->shared)
		LIST_REMOVE(watch, of_domain);
	watch->armed = false;
}

int kf_watch_close(struct kf_watch *watch)
{
	if (watch->count)
		return kf_fail(-FI_EBUSY, "an endpoint is still bound to it");
	disarm(watch);
	if (watch->rouse_fd >= 0)
		close(watch->rouse_fd);
	if (watch->fd >= 0)
		close(watch->fd);
	free(watch->eps);
	return 0;
}

int kf_wait_control(int fd, int command, void *arg)
{
	if (command == FI_GETWAITOBJ)
		*(enum fi_wait_obj *)arg = fd < 0 ? FI_WAIT_NONE : FI_WAIT_FD;
	else if (command != FI_GETWAIT)
		return -FI_ENOSYS;
	else if (fd < 0)
		return -FI_ENODATA;
	else
		*(int *)arg = fd;
	return 0;
}

static size_t index_of(const struct kf_watch *watch, const struct kf_ep *ep)
{
	size_t at = 0;

	while (at < watch->count && watch->eps[at] != ep)
		at++;
	return at;
}

int kf_watch_add(struct kf_watch *watch, struct kf_ep *ep)
{
	struct kf_ep **eps;
	int err;

	if (index_of(watch, ep) < watch->count)
		return 0;
	eps = reallocarray(watch->eps, watch->count + 1, sizeof(void *));
	if (!eps)
		return -FI_ENOMEM;
	watch->eps = eps;
	err = watch->fd < 0 ? 0 : add_fd(watch, kcomm_fd(ep->core));
	if (!err)
		eps[watch->count++] = ep;
	return err;
}

void kf_watch_remove(struct kf_watch *watch, struct kf_ep *ep)
{
	size_t at = index_of(watch, ep);

	if (at == watch->count)
		return;
	watch->eps[at] = watch->eps[--watch->count];
	if (watch->fd >= 0)
		epoll_ctl(watch->fd, EPOLL_CTL_DEL, kcomm_fd(ep->core), NULL);
}

static int fail_no_wait(void)
{
	return kf_fail(-FI_EINVAL, "it was opened with FI_WAIT_NONE, so nothing can wait on it");
}

int kf_watch_signal(struct kf_watch *watch)
{
	return watch->fd < 0 ? fail_no_wait() : eventfd_write(watch->rouse_fd, 1);
}

void kf_watch_rouse(struct kf_watch *watch)
{
	disarm(watch);
	kf_watch_signal(watch);
}

/* -FI_EAGAIN if there is news, or more to do. */
static int arm(struct kf_watch *watch, kf_ready *is_ready, void *arg)
{
	int err = -FI_EAGAIN;
	eventfd_t rousings;

	disarm(watch);
	eventfd_read(watch->rouse_fd, &rousings);
	for (int try = 0; try < ARM_TRIES && err == -FI_EAGAIN; try++) {
		kf_progress(watch);
		if (is_ready(arg))
			break;
		err = 0;
		for (size_t i = 0; i < watch->count && !err; i++)
			err = kcomm_arm(watch->eps[i]->core);
	}
	if (err)
		return kf_fail_core(err);
	watch->armed = true;
	if (watch->domain->shared)
		LIST_INSERT_HEAD(&watch->domain->armed, watch, of_domain);
	return 0;
}

/* For a thread that has disturbed no endpoint since it armed them. */
static void leave_armed(struct kf_domain *domain)
{
	if (domain->shared)
		pthread_mutex_unlock(&domain->lock);
}

int kf_watch_trywait(struct kf_watch *watch, kf_ready *is_ready, void *arg)
{
	int err;

	if (watch->fd < 0)
		return fail_no_wait();
	kf_enter(watch->domain);
	err = arm(watch, is_ready, arg);
	if (err)
		return (int)kf_leave(watch->domain, err);
	leave_armed(watch->domain);
	return 0;
}

static void let_others_in(struct kf_domain *domain)
{
	kf_leave(domain, 0);
	kf_enter(domain);
}

/* Only one thread sleeps on a descriptor, so none can take a rousing that was meant for two. */
static void follow(struct kf_domain *domain, int64_t deadline_ns)
{
	struct timespec deadline = { deadline_ns / SECOND, deadline_ns % SECOND };

	pthread_cond_clockwait(&domain->woken, &domain->lock, CLOCK_MONOTONIC, &deadline);
}

/* It may return at once. */
static int nap(struct kf_watch *watch, kf_ready *is_ready, void *arg, int64_t deadline_ns)
{
	struct pollfd fd = { .fd = watch->fd, .events = POLLIN };
	struct kf_domain *domain = watch->domain;
	int err;

	if (watch->sleeping) {
		follow(domain, deadline_ns);
		return 0;
	}
	err = arm(watch, is_ready, arg);
	if (err) {
		let_others_in(domain);
		return err == -FI_EAGAIN ? 0 : err;
	}
	watch->sleeping = true;
	leave_armed(domain);
	poll(&fd, 1, kf_timeout_ms(deadline_ns));
	kf_enter(domain);
	watch->sleeping = false;
	pthread_cond_broadcast(&domain->woken);
	disarm(watch);
	return 0;
}

int kf_watch_wait(struct kf_watch *watch, kf_ready *is_ready, void *arg, int timeout_ms)
{
	int64_t deadline_ns = kf_deadline_ns(timeout_ms), spun_ns = now_ns() + SPIN_NS;
	int err = watch->fd < 0 ? fail_no_wait() : 0;

	kf_enter(watch->domain);
	while (!err && !is_ready(arg)) {
		int64_t now = now_ns();

		if (now < spun_ns || now >= deadline_ns) {
			kf_progress(watch);
			let_others_in(watch->domain);
		} else {
			err = nap(watch, is_ready, arg, deadline_ns);
		}
		if (now >= deadline_ns && !is_ready(arg))
			err = -FI_ETIMEDOUT;
	}
	return err;
}

static bool is_closing(void *domain)
{
	return ((struct kf_domain *)domain)->closing;
}

/* While the program makes calls, sleeping on the descriptor would have each of them rouse it. */
void *kf_watch_serve(void *arg)
{
	struct kf_domain *domain = arg;

	kf_enter(domain);
	while (!domain->closing) {
		uint64_t calls = domain->calls;
		int err = nap(&domain->all, is_closing, domain, INT64_MAX);

		/* A nap that fails to arm counts as one call. */
		while ((err || domain->calls - calls > 1) && !domain->closing) {
			kf_progress(&domain->all);
			calls = domain->calls;
			kf_leave(domain, 0);
			nanosleep(&(struct timespec){ .tv_nsec = STAND_BACK_NS }, NULL);
			kf_enter(domain);
			err = 0;
		}
	}
	kf_leave(domain, 0);
	return NULL;
}
