// SPDX-License-Identifier: MIT
/* Brings receives and probes together with messages, whichever comes first. */
#include "core/credit.h"
#include "core/device.h"

#define MULTI_ALIGN 8

static void describe(struct kc_req *req, struct kc_peer *peer, const struct kc_envelope *envelope)
{
	bool am = kc_kind_of(envelope->control) == KC_AM;
	struct kcomm_status *status = &req->status;

	status->peer = peer->index;
	status->tag = am ? 0 : envelope->word;
	status->len = envelope->offer.len;
	status->data = am ? envelope->word : envelope->data;
	status->flags = (envelope->control & KC_HAS_DATA ? KCOMM_DATA : 0) |
			(envelope->control & KC_NOTIFY ? KCOMM_NOTIFY : 0) |
			(req->flags & KC_REQ_PART ? KCOMM_MORE : 0);
}

static void deliver_large(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_req *req,
			  const struct kc_envelope *envelope, size_t room)
{
	struct kc_work *work;

	if (peer->gone) {
		kc_complete(ep, req, -ECONNRESET);
		return;
	}
	if (!(req->flags & KC_REQ_WORK))
		kc_cursor_plain(&kc_work_new(ep, req)->cursor, req->status.buf, room);
	work = req->work;
	kc_work_bind(ep, work, peer, false);
	if (kc_is_staged(work) && kc_device_pull(ep, work, envelope))
		return;
	if (envelope->lease && !kc_is_staged(work))
		kc_fill_take_lease(ep, work, envelope);
	kc_fill_accept(ep, work, envelope->id, &envelope->offer, envelope->control & KC_DELIVERY);
}

/* req is no longer posted, and its status still describes its buffer. */
static void deliver(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_req *req,
		    const struct kc_envelope *envelope)
{
	size_t room = req->status.len, len = kc_min(room, envelope->offer.len);

	describe(req, peer, envelope);
	if (req->flags & KC_REQ_WORK && kc_is_staged(req->work))
		req->work->cursor.stage->len = len;
	if (envelope->control & KC_LARGE) {
		deliver_large(ep, peer, req, envelope, room);
		return;
	}
	if (req->flags & KC_REQ_WORK)
		kc_cursor_scatter(&req->work->cursor, envelope->payload, len);
	else
		kc_copy(req->status.buf, envelope->payload, len);
	if (envelope->control & KC_SYNC)
		kc_ack(ep, peer, envelope->id, 0, 0);
	kc_complete(ep, req, len < envelope->offer.len ? -EMSGSIZE : 0);
}

/* ---- Multi-receive: the cursor's position is how much of the buffer is used ---- */

void kc_recv_part_done(struct kcomm_ep *ep, struct kc_req *whole)
{
	struct kc_work *work = whole->work;

	if (--work->multi.parts)
		return;
	whole->status.len = work->cursor.pos;
	kc_complete(ep, whole, work->multi.error);
}

/* While it takes messages, a multi-receive counts as a part of itself. */
static void close_multi(struct kcomm_ep *ep, struct kc_req *whole, int error)
{
	if (whole->state == KC_POSTED)
		kc_match_unpost(&ep->match, whole);
	whole->work->multi.error = error;
	kc_recv_part_done(ep, whole);
}

enum outcome { NO_MEMORY = -ENOMEM, PASSED, TAKEN, TAKEN_LAST };

kc_inline size_t room_in(const struct kc_req *whole)
{
	return whole->work->cursor.len - whole->work->cursor.pos;
}

kc_inline void *take_room(struct kc_req *whole, size_t len)
{
	struct kc_cursor *cursor = &whole->work->cursor;
	void *at = cursor->base + cursor->pos;

	cursor->pos += kc_min(kc_round_up(kc_max(len, 1), MULTI_ALIGN), room_in(whole));
	return at;
}

kc_inline enum outcome close_if_full(struct kcomm_ep *ep, struct kc_req *whole)
{
	if (likely(room_in(whole) >= kc_max(whole->work->multi.min_free, 1)))
		return TAKEN;
	close_multi(ep, whole, 0);
	return TAKEN_LAST;
}

static enum outcome deliver_part(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_req *whole,
				 const struct kc_envelope *envelope)
{
	size_t len = kc_min(envelope->offer.len, room_in(whole));
	struct kc_req *part;

	if (len < envelope->offer.len && whole->work->cursor.pos) {
		close_multi(ep, whole, 0);
		return PASSED;
	}
	if (kc_req_start_part(ep, whole, &part))
		return NO_MEMORY;
	part->status.buf = take_room(whole, len);
	part->status.len = len;
	whole->work->multi.parts++;
	deliver(ep, peer, part, envelope);
	return close_if_full(ep, whole);
}

