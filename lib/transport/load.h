/* SPDX-License-Identifier: MIT */
/* Loading a network's plug-in, and what has to be settled before its library is in the process. */
#ifndef KC_TRANSPORT_LOAD_H
#define KC_TRANSPORT_LOAD_H

#include "transport/transport.h"

kc_inline bool kc_network_needs_tcp(enum kc_transport_id id)
{
	return id == KC_TRANSPORT_OFI || id == KC_TRANSPORT_UCX;
}

/* Loads the plug-in, unless this machine has no use for it, and opens it. */
int kc_network_load(enum kc_transport_id id, const struct kc_transport_config *config,
		    struct kc_transport **transport);

#endif
