// SPDX-License-Identifier: MIT
/* Linked with --wrap for both calls, it prints the seconds between a program's init and finalize. */
#include <kcomm.h>
#include <stdio.h>

#include "util/clock.h"

int real_init(const struct kcomm_attr *attr, struct kcomm_ep **ep) __asm__("__real_kcomm_init");
int timed_init(const struct kcomm_attr *attr, struct kcomm_ep **ep) __asm__("__wrap_kcomm_init");
int real_finalize(struct kcomm_ep *ep) __asm__("__real_kcomm_finalize");
int timed_finalize(struct kcomm_ep *ep) __asm__("__wrap_kcomm_finalize");

static int64_t start_ns;

int timed_init(const struct kcomm_attr *attr, struct kcomm_ep **ep)
{
	int err = real_init(attr, ep);

	if (!err)
		err = kcomm_barrier(kcomm_world(*ep));
	start_ns = kc_now_ns();
	return err;
}

int timed_finalize(struct kcomm_ep *ep)
{
	if (kcomm_rank(ep) == 0)
		printf("%.6f\n", (double)(kc_now_ns() - start_ns) / KC_SECOND);
	return real_finalize(ep);
}
