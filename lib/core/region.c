// SPDX-License-Identifier: MIT
/* Registers and deregisters regions. */
#include "core/region.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/pins.h"
#include "core/protocols.h"
#include "transport/shm/direct.h"
#include "util/random.h"

#define SLAB_LEN (64 * KC_KIB)

struct kc_regions {
	struct kcomm_mr *by_serial;
	struct kcomm_mr *spare; /* each keeps its record */
	struct kc_block *slab; /* the newest block of records */
	size_t slab_used;
	struct kc_directory directory;
};

static int fail_no_memory(void)
{
	return kc_fail(-ENOMEM, "out of memory for a region");
}

static int add_spare(struct kcomm_ep *ep)
{
	struct kc_regions *regions = ep->regions;
	struct kcomm_mr *mr;
	int err;

	if (!regions->slab || regions->slab_used == SLAB_LEN) {
		struct kc_block *slab;

		err = kc_allocate(ep, SLAB_LEN, &slab);
		if (err)
			return err;
		regions->slab = slab;
		regions->slab_used = 0;
	}
	mr = aligned_alloc(KC_LINE, sizeof(*mr));
	if (!mr)
		return fail_no_memory();
	*mr = (struct kcomm_mr){
		.ep = ep,
		.record = (struct kc_record *)(regions->slab->ptr + regions->slab_used),
		.card_offset = regions->slab->offset + regions->slab_used,
	};
	regions->slab_used += sizeof(struct kc_record);
	regions->spare = mr;
	return 0;
}

struct kcomm_mr *kc_region_find(struct kcomm_ep *ep, uint64_t region, bool by_id)
{
	struct kcomm_mr *mr = NULL;

	if (ep->regions && by_id)
		mr = kc_directory_find(&ep->regions->directory, region);
	else if (ep->regions)
		HASH_FIND(by_serial, ep->regions->by_serial, &region, sizeof(region), mr);
	return mr;
}

static int check_range(const void *addr, size_t len, unsigned flags)
{
	if (flags & ~(KCOMM_REMOTE_READ | KCOMM_REMOTE_WRITE | KCOMM_PIN))
		return kc_fail(-EINVAL, "flags is %#x, which has unknown bits", flags);
	if (flags == KCOMM_PIN)
		return kc_fail(-EINVAL, "flags has KCOMM_PIN, but no right that a peer could use");
	if (!addr && len)
		return kc_fail(-EINVAL, "addr is NULL, but len is %zu", len);
	if (len > SSIZE_MAX)
		return kc_fail(-EINVAL, "len is %zu; the most is %zd", len, SSIZE_MAX);
	if ((uintptr_t)addr + len < len)
		return kc_fail(-EINVAL, "len is %zu, which runs past the end of memory", len);
	return 0;
}

static void publish(struct kcomm_mr *mr)
{
	struct kc_card card = mr->copy;

	card.serial = 0;
	mr->record->card = card;
	/* Pairs with the load of it in kc_card_read(). */
	kc_store_release(&mr->record->card.serial, mr->copy.serial);
}

/* Memory that peers map anyway, or may not touch, needs no pin. */
static int pin(struct kcomm_ep *ep, struct kcomm_mr *mr, bool required)
{
	const struct kc_card *card = &mr->copy;
	int err;

	mr->pin = (struct kc_pin){ 0 };
	if (mr->block || !card->len || !card->rights || (!ep->grants && !required))
		return 0;
	err = kc_pin_region(ep, (void *)card->address, card->len, card->rights, &mr->pin);
	if (!err || required)
		return err;
	ep->stats->fallbacks++;
	kc_log(KCOMM_LOG_INFO, "a region takes the slower path: %s", kcomm_last_error());
	return 0;
}

static void unpin(struct kcomm_ep *ep, struct kcomm_mr *mr)
{
	if (kc_mr_pinned(mr))
		kc_unpin(ep->grants, &mr->pin);
}

static int add(struct kcomm_ep *ep, void *addr, size_t len, unsigned flags, const uint64_t *id,
	       struct kcomm_mr **out)
{
	struct kcomm_mr *mr;
	int err = check_range(addr, len, flags);

