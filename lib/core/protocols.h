/* SPDX-License-Identifier: MIT */
/* What core's protocols offer each other. */
#ifndef KC_CORE_PROTOCOLS_H
#define KC_CORE_PROTOCOLS_H

#include "core/ep.h"

/*
 * A poster gets an op whose common fields are checked, a started request, its local buffer
 * and a stock of works. On success it has taken over the cursor, and will complete req; on
 * failure it has left both alone. peer is NULL for KCOMM_ANY_PEER and for op->message.
 */
typedef int kc_poster(struct kcomm_ep *ep, const struct kcomm_op *op, struct kc_peer *peer,
		      struct kc_cursor *cursor, struct kc_req *req);
kc_poster kc_post_send, kc_post_recv, kc_post_rma, kc_post_flush;

kc_inline uintptr_t kc_names_device(const struct kcomm_op *op)
{
	return (uintptr_t)op->device | op->buf_offset | (uintptr_t)op->after.device |
	       (uintptr_t)op->after.event;
}

/* What only a poster checks, for an op that reaches it later. */
int kc_check_am(const struct kcomm_op *op);
int kc_check_claim(struct kcomm_ep *ep, const struct kcomm_op *op);
int kc_check_rma(const struct kcomm_op *op, size_t len);

/* The fields that every opcode has, and that the endpoint takes posts. */
int kc_check_op(struct kcomm_ep *ep, const struct kcomm_op *op, const struct kcomm_req *req);
/* kcomm_post() once inside. It takes channels from KCOMM_CHANNELS up, which need no credit. */
int kc_post(struct kcomm_ep *ep, const struct kcomm_op *op, struct kcomm_req *req);
/* Gives a work its own copy of the bytes that the caller may reuse: header, and if need be payload. */
int kc_work_keep(struct kcomm_ep *ep, struct kc_work *work, const struct kcomm_op *op,
		 struct kc_cursor *cursor);

/*
 * A packet's handler has a stock of works, and a packet of its own to consume. It returns
 * 0; -EPROTO; or, to be given the same packet again later, -ENOMEM, or -EAGAIN for a busy device.
 */
typedef int kc_on_packet(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet);
kc_on_packet kc_on_message, kc_on_am, kc_on_rma, kc_on_ready, kc_on_data, kc_on_early, kc_on_wrote,
	kc_on_ack, kc_on_cancel, kc_on_credit, kc_on_starved, kc_on_ping, kc_on_pong, kc_on_tally;

/* A spare request of the library's, or NULL. */
kc_inline struct kc_req *kc_req_take_spare(struct kcomm_ep *ep)
{
	struct kc_req *req = ep->spare_reqs;

	if (req) {
		ep->spare_reqs = req->next;
		ep->spare_req_count--;
	}
	return req;
}

/* kc_complete() with no work, part or error. Unless there is a handler, it takes no call. */
kc_inline void kc_complete_well(struct kcomm_ep *ep, struct kc_req *req)
{
	unsigned flags = req->flags & (KC_REQ_TELLS | KC_REQ_OWNED);
	struct kcomm_event *event;

	ep->events++;
	if (likely(!flags)) {
		ep->completed++;
		kc_store_release(&req->state, KC_DONE);
	} else if (flags == KC_REQ_CQ) {
		event = kc_cq_push(req->cq);
		event->status = req->status;
		event->context = req->context;
		event->req = (struct kcomm_req *)req;
		ep->completed++;
		kc_store_release(&req->state, KC_IDLE);
	} else {
		kc_tell(ep, req);
	}
}

/* Describes a whole message in the status, and copies its payload to buf unless that is NULL. */
kc_inline void kc_unpack_whole(struct kc_req *req, const struct kc_peer *peer,
			       const struct kc_packet *packet, void *buf)
{
	size_t front = kc_front_of(packet), len = packet->len - front;

	req->status = (struct kcomm_status){
		.peer = peer->index, .tag = packet->word, .len = len, .buf = buf
	};
	if (front) {
		memcpy(&req->status.data, packet->body, sizeof(req->status.data));
		req->status.flags = KCOMM_DATA;
	}
	if (buf)
		kc_copy(buf, (const char *)packet->body + front, len);
}

/* send.c */
/* Sends the work's envelope and cursor. The work is bound, and may be gone on return. */
void kc_send_work(struct kcomm_ep *ep, struct kc_work *work);
/* Fills in an envelope, whose length is set, from the op's tag, channel, data and flags. */
void kc_address_message(const struct kcomm_op *op, struct kc_envelope *envelope);
/* The peer's part of a work is over. */
void kc_work_done(struct kcomm_ep *ep, struct kc_work *work, int error, uint64_t value);
void kc_send_cancel(struct kcomm_ep *ep, struct kc_work *work);

/* Whether the peer could read this pending send's buffer with no help from here. */
bool kc_may_be_fetched(const struct kc_req *req);
/*
 * Ends a pending send or receive now, with no word from the peer. The peer must be told by other
 * means, and must never take a message that may be fetched.
 */
void kc_abandon(struct kcomm_ep *ep, struct kc_req *req);
#define KC_ABANDONED (-ECONNABORTED) /* how both sides end, if that was a receive under way */

/* recv.c */
/* Gives a whole message to a receive that is scattered or multiple, if it fits. */
bool kc_meet_whole(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_found found,
		   struct kc_packet packet);
/* Ends a posted receive or probe that has met no message. */
void kc_recv_fail(struct kcomm_ep *ep, struct kc_req *req, int peer, int error);
void kc_recv_part_done(struct kcomm_ep *ep, struct kc_req *whole);

