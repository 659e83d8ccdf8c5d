/* SPDX-License-Identifier: MIT */
/*
 * Picks the cheaper of two ways by timing them as they are used. It keeps to the better
 * one and tries the other now and then: seldom if that was much worse, and at once if the
 * better one has become dearer than the other last was.
 */
#ifndef KC_UTIL_CHOOSER_H
#define KC_UTIL_CHOOSER_H

#include "util/base.h"

/* Zeroed, it starts with way 0. */
struct kc_chooser {
	uint32_t cost[2];
	uint32_t samples[4]; /* of the way in use */
	uint16_t rounds_left; /* until the next trial */
	uint8_t count;
	uint8_t best;
	uint8_t way; /* the one to use now */
};

/* Takes the time that `way` needed for len bytes. */
void kc_chooser_record(struct kc_chooser *chooser, unsigned way, uint64_t ticks, size_t len);

#endif
