// SPDX-License-Identifier: MIT
/*
 * The calls that post messages. Each does the commonest case on the spot, with no lock, call
 * or allocation, and hands anything else to kc_post() as an op.
 */
#include <sys/sdt.h>

#include "core/credit.h"
#include "core/protocols.h"
#include "core/wait.h"
#include "util/clock.h"

#define ROOM_NS (4 * KC_US) /* about what a busy receiver needs for one batch */

/*
 * True if the message is in the ring, and req, if any, complete. With max at KC_RING_INLINE
 * its only call is its last act, so the caller saves no register. data may be NULL.
 */
kc_inline bool try_send_with(struct kcomm_ep *ep, struct kc_peer *peer, uint32_t control,
			     uint64_t word, const uint64_t *data, const void *buf, size_t len,
			     size_t max, struct kcomm_req *req)
{
	struct kc_shm_conn *conn = likely(peer) ? peer->fast : NULL;
	int64_t credit;
	size_t front = data ? sizeof(*data) : 0;
	bool brief = !data && kc_ring_is_brief(control, word, len);
	char *body = NULL;

	if (unlikely(!conn) || unlikely(len > max) || unlikely(!buf))
		return false;
	credit = peer->credit - (int64_t)(front + len + KC_PRICE);
	if (unlikely(credit < 0))
		return false;
	if (!likely(brief) || unlikely(conn->tx.next == conn->tx.limit)) {
		body = max == KC_RING_INLINE ? kc_ring_reserve(&conn->tx, front + len) :
					       kc_reserve(peer, front + len);
		if (unlikely(!body))
			return false;
	}
	STAP_PROBE3(kcomm, send, peer->index, word, len);
	peer->credit = credit;
	ep->stats->eager_sent++;
	ep->stats->eager_sent_bytes += len;
	if (req)
		kc_req_done_at_once(req, peer->index, word, len);
	if (body) {
		if (data)
			memcpy(body, data, front);
		kc_ring_fill(&conn->tx, body + front, buf, len);
		kc_shm_commit(conn, control | (data ? KC_HAS_DATA : 0), word, front + len);
	} else if (unlikely(kc_ring_push_brief(&conn->tx, control, word, buf, len))) {
		kc_shm_alert(conn);
	}
	return true;
}

kc_inline bool try_send(struct kcomm_ep *ep, struct kc_peer *peer, uint32_t control, uint64_t word,
			const void *buf, size_t len, size_t max, struct kcomm_req *req)
{
	return try_send_with(ep, peer, control, word, NULL, buf, len, max, req);
}

/* Where a plain receive would queue, or NULL if posting it takes more than that. */
kc_inline struct kc_entry *entry_for(struct kc_peer *peer, unsigned channel, uint64_t tag,
				     const void *buf, size_t len)
{
	struct kc_entry *entry;

	if (unlikely(!peer || !peer->watched || !buf || len > SSIZE_MAX || !peer->table.room))
		return NULL;
	entry = kc_table_entry(&peer->table, kc_key_of(channel), tag);
	return unlikely(entry->stored) ? NULL : entry;
}

/* True if the receive is posted. */
kc_inline bool try_recv(struct kcomm_ep *ep, struct kc_peer *peer, int index, uint64_t tag,
			void *buf, size_t len, struct kc_req *req)
{
	struct kc_entry *entry =
		unlikely(tag == KCOMM_ANY_TAG) ? NULL : entry_for(peer, 0, tag, buf, len);

	if (unlikely(!entry))
		return false;
	req->status = (struct kcomm_status){ .peer = index, .tag = tag, .len = len, .buf = buf };
	req->state = KC_POSTED;
	req->channel = 0;
	req->flags = 0;
	kc_posted_push(&ep->match, &entry->posted, req);
	return true;
}

/* After kc_enter(), which is all that kept a thread-safe endpoint off the fast path. */
kc_inline struct kc_peer *entered_peer(struct kcomm_ep *ep, int index)
{
	return (unsigned)index < ep->peers.count && !(ep->mode & KC_CLOSING) ?
		       ep->peers.peers[index] :
		       NULL;
}

