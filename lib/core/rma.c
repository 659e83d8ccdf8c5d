// SPDX-License-Identifier: MIT
/* Starts one-sided operations, in order and behind fences: directly if it can, else by packets. */
#include "core/commands.h"
#include "core/device.h"
#include "core/granted.h"
#include "core/network.h"
#include "core/reach.h"
#include "util/names.h"

#define ACTIVE_MAX 256 /* for each peer: it bounds what the owner has to keep */

int kc_key_peer(struct kcomm_ep *ep, const struct kcomm_key *callers)
{
	const struct kc_key *key = (const struct kc_key *)callers;
	int index;

	if (key->magic != KC_KEY_MAGIC)
		return kc_fail(-EINVAL, "key is not from kcomm_mr_key() of this version");
	index = kc_peers_find(ep, key->owner);
	if (index < 0)
		return kc_fail(-EINVAL, "the key's owner is not a peer of this endpoint");
	return index;
}

/* ---- Directly ---- */

/* Outcomes, besides 0, an error and KC_INDIRECT. */
enum {
	NEEDS_WORK = KC_INDIRECT + 1, /* nothing was done: only a work can wait for the poller */
	BATCHED, /* the rest is up to rma->batch */
};

static int try_direct(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_rma *rma,
		      struct kc_cursor *local, bool has_work)
{
	struct kc_card_ref *ref = &rma->card;
	int result;

	if (rma->by_id && !(peer->local && kc_directory_read(peer->local, rma->region, ref)))
		return KC_INDIRECT;
	if (!kc_is_granted(ep, peer, ref))
		return kc_reach(ep, peer, ref, &rma->access, local);
	if (ep->settings.poller && !has_work)
		return NEEDS_WORK;
	result = kc_granted_start(ep, peer, rma, local);
	return result ? result : BATCHED;
}

static void store_found(const struct kc_access *access, struct kc_cursor *local, uint64_t value)
{
	if (access->kind == KC_ATOMIC && local->base)
		kc_copy_tiny(local->base, &value, access->len);
}

static int finish_batch(struct kcomm_ep *ep, struct kc_rma *rma, struct kc_cursor *local)
{
	int err = kc_batch_finish(ep, &rma->batch);

	if (!err)
		store_found(&rma->access, local, rma->batch.value);
	return err;
}

/* ---- By packets ---- */

static bool is_large_put(const struct kc_access *access)
{
	return access->kind == KC_PUT && access->len > KC_EAGER_MAX;
}

static size_t request_len(const struct kc_access *access)
{
	return sizeof(struct kc_rma_wire) + (access->tile ? sizeof(*access->tile) : 0) +
	       (access->kind == KC_PUT && !is_large_put(access) ? access->len : 0);
}

static uint32_t request_control(const struct kc_rma *rma)
{
	const struct kc_access *access = &rma->access;
	uint32_t control = access->kind | (access->tile ? KC_TILED : 0) |
			   (is_large_put(access) ? KC_LARGE : 0) | (rma->by_id ? KC_BY_ID : 0);

	if (access->kind == KC_ATOMIC)
		control |= (access->atomic.op | access->atomic.type << 8) << KC_TOP_SHIFT;
	return control;
}

static bool send_request(struct kcomm_ep *ep, struct kc_work *work)
{
	const struct kc_rma *rma = &work->rma;
	const struct kc_access *access = &rma->access;
	struct kc_rma_wire wire = { .region = rma->region, .offset = access->offset };
	char *body = kc_reserve(work->peer, request_len(access));

	if (!body)
		return false;
	wire.offer.len = access->len;
	if (access->kind == KC_ATOMIC) {
		wire.operand = access->atomic.operand;
		wire.compare = access->atomic.compare;
	} else if (access->kind == KC_GET) {
		kc_fill_expect(ep, work);
		if (!work->peer->local)
			kc_loan_expose(ep, work, &wire.offer, true);
	} else if (is_large_put(access)) {
		kc_offer(ep, work, &wire.offer);
	}
	body = mempcpy(body, &wire, sizeof(wire));
	if (access->tile)
		body = mempcpy(body, access->tile, sizeof(*access->tile));
	if (access->kind == KC_PUT && !is_large_put(access))
		kc_cursor_gather(&work->cursor, body, access->len, KC_CACHED);
	kc_commit(work->peer, request_control(rma), work->id, request_len(access));
	return true;
}

static bool must_wait(const struct kc_peer *peer, unsigned flags)
{
	return peer->rma_active >= (flags & KCOMM_FENCE ? 1 : ACTIVE_MAX);
}

static bool push_rma(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_peer *peer = work->peer;
	int result;

	if (must_wait(peer, work->rma.flags))
		return false;
	if (kc_is_staged(work)) {
		enum kc_readiness readiness = kc_device_ready(ep, work);

		if (readiness != KC_READY_NOW)
			return readiness == KC_READY_NEVER;
	}
	result = work->rma.tried ? KC_INDIRECT :
				   try_direct(ep, peer, &work->rma, &work->cursor, true);
	work->rma.tried = true;
	if (result == KC_INDIRECT && !send_request(ep, work))
		return false;
	kc_list_remove(&work->in_line);
	work->flags |= KC_WORK_STARTED;
	peer->rma_active++;
	if (result == BATCHED && work->rma.batch.pending && ep->settings.poller) {
		kc_batch_hand_over(ep, work);
	} else if (result != KC_INDIRECT) {
		if (result == BATCHED)
			result = finish_batch(ep, &work->rma, &work->cursor);
		work->rma.access.kind = KC_PUT; /* an atomic's result is in place already */
		kc_rma_done(ep, work, result, 0);
	}
	return true;
}

