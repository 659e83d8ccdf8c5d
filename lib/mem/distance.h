/* SPDX-License-Identifier: MIT */
/*
 * Whether a reader shares no cache with this core, so that streaming stores reach it sooner. In a
 * virtual machine that can change at any moment and shows in no topology. So it is timed, on loads
 * of the reader's words that have to be made anyway.
 */
#ifndef KC_MEM_DISTANCE_H
#define KC_MEM_DISTANCE_H

#include "mem/copy.h"
#include "util/clock.h"
#include "util/settings.h"

#define KC_STREAMED_MIN (2 * KC_KIB + 1) /* below this, streaming stores only delay the bytes */

/* On a 2.4 GHz EPYC, timing included, a load takes 120 to 200 within a die and 320 to 440 across. */
#define KC_FAR_TICKS 280

/* Zeroed, it is near. */
struct kc_distance {
	bool far;
	uint8_t slow; /* a bit for each of the latest loads */
};

/* A reading that no load crosses. Where there are no streaming stores, time stands still. */
kc_inline uint64_t kc_distance_clock(void)
{
	uint64_t ticks = 0;

#ifdef __x86_64__
	__builtin_ia32_lfence();
	ticks = kc_ticks();
	__builtin_ia32_lfence();
#endif
	return ticks;
}

/* For a load of a word that the reader had changed. An interrupt or a prefetch decides nothing. */
kc_inline void kc_distance_record(struct kc_distance *distance, uint64_t ticks)
{
	distance->slow = distance->slow << 1 | (ticks >= KC_FAR_TICKS);
	distance->far = __builtin_popcount(distance->slow & 0x3f) >= (distance->far ? 2 : 3);
}

kc_inline enum kc_stores kc_distance_stores(const struct kc_distance *distance,
					    const struct kc_settings *settings)
{
	return settings->copy == KC_COPY_AUTO ? distance->far : settings->copy == KC_COPY_STREAMING;
}

#endif
