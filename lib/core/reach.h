/* SPDX-License-Identifier: MIT */
/* One-sided operations that the initiator carries out alone, on a local peer's memory. */
#ifndef KC_CORE_REACH_H
#define KC_CORE_REACH_H

#include "core/region.h"
#include "transport/shm/direct.h"

/* Returned, in place of 0 or an error, when the owner has to do it. */
#define KC_INDIRECT 1

kc_inline bool kc_is_granted(const struct kcomm_ep *ep, const struct kc_peer *peer,
			     const struct kc_card_ref *ref)
{
	return ref->offset == KC_NO_CARD && ep->grants && peer->local;
}

/* Needs a mapped heap. The card is the one that ref names only if this returns true. */
kc_inline bool kc_card_read(struct kc_card *copy, const struct kc_card *card, uint64_t serial)
{
	/* Pairs with publish() in region.c, and with the fence in kc_direct_busy(). */
	if (unlikely(__atomic_load_n(&card->serial, __ATOMIC_SEQ_CST) != serial))
		return false;
	copy->len = kc_load(&card->len);
	copy->offset = kc_load(&card->offset);
	copy->address = kc_load(&card->address);
	copy->rights = kc_load(&card->rights);
	return true;
}

/* Puts, gets or does an atomic, with a plain local buffer, on the region mapped at base. */
kc_inline void kc_reach_plain(const struct kc_access *access, char *base, void *buf)
{
	char *there = base + access->offset;
	uint64_t old;

	if (access->kind == KC_PUT) {
		kc_copy(there, buf, access->len);
	} else if (access->kind == KC_GET) {
		kc_copy(buf, there, access->len);
	} else {
		/* A copy, so that a short form's access never needs an address. */
		struct kc_atomic atomic = access->atomic;

		old = kc_atomic_apply(&atomic, there);
		if (buf)
			kc_copy_tiny(buf, &old, access->len);
	}
}

/* Returns 0, the operation's error, or KC_INDIRECT having done nothing. */
int kc_reach(struct kcomm_ep *ep, struct kc_peer *peer, const struct kc_card_ref *ref,
	     const struct kc_access *access, struct kc_cursor *local);

#endif
