// SPDX-License-Identifier: MIT
/* Ids find their objects, and nothing once those are gone. */
#include "util/ids.h"

#include "unit.h"

#define ITEMS 300

TEST(ids, an_id_lasts_exactly_as_long_as_its_item)
{
	static struct {
		uint64_t id;
		uint64_t former;
	} items[ITEMS];
	struct kc_ids ids = { 0 };
	uint32_t used = 0;

	CU_ASSERT_EQUAL_FATAL(kc_ids_reserve(&ids, 1), 0);
	for (size_t step = 0; step < unit_rounds(20000); step++) {
		__auto_type item = &items[unit_random(ITEMS)];

		CU_ASSERT_PTR_NULL(kc_ids_find(&ids, item->former));
		if (item->id) {
			CU_ASSERT_PTR_EQUAL(kc_ids_find(&ids, item->id), item);
			kc_ids_remove(&ids, item->id);
			item->former = item->id;
			item->id = 0;
			used--;
		} else {
			CU_ASSERT_EQUAL_FATAL(kc_ids_reserve(&ids, 1 + unit_random(4)), 0);
			item->id = kc_ids_add(&ids, item);
			CU_ASSERT_FATAL(item->id != 0);
			used++;
		}
		CU_ASSERT_EQUAL(ids.used, used);
	}
	CU_ASSERT(ids.size < 3 * ITEMS);
	kc_ids_release(&ids);
}

TEST(ids, a_wrong_id_finds_nothing)
{
	struct kc_ids ids = { 0 };
	uint64_t id;

	CU_ASSERT_PTR_NULL(kc_ids_find(&ids, 1));
	CU_ASSERT_EQUAL_FATAL(kc_ids_reserve(&ids, 1), 0);
	id = kc_ids_add(&ids, &ids);
	for (unsigned bit = 0; bit < 64; bit++)
		CU_ASSERT_PTR_NULL(kc_ids_find(&ids, id ^ (uint64_t)1 << bit));
	ASSERT_FAILS(kc_ids_reserve(&ids, UINT32_MAX), -ENOMEM, "memory");
	CU_ASSERT_PTR_EQUAL(kc_ids_find(&ids, id), &ids);
	kc_ids_release(&ids);
}
