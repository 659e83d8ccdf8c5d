// SPDX-License-Identifier: MIT
/* The owner's side of one-sided access: its memory, its regions, and what it does for peers. */
#include "core/region.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/pins.h"
#include "core/network.h"
#include "core/protocols.h"
#include "transport/shm/direct.h"
#include "util/random.h"

#define SLAB_LEN (64 * KC_KIB)

struct kcomm_mr {
	struct kcomm_ep *ep;
	struct kc_card copy; /* peers can write to the shared one */
	struct kc_card *card;
	uint64_t card_offset;
	struct kc_block *block; /* that holds it, if it is from kcomm_alloc() */
	struct kc_pin pin; /* zeroed if there is none */
	struct kc_list works;
	uint64_t id;
	bool has_id;
	UT_hash_handle by_serial;
	UT_hash_handle by_id;
	struct kcomm_mr *next_spare;
};

struct kc_regions {
	struct kcomm_mr *by_serial;
	struct kcomm_mr *by_id;
	struct kcomm_mr *spare; /* each keeps its card */
	struct kc_block *slab; /* the newest block of cards */
	size_t slab_used;
};

static int allocate(struct kcomm_ep *ep, size_t len, struct kc_block **block)
{
	int err = kc_heap_alloc(&ep->heap, len, block);

	if (!err && ep->shm.heap_fd < 0)
		kc_shm_share_heap(&ep->shm, ep->heap.fd);
	return err;
}

int kcomm_alloc(struct kcomm_ep *ep, size_t len, void **ptr)
{
	struct kc_block *block;
	int err = ptr ? kc_enter(ep) : kc_fail_null("ptr");

	if (err)
		return err;
	err = allocate(ep, len, &block);
	if (!err) {
		ep->status->alloc_bytes += block->len;
		*ptr = block->ptr;
	}
	return kc_leave(ep, err);
}

int kcomm_free(struct kcomm_ep *ep, void *ptr)
{
	struct kc_block *block;
	int err = kc_enter(ep);

	if (err)
		return err;
	block = kc_heap_find(&ep->heap, ptr, 0);
	if (!block || block->ptr != ptr) {
		err = ptr ? kc_fail(-EINVAL, "ptr is not from this endpoint's kcomm_alloc()") : 0;
	} else if (block->users) {
		err = kc_fail(-EBUSY, "%u regions are still registered in it", block->users);
	} else {
		ep->status->alloc_bytes -= block->len;
		kc_heap_free(&ep->heap, block);
	}
	return kc_leave(ep, err);
}

static int add_spare(struct kcomm_ep *ep)
{
	struct kc_regions *regions = ep->regions;
	struct kcomm_mr *mr;
	int err;

	if (!regions->slab || regions->slab_used == SLAB_LEN) {
		struct kc_block *slab;

		err = allocate(ep, SLAB_LEN, &slab);
		if (err)
			return err;
		regions->slab = slab;
		regions->slab_used = 0;
	}
	mr = aligned_alloc(KC_LINE, sizeof(*mr));
	if (!mr)
		return kc_fail_errno("allocate a region");
	*mr = (struct kcomm_mr){
		.ep = ep,
		.card = (struct kc_card *)(regions->slab->ptr + regions->slab_used),
		.card_offset = regions->slab->offset + regions->slab_used,
	};
	regions->slab_used += sizeof(struct kc_card);
	regions->spare = mr;
	return 0;
}

static int file(struct kc_regions *regions, struct kcomm_mr *mr)
{
	HASH_ADD(by_serial, regions->by_serial, copy.serial, sizeof(uint64_t), mr);
	if (mr->by_serial.tbl && mr->has_id) {
		HASH_ADD(by_id, regions->by_id, id, sizeof(uint64_t), mr);
		if (!mr->by_id.tbl)
			HASH_DELETE(by_serial, regions->by_serial, mr);
	}
	if (!mr->by_serial.tbl || (mr->has_id && !mr->by_id.tbl))
		return kc_fail(-ENOMEM, "out of memory for a region");
	return 0;
}

static struct kcomm_mr *find(struct kcomm_ep *ep, uint64_t region, bool by_id)
{
	struct kcomm_mr *mr = NULL;

	if (ep->regions && by_id)
		HASH_FIND(by_id, ep->regions->by_id, &region, sizeof(region), mr);
	else if (ep->regions)
		HASH_FIND(by_serial, ep->regions->by_serial, &region, sizeof(region), mr);
	return mr;
}

static int check_range(const void *addr, size_t len, unsigned flags)
{
	if (flags & ~(KCOMM_REMOTE_READ | KCOMM_REMOTE_WRITE | KCOMM_PIN))
		return kc_fail(-EINVAL, "flags is %#x, which has unknown bits", flags);
	if (!addr && len)
		return kc_fail(-EINVAL, "addr is NULL, but len is %zu", len);
	if (len > SSIZE_MAX || (uintptr_t)addr + len < len)
		return kc_fail(-EINVAL, "len is %zu, which runs past the end of memory", len);
	return 0;
}

static void publish(struct kcomm_mr *mr)
{
	struct kc_card card = mr->copy;

	card.serial = 0;
	*mr->card = card;
	/* Pairs with the load of it in read_card(). */
	kc_store_release(&mr->card->serial, mr->copy.serial);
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
	if (mr->pin.hold.state)
		kc_unpin(ep->grants, &mr->pin);
}

