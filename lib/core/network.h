/* SPDX-License-Identifier: MIT */
/* Core's side of the transports that reach beyond shared memory. */
#ifndef KC_CORE_NETWORK_H
#define KC_CORE_NETWORK_H

#include "core/ep.h"

/* network.c */
/* Opens every network that is allowed and works here. It is an error if none does. */
int kc_network_open(struct kcomm_ep *ep, enum kc_audience audience);
/* The first network after that one, if any, on which the address listens; or NULL. */
struct kc_transport *kc_network_choose(struct kcomm_ep *ep, const struct kc_address *address,
				       const struct kc_transport *after);
void kc_network_poll(struct kcomm_ep *ep);
/* Handles what the polls have found. */
void kc_network_drain(struct kcomm_ep *ep);
/* False if some of the peer's packets have to wait for memory. */
bool kc_network_drain_peer(struct kcomm_ep *ep, struct kc_peer *peer);
/* Whether the endpoint, which is closing, may let go of its networks without losing a packet. */
bool kc_network_finished(void *ep);

/* loan.c: large data that a network moves straight between the callers' buffers */
/* Lets the peer read the work's buffer, or write it, if its network can. Sets address and offset. */
void kc_loan_expose(struct kcomm_ep *ep, struct kc_work *work, struct kc_offer *offer,
		    bool written);
/* Each is true if it has taken the work over. */
bool kc_loan_read(struct kcomm_ep *ep, struct kc_work *work);
bool kc_loan_write(struct kcomm_ep *ep, struct kc_work *work, uint64_t their_id,
		   const struct kc_offer *offer);
/* Whether all of a message may be sent before its receiver has asked for it. */
bool kc_loan_may_go_early(const struct kc_work *work);
/* True if the stream's next bytes go this way, and it must wait for that. */
bool kc_loan_send(struct kc_work *work, enum kc_kind kind);
/* Has the bytes that continue a packet land in the work's buffer, if they can. */
void kc_loan_receive(struct kc_work *work);
/* Acts on the transfers that are done. */
void kc_loans_collect(struct kcomm_ep *ep);
/* Takes the work's buffer back from its network. */
void kc_loan_end(struct kc_work *work);

#endif
