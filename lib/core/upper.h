/* SPDX-License-Identifier: MIT */
/* How the layer above core takes part in progress, and the notices that it sends to peers. */
#ifndef KC_CORE_UPPER_H
#define KC_CORE_UPPER_H

#include "core/request.h"

/* All are called with the endpoint's lock held. None may wait or progress. */
struct kc_upper_ops {
	/* From every poll while the layer is busy. It counts what it does in the ep's events. */
	void (*advance)(struct kcomm_ep *ep);
	/* Around a sleep, while it is busy. A poll follows arm(). */
	void (*arm)(struct kcomm_ep *ep);
	void (*disarm)(struct kcomm_ep *ep);
	/* Calls kc_status_await() for each of its waits. */
	void (*describe)(struct kcomm_ep *ep);
	/* False if it is too early: core then keeps the notice for kc_notices_replay(). */
	bool (*notice)(struct kcomm_ep *ep, int peer, uint64_t topic, uint64_t word);
	/* False if the request is none of its pending ones. */
	bool (*cancel)(struct kcomm_ep *ep, struct kc_req *req);
	/* Cancels all, for kcomm_finalize(). It is over once no peer is left. */
	void (*stop)(struct kcomm_ep *ep);
	void (*release)(struct kcomm_ep *ep);
};

struct kc_upper {
	const struct kc_upper_ops *ops; /* NULL until the layer is first used */
	void *state;
	bool busy;
	bool armed;
	int64_t due_ns; /* when a sleep must end for its sake, or 0 */
	struct kc_list notices; /* that it has not taken, oldest first */
	size_t notice_count;
};

/* The layer's own messages use the channels from KCOMM_CHANNELS up to this one. */
#define KC_NOTICE_CHANNEL UINT16_MAX
/* For a sender with many receivers at once: each reads its own message, if it can. */
#define KC_PULLED_CHANNEL (KCOMM_CHANNELS + 1)

/* Sends a word that needs no receive. It stays behind the layer's earlier messages. */
int kc_notice_send(struct kcomm_ep *ep, int peer, uint64_t topic, uint64_t word);
int kc_notice_deliver(struct kcomm_ep *ep, int peer, uint64_t topic, uint64_t word);
/* Offers the layer again those that it has not taken, and whose topic has these bits. */
void kc_notices_replay(struct kcomm_ep *ep, uint64_t topic, uint64_t mask);
void kc_notices_release(struct kcomm_ep *ep);

/* status.c */
void kc_status_await(struct kcomm_ep *ep, int peer, size_t len);

#endif
