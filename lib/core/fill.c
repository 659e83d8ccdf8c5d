// SPDX-License-Identifier: MIT
/*
 * The receiving half of a large transfer, which chooses the path. Either the sender
 * pipelines the bytes, or they are copied once, directly:
 *
 *   only the sender's buffer is mapped     by the receiver
 *   only the receiver's is                 by the sender
 *   both are                               half by each
 *   neither is                             half by each, with process_vm_readv() and writev()
 *
 * A device's buffer is always pipelined, through its stage, unless device.c can do better.
 * A buffer that its sender has pinned and leased counts as mapped. Its edges come with the offer.
 *
 * One copy wins for a buffer that is sent again unchanged, and loses for one that a distant
 * core has just written. So both ways are timed, for each peer and class of size. And if a
 * sender goes off to compute, the receiver fetches the rest itself.
 */
#include "core/device.h"
#include "core/granted.h"
#include "core/network.h"
#include "core/progress.h"
#include "core/region.h"
#include "transport/shm/direct.h"
#include "util/clock.h"

#define SILENCE_NS (50 * KC_US)
#define RESCUE_LEN (256 * KC_KIB)

#define ACTIVE_MAX 2 /* enough to hide the handshake, and few enough to time apart */
#define WARM_LEN (KC_LANE_LEN * KC_LANES * 3 / 2)
#define CMA_MIN (48 * KC_KIB)

/* The sender may take its lease back at any time, and then the bytes have to come another way. */
static bool pull_leased(struct kcomm_ep *ep, struct kc_work *work, size_t from, size_t to)
{
	const struct kc_lease *lease = &work->lease;
	size_t pos = work->cursor.pos;

	if (!(work->flags & KC_WORK_LEASED))
		return false;
	from = kc_max(from, lease->head);
	to = kc_min(to, work->end - lease->tail);
	if (from >= to)
		return true;
	kc_cursor_seek(&work->cursor, from);
	if (!kc_granted_read(ep, work->peer, &lease->grant, lease->offset + from, &work->cursor,
			     to - from))
		work->flags &= ~KC_WORK_LEASED;
	kc_cursor_seek(&work->cursor, pos);
	return work->flags & KC_WORK_LEASED;
}

static bool pull_by_kernel(struct kc_work *work, size_t from, size_t to)
{
	struct kc_shm_conn *conn = work->peer->local;

	return work->their_address && work->cursor.layout == KC_PLAIN && kc_direct_can_copy(conn) &&
	       !kc_direct_copy(conn, work->cursor.base + from, work->their_address + from,
			       to - from, false);
}

/* A failure may only mean that the sender has finished by other means and moved on. */
static bool pull(struct kcomm_ep *ep, struct kc_work *work, size_t from, size_t to)
{
	struct kc_shm_conn *conn = work->peer->local;
	struct kc_cursor *cursor = &work->cursor;
	const char *source = NULL;
	size_t pos = cursor->pos;

	if (work->their_offset)
		source = kc_direct_map(conn, work->their_offset, to);
	if (source) {
		kc_cursor_seek(cursor, from);
		kc_cursor_scatter(cursor, source + from, to - from);
		kc_cursor_seek(cursor, pos);
		ep->stats->mapped_accesses++;
		ep->stats->mapped_bytes += to - from;
	} else if (!pull_leased(ep, work, from, to) && !pull_by_kernel(work, from, to)) {
		return false;
	}
	return !kc_direct_closed(conn);
}

void kc_fill_finish(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_peer *peer = work->peer;
	bool cut = work->req && work->req->status.len > work->end;

	/* Early bytes may be all, with the READY still in line. A finalize waits only for an ACK. */
	if (work->flags & KC_WORK_ACKS ||
	    (work->id == peer->early_fill && !kc_list_empty(&peer->lines[KC_LINE_CONTROL])))
		kc_ack(ep, peer, work->their_id, 0, 0);
	/* The first pieces from a peer pay for faulting its lanes in, and so say nothing. */
	if (work->chooser && !(work->flags & KC_WORK_DIRECT) && peer->warmed < WARM_LEN) {
		peer->warmed += work->end;
	} else if (work->chooser) {
		uint64_t now = kc_ticks();
		/* Behind another transfer, only the time since that ended is its own. */
		uint64_t ticks = now - kc_max(work->start_ticks, peer->filled_ticks);

		/* Unseen here, a direct copy also slows the sender's next write to its buffer. */
		kc_chooser_record(work->chooser, work->way,
				  (work->flags & (KC_WORK_DIRECT | KC_WORK_REPEATS)) ==
						  KC_WORK_DIRECT ?
					  ticks + ticks / 2 :
					  ticks,
				  work->end);
		peer->filled_ticks = now;
	}
	kc_work_done(ep, work, cut ? -EMSGSIZE : 0, 0);
}

