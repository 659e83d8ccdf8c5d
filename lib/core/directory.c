// SPDX-License-Identifier: MIT
/*
 * Keeps and reads the directory. A listing is reused as soon as it is removed, so a reader may be
 * led astray, which is a miss, or see half of two, which their serials give away.
 *
 * The heap's note holds the offset of the buckets, with their bits at its low end. Buckets that
 * have been outgrown are never freed, since a reader may still be in them.
 */
#include "core/directory.h"

#include <stdlib.h>

#include "core/region.h"
#include "transport/shm/direct.h"

#define STEPS_MAX 1024
#define FIRST_BITS 9
#define BITS_MASK 31

static size_t bucket_of(uint64_t id, unsigned bits)
{
	unsigned hash;

	HASH_FUNCTION(&id, sizeof(id), hash);
	return (uint64_t)hash << bits >> 32;
}

static uint64_t offset_of(const struct kcomm_mr *mr)
{
	return mr ? mr->card_offset + offsetof(struct kc_record, listing) : 0;
}

static void link_in(struct kc_directory *directory, struct kcomm_mr *mr)
{
	size_t bucket = bucket_of(mr->id, directory->bits);

	mr->next = directory->buckets[bucket];
	directory->buckets[bucket] = mr;
	kc_store(&mr->record->listing.next, offset_of(mr->next));
	kc_store_release(&directory->shared[bucket], offset_of(mr));
}

int kc_directory_reserve(struct kc_directory *directory, struct kcomm_ep *ep)
{
	size_t size = directory->bits ? (size_t)1 << directory->bits : 0;
	struct kc_directory grown = { .bits = size ? directory->bits + 2 : FIRST_BITS,
				      .count = directory->count };
	struct kc_block *block;
	int err;

	if (directory->count < size || grown.bits > BITS_MASK)
		return 0;
	grown.buckets = calloc((size_t)1 << grown.bits, sizeof(void *));
	if (!grown.buckets)
		return kc_fail(-ENOMEM, "out of memory for a region");
	err = kc_allocate(ep, sizeof(*grown.shared) << grown.bits, &block);
	if (err) {
		free(grown.buckets);
		return err;
	}
	grown.shared = (uint64_t *)block->ptr;
	for (size_t i = 0; i < size; i++) {
		for (struct kcomm_mr *mr = directory->buckets[i], *next; mr; mr = next) {
			next = mr->next;
			link_in(&grown, mr);
		}
	}
	/* Pairs with its load in first_listing(). */
	kc_store_release(ep->heap.size + KC_HEAP_NOTE / sizeof(uint64_t),
			 block->offset | grown.bits);
	kc_directory_release(directory);
	*directory = grown;
	return 0;
}

void kc_directory_release(struct kc_directory *directory)
{
	free(directory->buckets);
}

void kc_directory_add(struct kc_directory *directory, struct kcomm_mr *mr)
{
	struct kc_listing *listing = &mr->record->listing;
	struct kc_card_ref ref = kc_mr_ref(mr);

	/* Each pairs with its load in copy_listing(): who sees it sees the old serial gone. */
	kc_store_release(&listing->id, mr->id);
	kc_store_release(&listing->ref.offset, ref.offset);
	kc_store_release(&listing->ref.grant.region, ref.grant.region);
	kc_store_release(&listing->ref.grant.key[0], ref.grant.key[0]);
	kc_store_release(&listing->ref.grant.key[1], ref.grant.key[1]);
	kc_store_release(&listing->ref.serial, ref.serial);
	link_in(directory, mr);
	directory->count++;
}

void kc_directory_remove(struct kc_directory *directory, struct kcomm_mr *mr)
{
	size_t bucket = bucket_of(mr->id, directory->bits);
	struct kcomm_mr **link = &directory->buckets[bucket];
	uint64_t *shared = &directory->shared[bucket];

	for (; *link != mr; link = &(*link)->next)
		shared = &(*link)->record->listing.next;
	kc_store(&mr->record->listing.ref.serial, 0);
	kc_store_release(shared, offset_of(mr->next));
	*link = mr->next;
	directory->count--;
}

struct kcomm_mr *kc_directory_find(const struct kc_directory *directory, uint64_t id)
{
	struct kcomm_mr *mr =
		directory->count ? directory->buckets[bucket_of(id, directory->bits)] : NULL;

	while (mr && mr->id != id)
		mr = mr->next;
	return mr;
}

static bool copy_listing(const struct kc_listing *listing, uint64_t id, struct kc_card_ref *ref)
{
	ref->serial = kc_load_acquire(&listing->ref.serial);
	if (!ref->serial || kc_load_acquire(&listing->id) != id)
		return false;
	ref->offset = kc_load_acquire(&listing->ref.offset);
	ref->grant.region = kc_load_acquire(&listing->ref.grant.region);
	ref->grant.key[0] = kc_load_acquire(&listing->ref.grant.key[0]);
	ref->grant.key[1] = kc_load_acquire(&listing->ref.grant.key[1]);
	return kc_load(&listing->ref.serial) == ref->serial;
}

/* 0 if it cannot be read. */
static uint64_t load_word(struct kc_shm_conn *conn, uint64_t offset)
{
	const uint64_t *word = kc_direct_map(conn, offset, sizeof(*word));

	return word ? kc_load_acquire(word) : 0;
}

static uint64_t first_listing(struct kc_shm_conn *conn, uint64_t id)
{
	uint64_t note = load_word(conn, KC_HEAP_NOTE);
	size_t bucket = bucket_of(id, note & BITS_MASK);

	return note ? load_word(conn, (note & ~(uint64_t)BITS_MASK) + bucket * sizeof(uint64_t)) :
		      0;
}

bool kc_directory_read(struct kc_shm_conn *conn, uint64_t id, struct kc_card_ref *ref)
{
	uint64_t at = first_listing(conn, id);

	for (unsigned step = 0; at && at % KC_LINE == 0 && step < STEPS_MAX; step++) {
		const struct kc_listing *listing = kc_direct_map(conn, at, sizeof(*listing));

		if (!listing)
			break;
		if (copy_listing(listing, id, ref))
			return true;
		at = kc_load_acquire(&listing->next);
	}
	return false;
}
