/* SPDX-License-Identifier: MIT */
/*
 * Memory that some peers on a node share, and a way to sleep until one of them writes to it.
 * The first member makes it. It lasts while anyone maps it, whoever leaves or dies.
 *
 *   waiter                               writer
 *     awaits[me] = writer                  write
 *     sleepers++                           barrier
 *     barrier                              sleepers? wake each that awaits this member
 *     not written yet? sleep
 *
 * Every member watches every other, so a death ends a sleep too.
 */
#ifndef KC_CORE_WINDOW_H
#define KC_CORE_WINDOW_H

#include "core/ep.h"

#define KC_WINDOW_PAGE (64 * KC_KIB) /* a whole number of pages everywhere */

struct kc_window_head {
	uint32_t sleepers;
	kc_apart uint32_t awaits[]; /* a member plus one, or 0 */
};

/* Zeroed, with the first five set; they are the same on all members, but for ep and self. */
struct kc_window {
	struct kcomm_ep *ep;
	const int *peers;
	int count;
	int self;
	uint64_t name;

	struct kc_window_head *head;
	char *base; /* of the members' zeroed bytes, page-aligned; NULL until it is open */
	size_t mapped_len;
	int watched; /* members so far */
	int given;
	int fd; /* the first member's, until all have it */
	uint32_t awaited; /* as in awaits */
};

/* Never blocks. -EAGAIN: call it again from advance(), until the first member has come. */
int kc_window_open(struct kc_window *window, size_t len);
void kc_window_close(struct kc_window *window);
/* Of the windows that have come and were never opened here, keeps only those that are wanted. */
void kc_windows_sift(struct kcomm_ep *ep, bool (*is_wanted)(void *ep, uint64_t name));
/* Has this member's next kc_window_ring() make the endpoint's descriptor readable. */
void kc_window_arm(struct kc_window *window, int member);
void kc_window_disarm(struct kc_window *window);
void kc_window_wake(struct kc_window *window);

/* Follows writes that a member may be waiting for: soon, and before any sleep or return. */
kc_inline void kc_window_ring(struct kc_window *window)
{
	kc_fence(); /* pairs with the one in kc_window_arm() */
	if (unlikely(kc_load(&window->head->sleepers)))
		kc_window_wake(window);
}

/* Call it on finding that this member has yet to write. */
kc_inline void kc_window_await(struct kc_window *window, int member)
{
	if (unlikely(window->awaited) && window->awaited != (uint32_t)member + 1)
		window->ep->disturbed = true;
}

#endif
