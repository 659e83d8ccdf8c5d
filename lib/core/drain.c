// SPDX-License-Identifier: MIT
/* Reads a ring. Whole messages are dealt with here, in line, and all else by kc_dispatch(). */
#include <sys/sdt.h>

#include "core/credit.h"
#include "core/progress.h"
#include "core/protocols.h"

#define DRAIN_BUDGET 256 /* small messages from one ring before the others get a turn */
#define SLOW_WEIGHT 8
#define PLAIN_FLAGS (KC_REQ_TELLS | KC_REQ_OWNED | KC_REQ_MASKED | KC_REQ_INDEXED)

/* The commonest case: a bare message meets a plain receive, whose flags are among `allowed`. */
kc_inline struct kc_req *fill_oldest(struct kc_entry *entry, const struct kc_packet *packet,
				     unsigned allowed, bool far)
{
	struct kc_req *req = entry->posted;

	if (unlikely(!req || req->flags & ~allowed || packet->len > req->status.len))
		return NULL;
	kc_posted_remove(&entry->posted, req);
	kc_copy_with(req->status.buf, packet->body, packet->len,
		     far ? KC_BACKWARDS_MAX : KC_BACKWARDS_NEAR);
	req->status.len = packet->len;
	return req;
}

enum meeting { UNWANTED, UNUSUAL, MET };

kc_inline enum meeting deliver_bare(struct kcomm_ep *ep, struct kc_peer *peer,
				    const struct kc_packet *packet, bool far)
{
	struct kc_entry *entry =
		kc_table_seek(&peer->table, kc_key_of(kc_top_of(packet->control)), packet->word);
	struct kc_found found = { entry->posted, &entry->posted };

	if (unlikely(!found.req))
		return UNWANTED;
	if (unlikely(!fill_oldest(entry, packet, KC_REQ_TELLS | KC_REQ_OWNED, far)))
		return kc_meet_whole(ep, peer, found, *packet) ? MET : UNUSUAL;
	kc_complete_well(ep, found.req);
	return MET;
}

/* The next commonest: there are wildcards, or the message has its immediate word. */
kc_inline enum meeting deliver_whole(struct kcomm_ep *ep, struct kc_peer *peer,
				     const struct kc_packet *packet)
{
	size_t front = kc_front_of(packet);
	struct kc_found found =
		kc_match_find(&ep->match, peer, kc_top_of(packet->control), packet->word);
	struct kc_req *req = found.req;

	if (unlikely(!req))
		return UNWANTED;
	if (likely(!(req->flags & ~PLAIN_FLAGS) && packet->len >= front &&
		   packet->len - front <= req->status.len)) {
		kc_match_unpost_from(&ep->match, found.ring, req);
		kc_unpack_whole(req, peer, packet, req->status.buf);
		kc_complete_well(ep, req);
	} else if (!kc_meet_whole(ep, peer, found, *packet)) {
		return UNUSUAL;
	}
	if (front)
		ep->stats->eager_received_bytes -= front; /* account() adds the whole packet */
	return MET;
}

kc_inline bool run_bare_am(struct kcomm_ep *ep, struct kc_peer *peer,
			   const struct kc_packet *packet)
{
	struct kcomm_am am = { .peer = peer->index,
			       .id = kc_top_of(packet->control) % KCOMM_AM_IDS,
			       .payload = packet->body,
			       .len = packet->len,
			       .data = packet->word };

	if (unlikely(!kc_am_can_run(ep, am.id)))
		return false;
	kc_am_run(ep, &am);
	return true;
}

/* For messages that were consumed straight from the ring. */
kc_inline void account(struct kcomm_ep *ep, struct kc_peer *peer, size_t count, size_t bytes)
{
	ep->events += count;
	ep->stats->eager_received += count;
	ep->stats->eager_received_bytes += bytes;
	kc_credit_return(ep, peer, bytes + count * KC_PRICE);
}

/* A lone message may be a question. Its answer should not wait for a look at the next line. */
kc_inline bool ends_alone(size_t count, uint32_t next)
{
	return count == 1 && !(next % KC_LINE_HALVES);
}

