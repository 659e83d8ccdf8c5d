/* SPDX-License-Identifier: MIT */
/*
 * A stage is a window of pinned host memory that slides along a device's buffer. Byte pos of the
 * buffer passes through host[pos % window], in chunks that the device copies while the host is
 * busy with others.
 *
 *	a source:  pos <= done <= issued <= pos + window     the host reads at pos
 *	a sink:    done <= issued <= pos <= done + window    the host writes at pos
 *
 * After a failure it starts no copy, and a sink throws its bytes away.
 */
#ifndef KC_MEM_STAGE_H
#define KC_MEM_STAGE_H

#include "mem/device.h"

#define KC_STAGE_COPIES 4

enum {
	KC_STAGE_SINK = 1 << 0,
	KC_STAGE_WHOLE = 1 << 1, /* the window is as long as the buffer, for access in any order */
};

struct kc_stage {
	struct kcomm_device *device;
	void *buf;
	size_t offset;
	struct kcomm_tile tile; /* with no dimensions if it is contiguous */
	size_t len; /* may be lowered before first use */
	unsigned flags;
	int error;

	struct kc_pinned *pinned; /* NULL until first use */
	size_t window;
	size_t issued;
	size_t done;
	struct {
		void *event;
		size_t end;
	} copies[KC_STAGE_COPIES];
	unsigned started;
	unsigned finished;

	struct kc_list node; /* on its device's list, while it settles */
	void *owner;
};

/* tile, which may be NULL, has len bytes, and len is not 0. NULL, with a message, on failure. */
struct kc_stage *kc_stage_create(struct kcomm_device *device, const void *buf, size_t offset,
				 const struct kcomm_tile *tile, size_t len, unsigned flags);
/* It has no copy under way. */
void kc_stage_destroy(struct kc_stage *stage);
/* The window, or NULL after a failure. */
char *kc_stage_open(struct kc_stage *stage);
/* Whether it has no copy under way. */
bool kc_stage_idle(struct kc_stage *stage);

/* A source: copies out what fits ahead of pos. Returns how many bytes from pos on are there. */
size_t kc_stage_fetch(struct kc_stage *stage, size_t pos);
/* A sink: copies in the whole chunks before pos. Returns how many bytes fit from pos on. */
size_t kc_stage_store(struct kc_stage *stage, size_t pos);
/* A sink: copies in all the rest before end. True once it is idle, and has done so or failed. */
bool kc_stage_finish(struct kc_stage *stage, size_t end);
/* A whole stage, even a source: starts to copy in these bytes. False if that has to wait. */
bool kc_stage_store_span(struct kc_stage *stage, size_t start, size_t end);

/* Names a source for a peer's device on this node. False if that cannot be done. */
bool kc_stage_share(struct kc_stage *stage, uint8_t handle[KCOMM_SHARE_LEN]);
/* Starts to fill a fresh sink from such a name. If false, it goes on as if never asked. */
bool kc_stage_copy_shared(struct kc_stage *stage, const uint8_t handle[KCOMM_SHARE_LEN]);

#endif
