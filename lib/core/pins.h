/* SPDX-License-Identifier: MIT */
/* What an endpoint has the module pin. */
#ifndef KC_CORE_PINS_H
#define KC_CORE_PINS_H

#include "core/ep.h"
#include "host/grant.h"

/* Sets ep->grants, if the endpoint has the module. */
int kc_pins_open(struct kcomm_ep *ep);
void kc_pins_close(struct kcomm_ep *ep);

/* For a registration; rights are KCOMM_REMOTE_*. A failure sets the last error. */
int kc_pin_region(struct kcomm_ep *ep, const void *addr, size_t len, unsigned rights,
		  struct kc_pin *pin);

#endif
