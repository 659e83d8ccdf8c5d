// SPDX-License-Identifier: MIT
/*
 * A round is one sample that is thrown away, while caches settle, and two pairs of which the
 * quicker counts, so that one interrupt decides nothing. They go in pairs because two jobs that
 * overlap may end together, and then the second seems to take no time.
 */
#include "util/chooser.h"

#define ROUNDS_MIN 32
#define ROUNDS_PER_LOSS 64 /* a trial that takes twice as long then costs 1/64 overall */
#define ROUNDS_MAX 1024

static uint32_t quicker_pair(const uint32_t samples[4])
{
	return kc_min((size_t)samples[0] + samples[1], (size_t)samples[2] + samples[3]) / 2;
}

static bool clearly_cheaper(uint64_t cost, uint64_t other)
{
	return cost * 8 < other * 7;
}

static void end_trial(struct kc_chooser *chooser)
{
	const uint32_t *cost = chooser->cost;
	size_t ratio;

	if (clearly_cheaper(cost[!chooser->best], cost[chooser->best]))
		chooser->best = !chooser->best;
	chooser->way = chooser->best;
	ratio = (size_t)ROUNDS_PER_LOSS * cost[!chooser->best] / cost[chooser->best];
	chooser->rounds_left =
		kc_min(kc_max(ratio, ROUNDS_PER_LOSS + ROUNDS_MIN) - ROUNDS_PER_LOSS, ROUNDS_MAX);
}

void kc_chooser_record(struct kc_chooser *chooser, unsigned way, uint64_t ticks, size_t len)
{
	uint32_t *cost = chooser->cost;

	if (way != chooser->way || !chooser->count++)
		return;
	chooser->samples[chooser->count - 2] = kc_min(ticks * 4096 / len + 1, UINT32_MAX);
	if (chooser->count > ARRAY_SIZE(chooser->samples))
		cost[way] = quicker_pair(chooser->samples);
	else if (way != chooser->best && chooser->count == 2 &&
		 chooser->samples[0] / 2 > cost[!way])
		cost[way] = chooser->samples[0]; /* too dear to go on trying */
	else
		return;
	chooser->count = 0;
	if (way != chooser->best)
		end_trial(chooser);
	else if (!chooser->rounds_left || clearly_cheaper(cost[!way], cost[way]))
		chooser->way = !way;
	else
		chooser->rounds_left--;
}
