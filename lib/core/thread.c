// SPDX-License-Identifier: MIT
/* The optional progress thread: a waiter like any other, which stands back while others wait. */
#include "core/wait.h"
#include "util/clock.h"
#include "util/thread.h"

#define STAND_BACK_NS KC_MS

struct watch {
	struct kcomm_ep *ep;
	uint64_t user_waits;
};

static bool should_pause(void *arg)
{
	struct watch *watch = arg;

	return watch->ep->stop_thread || watch->ep->user_waits != watch->user_waits;
}

static void *run(void *arg)
{
	struct kcomm_ep *ep = arg;

	kc_lock_resume(ep);
	while (!ep->stop_thread) {
		struct kc_waiter waiter = { .timeout_ns = KCOMM_FOREVER };
		struct watch watch = { ep, ep->user_waits + 1 }; /* its own wait counts too */

		kc_wait_until(ep, &waiter, should_pause, &watch);
		while (!ep->stop_thread && ep->user_waits != watch.user_waits) {
			watch.user_waits = ep->user_waits;
			kc_lock_release(ep);
			kc_nap(STAND_BACK_NS);
			kc_lock_resume(ep);
		}
	}
	kc_lock_release(ep);
	return NULL;
}

int kc_thread_start(struct kcomm_ep *ep)
{
	errno = kc_spawn(&ep->thread, "kcomm-progress", run, ep);
	if (errno)
		return kc_fail_errno("start the progress thread");
	ep->has_thread = true;
	return 0;
}

void kc_thread_stop(struct kcomm_ep *ep)
{
	if (!ep->has_thread)
		return;
	ep->stop_thread = true;
	ep->events++;
	kc_lock_release(ep);
	pthread_join(ep->thread, NULL);
	kc_lock_resume(ep);
	ep->has_thread = false;
}