/* stored.c */
/* Copies a packet that has to wait, and files it under its peer. NULL if out of memory. */
struct kc_message *kc_message_new(struct kcomm_ep *ep, struct kc_peer *peer,
				  const struct kc_packet *packet);
/* Stores a whole message that no receive wants. False if that is better left to kc_on_message(). */
bool kc_store_whole(struct kcomm_ep *ep, struct kc_peer *peer, const struct kc_packet *packet);
/* Acknowledges an arrival, if that is all that the sender waits for. */
void kc_message_arrived(struct kcomm_ep *ep, struct kc_peer *peer,
			const struct kc_envelope *envelope);
/* Tells a sender that waits for a match that there will be none. */
void kc_message_refuse(struct kcomm_ep *ep, struct kc_peer *peer,
		       const struct kc_envelope *envelope, int error);
/* Takes it off every list, so that nothing else finds it. */
void kc_message_unfile(struct kcomm_ep *ep, struct kc_message *message);
/* Unfiles it, and returns its handle. Needs room for one more claim. */
void *kc_message_claim(struct kcomm_ep *ep, struct kc_message *message);
void kc_message_unclaim(struct kcomm_ep *ep, struct kc_message *message);
void kc_message_free(struct kcomm_ep *ep, struct kc_message *message);
void kc_messages_free_spare(struct kcomm_ep *ep);
/* Drops the peer's stored and claimed messages. */
void kc_messages_drop(struct kcomm_ep *ep, struct kc_peer *peer);

/* am.c */
#define kc_fail_am_id(id) \
	kc_fail(-EINVAL, "the active message id is %u; the last is %d", id, KCOMM_AM_IDS - 1)

void kc_am_init(struct kcomm_ep *ep);
void kc_am_run_due(struct kcomm_ep *ep);

/* Whether a message that has just come may be handled now, with none left behind. */
kc_inline bool kc_am_can_run(const struct kcomm_ep *ep, unsigned id)
{
	return ep->am[id].handler && !ep->quiet && kc_list_empty(&ep->am[id].waiting);
}

kc_inline void kc_am_run(struct kcomm_ep *ep, const struct kcomm_am *am)
{
	struct kc_am_slot *slot = &ep->am[am->id];

	ep->in_handler = ep->in_am = true;
	slot->handler(ep, am, slot->context);
	ep->in_handler = ep->in_am = false;
	ep->stats->am_handled++;
	ep->completed++;
}

/* stream.c: the sending half of a large transfer */
void kc_offer(struct kcomm_ep *ep, struct kc_work *work, struct kc_offer *offer);
/* Whether a large message's bytes should follow its offer at once; and if so, the step after that. */
bool kc_goes_early(const struct kc_work *work);
void kc_stream_early(struct kcomm_ep *ep, struct kc_work *work);
/* Sends the cursor's bytes up to end, as DATA for their_id, and finishes the work. */
void kc_stream(struct kcomm_ep *ep, struct kc_work *work, uint64_t their_id, size_t end);

/* fill.c: the receiving half */
/* Takes what fits of the offer into the bound work's cursor, and finishes the work. */
void kc_fill_accept(struct kcomm_ep *ep, struct kc_work *work, uint64_t their_id,
		    const struct kc_offer *offer, bool ack);
/* Before that, for a message with a lease: puts its edges in place, and keeps the grant. */
void kc_fill_take_lease(struct kcomm_ep *ep, struct kc_work *work,
			const struct kc_envelope *envelope);
/* Has the work take DATA until its cursor is full. */
void kc_fill_expect(struct kcomm_ep *ep, struct kc_work *work);
/* All its bytes are in place. */
void kc_fill_finish(struct kcomm_ep *ep, struct kc_work *work);
/* Ends a stream or a fill that a peer set off, and tells the peer. */
void kc_transfer_abort(struct kcomm_ep *ep, struct kc_work *work, int error);
/* Fetches bytes that a silent sender is not sending. True if it did. */
bool kc_fill_rescue(struct kcomm_ep *ep, int64_t now_ns, bool at_once);

/* rma.c */
/* Checks a key, and returns its owner's index. */
int kc_key_peer(struct kcomm_ep *ep, const struct kcomm_key *key);
/* An operation that went by packets has its answer. */
void kc_rma_done(struct kcomm_ep *ep, struct kc_work *work, int error, uint64_t value);

/* region.c */
void kc_regions_release(struct kcomm_ep *ep);

/* serve.c */
bool kc_serving_abort_if_stale(struct kcomm_ep *ep, struct kc_work *work);

/* Ends a transfer if it serves a region whose pages have been replaced. True if it did. */
kc_inline bool kc_abort_if_stale(struct kcomm_ep *ep, struct kc_work *work)
{
	return !kc_list_empty(&work->of_region) && kc_serving_abort_if_stale(ep, work);
}

/* credit.c and flush.c, for a busy peer. False while it must stay one. */
bool kc_credit_retry(struct kcomm_ep *ep, struct kc_peer *peer);
bool kc_flush_advance(struct kcomm_ep *ep, struct kc_peer *peer);
/* Tells a peer, before closing, how much has come from it. */
void kc_flush_tally(struct kc_peer *peer);
/* How a flush ends when its peer is gone. */
int kc_flush_verdict(struct kc_peer *peer);
/* Before sleeping: gives starved peers even the little that they are owed. */
void kc_credit_settle(struct kcomm_ep *ep);
/* Waits until the peer has answered once, and so has shared its heap; or is gone. */
int kc_ping(struct kcomm_ep *ep, struct kc_peer *peer, int64_t timeout_ns);

#endif
