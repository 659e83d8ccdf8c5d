// SPDX-License-Identifier: MIT
/*
 * The sending half of a large transfer. Once the receiver is READY, the bytes are written
 * straight into its buffer if it invites that, and otherwise pipelined in pieces.
 *
 * A receiver that was waiting for the last message probably is for this one too. So the first
 * pieces go EARLY, while its answer travels; over a byte stream, all of a message that is not too long.
 * It takes all those bytes, or else drops all, and says which.
 */
#include "core/device.h"
#include "core/network.h"
#include "core/progress.h"
#include "transport/shm/direct.h"

#define PIECE (16 * KC_KIB)
#define PIECES_PER_TURN 2 /* so that both directions move at once */

/* Judged by a few words, since only the choice of path rests on it. */
static bool seems_unchanged(struct kc_peer *peer, const struct kc_cursor *cursor)
{
	uint64_t last = peer->offered, word;

	peer->offered = (uintptr_t)cursor->base;
	for (size_t i = 0; i < 3; i++) {
		memcpy(&word, cursor->base + i * (cursor->len - sizeof(word)) / 2, sizeof(word));
		peer->offered = peer->offered * 31 + word;
	}
	return peer->offered == last;
}

void kc_offer(struct kcomm_ep *ep, struct kc_work *work, struct kc_offer *offer)
{
	const struct kc_cursor *cursor = &work->cursor;
	bool plain = cursor->layout == KC_PLAIN;

	offer->len = cursor->len;
	offer->address = plain ? (uintptr_t)cursor->base : 0;
	offer->offset =
		plain ? kc_heap_offset(&ep->heap, cursor->base, cursor->len) : KC_NOT_MAPPED;
	offer->repeats = plain && cursor->len > KC_EAGER_MAX && seems_unchanged(work->peer, cursor);
	work->flags |= KC_WORK_OFFERING;
	if (!work->peer->local)
		kc_loan_expose(ep, work, offer, false);
}

static bool is_alone(const struct kc_work *work)
{
	return work->peer->outgoing.next == work->peer->outgoing.prev;
}

/* A short transfer by itself is over before a pipeline of long pieces has filled. */
static size_t piece_len(const struct kc_work *work)
{
	bool hurries = work->peer->local && work->end <= 4 * PIECE && is_alone(work);

	return kc_min(work->end - work->cursor.pos, hurries ? PIECE / 2 : PIECE);
}

static void send_piece(struct kcomm_ep *ep, struct kc_work *work, enum kc_kind kind, void *room,
		       size_t len)
{
	struct kc_peer *peer = work->peer;
	enum kc_stores stores = kc_stores_to(peer, len);

	kc_cursor_gather(&work->cursor, room, len, stores);
	kc_commit(peer, kind, kind == KC_EARLY ? work->id : work->their_id, len);
	ep->events++;
	ep->stats->pipelined_pieces++;
	ep->stats->pipelined_bytes += len;
	ep->stats->streaming_bytes += stores == KC_STREAMING ? len : 0;
}

bool kc_goes_early(const struct kc_work *work)
{
	const struct kc_peer *peer = work->peer;

	return peer->takes_early && is_alone(work) && !kc_is_staged(work) &&
	       kc_kind_of(work->envelope.control) == KC_MESSAGE &&
	       (peer->local || kc_loan_may_go_early(work));
}

void kc_stream_early(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_peer *peer = work->peer;
	void *room;

	work->end = work->cursor.len;
	if (!peer->local) {
		kc_loan_send(work, KC_EARLY);
		return;
	}
	for (unsigned turn = 0; turn < PIECES_PER_TURN && work->cursor.pos < work->end; turn++) {
		room = kc_reserve(peer, piece_len(work));
		if (!room)
			return;
		send_piece(ep, work, KC_EARLY, room, piece_len(work));
	}
}

static bool end_stream(struct kcomm_ep *ep, struct kc_work *work)
{
	kc_list_remove(&work->in_line);
	work->peer->streams_sent++;
	if (work->flags & KC_WORK_ACKS)
		return true;
	/* Pairs with kc_direct_closed(): a rescue that sees the buffer reused sees the last piece. */
	kc_order_stores();
	kc_work_finish(ep, work, 0);
	return true;
}

/* The receiver has been promised bytes that the device will not give. */
static kc_cold bool break_off(struct kcomm_ep *ep, struct kc_work *work)
{
	if (kc_stalls(ep, kc_works_stock(&ep->works)))
		return false;
	kc_ack(ep, work->peer, work->their_id, -EIO, 0);
	kc_work_finish(ep, work, work->cursor.stage->error);
	return true;
}

