/* SPDX-License-Identifier: MIT */
/* Addresses: making them, checking them, and telling which are on one node. */
#ifndef KC_CORE_ADDRESS_H
#define KC_CORE_ADDRESS_H

#include "transport/transport.h"

/* A new identity, at the calling thread's place. */
int kc_address_create(struct kc_address *address, const struct kc_settings *settings);
/* After the transports have added their parts. */
void kc_address_seal(struct kc_address *address);
int kc_address_check(const struct kc_address *address);

/* Equal for two endpoints exactly when they reach each other through shared memory. */
kc_inline uint64_t kc_address_node(const struct kc_address *address)
{
	uint64_t node = 0;

	if (!(address->flags & KC_ADDRESS_SHM))
		return address->name.id;
	memcpy(&node, address->node, sizeof(address->node));
	return node;
}

#endif
