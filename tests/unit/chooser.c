// SPDX-License-Identifier: MIT
/* The chooser, on made-up costs. */
#include "util/chooser.h"

#include "unit.h"

#define LEN 4096

static struct kc_chooser chooser;

/* Returns how many of the transfers went way 1. Each cost varies by a twentieth. */
static size_t run(size_t transfers, size_t cost0, size_t cost1)
{
	size_t second = 0;

	while (transfers--) {
		size_t cost = chooser.way ? cost1 : cost0;

		second += chooser.way;
		kc_chooser_record(&chooser, chooser.way, cost + unit_random(cost / 20), LEN);
	}
	return second;
}

TEST(chooser, finds_the_cheaper_way_and_seldom_tries_the_other)
{
	run(12, 3000, 1000);
	CU_ASSERT_EQUAL(chooser.best, 1);
	CU_ASSERT(run(10000, 3000, 1000) > 9900);
}

TEST(chooser, follows_a_change_of_placement)
{
	run(1000, 1000, 2000);
	CU_ASSERT_EQUAL(chooser.best, 0);
	run(16, 4000, 2000); /* the way in use gets dearer: at once */
	CU_ASSERT_EQUAL(chooser.best, 1);
	run(1000, 1000, 2000); /* the other gets cheaper: by its next trial */
	CU_ASSERT_EQUAL(chooser.best, 0);
}

TEST(chooser, ignores_one_outlier)
{
	for (size_t place = 0; place < 4; place++) {
		chooser = (struct kc_chooser){ 0 };
		run(12 + place, 1000, 1500);
		run(1, 1000000, 1500);
		CU_ASSERT_EQUAL(run(20, 1000, 1500), 0);
	}
}

TEST(chooser, averages_jobs_that_end_in_pairs)
{
	for (size_t i = 0; i < 10000; i++) {
		run(1, 1000, i % 2 ? 20 : 2980);
		CU_ASSERT_EQUAL(chooser.best, 0);
	}
}

TEST(chooser, stays_put_between_equals)
{
	for (size_t i = 0; i < 100; i++) {
		run(100, 1000, 970);
		CU_ASSERT_EQUAL(chooser.best, 0);
	}
}

TEST(chooser, ignores_a_late_sample_of_the_other_way)
{
	run(12, 1000, 1500);
	for (size_t i = 0; i < 1000; i++)
		kc_chooser_record(&chooser, 1, 1, LEN);
	CU_ASSERT(chooser.best == 0 && chooser.way == 0);
}
