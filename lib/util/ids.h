/* SPDX-License-Identifier: MIT */
/* Numbers that stand for objects, so that a stale or wrong one from outside is harmless. */
#ifndef KC_UTIL_IDS_H
#define KC_UTIL_IDS_H

#include "util/base.h"

struct kc_id_slot {
	void *item;
	uint32_t generation;
	uint32_t next_free;
};

/* Zeroed, it is empty. An id is a slot's generation above its index plus one, so never 0. */
struct kc_ids {
	struct kc_id_slot *slots;
	uint32_t size;
	uint32_t used;
	uint32_t first_free;
};

/* Makes sure that the next count calls of kc_ids_add() have room. */
int kc_ids_reserve(struct kc_ids *ids, uint32_t count);
void kc_ids_release(struct kc_ids *ids);

kc_inline uint64_t kc_ids_add(struct kc_ids *ids, void *item)
{
	uint32_t index = ids->first_free;
	struct kc_id_slot *slot = &ids->slots[index];

	ids->first_free = slot->next_free;
	ids->used++;
	slot->item = item;
	return (uint64_t)slot->generation << 32 | (index + 1);
}

kc_inline void kc_ids_remove(struct kc_ids *ids, uint64_t id)
{
	uint32_t index = (uint32_t)id - 1;
	struct kc_id_slot *slot = &ids->slots[index];

	slot->item = NULL;
	slot->generation++;
	slot->next_free = ids->first_free;
	ids->first_free = index;
	ids->used--;
}

/* The id that now has the same low half: for where only that travels, and cannot be stale. */
kc_inline uint64_t kc_ids_widen(const struct kc_ids *ids, uint32_t low)
{
	return low - 1 < ids->size ? (uint64_t)ids->slots[low - 1].generation << 32 | low : 0;
}

kc_inline void *kc_ids_find(const struct kc_ids *ids, uint64_t id)
{
	uint32_t index = (uint32_t)id - 1;

	if (index >= ids->size || ids->slots[index].generation != id >> 32)
		return NULL;
	return ids->slots[index].item;
}

#endif