void kc_rma_done(struct kcomm_ep *ep, struct kc_work *work, int error, uint64_t value)
{
	/* A faulty peer's ACK must not free a batch that the poller still has. */
	if (unlikely(work->rma.batch.pending))
		kc_batch_finish(ep, &work->rma.batch);
	if (!error)
		store_found(&work->rma.access, &work->cursor, value);
	if (error || !(work->rma.flags & KCOMM_NOTIFY)) {
		kc_work_finish(ep, work, error);
		return;
	}
	/* The bytes are in place, and the work goes on as a message that is past cancelling. */
	kc_list_remove(&work->in_line);
	work->peer->rma_active--;
	work->flags = (work->flags & ~KC_WORK_RMA) | KC_WORK_CANCELLING;
	kc_send_work(ep, work);
}

/* ---- Posting ---- */

static int describe(const struct kcomm_op *op, size_t len, struct kc_rma *rma)
{
	struct kc_access *access = &rma->access;
	int err = 0;

	*access = (struct kc_access){ .kind = KC_PUT + (op->opcode - KCOMM_OP_PUT),
				      .offset = op->offset,
				      .len = len,
				      .above = len };
	rma->flags = op->flags;
	rma->by_id = !op->key;
	rma->tried = false;
	if (op->key)
		rma->card = ((const struct kc_key *)op->key)->card;
	rma->region = op->key ? rma->card.serial : op->region;
	if (access->kind == KC_ATOMIC) {
		access->atomic = (struct kc_atomic){ op->atomic, op->type, op->operand.u64,
						     op->compare.u64 };
		access->len = access->above = kc_atomic_width(op->atomic, op->type);
		if (!access->len)
			err = kc_fail(-EINVAL, "there is no atomic %s on %s",
				      kc_atomic_name(op->atomic), kc_type_name(op->type));
	} else if (op->remote_tile) {
		access->tile = op->remote_tile;
		err = kc_tile_measure(access->tile, &access->len, &access->below, &access->above);
		if (!err && access->len != len)
			err = kc_fail(-EINVAL, "remote_tile has %zu bytes, but the buffer has %zu",
				      access->len, len);
	}
	return err;
}

int kc_check_rma(const struct kcomm_op *op, size_t len)
{
	struct kc_rma rma;

	return describe(op, len, &rma);
}

static int queue(struct kcomm_ep *ep, const struct kcomm_op *op, struct kc_peer *peer,
		 const struct kc_rma *rma, struct kc_cursor *cursor, struct kc_req *req)
{
	struct kc_work *work = kc_work_new(ep, req);
	int err = kc_work_keep(ep, work, op, cursor);

	if (err) {
		kc_work_free(ep, work);
		return err;
	}
	work->flags |= KC_WORK_RMA;
	work->rma = *rma;
	work->rma.batch.pending = 0;
	if (rma->access.tile) {
		work->rma.tile = *rma->access.tile;
		work->rma.access.tile = &work->rma.tile;
	}
	work->envelope.offer.len = 0;
	kc_address_message(op, &work->envelope);
	kc_work_id(ep, work);
	kc_work_bind(ep, work, peer, true);
	kc_work_queue(ep, work, KC_LINE_RMA, push_rma);
	return 0;
}

int kc_post_rma(struct kcomm_ep *ep, const struct kcomm_op *op, struct kc_peer *peer,
		struct kc_cursor *cursor, struct kc_req *req)
{
	int result = peer->gone ? -ECONNRESET : KC_INDIRECT;
	struct kc_rma rma;
	int err = describe(op, cursor->len, &rma);
	bool clear;

	if (err)
		return err;
	req->status.len = rma.access.len;
	clear = !peer->gone && kc_line_push(ep, peer, KC_LINE_RMA) && !must_wait(peer, op->flags);
	if (clear && !(op->flags & KCOMM_NOTIFY) && cursor->layout != KC_STAGED) {
		result = try_direct(ep, peer, &rma, cursor, false);
		rma.tried = result != NEEDS_WORK;
	}
	if (result == BATCHED)
		result = finish_batch(ep, &rma, cursor);
	if (result <= 0) {
		if (result && op->flags & KCOMM_INJECT && !peer->inject_error)
			peer->inject_error = result;
		kc_cursor_release(cursor);
		kc_complete(ep, req, result);
		return 0;
	}
	err = peer->sending ? 0 : kc_peer_connect(peer, true);
	if (!err && op->flags & KCOMM_NOWAIT && result != NEEDS_WORK &&
	    !(clear && kc_reserve(peer, request_len(&rma.access))))
		err = -EAGAIN;
	return err ? err : queue(ep, op, peer, &rma, cursor, req);
}
