/* SPDX-License-Identifier: MIT */
/* Sending and receiving on the spot, as both the short forms and the general one try to. */
#ifndef KC_CORE_SPOT_H
#define KC_CORE_SPOT_H

#include <sys/sdt.h>

#include "core/credit.h"
#include "core/protocols.h"

/* After kc_enter(), which is all that kept a thread-safe endpoint off the fast path. */
kc_inline struct kc_peer *kc_entered_peer(struct kcomm_ep *ep, int index)
{
	return (unsigned)index < ep->peers.count && !(ep->mode & KC_CLOSING) ?
		       ep->peers.peers[index] :
		       NULL;
}

/* Stands for an empty buffer, which may be NULL. */
kc_inline void *kc_or_empty(const void *buf, size_t len)
{
	static char nothing;

	return len ? (void *)buf : &nothing;
}

/* ---- Sending ---- */

/*
 * True if the message is in the ring, and req, if any, complete. With max at KC_RING_WIDE
 * its only call is its last act, so the caller saves no register. data may be NULL.
 */
kc_inline bool kc_try_send_with(struct kcomm_ep *ep, struct kc_peer *peer, uint32_t control,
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
		body = max == KC_RING_WIDE ? kc_ring_reserve_held(&conn->tx, front + len) :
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

kc_inline bool kc_try_send(struct kcomm_ep *ep, struct kc_peer *peer, uint32_t control,
			   uint64_t word, const void *buf, size_t len, size_t max,
			   struct kcomm_req *req)
{
	return kc_try_send_with(ep, peer, control, word, NULL, buf, len, max, req);
}

/*
 * A message that waits in line costs several times more, and holds up those after it. So a
 * receiver that is only a moment behind gets that moment. True if there is room now.
 */
bool kc_await_room(struct kcomm_ep *ep, struct kc_peer *peer, const void *buf, size_t len,
		   size_t max);

/* ---- Receiving into a plain buffer ---- */

struct kc_wish {
	int peer;
	unsigned channel;
	uint64_t tag;
	uint64_t ignore;
	void *buf;
	size_t len;
};

/* The message that a receive would take, or else where it would queue; neither if that is hard. */
struct kc_prospect {
	struct kc_message *message;
	struct kc_req **ring;
};

/* Whether no death can be waiting for a receive from any peer. */
kc_inline bool kc_all_are_well(const struct kcomm_ep *ep)
{
	return ep->peers.all_watched && ep->peers.living > 1 && kc_list_empty(&ep->peers.ended) &&
	       !(ep->mode & KC_CLOSING);
}

kc_inline struct kc_prospect kc_prospect(struct kcomm_ep *ep, const struct kc_wish *wish)
{
	struct kc_peer *peer = kc_entered_peer(ep, wish->peer);
	struct kc_table *table = peer ? &peer->table : &ep->match.any;
	bool watched = peer ? peer->watched : wish->peer == KCOMM_ANY_PEER && kc_all_are_well(ep);
	struct kc_prospect prospect = { 0 };
	struct kc_entry *entry;

	if (unlikely(!watched || !table->room || wish->len > SSIZE_MAX ||
		     (!wish->buf && wish->len)))
		return prospect;
	if ((wish->ignore || !peer) && unlikely(ep->match.stored_count)) {
		prospect.message = kc_match_wild_message(&ep->match, peer, wish->channel, wish->tag,
							 wish->ignore);
		/* That may have swept a table. */
		if (prospect.message || !table->room)
			return prospect;
	}
	if (wish->ignore)
		return (struct kc_prospect){ .ring = &table->masked };
	entry = kc_table_entry(table, kc_key_of(wish->channel), wish->tag);
	if (unlikely(entry->stored))
		prospect.message = container_of(entry->stored, struct kc_message, same_key);
	else
		prospect.ring = &entry->posted;
	return prospect;
}

kc_inline bool kc_fits(const struct kc_message *message, const void *buf, size_t len)
{
	return message && kc_is_whole(message->packet.control) && (buf || !len) &&
	       len <= SSIZE_MAX && message->packet.len - kc_front_of(&message->packet) <= len;
}

kc_inline void kc_take_whole(struct kcomm_ep *ep, struct kc_req *req, struct kc_message *message,
			     void *buf)
{
	kc_unpack_whole(req, message->peer, &message->packet, buf);
	kc_message_free(ep, message);
	kc_complete_well(ep, req);
}

/* For a started request, whose prospect is a ring or a message that fits. */
kc_inline void kc_pursue(struct kcomm_ep *ep, struct kc_req *req, const struct kc_wish *wish,
			 struct kc_prospect prospect)
{
	if (unlikely(!prospect.ring)) {
		kc_match_unstore(&ep->match, prospect.message);
		kc_take_whole(ep, req, prospect.message, wish->buf);
		return;
	}
	req->status = (struct kcomm_status){
		.peer = wish->peer, .tag = wish->tag, .len = wish->len, .buf = wish->buf
	};
	req->channel = wish->channel;
	req->flags |= wish->ignore ? KC_REQ_MASKED : 0;
	req->ignore = wish->ignore;
	ep->match.wild += wish->ignore || wish->peer == KCOMM_ANY_PEER;
	kc_store(&req->state, KC_POSTED);
	kc_posted_push(&ep->match, prospect.ring, req);
}

#endif
