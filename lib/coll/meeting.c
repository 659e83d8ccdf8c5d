// SPDX-License-Identifier: MIT
/* Holds a meeting as a step of a plan. */
#include "coll/meeting.h"

bool kc_meeting_needs(const struct kc_local *local, int member)
{
	return (uint32_t)kc_load(&kc_seat_of(local, member)->stamp) != local->meetings;
}

int kc_meeting_run(struct kcomm_group *group, const struct kc_exchange *meeting)
{
	struct kc_local *local = &group->local;

	if (!local->seated)
		kc_take_seat(group, meeting->in.base, meeting->in.len);
	while (!kc_call_roll(group)) {
		if (kc_meeting_needs(local, local->cursor))
			return kc_await(group, local->first + local->cursor);
		if (kc_load(&kc_seat_of(local, local->cursor)->stamp) != kc_stamp_of(group))
			return kc_group_fail(group, -EPROTO, local->first + local->cursor);
	}
	if (meeting->how & KC_FOLDS) {
		kc_fold(meeting->reducer, meeting->out.base, local->word_sources,
			local->window.count, meeting->out.len);
		return 0;
	}
	for (int member = 0; meeting->out.len && member < local->window.count; member++) {
		struct kc_buffer block = kc_block_at(&meeting->out, member);

		kc_copy_tiny(block.base, &local->words[member], block.len);
	}
	return 0;
}