void kc_fill_expect(struct kcomm_ep *ep, struct kc_work *work)
{
	work->end = work->cursor.len;
	work->pulled = work->their_offset = work->their_address = 0;
	work->chooser = NULL;
	work->flags |= KC_WORK_FILLING;
}

/* Asks for the bytes from start on. ready holds the invitation to write them, if any. */
static void ask(struct kcomm_ep *ep, struct kc_work *work, size_t start, struct kc_ready *ready)
{
	struct kc_peer *peer = work->peer;

	ready->id = kc_work_id(ep, work);
	ready->start = start;
	ready->end = work->end;
	ready->will_ack = !!(work->flags & KC_WORK_ACKS);
	ready->takes_early = work->their_id == peer->arriving && !(work->flags & KC_WORK_DIRECT) &&
			     work->req && work->req->status.len == work->end;
	if (ready->takes_early)
		peer->early_fill = ready->id;
	kc_reply(ep, peer, KC_READY, work->their_id, ready, sizeof(*ready));
	kc_cursor_seek(&work->cursor, start);
	if (peer->local && work->their_address) {
		if (kc_list_empty(&peer->fills))
			peer->silent_ns = 0;
		kc_list_include(&peer->fills, &work->in_line);
		kc_list_include(&ep->filling, &peer->filling);
	}
}

/* Under a new id, so that what comes in answer to an earlier request is dropped. */
static void ask_for_pieces(struct kcomm_ep *ep, struct kc_work *work)
{
	if (work->id)
		kc_ids_remove(&ep->works.ids, work->id);
	work->id = 0;
	ask(ep, work, 0, &(struct kc_ready){ 0 });
}

static void copy_once(struct kcomm_ep *ep, struct kc_work *work, size_t share, uint64_t offset)
{
	work->flags |= KC_WORK_DIRECT | KC_WORK_ACKS;
	if (share < work->end) {
		work->flags |= KC_WORK_INVITED;
		ask(ep, work, share,
		    &(struct kc_ready){ .address = (uintptr_t)work->cursor.base,
					.offset = offset,
					.epoch = kc_direct_our_epoch(work->peer->local) });
	}
	/* The sender's write, if it comes, is of the same bytes, and comes before its pieces. */
	if (share && !pull(ep, work, 0, share))
		ask_for_pieces(ep, work);
	else if (share == work->end)
		kc_fill_finish(ep, work);
}

/* Way 0 is the likelier: direct if a buffer is mapped, else pipelined. */
static bool choose_direct(struct kcomm_ep *ep, struct kc_work *work, bool mapped)
{
	size_t class = (64 - __builtin_clzll(work->end / KC_EAGER_MAX + 1)) / 2;

	if (ep->settings.large == KC_LARGE_PIPELINED)
		return false;
	if (ep->settings.large == (mapped ? KC_LARGE_MAPPED : KC_LARGE_CMA))
		return true;
	/* The kernel's copy wins only if the bytes are in this core's cache from the last time. */
	if (!mapped && !(work->flags & KC_WORK_REPEATS))
		return false;
	work->chooser = &work->peer->paths[mapped][kc_min(class, KC_SIZE_CLASSES - 1)];
	work->way = work->chooser->way;
	work->start_ticks = kc_ticks();
	return work->way != mapped;
}

/* A write by address would not notice that the pages were replaced, and cannot be revoked. */
static bool serves_pinned(const struct kc_work *work)
{
	return !kc_list_empty(&work->of_region) && kc_mr_pinned(work->mr);
}