/* Stands for an empty buffer, which may be NULL. */
static void *or_empty(const void *buf, size_t len)
{
	static char nothing;

	return len ? (void *)buf : &nothing;
}

/*
 * A message that waits in line costs several times more, and holds up those after it. So a
 * receiver that is only a moment behind gets that moment. True if there is room now.
 */
static kc_noinline bool await_room(struct kcomm_ep *ep, struct kc_peer *peer, const void *buf,
				   size_t len, size_t max)
{
	int64_t deadline_ns;

	if (!peer || !peer->fast || !buf || len > max || ep->in_handler || kc_is_crowded(ep))
		return false;
	for (deadline_ns = kc_now_ns() + ROOM_NS; peer->fast && kc_now_ns() < deadline_ns;) {
		if (peer->credit >= (int64_t)(len + KC_PRICE) && kc_reserve(peer, len))
			return true;
		kc_poll_quietly(ep);
	}
	return false;
}

kc_inline int send_entered(struct kcomm_ep *ep, int index, uint32_t control, uint64_t tag,
			   const void *buf, size_t len, struct kcomm_req *req)
{
	struct kc_peer *peer = entered_peer(ep, index);
	size_t max = req ? KC_EAGER_MAX : KCOMM_EAGER_LEN;
	bool am = kc_kind_of(control) == KC_AM;

	do {
		if (try_send(ep, peer, control, tag, or_empty(buf, len), len, max, req))
			return 0;
	} while (await_room(ep, peer, or_empty(buf, len), len, max));
	return kc_post(ep,
		       &(struct kcomm_op){ .opcode = am ? KCOMM_OP_AM : KCOMM_OP_SEND,
					   .flags = req ? 0 : KCOMM_INJECT,
					   .peer = index,
					   .am_id = kc_top_of(control),
					   .tag = tag,
					   .buf = buf,
					   .len = len },
		       req);
}

static int recv_entered(struct kcomm_ep *ep, int index, uint64_t tag, void *buf, size_t len,
			struct kcomm_req *req)
{
	if (try_recv(ep, entered_peer(ep, index), index, tag, buf ? buf : or_empty(buf, len), len,
		     kc_req_of(req))) {
		req->status.buf = buf;
		return 0;
	}
	return kc_post(ep,
		       &(struct kcomm_op){ .opcode = KCOMM_OP_RECV,
					   .peer = index,
					   .tag = tag,
					   .ignore = tag == KCOMM_ANY_TAG ? UINT64_MAX : 0,
					   .buf = buf,
					   .len = len },
		       req);
}

static kc_noinline int isend_slow(struct kcomm_ep *ep, int peer, uint64_t tag, const void *buf,
				  size_t len, struct kcomm_req *req)
{
	int err = req ? kc_enter(ep) : kc_fail_null("req");

	return err ? err : kc_leave(ep, send_entered(ep, peer, KC_MESSAGE, tag, buf, len, req));
}

int kcomm_isend(struct kcomm_ep *ep, int peer, uint64_t tag, const void *buf, size_t len,
		struct kcomm_req *req)
{
	if (likely(req && try_send(ep, kc_fast_peer(ep, peer), KC_MESSAGE, tag, buf, len,
				   KC_RING_INLINE, req)))
		return 0;
	return isend_slow(ep, peer, tag, buf, len, req);
}

static kc_noinline int send_slow(struct kcomm_ep *ep, int peer, uint64_t tag, const void *buf,
				 size_t len)
{
	struct kcomm_req req;
	int err = kc_enter_to_wait(ep);

	if (err)
		return err;
	err = send_entered(ep, peer, KC_MESSAGE, tag, buf, len, &req);
	return kc_leave(ep, err ? err : kc_wait_posted(ep, kc_req_of(&req)));
}

