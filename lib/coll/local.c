// SPDX-License-Identifier: MIT
/* Lays out a group's window, and opens it. */
#include <stdlib.h>

#include "coll/exchange.h"

#define SLOT_PER_MEMBER (8 * KC_KIB)
#define SLOTS_LEN (512 * KC_KIB)
#define SLOTS_MIN 4
/* Meetings and marks wrap early in every job, and so in every test. */
#define FIRST_MEETING ((uint32_t)-3)
#define FIRST_PHASE (((uint64_t)1 << (64 - KC_ROUND_BITS)) - 100)

_Static_assert(sizeof(struct kc_cell) == KC_LINE, "a cell is a line");
_Static_assert(SLOT_PER_MEMBER >= KC_ELEMENT_MAX, "a share holds an element");

void kc_local_init(struct kc_local *local)
{
	size_t members = local->window.count, slots = KC_SLOTS_MAX;

	local->meetings = FIRST_MEETING - 1;
	local->slot_len = members * SLOT_PER_MEMBER;
	while (slots > SLOTS_MIN && slots * local->slot_len > SLOTS_LEN)
		slots /= 2;
	local->slot_mask = slots - 1;
	local->share_len = local->slot_len / kc_max(members - 1, 1) & -KC_LINE;
	/* The room for the lengths also keeps the slots' first lines out of one cache set. */
	local->slot_stride = local->slot_len + kc_round_up(members * sizeof(uint64_t), 4 * KC_LINE);
	local->part_len =
		kc_round_up(KC_CELLS * KC_LINE + slots * local->slot_stride, KC_WINDOW_PAGE);
}

/*
 * The kernel puts a page on the NUMA node of whoever touches it first. Nobody reads a slot
 * before its owner has written it, nor a cell before the meeting that follows this.
 */
static void move_in(struct kc_local *local)
{
	memset(local->parts + local->window.self * local->part_len, 0, KC_CELLS * KC_LINE);
	local->phase = FIRST_PHASE;
	local->mark = local->floor = local->wanted = FIRST_PHASE << KC_ROUND_BITS;
	for (unsigned slot = 0; slot < KC_SLOTS_MAX; slot++)
		local->slot_free_at[slot] = local->mark;
	kc_store(&local->marks[local->window.self].value, local->mark);
}

int kc_local_open(struct kcomm_group *group)
{
	struct kc_local *local = &group->local;
	size_t members = local->window.count;
	size_t seats_len = kc_round_up(members * sizeof(*local->seats), sizeof(*local->marks));
	size_t front_len = kc_round_up(seats_len + members * sizeof(*local->marks), KC_WINDOW_PAGE);
	int err;

	err = kc_window_open(&local->window, front_len + members * local->part_len);
	if (err == -EAGAIN)
		return kc_await(group, local->first + local->window.given);
	if (err)
		return kc_group_fail_here(group, err);
	local->seats = (void *)local->window.base;
	local->marks = (void *)(local->window.base + seats_len);
	local->parts = local->window.base + front_len;
	local->sources = calloc(2 * members, sizeof(*local->sources));
	local->words = calloc(members, sizeof(*local->words));
	if (!local->sources || !local->words)
		return kc_group_fail_here(group, kc_fail_errno("allocate a group's window"));
	local->word_sources = local->sources + members;
	for (size_t i = 0; i < members; i++)
		local->word_sources[i] = (const char *)&local->words[i];
	move_in(local);
	if (group->nodes == 1)
		group->short_len = kc_min(KC_SHARED_MIN / members, KC_STREAMED_MIN);
	return 0;
}

void kc_local_close(struct kc_local *local)
{
	kc_window_close(&local->window);
	free(local->sources);
	free(local->words);
}