static bool push_pieces(struct kcomm_ep *ep, struct kc_work *work)
{
	if (kc_abort_if_stale(ep, work))
		return true;
	if (work->flags & KC_WORK_LENT)
		return false;
	for (unsigned turn = 0; work->cursor.pos < work->end; turn++) {
		size_t len = piece_len(work);
		void *room;

		if (kc_is_staged(work) &&
		    kc_stage_fetch(work->cursor.stage, work->cursor.pos) < len)
			return work->cursor.stage->error && break_off(ep, work);
		if (!work->peer->local && kc_loan_send(work, KC_DATA))
			return false;
		room = turn < PIECES_PER_TURN ? kc_reserve(work->peer, len) : NULL;
		if (!room)
			return false;
		send_piece(ep, work, KC_DATA, room, len);
	}
	return end_stream(ep, work);
}

static bool push_wrote(struct kcomm_ep *ep, struct kc_work *work)
{
	if (!kc_reserve(work->peer, 0))
		return false;
	kc_commit(work->peer, KC_WROTE, work->their_id, 0);
	return end_stream(ep, work);
}

static bool write_invited(struct kcomm_ep *ep, struct kc_work *work, const struct kc_ready *ready,
			  char *mapped)
{
	struct kc_cursor *cursor = &work->cursor;
	size_t len = ready->end - ready->start;

	if (!mapped)
		return !kc_direct_copy(work->peer->local, cursor->base + ready->start,
				       ready->address + ready->start, len, true);
	kc_cursor_gather(cursor, mapped + ready->start, len, KC_CACHED);
	ep->stats->mapped_accesses++;
	ep->stats->mapped_bytes += len;
	return true;
}

/* Whether its bytes can be had only once, in order and as they come from a device. */
static bool slides(const struct kc_work *work)
{
	return kc_is_staged(work) && !(work->cursor.stage->flags & KC_STAGE_WHOLE);
}

/* False if the receiver's buffer is out of reach, or the invitation no longer holds. */
static bool write_directly(struct kcomm_ep *ep, struct kc_work *work, const struct kc_ready *ready)
{
	struct kc_shm_conn *conn = work->peer->local;
	char *mapped;
	bool written;

	if (!conn || !ready->address || slides(work))
		return false;
	mapped = ready->offset ? kc_direct_map(conn, ready->offset, ready->end) : NULL;
	if (!mapped && (work->cursor.layout != KC_PLAIN || !kc_direct_can_copy(conn)))
		return false;
	written = kc_direct_begin(conn, KC_ACCESS_TRANSFER) &&
		  kc_direct_their_epoch(conn) == ready->epoch &&
		  write_invited(ep, work, ready, mapped);
	kc_direct_end(conn);
	return written;
}

void kc_stream(struct kcomm_ep *ep, struct kc_work *work, uint64_t their_id, size_t end)
{
	work->their_id = their_id;
	work->end = end;
	kc_work_queue(ep, work, KC_LINE_STREAMS, push_pieces);
}

int kc_on_ready(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	struct kc_work *work = kc_work_find(ep, peer, packet->word);
	struct kc_ready ready;

	if (!work || work->flags & KC_WORK_ORPHANED)
		return 0; /* it was abandoned */
	if (!(work->flags & KC_WORK_OFFERING) || !(work->flags & KC_WORK_STARTED) ||
	    !kc_packet_take(packet, &ready, sizeof(ready)) || ready.start > ready.end ||
	    ready.end > work->cursor.len ||
	    (ready.takes_early && (ready.address || ready.end < work->cursor.pos)))
		return -EPROTO;
	if (slides(work)) {
		if (ready.start || work->cursor.stage->pinned)
			return -EPROTO;
		work->cursor.stage->len = ready.end;
	}
	/* A local receiver that could not fetch its share asks again, for everything. */
	if (!peer->local)
		work->flags &= ~KC_WORK_OFFERING;
	kc_list_remove(&work->in_line);
	work->flags |= KC_WORK_CANCELLING | (ready.will_ack ? KC_WORK_ACKS : 0);
	peer->takes_early = ready.takes_early;
	if (!ready.takes_early)
		kc_cursor_seek(&work->cursor, ready.start);
	if (write_directly(ep, work, &ready)) {
		work->their_id = ready.id;
		kc_work_queue(ep, work, KC_LINE_STREAMS, push_wrote);
	} else if (ready.takes_early && work->cursor.pos == ready.end &&
		   !(work->flags & KC_WORK_LENT)) {
		end_stream(ep, work); /* all went early, so it need not wait its turn */
	} else {
		kc_stream(ep, work, ready.id, ready.end);
	}
	return 0;
}