int kcomm_send(struct kcomm_ep *ep, int index, uint64_t tag, const void *buf, size_t len)
{
	struct kc_peer *peer = kc_fast_peer(ep, index);

	if (likely(peer && !ep->in_handler &&
		   try_send(ep, peer, KC_MESSAGE, tag, buf, len, KC_RING_INLINE, NULL)))
		return 0;
	return send_slow(ep, index, tag, buf, len);
}

static kc_noinline int inject_slow(struct kcomm_ep *ep, int peer, uint32_t control, uint64_t tag,
				   const void *buf, size_t len)
{
	int err = kc_enter(ep);

	return err ? err : kc_leave(ep, send_entered(ep, peer, control, tag, buf, len, NULL));
}

int kcomm_inject(struct kcomm_ep *ep, int peer, uint64_t tag, const void *buf, size_t len)
{
	if (likely(try_send(ep, kc_fast_peer(ep, peer), KC_MESSAGE, tag, buf, len, KC_RING_INLINE,
			    NULL)))
		return 0;
	return inject_slow(ep, peer, KC_MESSAGE, tag, buf, len);
}

int kcomm_am_inject(struct kcomm_ep *ep, int peer, unsigned id, const void *buf, size_t len)
{
	uint32_t control = KC_AM | id << KC_TOP_SHIFT;

	if (unlikely(id >= KCOMM_AM_IDS))
		return kc_fail_am_id(id);
	if (likely(try_send(ep, kc_fast_peer(ep, peer), control, 0, buf, len, KC_RING_INLINE,
			    NULL)))
		return 0;
	return inject_slow(ep, peer, control, 0, buf, len);
}

static kc_noinline int irecv_slow(struct kcomm_ep *ep, int peer, uint64_t tag, void *buf,
				  size_t len, struct kcomm_req *req)
{
	int err = req ? kc_enter(ep) : kc_fail_null("req");

	return err ? err : kc_leave(ep, recv_entered(ep, peer, tag, buf, len, req));
}

int kcomm_irecv(struct kcomm_ep *ep, int peer, uint64_t tag, void *buf, size_t len,
		struct kcomm_req *req)
{
	if (likely(req &&
		   try_recv(ep, kc_fast_peer(ep, peer), peer, tag, buf, len, kc_req_of(req))))
		return 0;
	return irecv_slow(ep, peer, tag, buf, len, req);
}

int kcomm_recv(struct kcomm_ep *ep, int peer, uint64_t tag, void *buf, size_t len,
	       struct kcomm_status *status)
{
	struct kcomm_req req;
	int err = kc_enter_to_wait(ep);

	if (err)
		return err;
	if (unlikely(!try_recv(ep, kc_fast_peer(ep, peer), peer, tag, buf, len, kc_req_of(&req)))) {
		err = recv_entered(ep, peer, tag, buf, len, &req);
		if (err)
			return kc_leave(ep, err);
	}
	err = kc_wait_posted(ep, kc_req_of(&req));
	if (status)
		*status = req.status;
	return kc_leave(ep, err);
}

/* ---- The general form. Each try is true if it has posted; errors are left to kc_post() ---- */

/* Whether it has a plain buffer, and no flags but these. */
kc_inline bool is_plain(const struct kcomm_op *op, unsigned flags)
{
	return !((op->flags & ~flags) | (uintptr_t)op->tile | (uintptr_t)op->iov |
		 (uintptr_t)op->fill | (uintptr_t)op->message | kc_names_device(op) |
		 op->reserved[0] | op->reserved[1]);
}

kc_inline bool emit_now(struct kcomm_ep *ep, const struct kcomm_op *op)
{
	struct kc_peer *peer = entered_peer(ep, op->peer);
	uint32_t control = KC_MESSAGE | (uint32_t)op->channel << KC_TOP_SHIFT;
	size_t max = op->flags & KCOMM_INJECT ? KCOMM_EAGER_LEN : KC_EAGER_MAX;
	const void *buf = or_empty(op->buf, op->len);

	if (op->flags & KCOMM_DATA)
		return try_send_with(ep, peer, control, op->tag, &op->data, buf, op->len, max,
				     NULL);
	return try_send(ep, peer, control, op->tag, buf, op->len, max, NULL);
}