static bool must_pull(const struct kcomm_ep *ep, const struct kc_work *work)
{
	return work->req && work->req->channel == KC_PULLED_CHANNEL &&
	       ep->settings.large != KC_LARGE_PIPELINED;
}

static void start_local(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_shm_conn *conn = work->peer->local;
	struct kc_cursor *cursor = &work->cursor;
	bool can_invite = cursor->layout == KC_PLAIN && conn->tx.ring && !serves_pinned(work);
	bool theirs = work->flags & KC_WORK_LEASED ||
		      (work->their_offset && kc_direct_map(conn, work->their_offset, work->end));
	uint64_t ours = can_invite ? kc_heap_offset(&ep->heap, cursor->base, work->end) : 0;
	bool possible = theirs || ours ||
			(can_invite && work->their_address && work->end >= CMA_MIN &&
			 ep->settings.copy == KC_COPY_AUTO && kc_direct_can_copy(conn));

	if (possible && must_pull(ep, work))
		copy_once(ep, work, work->end, ours);
	else if (!possible || !choose_direct(ep, work, theirs || ours))
		ask_for_pieces(ep, work);
	else if (theirs == !!ours)
		copy_once(ep, work, (work->end / 2) & -KC_LINE, ours);
	else
		copy_once(ep, work, theirs ? work->end : 0, ours);
}

static bool push_fill(struct kcomm_ep *ep, struct kc_work *work)
{
	if (work->peer->fills_active >= ACTIVE_MAX || kc_stalls(ep, kc_works_stock(&ep->works)))
		return false;
	if (kc_abort_if_stale(ep, work))
		return true;
	kc_list_remove(&work->in_line);
	work->flags |= KC_WORK_ACTIVE;
	work->peer->fills_active++;
	start_local(ep, work);
	return true;
}

void kc_fill_take_lease(struct kcomm_ep *ep, struct kc_work *work,
			const struct kc_envelope *envelope)
{
	struct kc_packet edges = { .len = envelope->lease_len, .body = envelope->lease };
	struct kc_cursor *cursor = &work->cursor;
	struct kc_lease *lease = &work->lease;
	size_t len = envelope->offer.len;

	if (!ep->grants || !work->peer->local || !kc_packet_take(&edges, lease, sizeof(*lease)) ||
	    (size_t)lease->head + lease->tail != edges.len || edges.len > len)
		return;
	work->flags |= KC_WORK_LEASED;
	if (len > cursor->len) {
		lease->head = lease->tail = 0;
		return;
	}
	kc_cursor_scatter(cursor, edges.body, lease->head);
	kc_cursor_seek(cursor, len - lease->tail);
	kc_cursor_scatter(cursor, (const char *)edges.body + lease->head, lease->tail);
	kc_cursor_seek(cursor, 0);
}

void kc_fill_accept(struct kcomm_ep *ep, struct kc_work *work, uint64_t their_id,
		    const struct kc_offer *offer, bool ack)
{
	kc_fill_expect(ep, work);
	work->end = kc_min(work->end, offer->len);
	work->their_id = their_id;
	if (!kc_is_staged(work)) {
		work->their_offset = offer->offset;
		work->their_address = offer->address;
	}
	work->flags |=
		(ack || !work->end ? KC_WORK_ACKS : 0) | (offer->repeats ? KC_WORK_REPEATS : 0);
	if (!work->peer->sending)
		kc_peer_connect(work->peer, true);
	if (!work->end)
		kc_fill_finish(ep, work);
	else if (work->peer->local)
		kc_work_queue(ep, work, KC_LINE_FILLS, push_fill);
	else if (!kc_loan_read(ep, work))
		ask_for_pieces(ep, work);
}

/* Keeps the sender busy, by starting the next at once. */
static void finish_and_go_on(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_peer *peer = work->peer;

	kc_fill_finish(ep, work);
	kc_line_push(ep, peer, KC_LINE_FILLS);
}

static struct kc_work *find_fill(struct kcomm_ep *ep, struct kc_peer *peer, uint64_t id)
{
	struct kc_work *work = kc_work_find(ep, peer, id);

	return work && work->flags & KC_WORK_FILLING ? work : NULL;
}

