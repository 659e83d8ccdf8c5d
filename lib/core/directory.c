// SPDX-License-Identifier: MIT
/*
 * Keeps and reads the directory. A listing is reused as soon as it is removed, so a reader may be
 * led astray, which is a miss, or see half of two, which their serials give away.
 */
#include "core/directory.h"

#include "core/region.h"
#include "transport/shm/direct.h"

#define STEPS_MAX 1024

static size_t bucket_of(uint64_t id)
{
	unsigned hash;

	HASH_FUNCTION(&id, sizeof(id), hash);
	return hash / (UINT32_MAX / KC_BUCKETS + 1);
}

static uint64_t *shared_bucket(void *heap, uint64_t id)
{
	return (uint64_t *)((char *)heap + KC_HEAP_NOTES) + bucket_of(id);
}

static uint64_t offset_of(const struct kcomm_mr *mr)
{
	return mr ? mr->card_offset + offsetof(struct kc_record, listing) : 0;
}

void kc_directory_add(struct kc_directory *directory, struct kcomm_mr *mr)
{
	struct kcomm_mr **first = &directory->buckets[bucket_of(mr->id)];
	struct kc_listing *listing = &mr->record->listing;
	struct kc_card_ref ref = kc_mr_ref(mr);

	/* Each pairs with its load in copy_listing(): who sees it sees the old serial gone. */
	kc_store_release(&listing->id, mr->id);
	kc_store_release(&listing->ref.offset, ref.offset);
	kc_store_release(&listing->ref.grant.region, ref.grant.region);
	kc_store_release(&listing->ref.grant.key[0], ref.grant.key[0]);
	kc_store_release(&listing->ref.grant.key[1], ref.grant.key[1]);
	kc_store_release(&listing->ref.serial, ref.serial);
	kc_store(&listing->next, offset_of(*first));
	kc_store_release(shared_bucket(mr->ep->heap.size, mr->id), offset_of(mr));
	mr->next = *first;
	*first = mr;
}

void kc_directory_remove(struct kc_directory *directory, struct kcomm_mr *mr)
{
	struct kcomm_mr **link = &directory->buckets[bucket_of(mr->id)];
	uint64_t *shared = shared_bucket(mr->ep->heap.size, mr->id);

	for (; *link != mr; link = &(*link)->next)
		shared = &(*link)->record->listing.next;
	kc_store(&mr->record->listing.ref.serial, 0);
	kc_store_release(shared, offset_of(mr->next));
	*link = mr->next;
}

struct kcomm_mr *kc_directory_find(const struct kc_directory *directory, uint64_t id)
{
	struct kcomm_mr *mr = directory->buckets[bucket_of(id)];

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

bool kc_directory_read(struct kc_shm_conn *conn, uint64_t id, struct kc_card_ref *ref)
{
	void *heap = kc_direct_map(conn, 0, KC_HEAP_NOTES + KC_HEAP_NOTES_LEN);
	uint64_t at = heap ? kc_load_acquire(shared_bucket(heap, id)) : 0;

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
