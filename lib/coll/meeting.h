/* SPDX-License-Identifier: MIT */
/* The moves of a meeting, whose protocol is in local.h. The short forms make them in line. */
#ifndef KC_COLL_MEETING_H
#define KC_COLL_MEETING_H

#include "coll/group.h"
#include "mem/copy.h"

/* On one node, and with blocks of up to len bytes. */
kc_inline bool kc_is_meeting(enum kcomm_collective kind, size_t len)
{
	return (kind == KCOMM_BARRIER || kind == KCOMM_ALLREDUCE || kind == KCOMM_ALLGATHER) &&
	       len <= KC_SEAT_LEN;
}

kc_inline struct kc_seat *kc_seat_of(const struct kc_local *local, int member)
{
	return &local->seats[member][local->meetings % 2];
}

kc_inline uint64_t kc_stamp_of(const struct kcomm_group *group)
{
	return (uint64_t)group->signature << 32 | group->local.meetings;
}

kc_inline void kc_take_seat(struct kcomm_group *group, const void *bytes, size_t len)
{
	struct kc_local *local = &group->local;
	int self = local->window.self;
	struct kc_seat *seat;
	uint64_t word = 0;

	kc_copy_tiny(&word, bytes, len);
	local->meetings++;
	seat = kc_seat_of(local, self);
	kc_store(&seat->word, word);
	kc_store_release(&seat->stamp, kc_stamp_of(group));
	local->words[self] = word;
	local->seated = local->must_ring = true;
}

/* Takes the others' words. False with the cursor at one who is late, or who disagrees. */
kc_inline bool kc_call_roll(struct kcomm_group *group)
{
	struct kc_local *local = &group->local;
	uint64_t stamp = kc_stamp_of(group);

	for (int member = local->cursor; member < local->window.count; member++) {
		const struct kc_seat *seat = kc_seat_of(local, member);

		if (member == local->window.self)
			continue;
		if (kc_load_acquire(&seat->stamp) != stamp) {
			local->cursor = member;
			return false;
		}
		local->words[member] = kc_load(&seat->word);
	}
	local->cursor = 0;
	local->seated = false;
	return true;
}

#endif
