// SPDX-License-Identifier: MIT
/* Reads packets and hands them to their protocols, and does all else that progress owes. */
#include "core/progress.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/sdt.h>

#include "core/commands.h"
#include "core/credit.h"
#include "core/device.h"
#include "core/network.h"
#include "core/wait.h"
#include "util/clock.h"

#define DRAIN_BUDGET 256 /* small messages from one ring before the others get a turn */
#define SLOW_WEIGHT 8
#define BUSY_SERVICE_NS (40 * KC_MS)

static kc_on_packet *const handlers[KC_KIND_MASK + 1] = {
	[KC_MESSAGE] = kc_on_message, [KC_AM] = kc_on_am,	  [KC_PUT] = kc_on_rma,
	[KC_GET] = kc_on_rma,	      [KC_ATOMIC] = kc_on_rma,	  [KC_READY] = kc_on_ready,
	[KC_DATA] = kc_on_data,	      [KC_WROTE] = kc_on_wrote,	  [KC_ACK] = kc_on_ack,
	[KC_CANCEL] = kc_on_cancel,   [KC_CREDIT] = kc_on_credit, [KC_STARVED] = kc_on_starved,
	[KC_PING] = kc_on_ping,	      [KC_PONG] = kc_on_pong,	  [KC_TALLY] = kc_on_tally,
};

kc_noinline bool kc_dispatch(struct kcomm_ep *ep, struct kc_peer *peer, uint32_t control,
			     uint64_t word, const void *body, uint32_t len)
{
	struct kc_packet packet = { control, len, word, body };
	kc_on_packet *handler = handlers[kc_kind_of(control)];
	int err = kc_works_stock(&ep->works);

	STAP_PROBE3(kcomm, packet, peer->index, control, len);
	if (!err)
		err = handler && len <= KC_BODY_MAX ? handler(ep, peer, &packet) : -EPROTO;
	if (err == -EPROTO)
		kc_peer_expel(ep, peer);
	else if (err == -EAGAIN)
		ep->chores = true;
	else
		kc_stalls(ep, err);
	return !err;
}

/* The commonest case: a bare message meets a plain receive, whose flags are among `allowed`. */
kc_inline struct kc_req *fill_oldest(struct kc_entry *entry, const struct kc_packet *packet,
				     unsigned allowed)
{
	struct kc_req *req = entry->posted;

	if (unlikely(!req || req->flags & ~allowed || packet->len > req->status.len))
		return NULL;
	kc_posted_remove(&entry->posted, req);
	kc_copy(req->status.buf, packet->body, packet->len);
	req->status.len = packet->len;
	return req;
}

kc_inline bool deliver_bare(struct kcomm_ep *ep, struct kc_entry *entry,
			    const struct kc_packet *packet)
{
	struct kc_req *req = fill_oldest(entry, packet, KC_REQ_TELLS | KC_REQ_OWNED);

	if (req && req->flags) {
		kc_complete(ep, req, 0);
	} else if (req) {
		kc_store_release(&req->state, KC_DONE);
		ep->completed++;
	}
	return req;
}

kc_inline bool is_whole(uint32_t control)
{
	return kc_is_bare(control & ~KC_HAS_DATA, KC_MESSAGE);
}

enum meeting { UNWANTED, UNUSUAL, MET };

