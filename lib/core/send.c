// SPDX-License-Identifier: MIT
/* Sends messages and active messages: whole if they are small, else as an offer. */
#include <stdio.h>
#include <sys/sdt.h>

#include "core/credit.h"
#include "core/device.h"
#include "core/pins.h"

#define PREFETCH_MAX (4 * KC_MIB) /* of a device's small messages, copied out ahead of their turn */

static enum kc_line line_of(const struct kc_envelope *envelope)
{
	return envelope->control & KC_NO_CREDIT ? KC_LINE_CONTROL : KC_LINE_MESSAGES;
}

/* Takes credit and room, and writes the envelope. Returns where the payload goes, or NULL. */
static char *open_packet(struct kcomm_ep *ep, struct kc_peer *peer,
			 const struct kc_envelope *envelope, struct kc_packet *packet)
{
	size_t front = kc_envelope_len(envelope);
	char *body;

	packet->control = envelope->control;
	packet->len = front + (envelope->control & KC_LARGE ? 0 : envelope->offer.len);
	if (peer->credit < (int64_t)kc_price(packet)) {
		kc_credit_starve(ep, peer);
		return NULL;
	}
	body = kc_reserve(peer, packet->len);
	if (!body)
		return NULL;
	peer->credit -= (int64_t)kc_price(packet);
	if (front)
		kc_envelope_write(envelope, body);
	return body + front;
}

/* op is there only for its fill(), and may be NULL. */
static bool emit(struct kcomm_ep *ep, struct kc_peer *peer, const struct kc_envelope *envelope,
		 struct kc_cursor *cursor, const struct kcomm_op *op)
{
	size_t len = envelope->offer.len;
	struct kc_packet packet;
	char *payload = open_packet(ep, peer, envelope, &packet);

	if (!payload)
		return false;
	STAP_PROBE3(kcomm, send, peer->index, envelope->word, len);
	if (envelope->control & KC_LARGE) {
		ep->stats->large_sent++;
		ep->stats->large_sent_bytes += len;
	} else {
		if (op && op->fill)
			op->fill(payload, len, op->context);
		else if (cursor->layout == KC_PLAIN && peer->local)
			kc_ring_fill(&peer->local->tx, payload, cursor->base, len);
		else
			kc_cursor_gather(cursor, payload, len, kc_stores_to(peer, len));
		ep->stats->eager_sent++;
		ep->stats->eager_sent_bytes += len;
	}
	kc_commit(peer, packet.control, envelope->word, packet.len);
	return true;
}

static bool push_message(struct kcomm_ep *ep, struct kc_work *work)
{
	bool early = work->envelope.control & KC_LARGE && kc_goes_early(work), emitted;
	struct kc_conn *conn = work->peer->conn;

	if (kc_is_staged(work) && !(work->envelope.control & KC_LARGE)) {
		enum kc_readiness readiness = kc_device_ready(ep, work);

		if (readiness != KC_READY_NOW)
			return readiness == KC_READY_NEVER;
	}
	conn->send_follows = early;
	emitted = emit(ep, work->peer, &work->envelope, &work->cursor, NULL);
	conn->send_follows = false;
	if (!emitted)
		return false;
	work->flags |= KC_WORK_STARTED;
	kc_list_remove(&work->in_line);
	if (!(work->envelope.control & KC_HAS_ID))
		kc_work_finish(ep, work, 0);
	else if (early)
		kc_stream_early(ep, work);
	return true;
}

void kc_send_work(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_envelope *envelope = &work->envelope;

	if (envelope->control & KC_HAS_ID)
		envelope->id = kc_work_id(ep, work);
	if (envelope->control & KC_LARGE) {
		kc_offer(ep, work, &envelope->offer);
		if (kc_is_staged(work))
			kc_device_offer(work);
		else if (ep->grants)
			kc_offer_lease(ep, work);
	} else if (kc_is_staged(work) && work->cursor.stage->device->lent_bytes < PREFETCH_MAX) {
		kc_stage_fetch(work->cursor.stage, 0);
	}
	kc_work_queue(ep, work, line_of(envelope), push_message);
}

int kc_check_am(const struct kcomm_op *op)
{
	if (op->am_id >= KCOMM_AM_IDS)
		return kc_fail_am_id(op->am_id);
	if (op->header_len > KCOMM_AM_HEADER_LEN)
		return kc_fail(-EINVAL, "header_len is %zu; the most is KCOMM_AM_HEADER_LEN (%d)",
			       op->header_len, KCOMM_AM_HEADER_LEN);
	return op->header_len && !op->header ? kc_fail_null("header") : 0;
}

static int address_am(const struct kcomm_op *op, struct kc_envelope *envelope)
{
	int err = kc_check_am(op);

	if (err)
		return err;
	envelope->control = KC_AM | op->am_id << KC_TOP_SHIFT |
			    (op->header_len ? KC_HAS_HEADER : 0) |
			    (envelope->offer.len > KCOMM_EAGER_LEN ? KC_LARGE | KC_HAS_ID : 0);
	envelope->word = op->flags & KCOMM_DATA ? op->data : 0;
	envelope->header = op->header;
	envelope->header_len = op->header_len;
	return 0;
}

