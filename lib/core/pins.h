/* SPDX-License-Identifier: MIT */
/* What an endpoint has the module pin: registrations, and send buffers that are used again. */
#ifndef KC_CORE_PINS_H
#define KC_CORE_PINS_H

#include "core/ep.h"
#include "host/grant.h"

/* Sets ep->grants, if the endpoint has the module, and starts the poller if that was asked for. */
int kc_pins_open(struct kcomm_ep *ep);
/* Its regions are gone already. */
void kc_pins_close(struct kcomm_ep *ep);

/* For a registration, which the cache makes way for. A failure sets the last error. */
int kc_pin_region(struct kcomm_ep *ep, const void *addr, size_t len, unsigned rights,
		  struct kc_pin *pin);
/* Adds a lease to the offer of a large message, if its buffer is pinned or worth pinning. */
void kc_offer_lease(struct kcomm_ep *ep, struct kc_work *work);

/* The transport's register_memory(), by way of the cache. */
struct kc_memory *kc_memory_get(struct kcomm_ep *ep, struct kc_conn *conn, void *buf, size_t len,
				bool written, bool exposed);
void kc_memory_release(struct kc_memory *memory);

#endif