/* The next commonest: there are wildcards, or the message has its immediate word. */
kc_inline enum meeting deliver_whole(struct kcomm_ep *ep, struct kc_peer *peer,
				     const struct kc_packet *packet)
{
	struct kcomm_status status = { .peer = peer->index, .tag = packet->word };
	size_t front = packet->control & KC_HAS_DATA ? sizeof(status.data) : 0;
	struct kc_found found =
		kc_match_find(&ep->match, peer, kc_top_of(packet->control), packet->word);
	struct kc_req *req = found.req;

	if (unlikely(!req))
		return UNWANTED;
	if (unlikely(req->flags & ~(KC_REQ_TELLS | KC_REQ_OWNED | KC_REQ_MASKED | KC_REQ_INDEXED) ||
		     packet->len < front || packet->len - front > req->status.len))
		return UNUSUAL;
	status.len = packet->len - front;
	status.buf = req->status.buf;
	if (front) {
		memcpy(&status.data, packet->body, sizeof(status.data));
		status.flags = KCOMM_DATA;
		ep->stats->eager_received_bytes -= front; /* account() adds the whole packet */
	}
	kc_match_unpost_from(&ep->match, found.ring, req);
	kc_copy(status.buf, (const char *)packet->body + front, status.len);
	kc_complete_well(ep, req, status);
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

	while (kc_ring_peek(&conn->rx, &head)) {
		struct kc_packet packet;
		bool taken = false;

		if (unlikely(!kc_ring_read(&conn->rx, head, &packet))) {
			kc_peer_expel(ep, peer);
			break;
		}
		if (likely(kc_is_bare(packet.control, KC_MESSAGE) && !ep->match.wild)) {
			struct kc_entry *entry = kc_table_seek(
				&peer->table, kc_key_of(kc_top_of(packet.control)), packet.word);

			/* The caller has news, and may post for this one before it polls again. */
			if (unlikely(!entry->posted) && count)
				break;
			taken = deliver_bare(ep, entry, &packet);
		} else if (is_whole(packet.control)) {
			enum meeting meeting = deliver_whole(ep, peer, &packet);

			if (meeting == UNWANTED && count)
				break;
			taken = meeting == MET;
		} else if (packet.control == KC_RING_GAP) {
			kc_shm_advance(conn, 0);
			if (--budget <= 0)
				break;
			continue;
		} else if (kc_is_bare(packet.control, KC_AM)) {
			taken = run_bare_am(ep, peer, &packet);
		}
		if (likely(taken)) {
			STAP_PROBE3(kcomm, receive, peer->index, packet.word, packet.len);
			count++;
			bytes += packet.len;
		} else if (kc_dispatch(ep, peer, packet.control, packet.word, packet.body,
				       packet.len)) {
			budget -= SLOW_WEIGHT;
			ep->events++;
		} else {
			break;
		}
		kc_shm_advance(conn, packet.len);
		kc_ring_fetch_to_read(conn->rx.ring, conn->rx.next, ++seen);
		if (--budget <= 0 || (taken && ends_alone(seen, conn->rx.next)))
			break;
	}
	kc_shm_pause(conn);
	account(ep, peer, count, bytes);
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
	       likely(is_whole(packet.control)) &&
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
 * no call and seeks a repeated tag only once. Anything else ends the run.
 */
static kc_noinline void drain_tiny(struct kcomm_ep *ep, struct kc_shm_conn *conn)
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
		req = fill_oldest(entry, &packet, 0);
		if (unlikely(!req))
			break;
		kc_store_release(&req->state, KC_DONE);
		STAP_PROBE3(kcomm, receive, peer->index, packet.word, packet.len);
		bytes += packet.len;
		count++;
		next += halves;
		kc_ring_fetch_to_read(ring, next, count);
		if (kc_ring_is_due(&conn->rx, next) || ends_alone(count, next))
			break;
	}
	if (!count) {
		drain_any(ep, conn);
		return;
	}
	conn->rx.next = next;
	ep->completed += count;
	if (unlikely(kc_ring_is_due(&conn->rx, next)))
		kc_shm_return_space(conn);
	account(ep, peer, count, bytes);
}

void kc_drain(struct kcomm_ep *ep, struct kc_shm_conn *conn)
{
	if (ep->match.wild)
		drain_wild(ep, conn);
	else
		drain_tiny(ep, conn);
}

/* An idle endpoint looks at its sockets on each of the kernel's ticks, a busy one seldom. */
void kc_tick(struct kcomm_ep *ep)
{
	int64_t now = kc_coarse_ns();

	ep->until_tick = KC_TICK_POLLS;
	if (now == ep->tick_ns)
		return;
	if (ep->events == ep->tick_events || now - ep->serviced_ns >= BUSY_SERVICE_NS ||
	    (ep->recall_ns && now >= ep->recall_ns))
		kc_request_service(ep);
	ep->tick_ns = now;
	ep->tick_events = ep->events;
	ep->needs_weeding = true;
}