void kc_address_message(const struct kcomm_op *op, struct kc_envelope *envelope)
{
	envelope->control = KC_MESSAGE | (uint32_t)op->channel << KC_TOP_SHIFT |
			    (op->flags & KCOMM_DATA ? KC_HAS_DATA : 0) |
			    (op->flags & KCOMM_NOTIFY ? KC_NOTIFY : 0) |
			    (op->flags & KCOMM_SYNC ? KC_SYNC | KC_HAS_ID : 0) |
			    (op->channel >= KCOMM_CHANNELS ? KC_NO_CREDIT : 0) |
			    (envelope->offer.len > KC_EAGER_MAX ? KC_LARGE | KC_HAS_ID : 0);
	envelope->word = op->tag;
	envelope->data = op->data;
}

/* Whether a packet of this message would go out now. */
static bool has_room(struct kcomm_ep *ep, struct kc_peer *peer, const struct kc_envelope *envelope)
{
	size_t len = kc_envelope_len(envelope) +
		     (envelope->control & KC_LARGE ? 0 : envelope->offer.len);

	if (peer->credit < (int64_t)(len + KC_PRICE)) {
		kc_credit_starve(ep, peer);
		return false;
	}
	return kc_reserve(peer, len);
}

int kc_post_send(struct kcomm_ep *ep, const struct kcomm_op *op, struct kc_peer *peer,
		 struct kc_cursor *cursor, struct kc_req *req)
{
	struct kc_envelope envelope;
	struct kc_work *work;
	bool clear;
	int err = 0;

	envelope.offer.len = req->status.len = cursor->len;
	if (op->opcode == KCOMM_OP_AM)
		err = address_am(op, &envelope);
	else
		kc_address_message(op, &envelope);
	if (!err && unlikely(!peer->sending))
		err = kc_peer_connect(peer, true);
	if (err)
		return err;
	if (op->flags & KCOMM_DELIVERY)
		envelope.control |= KC_DELIVERY | KC_HAS_ID;

	clear = !peer->gone && kc_line_push(ep, peer, line_of(&envelope));
	if (peer->gone || (clear && !(envelope.control & KC_HAS_ID) &&
			   cursor->layout != KC_STAGED && emit(ep, peer, &envelope, cursor, op))) {
		kc_cursor_release(cursor);
		kc_complete(ep, req, peer->gone ? -ECONNRESET : 0);
		return 0;
	}
	if (op->flags & KCOMM_NOWAIT && !(clear && has_room(ep, peer, &envelope)))
		return -EAGAIN;

	work = kc_work_new(ep, req);
	work->envelope = envelope;
	err = kc_work_keep(ep, work, op, cursor);
	if (err) {
		kc_work_free(ep, work);
		return err;
	}
	kc_work_bind(ep, work, peer, true);
	kc_send_work(ep, work);
	return 0;
}

void kc_send_cancel(struct kcomm_ep *ep, struct kc_work *work)
{
	unsigned flags = work->flags;

	if (!(flags & KC_WORK_COUNTED) || flags & KC_WORK_CANCELLING)
		return; /* a transfer that has begun, or one already asked about */
	if (!(flags & KC_WORK_STARTED) || flags & KC_WORK_FLUSH) {
		kc_peer_mark_busy(ep, work->peer);
		kc_work_finish(ep, work, -ECANCELED);
	} else if (!(flags & KC_WORK_RMA)) {
		work->flags |= KC_WORK_CANCELLING;
		kc_reply(ep, work->peer, KC_CANCEL, work->id, NULL, 0);
	}
}

static bool is_open_to_adapter(const struct kc_work *work)
{
	unsigned flags = KC_WORK_STARTED | KC_WORK_OFFERING | KC_WORK_REGISTERED;

	return (work->flags & flags) == flags;
}

bool kc_may_be_fetched(const struct kc_req *req)
{
	return req->state == KC_WORKING &&
	       (req->work->peer->local || is_open_to_adapter(req->work));
}

/* A read that finds its key gone breaks the link, so the key stays until the peer has answered. */
static void orphan(struct kcomm_ep *ep, struct kc_req *req)
{
	struct kc_work *work = req->work;

	if (!kc_works_stock(&ep->works))
		kc_send_cancel(ep, work);
	work->flags |= KC_WORK_ORPHANED;
	work->req = NULL;
	req->flags &= ~KC_REQ_WORK;
	kc_complete(ep, req, -ECANCELED);
}

void kc_abandon(struct kcomm_ep *ep, struct kc_req *req)
{
	if (req->state == KC_POSTED)
		kc_recv_fail(ep, req, req->status.peer, -ECANCELED);
	else if (!(req->work->flags & KC_WORK_COUNTED))
		kc_transfer_abort(ep, req->work, KC_ABANDONED);
	else if (is_open_to_adapter(req->work))
		orphan(ep, req);
	else
		kc_work_finish(ep, req->work, -ECANCELED);
}

int kc_on_ack(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	struct kc_work *work = kc_work_find(ep, peer, packet->word);
	struct kc_ack ack;

	if (!kc_packet_take(packet, &ack, sizeof(ack)) || ack.error > 0 || ack.error < -4095)
		return -EPROTO;
	if (!work)
		return 0;
	if (ack.error == -EIO && work->flags & KC_WORK_FILLING && work->req)
		snprintf(ep->devices.news.failure, sizeof(ep->devices.news.failure),
			 "the device of peer %d failed while it was sending", peer->index);
	else if (!(work->flags & KC_WORK_COUNTED) || !(work->flags & KC_WORK_STARTED))
		return -EPROTO;
	kc_work_done(ep, work, (int)ack.error, ack.value);
	return 0;
}

void kc_work_done(struct kcomm_ep *ep, struct kc_work *work, int error, uint64_t value)
{
	if (work->flags & KC_WORK_RMA)
		kc_rma_done(ep, work, error, value);
	else
		kc_work_finish(ep, work, error);
}