kc_inline bool deliver_whole_part(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_req *whole,
				  const struct kc_packet *packet, size_t len)
{
	struct kc_req *part;

	if (len > room_in(whole) || kc_req_start_part(ep, whole, &part))
		return false;
	kc_unpack_whole(part, peer, packet, take_room(whole, len));
	part->status.flags |= KCOMM_MORE;
	kc_tell(ep, part);
	close_if_full(ep, whole);
	return true;
}

/* ---- A message meets a request ---- */

/* Unless the outcome is TAKEN or NO_MEMORY, req wants no more. Claims are not for here. */
static enum outcome meet(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_req *req,
			 const struct kc_envelope *envelope)
{
	if (req->flags & KC_REQ_MULTI)
		return deliver_part(ep, peer, req, envelope);
	if (req->state == KC_POSTED)
		kc_match_unpost(&ep->match, req);
	if (!(req->flags & KC_REQ_PROBE)) {
		deliver(ep, peer, req, envelope);
		return TAKEN_LAST;
	}
	describe(req, peer, envelope);
	kc_complete(ep, req, 0);
	return PASSED;
}

bool kc_meet_whole(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_found found,
		   struct kc_packet packet)
{
	size_t front = kc_front_of(&packet), len = packet.len - front;
	struct kc_req *req = found.req;
	void *buf = req->status.buf;

	if (!(req->flags & KC_REQ_WORK) || packet.len < front)
		return false;
	if (req->flags & KC_REQ_MULTI)
		return deliver_whole_part(ep, peer, req, &packet, len);
	if (kc_is_staged(req->work) || len > req->status.len)
		return false;
	kc_match_unpost_from(&ep->match, found.ring, req);
	kc_unpack_whole(req, peer, &packet, NULL);
	req->status.buf = buf;
	kc_cursor_scatter(&req->work->cursor, (const char *)packet.body + front, len);
	kc_work_free(ep, req->work);
	kc_complete_well(ep, req);
	return true;
}

/* Needs room for one more claim. */
static void claim(struct kcomm_ep *ep, struct kc_req *probe, struct kc_message *message,
		  const struct kc_envelope *envelope)
{
	if (probe->state == KC_POSTED)
		kc_match_unpost(&ep->match, probe);
	describe(probe, message->peer, envelope);
	probe->status.buf = kc_message_claim(ep, message);
	kc_complete(ep, probe, 0);
}

static int store(struct kcomm_ep *ep, struct kc_peer *peer, const struct kc_packet *packet,
		 const struct kc_envelope *envelope, struct kc_req *claimer)
{
	int err =
		claimer ? kc_ids_reserve(&ep->claims, 1) : kc_match_prepare_store(&ep->match, peer);
	struct kc_message *message = err ? NULL : kc_message_new(ep, peer, packet);

	if (!message)
		return -ENOMEM;
	if (claimer)
		claim(ep, claimer, message, envelope);
	else
		kc_match_store(&ep->match, message);
	return 0;
}

int kc_on_message(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	struct kc_envelope envelope;
	enum outcome outcome = PASSED;
	int err = kc_envelope_read(&envelope, packet);

	if (!err && unlikely(kc_top_of(packet->control) == KC_NOTICE_CHANNEL))
		return kc_notice_deliver(ep, peer->index, packet->word, envelope.data);
	while (!err && outcome == PASSED) {
		struct kc_req *req = kc_match_receive(&ep->match, peer, kc_top_of(packet->control),
						      packet->word);

		if (unlikely(ep->mode & KC_CLOSING)) {
			kc_message_refuse(ep, peer, &envelope, -ECONNRESET);
			outcome = TAKEN;
		} else if (req && !(req->flags & KC_REQ_CLAIM)) {
			peer->arriving = envelope.id;
			outcome = meet(ep, peer, req, &envelope);
			peer->arriving = 0;
			err = outcome == NO_MEMORY ? -ENOMEM : 0;
		} else {
			err = store(ep, peer, packet, &envelope, req);
			break;
		}
	}
	if (err)
		return err;
	if (outcome != PASSED)
		kc_credit_return(ep, peer, kc_price(packet));
	kc_message_arrived(ep, peer, &envelope);
	return 0;
}

/* ---- A request is posted ---- */

void kc_recv_fail(struct kcomm_ep *ep, struct kc_req *req, int peer, int error)
{
	if (req->state == KC_POSTED)
		kc_match_unpost(&ep->match, req);
	req->status.peer = peer;
	req->status.len = 0;
	if (req->flags & KC_REQ_MULTI)
		close_multi(ep, req, error);
	else
		kc_complete(ep, req, error);
}

