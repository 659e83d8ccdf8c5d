/* SPDX-License-Identifier: MIT */
/* One turn of an endpoint's engine. */
#ifndef KC_CORE_PROGRESS_H
#define KC_CORE_PROGRESS_H

#include "core/ep.h"

#define KC_TICK_POLLS 1024

/* Hands a packet to its protocol. False if it has to stay where it is. */
bool kc_dispatch(struct kcomm_ep *ep, struct kc_peer *peer, uint32_t control, uint64_t word,
		 const void *body, uint32_t len);
/* Handles packets from a ring that is not empty, at least one unless memory is short. */
void kc_drain(struct kcomm_ep *ep, struct kc_shm_conn *conn);
void kc_do_chores(struct kcomm_ep *ep);
/* Whether progress has something to do that waits for nobody. */
bool kc_has_urgent_chores(const struct kcomm_ep *ep);
/* Reads the clock, and asks for service if that is due. */
void kc_tick(struct kcomm_ep *ep);
/* Polls from inside a post, where no handler may run. Does nothing inside a handler. */
void kc_poll_quietly(struct kcomm_ep *ep);

kc_inline void kc_request_service(struct kcomm_ep *ep)
{
	ep->needs_service = true;
	ep->chores = true;
}

/* If a step of progress has failed, no event will bring it back, so the endpoint must not sleep. */
kc_inline bool kc_stalls(struct kcomm_ep *ep, int err)
{
	if (unlikely(err)) {
		ep->shortage = err;
		ep->disturbed = true;
	}
	return err;
}

kc_inline void kc_drain_all(struct kcomm_ep *ep)
{
	struct kc_list *polled = &ep->shm.polled;

	/* A handler may append to this list, and nothing removes from it meanwhile. */
	for (struct kc_list *at = polled->next; at != polled; at = at->next) {
		struct kc_shm_conn *conn = container_of(at, struct kc_shm_conn, polled);

		if (!kc_ring_empty(&conn->rx))
			kc_drain(ep, conn);
		else
			kc_ring_expect(&conn->rx, conn->tx.distance.far);
	}
}

kc_inline void kc_poll(struct kcomm_ep *ep)
{
	kc_drain_all(ep);
	if (unlikely(ep->chores | kc_load(&ep->shm.home->summary) | kc_load(ep->shm.attention) ||
		     !--ep->until_tick))
		kc_do_chores(ep);
}

#endif
