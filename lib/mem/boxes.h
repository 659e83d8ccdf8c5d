/* SPDX-License-Identifier: MIT */
/* Cuts any run of a tile's bytes into the boxes that a device can copy. */
#ifndef KC_MEM_BOXES_H
#define KC_MEM_BOXES_H

#include <kcomm.h>

/*
 * The longest box that starts at byte pos of the tile and has at most len bytes, which are there.
 * Adds its place to box->offset, and returns its bytes. A tile with no dimensions is one element.
 */
size_t kc_box_at(const struct kcomm_tile *tile, size_t pos, size_t len, struct kcomm_box *box);

#endif
