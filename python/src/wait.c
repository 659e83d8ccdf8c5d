// SPDX-License-Identifier: MIT
/*
 * Waiting without the GIL, in a way that signals can end.
 *
 * No signal ends a wait of the library's, and Python runs handlers only on the main thread,
 * which therefore waits in slices. Each slice begins by spinning, so after the first it dozes
 * instead, in poll() on the endpoint's descriptor. That works only while no other thread
 * calls the library: one that does ends the doze.
 */
#include "module.h"

#include <poll.h>
#include <sys/eventfd.h>

#define MS ((int64_t)1000000)
#define SLICE_NS (100 * MS)
/* A signal that comes just before poll(), or goes to another thread, is seen this late. */
#define DOZE_NS (500 * MS)

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

int64_t deadline_after(int64_t timeout_ns)
{
	return timeout_ns == KCOMM_FOREVER ? KCOMM_FOREVER : now_ns() + timeout_ns;
}

int64_t time_until(int64_t deadline_ns)
{
	int64_t left_ns = deadline_ns == KCOMM_FOREVER ? KCOMM_FOREVER : deadline_ns - now_ns();

	return Py_MAX(left_ns, 0);
}

static bool is_unfinished(int result)
{
	return result == -ETIMEDOUT || result == -EINTR;
}

static int wait_in_library(struct endpoint *endpoint, struct goal goal, int64_t timeout_ns)
{
	return goal.req ? kcomm_wait(endpoint->ep, goal.req, timeout_ns) :
			  kcomm_counter_wait(endpoint->completions, goal.completions, timeout_ns);
}

static int wait_slice(struct endpoint *endpoint, struct goal goal, int64_t timeout_ns)
{
	PyThreadState *thread;
	int result;

	if (enter(endpoint))
		return WAIT_RAISED;
	thread = release_gil(endpoint);
	result = wait_in_library(endpoint, goal, timeout_ns);
	take_gil(endpoint, thread);
	return result;
}

void end_doze(struct endpoint *endpoint)
{
	endpoint->dozing = false;
	eventfd_write(endpoint->nudge_fd, 1);
}

/* Returns once there is something to do, or at once if it cannot tell when that will be. */
static int doze(struct endpoint *endpoint, struct goal goal, int64_t deadline_ns)
{
	struct pollfd fds[] = { { .events = POLLIN }, { endpoint->nudge_fd, POLLIN, 0 } };
	int ready = 0, raised = 0;
	eventfd_t stale;
	int64_t left_ns;

	if (!try_enter(endpoint) || endpoint->inside)
		return 0;
	fds[0].fd = kcomm_fd(endpoint->ep);
	if (wait_in_library(endpoint, goal, 0) != -ETIMEDOUT || kcomm_arm(endpoint->ep))
		return 0;
	eventfd_read(endpoint->nudge_fd, &stale);
	endpoint->dozing = true;
	while (endpoint->dozing && ready <= 0 && !raised && (left_ns = time_until(deadline_ns))) {
		struct timespec nap = { .tv_nsec = Py_MIN(left_ns, DOZE_NS) };
		PyThreadState *thread = release_gil(endpoint);

		ready = ppoll(fds, ARRAY_SIZE(fds), &nap, NULL);
		take_gil(endpoint, thread);
		raised = PyErr_CheckSignals();
	}
	endpoint->dozing = false;
	return raised;
}

static int keep_waiting(struct endpoint *endpoint, struct goal goal, int64_t deadline_ns)
{
	bool on_main_thread = gettid() == getpid();
	int64_t left_ns;
	int result;

	do {
		if (PyErr_CheckSignals() || (on_main_thread && doze(endpoint, goal, deadline_ns)))
			return WAIT_RAISED;
		left_ns = time_until(deadline_ns);
		result = wait_slice(endpoint, goal,
				    on_main_thread ? Py_MIN(left_ns, SLICE_NS) : left_ns);
	} while (is_unfinished(result) && left_ns);
	return result;
}

int wait_for(struct endpoint *endpoint, struct goal goal, int64_t timeout_ns)
{
	int64_t deadline_ns;
	int result;

	if (goal.req && kcomm_done(goal.req)) {
		if (!goal.req->status.error && !try_enter(endpoint))
			return 0;
		/* The library sends what it has held back, and puts a failure in words. */
		return enter(endpoint) ? WAIT_RAISED : wait_in_library(endpoint, goal, 0);
	}
	deadline_ns = deadline_after(timeout_ns);
	result = wait_slice(endpoint, goal, Py_MIN(timeout_ns, SLICE_NS));
	if (result == -EINTR || (result == -ETIMEDOUT && timeout_ns > SLICE_NS))
		return keep_waiting(endpoint, goal, deadline_ns);
	return result;
}
