/* SPDX-License-Identifier: MIT */
/* One position in a plain, iovec, strided or device buffer, seen as a run of bytes. */
#ifndef KC_MEM_CURSOR_H
#define KC_MEM_CURSOR_H

#include <kcomm.h>

#include "mem/copy.h"

/* KC_STAGED is a device's. Its user first asks the stage which bytes are there, or have room. */
enum kc_layout { KC_PLAIN, KC_IOVEC, KC_TILE, KC_STAGED };

/* It may be moved by assignment. A layout that is really contiguous becomes KC_PLAIN. */
struct kc_cursor {
	enum kc_layout layout;
	char *base;
	size_t len; /* all its bytes */
	size_t pos;
	union {
		struct {
			struct iovec few[4]; /* the cursor's own copy, if it fits */
			struct iovec *many; /* or else this */
			size_t index;
			size_t start; /* the position at which that entry begins */
		} iov;
		struct kcomm_tile tile; /* with dimensions merged where they adjoin */
		struct kc_stage *stage;
	};
};

kc_inline void kc_cursor_plain(struct kc_cursor *cursor, const void *base, size_t len)
{
	cursor->layout = KC_PLAIN;
	cursor->base = (char *)base;
	cursor->len = len;
	cursor->pos = 0;
}

/* These check their input, and fail with a message, leaving nothing to release. */
int kc_cursor_iovec(struct kc_cursor *cursor, const struct iovec *iov, size_t count);
int kc_cursor_tile(struct kc_cursor *cursor, const void *base, const struct kcomm_tile *tile);
/* Makes a plain or strided cursor, whose base is a device's buffer, a staged one. */
int kc_cursor_stage(struct kc_cursor *cursor, struct kcomm_device *device, size_t offset,
		    unsigned flags);
void kc_cursor_release(struct kc_cursor *cursor);

/*
 * The bytes in a tile, and the range [-*below, *above) around its base that it touches.
 * -EINVAL, with a message, if it is malformed or these overflow. Safe on a peer's tile.
 */
int kc_tile_measure(const struct kcomm_tile *tile, size_t *len, size_t *below, size_t *above);

/* In all that follows, the caller keeps pos + len within the cursor. */
void kc_cursor_seek(struct kc_cursor *cursor, size_t pos);
/* Where the next byte is, and how many are contiguous from there. There is one. */
size_t kc_cursor_run(struct kc_cursor *cursor, char **at);
/* The next byte is in [low, high). How many follow it there, itself included, up to a row's end. */
size_t kc_cursor_inside(struct kc_cursor *cursor, const char *low, const char *high);
/* Copies out of the buffer and advances. Streaming stores are fenced before it returns. */
void kc_cursor_gather(struct kc_cursor *cursor, void *to, size_t len, enum kc_stores stores);
/* Copies into the buffer and advances. */
void kc_cursor_scatter(struct kc_cursor *cursor, const void *from, size_t len);
/* The same, for bytes that a distant core has written. */
void kc_cursor_scatter_far(struct kc_cursor *cursor, const void *from, size_t len);
/* Advances both. */
void kc_cursor_copy(struct kc_cursor *to, struct kc_cursor *from, size_t len);

#endif