static kc_noinline bool emit_soon(struct kcomm_ep *ep, const struct kcomm_op *op)
{
	return !(op->flags & KCOMM_NOWAIT) &&
	       await_room(ep, entered_peer(ep, op->peer), or_empty(op->buf, op->len), op->len,
			  KC_EAGER_MAX) &&
	       emit_now(ep, op);
}

kc_inline bool try_emit(struct kcomm_ep *ep, const struct kcomm_op *op)
{
	return likely(emit_now(ep, op)) || emit_soon(ep, op);
}

/* The commonest kind, which tells only a queue that has room, needs no call. */
kc_inline struct kc_req *try_start(struct kcomm_ep *ep, const struct kcomm_op *op,
				   struct kcomm_req *callers)
{
	struct kc_req *req = kc_req_of(callers);
	struct kcomm_cq *cq = op->cq;

	if (unlikely(!req || !cq || op->handler || op->counter || cq->ep != ep ||
		     kc_cq_is_full(cq)))
		return kc_check_op(ep, op, callers) || kc_req_start(ep, op, callers, &req) ? NULL :
											     req;
	cq->pending++;
	kc_store(&req->state, KC_ENDING);
	req->flags = KC_REQ_CQ;
	req->cq = cq;
	kc_req_describe(req, op);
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
	kc_complete_well(ep, req,
			 (struct kcomm_status){ .peer = op->peer, .tag = op->tag, .len = op->len });
	return true;
}

/* Where a receive with a wildcard would queue, if no message or death can be waiting for it. */
kc_inline struct kc_req **wild_ring_for(struct kcomm_ep *ep, struct kc_peer *peer,
					const struct kcomm_op *op)
{
	const struct kc_peers *peers = &ep->peers;
	struct kc_table *table = peer ? &peer->table : &ep->match.any;
	bool watched = peer ? peer->watched :
			      op->peer == KCOMM_ANY_PEER && peers->all_watched &&
				       peers->living > 1 && kc_list_empty(&peers->ended) &&
				       !(ep->mode & KC_CLOSING);

	if (unlikely(!watched || ep->match.stored_count || !table->room || op->len > SSIZE_MAX ||
		     (!op->buf && op->len)))
		return NULL;
	if (op->ignore)
		return &table->masked;
	return &kc_table_entry(table, kc_key_of(op->channel), op->tag)->posted;
}

static kc_noinline bool try_post_recv(struct kcomm_ep *ep, const struct kcomm_op *op,
				      struct kcomm_req *callers)
{
	struct kc_peer *peer = entered_peer(ep, op->peer);
	bool wild = op->ignore || !peer;
	struct kc_req **ring = NULL, *req;
	struct kc_entry *entry;

	if (wild)
		ring = wild_ring_for(ep, peer, op);
	else if ((entry = entry_for(peer, op->channel, op->tag, or_empty(op->buf, op->len),
				    op->len)))
		ring = &entry->posted;
	req = likely(ring) ? try_start(ep, op, callers) : NULL;
	if (unlikely(!req))
		return false;
	req->status.buf = (void *)op->buf;
	req->status.len = op->len;
	req->flags |= op->ignore ? KC_REQ_MASKED : 0;
	req->ignore = op->ignore;
	ep->match.wild += wild;
	kc_store(&req->state, KC_POSTED);
	kc_posted_push(&ep->match, ring, req);
	return true;
}

kc_inline bool try_post(struct kcomm_ep *ep, const struct kcomm_op *op, struct kcomm_req *req)
{
	if (op->opcode == KCOMM_OP_RECV)
		return is_plain(op, KCOMM_NOWAIT) && try_post_recv(ep, op, req);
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
