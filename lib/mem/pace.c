// SPDX-License-Identifier: MIT
/* Times both halves of a copy through a shared buffer. */
#include "mem/pace.h"

#include "util/clock.h"

void kc_pace_wrote(struct kc_chooser *chooser, const struct kc_pace *told, enum kc_stores stores,
		   uint64_t start_ticks, size_t len)
{
	uint64_t ticks = kc_ticks() - start_ticks;

	kc_chooser_record(chooser, stores, ticks + kc_load(&told->ticks[stores]) * len / KC_KIB,
			  len);
}

void kc_pace_read(struct kc_pace *last, struct kc_pace *told, enum kc_stores stores,
		  uint64_t start_ticks, size_t len)
{
	size_t cost = kc_min((kc_ticks() - start_ticks) * KC_KIB / len + 1, UINT32_MAX);
	size_t known = kc_load(&told->ticks[stores]);
	size_t least = kc_min(cost, last->ticks[stores] ?: cost);

	/* The lesser of two ignores an interrupt. Only a real change is worth the line's journey. */
	last->ticks[stores] = cost;
	if (kc_max(least, known) * 2 > kc_min(least, known) * 3)
		kc_store(&told->ticks[stores], least);
}