	if (!err && id && kc_region_find(ep, *id, true))
		err = kc_fail(-EEXIST, "a region with id %" PRIu64 " is registered already", *id);
	if (!err && !ep->regions && !(ep->regions = calloc(1, sizeof(*ep->regions))))
		err = fail_no_memory();
	if (!err && !ep->regions->spare)
		err = add_spare(ep);
	if (!err && id)
		err = kc_directory_reserve(&ep->regions->directory, ep);
	if (err)
		return err;
	mr = ep->regions->spare;
	mr->copy = (struct kc_card){ .len = len,
				     .offset = kc_heap_offset(&ep->heap, addr, len),
				     .address = (uintptr_t)addr,
				     .rights = flags & ~KCOMM_PIN };
	mr->block = kc_heap_find(&ep->heap, addr, len);
	mr->has_id = id;
	mr->id = id ? *id : 0;
	err = kc_random(&mr->copy.serial, sizeof(mr->copy.serial));
	mr->copy.serial |= 1;
	if (!err)
		err = pin(ep, mr, flags & KCOMM_PIN);
	if (err)
		return err;
	HASH_ADD(by_serial, ep->regions->by_serial, copy.serial, sizeof(uint64_t), mr);
	if (!mr->by_serial.tbl) {
		unpin(ep, mr);
		return fail_no_memory();
	}

	ep->regions->spare = mr->next;
	kc_list_init(&mr->works);
	if (mr->block)
		mr->block->users++;
	if (!kc_mr_pinned(mr))
		publish(mr);
	if (id)
		kc_directory_add(&ep->regions->directory, mr);
	ep->stats->registrations++;
	ep->stats->pins += kc_mr_pinned(mr);
	ep->status->regions++;
	ep->status->region_bytes += len;
	*out = mr;
	return 0;
}

int kcomm_mr_register(struct kcomm_ep *ep, void *addr, size_t len, unsigned flags,
		      struct kcomm_mr **mr)
{
	int err = mr ? kc_enter(ep) : kc_fail_null("mr");

	return err ? err : kc_leave(ep, add(ep, addr, len, flags, NULL, mr));
}

int kcomm_mr_register_id(struct kcomm_ep *ep, void *addr, size_t len, unsigned flags, uint64_t id,
			 struct kcomm_mr **mr)
{
	int err = mr ? kc_enter(ep) : kc_fail_null("mr");

	return err ? err : kc_leave(ep, add(ep, addr, len, flags, &id, mr));
}

int kcomm_mr_key(const struct kcomm_mr *mr, struct kcomm_key *key)
{
	if (!mr || !key)
		return kc_fail_null(mr ? "key" : "mr");
	*key = (struct kcomm_key){ { 0 } };
	*(struct kc_key *)key = (struct kc_key){ .magic = KC_KEY_MAGIC,
						 .owner = mr->ep->address.name.id,
						 .rank = mr->ep->rank,
						 .card = kc_mr_ref(mr) };
	return 0;
}

static void withdraw(struct kcomm_ep *ep, struct kcomm_mr *mr)
{
	struct kc_regions *regions = ep->regions;

	if (mr->has_id)
		kc_directory_remove(&regions->directory, mr);
	kc_store(&mr->record->card.serial, 0);
	if (!kc_mr_pinned(mr))
		kc_direct_wait_all(&ep->shm, mr->card_offset);
	unpin(ep, mr);
	while (!kc_list_empty(&mr->works))
		kc_transfer_abort(ep, kc_list_first(&mr->works, struct kc_work, of_region),
				  -ESTALE);
	HASH_DELETE(by_serial, regions->by_serial, mr);
	if (mr->block)
		mr->block->users--;
	ep->status->regions--;
	ep->status->region_bytes -= mr->copy.len;
	mr->copy.serial = 0;
	mr->next = regions->spare;
	regions->spare = mr;
}

int kcomm_mr_deregister(struct kcomm_mr *mr)
{
	int err = mr ? kc_enter(mr->ep) : kc_fail_null("mr");

	if (err)
		return err;
	if (mr->copy.serial)
		withdraw(mr->ep, mr);
	else
		err = kc_fail(-EINVAL, "mr was deregistered already");
	return kc_leave(mr->ep, err);
}

void kc_regions_release(struct kcomm_ep *ep)
{
	struct kc_regions *regions = ep->regions;

	if (!regions)
		return;
	while (regions->by_serial)
		withdraw(ep, regions->by_serial);
	while (regions->spare) {
		struct kcomm_mr *mr = regions->spare;

		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): each is withdrawn only once */
		regions->spare = mr->next;
		free(mr);
	}
	kc_directory_release(&regions->directory);
	free(regions);
}
