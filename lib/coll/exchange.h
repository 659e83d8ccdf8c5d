/* SPDX-License-Identifier: MIT */
/* The moves of an exchange, whose protocol is in local.h. The short forms make them in line. */
#ifndef KC_COLL_EXCHANGE_H
#define KC_COLL_EXCHANGE_H

#include "coll/group.h"

kc_inline uint64_t kc_mark_of(uint64_t phase, uint32_t rounds)
{
	return (phase << KC_ROUND_BITS) + rounds;
}

kc_inline bool kc_has_reached(uint64_t mark, uint64_t goal)
{
	return (int64_t)(mark - goal) >= 0;
}

kc_inline struct kc_cell *kc_cell_of(const struct kc_local *local, int member)
{
	return (struct kc_cell *)(local->parts + member * local->part_len) +
	       local->phase % KC_CELLS;
}

kc_inline char *kc_slot_of(const struct kc_local *local, int member, unsigned slot)
{
	return local->parts + member * local->part_len + KC_CELLS * KC_LINE +
	       (slot & local->slot_mask) * local->slot_stride;
}

/* How a giver arranges a round. Both sides work it out from the len in its cell. */
struct kc_round {
	size_t stride; /* from one taker's piece to the next; the giver has none of its own */
	size_t total;
};

kc_inline struct kc_round kc_lay_out(const struct kc_local *local, size_t piece_len, bool deals)
{
	if (deals)
		return (struct kc_round){ piece_len, piece_len * (local->window.count - 1) };
	return (struct kc_round){ 0, piece_len };
}

kc_inline bool kc_fits_cell(struct kc_round layout)
{
	return layout.total <= sizeof(((struct kc_cell *)0)->bytes);
}

kc_inline size_t kc_piece_offset(struct kc_round layout, int giver, int taker)
{
	return (taker - (taker > giver)) * layout.stride;
}

/* Looks at the marks again. False if one is short of what is wanted. */
bool kc_raise_floor(struct kcomm_group *group);

/* Where this round's pieces go, or NULL while others may be reading there. */
kc_inline char *kc_find_room(struct kcomm_group *group, struct kc_round layout, uint32_t round)
{
	struct kc_local *local = &group->local;
	uint64_t slot_free_at = local->slot_free_at[local->next_slot & local->slot_mask];

	local->wanted = kc_mark_of(local->phase - KC_CELLS + 1, 0);
	/* A use so old that marks have wrapped since would seem to lie ahead. */
	if (!kc_fits_cell(layout) && kc_has_reached(slot_free_at, local->wanted) &&
	    kc_has_reached(kc_mark_of(local->phase, round), slot_free_at))
		local->wanted = slot_free_at;
	/* So would an old floor. A true one is never this far ahead. */
	if (unlikely(local->floor - local->wanted > kc_mark_of(KC_CELLS, 0)) &&
	    !kc_raise_floor(group))
		return NULL;
	if (kc_fits_cell(layout))
		return kc_cell_of(local, local->window.self)->bytes;
	return kc_slot_of(local, local->window.self, local->next_slot);
}

kc_inline void kc_publish(struct kcomm_group *group, struct kc_round layout, uint32_t round,
			  uint64_t len)
{
	struct kc_local *local = &group->local;
	struct kc_cell *cell = kc_cell_of(local, local->window.self);

	if (round) {
		kc_store_release(&cell->rounds, round + 1);
	} else {
		if (!kc_fits_cell(layout))
			kc_store(&cell->first_slot, local->next_slot);
		kc_store(&cell->len, len);
		kc_store(&cell->signature, group->signature);
		kc_store(&cell->rounds, 1);
		kc_store_release(&cell->phase, local->phase);
	}
	if (!kc_fits_cell(layout))
		local->slot_free_at[local->next_slot++ & local->slot_mask] =
			kc_mark_of(local->phase, round + 1);
	local->must_ring = true;
}

kc_inline uint32_t kc_rounds_given(const struct kc_local *local, int member)
{
	const struct kc_cell *cell = kc_cell_of(local, member);

	return kc_load_acquire(&cell->phase) == local->phase ? kc_load_acquire(&cell->rounds) : 0;
}

kc_inline const char *kc_find_pieces(const struct kc_local *local, int giver,
				     struct kc_round layout, uint32_t round)
{
	const struct kc_cell *cell = kc_cell_of(local, giver);

	if (kc_fits_cell(layout))
		return cell->bytes;
	return kc_slot_of(local, giver, kc_load(&cell->first_slot) + round);
}

kc_inline void kc_show_mark(struct kc_local *local, uint64_t mark)
{
	kc_store_release(&local->marks[local->window.self].value, mark);
	local->mark = mark;
	local->must_ring = true;
}

#endif
