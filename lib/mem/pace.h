/* SPDX-License-Identifier: MIT */
/*
 * Chooses the stores that fill a shared buffer. Streaming stores pay when the reader shares no
 * cache with the writer, which may change at any time. They are quick to make and slow to read,
 * so both sides time their copies, and the writer goes by the sum.
 */
#ifndef KC_MEM_PACE_H
#define KC_MEM_PACE_H

#include "mem/copy.h"
#include "util/chooser.h"
#include "util/settings.h"

#define KC_PACED_MIN (8 * KC_KIB) /* a shorter copy says too little */

/* In shared memory, from any reader: its ticks for a KiB, by enum kc_stores. Only a hint. */
struct kc_pace {
	uint32_t ticks[2];
};

kc_inline enum kc_stores kc_pace_choose(const struct kc_chooser *chooser,
					const struct kc_settings *settings)
{
	return settings->copy == KC_COPY_AUTO ? chooser->way : settings->copy == KC_COPY_STREAMING;
}

/* The writer has copied len bytes since start_ticks. */
void kc_pace_wrote(struct kc_chooser *chooser, const struct kc_pace *told, enum kc_stores stores,
		   uint64_t start_ticks, size_t len);
/* The same for a reader. last is its own. */
void kc_pace_read(struct kc_pace *last, struct kc_pace *told, enum kc_stores stores,
		  uint64_t start_ticks, size_t len);

#endif
