// SPDX-License-Identifier: MIT
/*
 * The short forms that post messages. Each does the commonest case on the spot, with no lock, call
 * or allocation, and hands anything else to kc_post() as an op.
 */
#include "core/spot.h"
#include "core/wait.h"
#include "util/clock.h"

#define ROOM_NS (4 * KC_US) /* about what a busy receiver needs for one batch */

/* True if the receive is posted. */
kc_inline bool try_recv(struct kcomm_ep *ep, struct kc_peer *peer, int index, uint64_t tag,
			void *buf, size_t len, struct kc_req *req)
{
	struct kc_entry *entry;

	if (unlikely(tag == KCOMM_ANY_TAG || !peer || !peer->watched || !buf || len > SSIZE_MAX ||
		     !peer->table.room))
		return false;
	entry = kc_table_entry(&peer->table, kc_key_of(0), tag);
	if (unlikely(entry->stored))
		return false;
	req->status = (struct kcomm_status){ .peer = index, .tag = tag, .len = len, .buf = buf };
	req->state = KC_POSTED;
	req->channel = 0;
	req->flags = 0;
	kc_posted_push(&ep->match, &entry->posted, req);
	return true;
}

kc_noinline bool kc_await_room(struct kcomm_ep *ep, struct kc_peer *peer, const void *buf,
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
	struct kc_peer *peer = kc_entered_peer(ep, index);
	size_t max = req ? KC_EAGER_MAX : KCOMM_EAGER_LEN;
	bool am = kc_kind_of(control) == KC_AM;

	do {
		if (kc_try_send(ep, peer, control, tag, kc_or_empty(buf, len), len, max, req))
			return 0;
	} while (kc_await_room(ep, peer, kc_or_empty(buf, len), len, max));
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
	struct kc_wish wish = { index, 0, tag, tag == KCOMM_ANY_TAG ? UINT64_MAX : 0, buf, len };
	struct kc_prospect prospect = kc_prospect(ep, &wish);

	if (likely(prospect.ring) || kc_fits(prospect.message, buf, len)) {
		kc_req_of(req)->flags = 0;
		kc_pursue(ep, kc_req_of(req), &wish, prospect);
		return 0;
	}
	return kc_post(ep,
		       &(struct kcomm_op){ .opcode = KCOMM_OP_RECV,
					   .peer = index,
					   .tag = tag,
					   .ignore = wish.ignore,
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
	if (likely(req && kc_try_send(ep, kc_fast_peer(ep, peer), KC_MESSAGE, tag, buf, len,
				      KC_RING_WIDE, req)))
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
		   kc_try_send(ep, peer, KC_MESSAGE, tag, buf, len, KC_RING_WIDE, NULL)))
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
	if (likely(kc_try_send(ep, kc_fast_peer(ep, peer), KC_MESSAGE, tag, buf, len, KC_RING_WIDE,
			       NULL)))
		return 0;
	return inject_slow(ep, peer, KC_MESSAGE, tag, buf, len);
}

int kcomm_am_inject(struct kcomm_ep *ep, int peer, unsigned id, const void *buf, size_t len)
{
	uint32_t control = KC_AM | id << KC_TOP_SHIFT;

	if (unlikely(id >= KCOMM_AM_IDS))
		return kc_fail_am_id(id);
	if (likely(kc_try_send(ep, kc_fast_peer(ep, peer), control, 0, buf, len, KC_RING_WIDE,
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
