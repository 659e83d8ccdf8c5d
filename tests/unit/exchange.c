// SPDX-License-Identifier: MIT
/* When a giver may use its cells again, in a window that is plain memory. */
#include "coll/exchange.h"

#include "unit.h"

/* Member 0 last looked at the marks so many exchanges ago, and member 1 is so many behind. */
static bool finds_room(uint64_t unlooked, uint64_t behind)
{
	static struct kc_cell cells[KC_CELLS];
	static struct kcomm_group group;
	static struct kc_mark marks[2];
	struct kc_local *local = &group.local;

	*local = (struct kc_local){
		.window.count = 2, .marks = marks, .parts = (char *)cells, .phase = 1000 + unlooked
	};
	local->floor = kc_mark_of(local->phase - unlooked, 0);
	marks[1].value = kc_mark_of(local->phase - behind, 0);
	return kc_find_room(&group, kc_lay_out(local, 8, false), 0);
}

TEST(exchange, a_giver_waits_however_long_ago_it_last_gave)
{
	for (unsigned bits = 0; bits < 64 - KC_ROUND_BITS; bits++) {
		uint64_t unlooked = KC_CELLS + ((uint64_t)1 << bits);

		CU_ASSERT(finds_room(unlooked, KC_CELLS - 1));
		CU_ASSERT_FALSE(finds_room(unlooked, KC_CELLS));
	}
}