/* True if req wants no more. */
static bool take_stored(struct kcomm_ep *ep, struct kc_req *req, struct kc_message *message)
{
	struct kc_envelope envelope;
	enum outcome outcome;

	kc_envelope_read(&envelope, &message->packet);
	if (req->flags & KC_REQ_CLAIM) {
		claim(ep, req, message, &envelope);
		return true;
	}
	outcome = kc_works_stock(&ep->works) ? NO_MEMORY : meet(ep, message->peer, req, &envelope);
	if (outcome == NO_MEMORY)
		kc_recv_fail(ep, req, message->peer->index, -ENOMEM);
	if (outcome > PASSED) {
		kc_message_unfile(ep, message);
		kc_message_free(ep, message);
	}
	return outcome != TAKEN;
}

static int check_multi(const struct kcomm_op *op)
{
	if (op->tile || op->iov || op->message || !op->len)
		return kc_fail(-EINVAL, "KCOMM_MULTI needs a plain buffer, and no claimed message");
	if (!op->cq && !op->handler)
		return kc_fail(-EINVAL, "KCOMM_MULTI needs a cq or a handler");
	return 0;
}

/* Nothing fails after this. */
static void adopt_buffer(struct kcomm_ep *ep, const struct kcomm_op *op, struct kc_cursor *cursor,
			 struct kc_req *req)
{
	struct kc_work *work;

	req->status.buf = cursor->layout == KC_PLAIN ? cursor->base : (void *)op->buf;
	req->status.len = cursor->len;
	if (cursor->layout == KC_PLAIN && !(req->flags & KC_REQ_MULTI))
		return;
	work = kc_work_new(ep, req);
	work->cursor = *cursor;
	work->multi.min_free = op->min_free;
	work->multi.parts = 1;
}

int kc_check_claim(struct kcomm_ep *ep, const struct kcomm_op *op)
{
	if (kc_ids_find(&ep->claims, (uintptr_t)op->message))
		return 0;
	return kc_fail(-EINVAL, "message is not a handle that is still to be received");
}

static int post_claimed(struct kcomm_ep *ep, const struct kcomm_op *op, struct kc_cursor *cursor,
			struct kc_req *req)
{
	struct kc_message *message = kc_ids_find(&ep->claims, (uintptr_t)op->message);
	struct kc_envelope envelope;

	if (!message)
		return kc_check_claim(ep, op);
	kc_message_unclaim(ep, message);
	adopt_buffer(ep, op, cursor, req);
	kc_envelope_read(&envelope, &message->packet);
	deliver(ep, message->peer, req, &envelope);
	kc_message_free(ep, message);
	return 0;
}

static int prepare(struct kcomm_ep *ep, const struct kcomm_op *op, struct kc_peer *peer,
		   struct kc_req *req)
{
	int err = 0;

	req->flags |= (op->ignore ? KC_REQ_MASKED : 0) |
		      (op->opcode == KCOMM_OP_PROBE ? KC_REQ_PROBE : 0) |
		      (op->flags & KCOMM_CLAIM ? KC_REQ_CLAIM : 0) |
		      (op->flags & KCOMM_MULTI ? KC_REQ_MULTI : 0);
	req->ignore = op->ignore;
	if (!peer)
		err = kc_peers_watch_all(ep);
	else if (!peer->watched)
		err = kc_peer_connect(peer, false);
	if (!err && op->flags & KCOMM_CLAIM)
		err = kc_ids_reserve(&ep->claims, 1);
	return err ? err : kc_match_prepare_post(&ep->match, req);
}

int kc_post_recv(struct kcomm_ep *ep, const struct kcomm_op *op, struct kc_peer *peer,
		 struct kc_cursor *cursor, struct kc_req *req)
{
	bool peeking = op->opcode == KCOMM_OP_PROBE && op->flags & KCOMM_NOWAIT;
	struct kc_message *message;
	int err = op->flags & KCOMM_MULTI ? check_multi(op) : 0;

	if (!err && op->message && op->opcode == KCOMM_OP_RECV)
		return post_claimed(ep, op, cursor, req);
	if (!err)
		err = prepare(ep, op, peer, req);
	if (err)
		return err;
	adopt_buffer(ep, op, cursor, req);
	while ((message = kc_match_message(&ep->match, req, peer)))
		if (take_stored(ep, req, message))
			return 0;
	if (peer && peer->gone)
		kc_recv_fail(ep, req, peer->index, -ECONNRESET);
	else if (!peer && kc_peers_fail_wildcard(ep, req, peeking))
		return 0;
	else if (peeking)
		return -EAGAIN;
	else
		kc_match_post(&ep->match, req);
	return 0;
}
