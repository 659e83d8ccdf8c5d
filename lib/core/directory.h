/* SPDX-License-Identifier: MIT */
/* Regions by id: a hash table in the owner's heap, which local peers read without its help. */
#ifndef KC_CORE_DIRECTORY_H
#define KC_CORE_DIRECTORY_H

#include "core/ep.h"

struct kc_listing {
	kc_line_aligned struct kc_card_ref ref; /* its serial is 0 while it is not listed */
	uint64_t id;
	uint64_t next; /* an offset in the heap, or 0 */
};

/* Zeroed, it is empty. */
struct kc_directory {
	struct kcomm_mr **buckets; /* the owner's own chains, since peers can write to the others */
	uint64_t *shared;
	unsigned bits; /* log2 of the number of buckets */
	size_t count;
};

/* Makes room for one kc_directory_add(). */
int kc_directory_reserve(struct kc_directory *directory, struct kcomm_ep *ep);
void kc_directory_release(struct kc_directory *directory);
void kc_directory_add(struct kc_directory *directory, struct kcomm_mr *mr);
void kc_directory_remove(struct kc_directory *directory, struct kcomm_mr *mr);
struct kcomm_mr *kc_directory_find(const struct kc_directory *directory, uint64_t id);

/* In a local peer's directory. False says nothing for sure: only the owner can. */
bool kc_directory_read(struct kc_shm_conn *conn, uint64_t id, struct kc_card_ref *ref);

#endif
