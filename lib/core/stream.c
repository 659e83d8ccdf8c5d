// SPDX-License-Identifier: MIT
/*
 * The sending half of a large transfer. Once the receiver is READY, the bytes are written
 * straight into its buffer if that is mapped here, and otherwise pipelined in pieces.
 */
#include "core/protocols.h"
#include "transport/shm/direct.h"
#include "util/clock.h"

#define PIECE (16 * KC_KIB)
#define PIECES_PER_TURN 8 /* so that both directions move at once */

void kc_offer(struct kcomm_ep *ep, struct kc_work *work, struct kc_offer *offer)
{
	const struct kc_cursor *cursor = &work->cursor;
	bool plain = cursor->layout == KC_PLAIN;

	offer->len = cursor->len;
	offer->address = plain ? (uintptr_t)cursor->base : 0;
	offer->offset =
		plain ? kc_heap_offset(&ep->heap, cursor->base, cursor->len) : KC_NOT_MAPPED;
	work->flags |= KC_WORK_OFFERING;
}

/* Which stores are faster depends on whether the two cores share a cache, which may change. */
static void copy_piece(struct kcomm_ep *ep, struct kc_work *work, void *room, size_t len)
{
	struct kc_peer *peer = work->peer;
	bool choose = ep->settings.copy == KC_COPY_AUTO && peer->local;
	enum kc_stores stores =
		choose ? peer->stores.way : ep->settings.copy == KC_COPY_STREAMING && peer->local;
	bool timed = choose && len == PIECE;
	uint64_t start = timed ? kc_ticks() : 0;

	kc_cursor_gather(&work->cursor, room, len, stores);
	if (timed) {
		kc_chooser_record(&peer->stores, stores, kc_ticks() - start, len);
		peer->conn->status->streaming = peer->stores.best;
	}
	ep->stats->pipelined_pieces++;
	ep->stats->pipelined_bytes += len;
	ep->stats->streaming_bytes += stores == KC_STREAMING ? len : 0;
}

static bool end_stream(struct kcomm_ep *ep, struct kc_work *work)
{
	kc_list_remove(&work->in_line);
	work->peer->streams_sent++;
	if (!(work->flags & KC_WORK_ACKS))
		kc_work_finish(ep, work, 0);
	return true;
}

static bool push_pieces(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_conn *conn = work->peer->conn;

	for (unsigned turn = 0; work->cursor.pos < work->end; turn++) {
		size_t len = kc_min(work->end - work->cursor.pos, PIECE);
		void *room;

		if (turn == PIECES_PER_TURN)
			return false;
		room = len <= KCOMM_EAGER_LEN ? kc_reserve(work->peer, len) :
						conn->transport->ops->reserve_bulk(conn, len);
		if (!room)
			return false;
		copy_piece(ep, work, room, len);
		kc_commit(work->peer, KC_DATA, work->their_id, len);
		ep->events++;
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

/* False if the receiver's buffer is out of reach, or the invitation no longer holds. */
static bool write_mapped(struct kcomm_ep *ep, struct kc_work *work, const struct kc_ready *ready)
{
	struct kc_shm_conn *conn = work->peer->local;
	size_t len = ready->end - ready->start;
	char *to = conn && ready->offset ? kc_direct_map(conn, ready->offset, ready->end) : NULL;
	bool invited;

	if (!to)
		return false;
	invited = kc_direct_begin(conn, KC_ACCESS_TRANSFER) &&
		  kc_direct_their_epoch(conn) == ready->epoch;
	if (invited) {
		kc_cursor_gather(&work->cursor, to + ready->start, len, KC_CACHED);
		ep->stats->mapped_accesses++;
		ep->stats->mapped_bytes += len;
	}
	kc_direct_end(conn);
	return invited;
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

	if (!work || !(work->flags & KC_WORK_OFFERING) || !(work->flags & KC_WORK_STARTED) ||
	    !kc_packet_take(packet, &ready, sizeof(ready)) || ready.start > ready.end ||
	    ready.end > work->cursor.len)
		return -EPROTO;
	work->flags &= ~KC_WORK_OFFERING;
	work->flags |= KC_WORK_CANCELLING | (ready.will_ack ? KC_WORK_ACKS : 0);
	if (ready.start)
		kc_cursor_seek(&work->cursor, ready.start);
	if (write_mapped(ep, work, &ready)) {
		work->their_id = ready.id;
		kc_work_queue(ep, work, KC_LINE_STREAMS, push_wrote);
	} else {
		kc_stream(ep, work, ready.id, ready.end);
	}
	return 0;
}
