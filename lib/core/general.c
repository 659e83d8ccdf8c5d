// SPDX-License-Identifier: MIT
/* kcomm_post(). Each try is true if it has posted on the spot; errors are left to kc_post(). */
#include "core/spot.h"

/* Whether it has a plain buffer, and no flags but these. */
kc_inline bool is_plain(const struct kcomm_op *op, unsigned flags)
{
	return !((op->flags & ~flags) | (uintptr_t)op->tile | (uintptr_t)op->iov |
		 (uintptr_t)op->fill | kc_names_device(op) | op->reserved[0] | op->reserved[1]);
}

kc_inline bool emit_now(struct kcomm_ep *ep, const struct kcomm_op *op)
{
	struct kc_peer *peer = kc_entered_peer(ep, op->peer);
	uint32_t control = KC_MESSAGE | (uint32_t)op->channel << KC_TOP_SHIFT;
	size_t max = op->flags & KCOMM_INJECT ? KCOMM_EAGER_LEN : KC_EAGER_MAX;
	const void *buf = kc_or_empty(op->buf, op->len);

	if (op->flags & KCOMM_DATA)
		return kc_try_send_with(ep, peer, control, op->tag, &op->data, buf, op->len, max,
					NULL);
	return kc_try_send(ep, peer, control, op->tag, buf, op->len, max, NULL);
}

static kc_noinline bool emit_soon(struct kcomm_ep *ep, const struct kcomm_op *op)
{
	return !(op->flags & KCOMM_NOWAIT) &&
	       kc_await_room(ep, kc_entered_peer(ep, op->peer), kc_or_empty(op->buf, op->len),
			     op->len, KC_EAGER_MAX) &&
	       emit_now(ep, op);
}

kc_inline bool try_emit(struct kcomm_ep *ep, const struct kcomm_op *op)
{
	return likely(emit_now(ep, op)) || emit_soon(ep, op);
}

kc_inline struct kc_req *try_start(struct kcomm_ep *ep, const struct kcomm_op *op,
				   struct kcomm_req *callers)
{
	struct kcomm_cq *cq = op->cq;
	struct kc_req *req = kc_req_of(callers);

	if (unlikely(cq && (cq->ep != ep || op->handler || kc_cq_is_full(cq))) ||
	    unlikely(op->counter && op->counter->ep != ep) || unlikely(ep->mode & KC_CLOSING))
		return NULL;
	if (!req && (cq || op->handler || op->counter))
		req = kc_req_take_spare(ep);
	if (likely(req)) {
		kc_req_init(req, !callers, cq, op->handler, op->counter);
		kc_req_describe(req, op);
	}
	return req;
}

static kc_noinline bool try_post_send(struct kcomm_ep *ep, const struct kcomm_op *op,
				      struct kcomm_req *callers)
{
	struct kc_req *req = try_start(ep, op, callers);

	if (unlikely(!req))
		return false;
	if (unlikely(!try_emit(ep, op))) {
		kc_req_abandon(ep, req);
		return false;
	}
	req->status.len = op->len;
	kc_complete_well(ep, req);
	return true;
}

static bool try_post_claimed(struct kcomm_ep *ep, const struct kcomm_op *op,
			     struct kcomm_req *callers)
{
	struct kc_message *message = kc_ids_find(&ep->claims, (uintptr_t)op->message);
	struct kc_req *req = kc_fits(message, op->buf, op->len) ? try_start(ep, op, callers) : NULL;

	if (unlikely(!req))
		return false;
	kc_message_unclaim(ep, message);
	kc_take_whole(ep, req, message, (void *)op->buf);
	return true;
}

static kc_noinline bool try_post_recv(struct kcomm_ep *ep, const struct kcomm_op *op,
				      struct kcomm_req *callers)
{
	struct kc_wish wish = {
		op->peer, op->channel, op->tag, op->ignore, (void *)op->buf, op->len
	};
	struct kc_prospect prospect;
	struct kc_req *req;

	if (unlikely(op->message))
		return try_post_claimed(ep, op, callers);
	prospect = kc_prospect(ep, &wish);
	if (unlikely(!prospect.ring && !kc_fits(prospect.message, op->buf, op->len)))
		return false;
	req = try_start(ep, op, callers);
	if (likely(req))
		kc_pursue(ep, req, &wish, prospect);
	return req;
}

/* Only for one that a stored message answers. */
static kc_noinline bool try_post_probe(struct kcomm_ep *ep, const struct kcomm_op *op,
				       struct kcomm_req *callers)
{
	struct kc_wish wish = { op->peer, op->channel, op->tag, op->ignore, NULL, 0 };
	struct kc_message *message = kc_prospect(ep, &wish).message;
	bool claims = op->flags & KCOMM_CLAIM;
	struct kc_req *req;

	if (!message || !kc_is_whole(message->packet.control) ||
	    (claims && kc_ids_reserve(&ep->claims, 1)))
		return false;
	req = try_start(ep, op, callers);
	if (unlikely(!req))
		return false;
	kc_unpack_whole(req, message->peer, &message->packet, NULL);
	if (claims)
		req->status.buf = kc_message_claim(ep, message);
	kc_complete_well(ep, req);
	return true;
}

kc_inline bool try_post(struct kcomm_ep *ep, const struct kcomm_op *op, struct kcomm_req *req)
{
	if (op->opcode == KCOMM_OP_RECV)
		return is_plain(op, KCOMM_NOWAIT) && try_post_recv(ep, op, req);
	if (op->opcode == KCOMM_OP_PROBE)
		return is_plain(op, KCOMM_NOWAIT | KCOMM_CLAIM) && try_post_probe(ep, op, req);
	if (op->opcode != KCOMM_OP_SEND ||
	    !is_plain(op, KCOMM_NOWAIT | KCOMM_PROMPT | KCOMM_INJECT | KCOMM_DATA))
		return false;
	if ((uintptr_t)req | (uintptr_t)op->cq | (uintptr_t)op->handler | (uintptr_t)op->counter)
		return try_post_send(ep, op, req);
	return op->flags & KCOMM_INJECT && try_emit(ep, op);
}

int kcomm_post(struct kcomm_ep *ep, const struct kcomm_op *op, struct kcomm_req *req)
{
	int err;

	if (!op)
		return kc_fail_null("op");
	if (op->channel >= KCOMM_CHANNELS)
		return kc_fail(-EINVAL, "channel is %u; the last is %u", op->channel,
			       KCOMM_CHANNELS - 1);
	err = kc_enter(ep);
	if (err)
		return err;
	err = likely(try_post(ep, op, req)) ? 0 : kc_post(ep, op, req);
	if (unlikely(ep->batched) && op->flags & KCOMM_PROMPT && !ep->in_handler)
		kc_network_flush(ep);
	return kc_leave(ep, err);
}
