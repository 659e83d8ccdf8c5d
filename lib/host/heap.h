/* SPDX-License-Identifier: MIT */
/*
 * Memory that local peers can map: all of an endpoint's, in one sparse memfd.
 *
 * A peer is given the descriptor once. It keeps a view of the whole file and widens that
 * as the file grows, so later blocks need nothing more from the owner.
 */
#ifndef KC_HOST_HEAP_H
#define KC_HOST_HEAP_H

#include "util/list.h"

/* Offset 0 is the heap's own header, so it can stand for "not in the heap". */
#define KC_NOT_MAPPED 0
/* Where the header has a word for the upper layer, which leads to what peers find unaided. */
#define KC_HEAP_NOTE KC_LINE

struct kc_block {
	char *ptr;
	size_t len;
	uint64_t offset;
	unsigned users; /* the upper layer's count of what keeps it from being freed */
	struct kc_list spare;
};

struct kc_heap {
	int fd; /* -1 until the first block */
	uint64_t len; /* of the file */
	uint64_t *size; /* the start of the header: len, for peers */
	void *blocks; /* a tsearch() tree, by address */
	struct kc_list spare[64]; /* freed ranges of the file, by log2 of their length */
};

void kc_heap_init(struct kc_heap *heap);
void kc_heap_release(struct kc_heap *heap);
/* Zeroed and page-aligned. */
int kc_heap_alloc(struct kc_heap *heap, size_t len, struct kc_block **block);
void kc_heap_free(struct kc_heap *heap, struct kc_block *block);
/* The block that holds all of [ptr, ptr + len), or NULL. */
struct kc_block *kc_heap_find(const struct kc_heap *heap, const void *ptr, size_t len);
/* Where peers find that range, or KC_NOT_MAPPED. */
uint64_t kc_heap_offset(const struct kc_heap *heap, const void *ptr, size_t len);

/* Another endpoint's heap. Zeroed, it shows nothing. */
struct kc_view {
	char *base;
	size_t len;
};

int kc_view_open(struct kc_view *view, int fd);
void kc_view_close(struct kc_view *view);
/* Takes in all that the owner has allocated by now. This moves base. */
int kc_view_widen(struct kc_view *view);

#endif
