/* SPDX-License-Identifier: MIT */
/*
 * Registered regions. Each has a card in its owner's heap, which is the authority on its
 * range and rights: the owner checks packets against it, and a local peer checks its own
 * direct accesses against it. A key only says where the card is.
 *
 * A pinned region's card is never published. Its key has the module's grant instead, and a peer
 * that cannot use that sends packets: nothing else would notice that the pages were replaced.
 */
#ifndef KC_CORE_REGION_H
#define KC_CORE_REGION_H

#include "core/directory.h"
#include "host/grant.h"

struct kc_card {
	kc_line_aligned uint64_t serial; /* random; 0 while the card is not in use */
	uint64_t len;
	uint64_t offset; /* of the region in the heap, or KC_NOT_MAPPED */
	uint64_t address;
	uint32_t rights;
};

/* All that a region has in the heap. */
struct kc_record {
	struct kc_card card;
	struct kc_listing listing;
};

struct __attribute__((may_alias)) kc_key {
	uint64_t magic;
	uint64_t owner; /* its endpoint's id */
	uint64_t rank; /* a hint to where that is among the peers */
	struct kc_card_ref card;
};

#define KC_KEY_MAGIC (0x79656b636b000000 | KC_WIRE_VERSION)

_Static_assert(sizeof(struct kc_key) <= sizeof(struct kcomm_key), "one overlays the other");

struct kcomm_mr {
	struct kcomm_ep *ep;
	struct kc_card copy; /* peers can write to the shared one */
	struct kc_record *record;
	uint64_t card_offset;
	struct kc_block *block; /* that holds it, if it is from kcomm_alloc() */
	struct kc_pin pin; /* zeroed if there is none */
	struct kc_list works;
	uint64_t id;
	bool has_id;
	UT_hash_handle by_serial;
	struct kcomm_mr *next; /* in its bucket of the directory, or among the spares */
};

kc_inline bool kc_mr_pinned(const struct kcomm_mr *mr)
{
	return mr->pin.hold.state;
}

kc_inline struct kc_card_ref kc_mr_ref(const struct kcomm_mr *mr)
{
	return (struct kc_card_ref){ mr->copy.serial,
				     kc_mr_pinned(mr) ? KC_NO_CARD : mr->card_offset,
				     mr->pin.grant };
}

/* A block of the heap, which is offered to peers from its first block on. */
int kc_allocate(struct kcomm_ep *ep, size_t len, struct kc_block **block);
/* By its serial, or by its id. */
struct kcomm_mr *kc_region_find(struct kcomm_ep *ep, uint64_t region, bool by_id);

kc_inline int kc_access_permitted(const struct kc_access *access, unsigned rights, uint64_t len)
{
	unsigned needed = (access->kind != KC_GET ? KCOMM_REMOTE_WRITE : 0) |
			  (access->kind != KC_PUT ? KCOMM_REMOTE_READ : 0);

	if (unlikely(needed & ~rights))
		return -EACCES;
	if (unlikely(access->below > access->offset ||
		     !kc_within(access->offset, access->above, len)))
		return -ERANGE;
	return 0;
}

/* address is the region's. */
kc_inline int kc_access_aligned(const struct kc_access *access, uint64_t address)
{
	if (access->kind == KC_ATOMIC && (address + access->offset) & (access->len - 1))
		return -EINVAL;
	return 0;
}

/* card is a private copy. */
kc_inline int kc_access_check(const struct kc_access *access, const struct kc_card *card)
{
	int err = kc_access_permitted(access, card->rights, card->len);

	return err ? err : kc_access_aligned(access, card->address);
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