static kc_noinline void drain_any(struct kcomm_ep *ep, struct kc_shm_conn *conn)
{
	struct kc_peer *peer = conn->conn.owner;
	uint64_t head;
	size_t seen = 0, count = 0, bytes = 0;
	int budget = DRAIN_BUDGET;
	bool acked = false;

	while (kc_ring_peek(&conn->rx, &head)) {
		struct kc_packet packet;
		enum meeting meeting = UNUSUAL;

		if (unlikely(!kc_ring_read(&conn->rx, head, &packet))) {
			kc_peer_expel(ep, peer);
			break;
		}
		if (likely(kc_is_bare(packet.control, KC_MESSAGE) && !ep->match.wild)) {
			meeting = deliver_bare(ep, peer, &packet, conn->tx.distance.far);
		} else if (kc_is_whole(packet.control)) {
			meeting = deliver_whole(ep, peer, &packet);
		} else if (packet.control == KC_RING_GAP) {
			kc_shm_advance(conn, 0);
			if (--budget <= 0)
				break;
			continue;
		} else if (kc_is_bare(packet.control, KC_AM)) {
			meeting = run_bare_am(ep, peer, &packet) ? MET : UNUSUAL;
		}
		if (likely(meeting == MET)) {
			STAP_PROBE3(kcomm, receive, peer->index, packet.word, packet.len);
			count++;
			bytes += packet.len;
		} else {
			/* The caller has news, and may post for this one before it polls again. */
			if (meeting == UNWANTED && (count || acked))
				break;
			if (!(meeting == UNWANTED && kc_store_whole(ep, peer, &packet)) &&
			    !kc_dispatch(ep, peer, packet.control, packet.word, packet.body,
					 packet.len))
				break;
			budget -= SLOW_WEIGHT;
			acked |= packet.control == KC_ACK;
			ep->events++;
		}
		kc_shm_advance(conn, packet.len);
		kc_ring_fetch_to_read(conn->rx.ring, conn->rx.next, ++seen);
		if (--budget <= 0 || (meeting == MET && ends_alone(seen, conn->rx.next)))
			break;
	}
	kc_shm_pause(conn);
	account(ep, peer, count, bytes);
	/* It may have said so before these were counted. */
	if (unlikely(peer->starved))
		kc_credit_send(ep, peer);
}

/*
 * Takes a run of messages for as long as wildcards are posted. After the last it does not look at
 * the next slot, whose line the caller would have to wait for before it could answer.
 */
static kc_noinline void drain_wild(struct kcomm_ep *ep, struct kc_shm_conn *conn)
{
	struct kc_peer *peer = conn->conn.owner;
	size_t count = 0, bytes = 0;
	struct kc_packet packet;
	uint64_t head;

	while (kc_ring_peek(&conn->rx, &head) && likely(kc_ring_read(&conn->rx, head, &packet)) &&
	       likely(kc_is_whole(packet.control)) &&
	       likely(deliver_whole(ep, peer, &packet) == MET)) {
		STAP_PROBE3(kcomm, receive, peer->index, packet.word, packet.len);
		bytes += packet.len;
		kc_shm_advance(conn, packet.len);
		if (++count == DRAIN_BUDGET || !ep->match.wild)
			break;
		kc_ring_fetch_to_read(conn->rx.ring, conn->rx.next, count);
	}
	if (unlikely(!count)) {
		drain_any(ep, conn);
		return;
	}
	kc_shm_pause(conn);
	account(ep, peer, count, bytes);
}

/*
 * Takes a run of the smallest messages, up to the next return of space, in a loop that makes
 * no call, unless its receives may tell someone, and seeks a repeated tag only once. Anything
 * else ends the run. False if it took none.
 */
kc_inline bool take_tiny(struct kcomm_ep *ep, struct kc_shm_conn *conn, bool telling)
{
	struct kc_peer *peer = conn->conn.owner;
	struct kc_ring *ring = conn->rx.ring;
	uint32_t next = conn->rx.next, halves;
	struct kc_entry *entry = NULL;
	struct kc_packet packet;
	struct kc_req *req;
	size_t count = 0, bytes = 0;

	while ((halves = kc_ring_peek_tiny(ring, next, &packet))) {
		if (!entry || entry->tag != packet.word)
			entry = kc_table_seek(&peer->table, kc_key_of(0), packet.word);
		req = fill_oldest(entry, &packet, telling ? KC_REQ_TELLS | KC_REQ_OWNED : 0, false);
		if (unlikely(!req))
			break;
		if (telling)
			kc_complete_well(ep, req);
		else
			kc_store_release(&req->state, KC_DONE);
		STAP_PROBE3(kcomm, receive, peer->index, packet.word, packet.len);
		bytes += packet.len;
		count++;
		next += halves;
		kc_ring_fetch_to_read(ring, next, count);
		if (kc_ring_is_due(&conn->rx, next) || ends_alone(count, next))
			break;
	}
	if (!count)
		return false;
	conn->rx.next = next;
	ep->completed += telling ? 0 : count;
	if (unlikely(kc_ring_is_due(&conn->rx, next)))
		kc_shm_return_space(conn);
	account(ep, peer, count, bytes);
	return true;
}

static kc_noinline void drain_telling(struct kcomm_ep *ep, struct kc_shm_conn *conn)
{
	if (!take_tiny(ep, conn, true))
		drain_any(ep, conn);
}

static kc_noinline void drain_tiny(struct kcomm_ep *ep, struct kc_shm_conn *conn)
{
	if (!take_tiny(ep, conn, false))
		drain_telling(ep, conn);
}

void kc_drain(struct kcomm_ep *ep, struct kc_shm_conn *conn)
{
	if (ep->match.wild)
		drain_wild(ep, conn);
	else
		drain_tiny(ep, conn);
}
