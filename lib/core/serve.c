// SPDX-License-Identifier: MIT
/* Carries out the one-sided operations that peers could not, and sent as packets. */
#include "core/network.h"
#include "core/protocols.h"
#include "core/region.h"

/* Only a pin can tell that the memory is no longer what was registered. */
static int check_pages(struct kcomm_ep *ep, const struct kcomm_mr *mr)
{
	return kc_mr_pinned(mr) ? kc_hold_check(ep->grants, &mr->pin.hold) : 0;
}

bool kc_serving_abort_if_stale(struct kcomm_ep *ep, struct kc_work *work)
{
	int err = check_pages(ep, work->mr);

	if (err)
		kc_transfer_abort(ep, work, err);
	return err;
}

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
	work->mr = mr;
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
	mr = kc_region_find(ep, wire.region, packet->control & KC_BY_ID);
	err = mr ? check_pages(ep, mr) : -ESTALE;
	if (!err)
		err = kc_access_check(&access, &mr->copy);
	if (err || ep->mode & KC_CLOSING)
		kc_ack(ep, peer, packet->word, err ? err : -ECONNRESET, 0);
	else
		serve(ep, peer, mr, &access, &wire, packet);
	return 0;
}