static int add(struct kcomm_ep *ep, void *addr, size_t len, unsigned flags, const uint64_t *id,
	       struct kcomm_mr **out)
{
	struct kcomm_mr *mr;
	int err = check_range(addr, len, flags);

	if (!err && id && find(ep, *id, true))
		err = kc_fail(-EEXIST, "a region with id %" PRIu64 " is registered already", *id);
	if (!err && !ep->regions && !(ep->regions = calloc(1, sizeof(*ep->regions))))
		err = kc_fail_errno("allocate a region");
	if (!err && !ep->regions->spare)
		err = add_spare(ep);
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
	err = file(ep->regions, mr);
	if (err) {
		unpin(ep, mr);
		return err;
	}

	ep->regions->spare = mr->next_spare;
	kc_list_init(&mr->works);
	if (mr->block)
		mr->block->users++;
	publish(mr);
	ep->stats->registrations++;
	ep->stats->pins += !!mr->pin.hold.state;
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
						 .card = { mr->copy.serial, mr->card_offset } };
	return 0;
}

static void withdraw(struct kcomm_ep *ep, struct kcomm_mr *mr)
{
	struct kc_regions *regions = ep->regions;

	kc_store(&mr->card->serial, 0);
	kc_direct_wait_all(&ep->shm, mr->card_offset);
	unpin(ep, mr);
	while (!kc_list_empty(&mr->works))
		kc_transfer_abort(ep, kc_list_first(&mr->works, struct kc_work, of_region),
				  -ESTALE);
	HASH_DELETE(by_serial, regions->by_serial, mr);
	if (mr->has_id)
		HASH_DELETE(by_id, regions->by_id, mr);
	if (mr->block)
		mr->block->users--;
	ep->status->regions--;
	ep->status->region_bytes -= mr->copy.len;
	mr->copy.serial = 0;
	mr->next_spare = regions->spare;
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

		regions->spare = mr->next_spare;
		free(mr);
	}
	free(regions);
}

/* ---- Serving packets ---- */

static bool read_access(struct kc_packet *packet, struct kc_rma_wire *wire,
			struct kc_access *access, struct kcomm_tile *tile)
{
	unsigned top = kc_top_of(packet->control);

	if (!kc_packet_take(packet, wire, sizeof(*wire)))
		return false;
	*access = (struct kc_access){ .kind = kc_kind_of(packet->control),
				      .offset = wire->offset,
				      .len = wire->offer.len,
				      .above = wire->offer.len };
	if (access->kind == KC_ATOMIC) {
		access->atomic =
			(struct kc_atomic){ top & 0xff, top >> 8, wire->operand, wire->compare };
		access->len = access->above = kc_atomic_width(top & 0xff, top >> 8);
		return access->len;
	}
	if (packet->control & KC_TILED) {
		access->tile = tile;
		if (!kc_packet_take(packet, tile, sizeof(*tile)) ||
		    kc_tile_measure(tile, &access->len, &access->below, &access->above) ||
		    access->len != wire->offer.len)
			return false;
	}
	return access->kind == KC_GET || packet->control & KC_LARGE || packet->len == access->len;
}

static void serve(struct kcomm_ep *ep, struct kc_peer *peer, struct kcomm_mr *mr,
		  const struct kc_access *access, const struct kc_rma_wire *wire,
		  const struct kc_packet *packet)
{
	char *base = (char *)mr->copy.address;
	struct kc_cursor cursor;
	struct kc_work *work;

	if (access->kind == KC_ATOMIC) {
		kc_ack(ep, peer, packet->word, 0,
		       kc_atomic_apply(&access->atomic, base + access->offset));
		return;
	}
	kc_access_cursor(access, base, &cursor);
	if (!access->len || (access->kind == KC_PUT && !(packet->control & KC_LARGE))) {
		kc_cursor_scatter(&cursor, packet->body, access->len);
		kc_ack(ep, peer, packet->word, 0, 0);
		return;
	}
	work = kc_work_new(ep, NULL);
	work->cursor = cursor;
	kc_work_bind(ep, work, peer, false);
	kc_list_append(&mr->works, &work->of_region);
	if (access->kind == KC_PUT)
		kc_fill_accept(ep, work, packet->word, &wire->offer, true);
	else if (!kc_loan_write(ep, work, packet->word, &wire->offer))
		kc_stream(ep, work, packet->word, access->len);
}

int kc_on_rma(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	struct kc_rma_wire wire;
	struct kc_access access;
	struct kcomm_tile tile;
	struct kcomm_mr *mr;
	int err;

	if (!read_access(packet, &wire, &access, &tile))
		return -EPROTO;
	if (!peer->sending)
		kc_peer_connect(peer, true);
	ep->stats->rma_served++;
	mr = find(ep, wire.region, packet->control & KC_BY_ID);
	if (mr && packet->control & KC_WANTS_CARD) {
		struct kc_card_ref ref = { mr->copy.serial, mr->card_offset };

		kc_reply(ep, peer, KC_CARD, mr->id, &ref, sizeof(ref));
	}
	err = mr ? kc_access_check(&access, &mr->copy) : -ESTALE;
	if (err || ep->mode & KC_CLOSING)
		kc_ack(ep, peer, packet->word, err ? err : -ECONNRESET, 0);
	else
		serve(ep, peer, mr, &access, &wire, packet);
	return 0;
}