int kc_on_data(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	struct kc_work *work = find_fill(ep, peer, packet->word);

	if (!work || kc_abort_if_stale(ep, work))
		return 0; /* it was rescued or aborted */
	if (packet->len > work->end - work->cursor.pos)
		return -EPROTO;
	if (kc_is_staged(work) &&
	    kc_stage_store(work->cursor.stage, work->cursor.pos) < packet->len)
		return -EAGAIN;
	if (peer->local && peer->local->tx.distance.far)
		kc_cursor_scatter_far(&work->cursor, packet->body, packet->len);
	else
		kc_cursor_scatter(&work->cursor, packet->body, packet->len);
	if (work->cursor.pos == work->end)
		finish_and_go_on(ep, work);
	else if (peer->conn->following)
		kc_loan_receive(work);
	return 0;
}

int kc_on_early(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	struct kc_work *work = find_fill(ep, peer, peer->early_fill);

	if (!work || work->their_id != packet->word)
		return 0;
	packet->word = work->id;
	return kc_on_data(ep, peer, packet);
}

int kc_on_wrote(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	uint64_t id = peer->local ? packet->word : kc_ids_widen(&ep->works.ids, packet->word);
	struct kc_work *work = find_fill(ep, peer, id);

	if (work && !(work->flags & (KC_WORK_INVITED | KC_WORK_REGISTERED)))
		return -EPROTO;
	if (work)
		finish_and_go_on(ep, work);
	return 0;
}

void kc_transfer_abort(struct kcomm_ep *ep, struct kc_work *work, int error)
{
	struct kc_peer *peer = work->peer;
	int told = work->req && error != KC_ABANDONED ? -ECONNRESET : error;

	kc_loan_end(work);
	kc_device_end_pull(work);
	peer->dropped |= work->req != NULL;
	if (work->flags & KC_WORK_INVITED) {
		kc_direct_uninvite(peer->local);
		kc_direct_wait(peer->local, KC_ACCESS_TRANSFER);
	}
	if (kc_works_stock(&ep->works))
		kc_peer_expel(ep, peer); /* it cannot be told, so it must see an end */
	else
		kc_ack(ep, peer, work->their_id, told, 0);
	kc_work_finish(ep, work, error);
}

/*
 * The sender may resume at any moment, send its last piece and reuse its buffer. That piece
 * would then be in the ring, so what was fetched counts only if the ring is still empty.
 * Otherwise the pieces write over it.
 */
static bool rescue(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_shm_conn *conn = work->peer->local;
	size_t from = kc_max(work->pulled, work->cursor.pos);
	size_t to = kc_min(from + RESCUE_LEN, work->end);

	if (work->flags & KC_WORK_INVITED) {
		kc_direct_uninvite(conn);
		if (kc_direct_busy(conn, KC_ACCESS_TRANSFER))
			return false;
	}
	if (kc_works_stock(&ep->works))
		return false;
	if (kc_abort_if_stale(ep, work))
		return true;
	if (!pull(ep, work, from, to)) {
		kc_list_remove(&work->in_line);
		/* Junk may now lie over what the sender wrote, so its WROTE must not count. */
		if (work->flags & KC_WORK_INVITED && kc_direct_closed(conn))
			work->flags &= ~KC_WORK_FILLING;
	} else if (kc_ring_empty(&conn->rx)) {
		work->pulled = to;
		work->chooser = NULL;
		work->flags |= to == work->end ? KC_WORK_ACKS : 0;
		if (to == work->end)
			kc_fill_finish(ep, work);
	}
	ep->events++;
	return true;
}

bool kc_fill_rescue(struct kcomm_ep *ep, int64_t now_ns, bool at_once)
{
	struct kc_peer *peer;
	bool any = false;

	kc_list_for_each(peer, &ep->filling, filling) {
		if (kc_list_empty(&peer->fills)) {
			kc_list_remove(&peer->filling);
		} else if (!at_once && (!peer->silent_ns || peer->heard != peer->local->rx.next)) {
			peer->heard = peer->local->rx.next;
			peer->silent_ns = now_ns;
		} else if ((at_once || now_ns - peer->silent_ns >= SILENCE_NS) &&
			   kc_ring_empty(&peer->local->rx)) {
			any |= rescue(ep, kc_list_first(&peer->fills, struct kc_work, in_line));
		}
	}
	return any;
}