static void service(struct kcomm_ep *ep)
{
	int shortage = 0;

	ep->needs_service = false;
	ep->recall_ns = 0;
	ep->serviced_ns = kc_coarse_ns();
	for (unsigned i = 0; i < ep->transport_count; i++) {
		int err = ep->transports[i]->ops->service(ep->transports[i]);

		shortage = err ? err : shortage;
	}
	if (shortage && !ep->shortage)
		kc_log(KCOMM_LOG_ERROR, "%s", kcomm_last_error());
	ep->shortage = shortage;
	if (ep->needs_weeding && !ep->lock.leader)
		kc_shm_weed(&ep->shm);
	ep->needs_weeding = false;
}

static bool handlers_are_due(const struct kcomm_ep *ep)
{
	return ep->due_first || !kc_list_empty(&ep->am_due) || !kc_list_empty(&ep->peers.joined) ||
	       (ep->attr.on_peer && !kc_list_empty(&ep->peers.ended));
}

bool kc_has_urgent_chores(const struct kcomm_ep *ep)
{
	return ep->needs_service || !kc_list_empty(&ep->peers.ending) ||
	       !kc_list_empty(&ep->network.done) || handlers_are_due(ep);
}

void kc_do_chores(struct kcomm_ep *ep)
{
	bool new_rings = false;

	if (ep->until_tick <= 1)
		kc_tick(ep);
	else
		ep->until_tick--;
	if (ep->armed)
		kc_awake(ep, 0);
	if (ep->needs_service || kc_load(ep->shm.attention)) {
		service(ep);
		new_rings = true;
	}
	if (kc_load(&ep->shm.home->summary)) {
		kc_shm_answer_bell(&ep->shm);
		new_rings = ep->disturbed = true;
	}
	if (ep->devices.used)
		kc_devices_advance(ep);
	if (ep->network.polled || (ep->network.open && new_rings))
		kc_network_poll(ep);
	if (!ep->quiet && !kc_list_empty(&ep->peers.joined))
		kc_peers_announce_joins(ep);
	if (new_rings)
		kc_drain_all(ep);
	if (ep->network.open)
		kc_network_drain(ep);
	if (!kc_list_empty(&ep->peers.ending))
		kc_peers_part(ep);
	if (ep->check_lonely && !ep->quiet)
		kc_peers_fail_receives(ep);
	if (!kc_list_empty(&ep->commanding))
		kc_batches_advance(ep);
	kc_works_push(ep);
	if (ep->upper.busy)
		ep->upper.ops->advance(ep);
	if (!ep->quiet && handlers_are_due(ep)) {
		kc_am_run_due(ep);
		kc_run_handlers(ep);
		kc_peers_announce_ends(ep);
	}
	if (ep->network.open)
		kc_network_flush(ep);
	ep->chores = ep->network.polled || ep->upper.busy || !kc_list_empty(&ep->works.busy) ||
		     !kc_list_empty(&ep->commanding) || ep->check_lonely ||
		     kc_has_urgent_chores(ep) ||
		     (ep->devices.used && kc_devices_busy(&ep->devices));
}

void kc_poll_quietly(struct kcomm_ep *ep)
{
	bool was_armed = ep->armed;

	if (ep->in_handler)
		return;
	ep->quiet = true;
	kc_poll(ep);
	ep->quiet = false;
	/* That has disarmed the descriptor, on which another thread may be asleep. */
	if (was_armed && ep->mode & KC_SHARED)
		eventfd_write(ep->wake_fd, 1);
}

int kcomm_progress(struct kcomm_ep *ep)
{
	int err = kc_enter_to_wait(ep);
	uint64_t completed, events;

	if (err)
		return err;
	completed = ep->completed;
	events = ep->events;
	ep->user_waits++;
	kc_tick(ep);
	kc_poll(ep);
	if (unlikely(!kc_list_empty(&ep->filling)) && ep->events == events)
		kc_fill_rescue(ep, kc_now_ns(), false);
	return kc_leave(ep, (int)kc_min(ep->completed - completed, INT_MAX));
}
