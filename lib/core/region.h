/* SPDX-License-Identifier: MIT */
/*
 * Registered regions. Each has a card in its owner's heap, which is the authority on its
 * range and rights: the owner checks packets against it, and a local peer checks its own
 * direct accesses against it. A key only says where the card is.
 */
#ifndef KC_CORE_REGION_H
#define KC_CORE_REGION_H

#include "core/ep.h"

struct kc_card {
	kc_line_aligned uint64_t serial; /* random; 0 while the card is not in use */
	uint64_t len;
	uint64_t offset; /* of the region in the heap, or KC_NOT_MAPPED */
	uint64_t address;
	uint32_t rights;
};

struct __attribute__((may_alias)) kc_key {
	uint64_t magic;
	uint64_t owner; /* its endpoint's id */
	uint64_t rank; /* a hint to where that is among the peers */
	struct kc_card_ref card;
};

#define KC_KEY_MAGIC (0x79656b636b000000 | KC_WIRE_VERSION)

_Static_assert(sizeof(struct kc_key) <= sizeof(struct kcomm_key), "one overlays the other");

/* card is a private copy. */
kc_inline int kc_access_check(const struct kc_access *access, const struct kc_card *card)
{
	unsigned needed = (access->kind != KC_GET ? KCOMM_REMOTE_WRITE : 0) |
			  (access->kind != KC_PUT ? KCOMM_REMOTE_READ : 0);

	if (unlikely(needed & ~card->rights))
		return -EACCES;
	if (unlikely(access->below > access->offset ||
		     !kc_within(access->offset, access->above, card->len)))
		return -ERANGE;
	if (access->kind == KC_ATOMIC && (card->address + access->offset) & (access->len - 1))
		return -EINVAL;
	return 0;
}

/* A cursor over the bytes that a checked put or get touches, in the region at base. */
kc_inline void kc_access_cursor(const struct kc_access *access, char *base,
				struct kc_cursor *cursor)
{
	kc_cursor_plain(cursor, base + access->offset, access->len);
	if (access->tile)
		kc_cursor_tile(cursor, base + access->offset, access->tile);
}

#endif
