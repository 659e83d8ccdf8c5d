// SPDX-License-Identifier: MIT
/* Pins memory for registrations. */
#include "core/pins.h"

#include <string.h>

_Static_assert(KCOMM_REMOTE_READ == KCDEV_READ && KCOMM_REMOTE_WRITE == KCDEV_WRITE,
	       "rights pass unchanged");

int kc_pins_open(struct kcomm_ep *ep)
{
	struct kc_host *host = ep->shm.hosts[KC_HOST_KERNEL];

	return host ? kc_grants_open(host, &ep->grants) : 0;
}

void kc_pins_close(struct kcomm_ep *ep)
{
	if (ep->grants)
		kc_grants_close(ep->grants);
}

int kc_pin_region(struct kcomm_ep *ep, const void *addr, size_t len, unsigned rights,
		  struct kc_pin *pin)
{
	int why = ep->status->module_error;

	if (ep->grants)
		return kc_pin(ep->grants, addr, len, rights, pin);
	if (why == ENOTSUP)
		return kc_fail(-ENODEV, "KCOMM_PIN needs the module, but KCOMM_MODULE is off");
	return kc_fail(-ENODEV, "KCOMM_PIN needs the module, but " KCDEV_PATH " cannot be used: %s",
		       strerror(why));
}
