// SPDX-License-Identifier: MIT
/*
 * The receiving half of a large transfer, which chooses the path.
 *
 *   neither buffer is mapped   the sender pipelines the bytes
 *   the sender's is            the receiver copies them
 *   the receiver's is          the sender copies them
 *   both are                   each copies half
 *
 * One copy is not always the faster: bytes that a distant core has just written are better
 * pipelined. So where there is a choice, both are timed. And if a sender goes off to
 * compute, the receiver fetches the rest itself, by the mapping or by process_vm_readv().
 */
#include "core/protocols.h"
#include "transport/shm/direct.h"
#include "util/clock.h"

#define SILENCE_NS (50 * KC_US)
#define RESCUE_LEN (256 * KC_KIB)

enum { PATH_MAPPED, PATH_PIPELINED };

static struct kc_chooser *chooser_for(struct kc_work *work)
{
	size_t class = (64 - __builtin_clzll(work->end / KC_EAGER_MAX + 1)) / 2;

	return &work->peer->paths[kc_min(class, KC_SIZE_CLASSES - 1)];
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
	} else if (!work->their_address || cursor->layout != KC_PLAIN ||
		   !kc_direct_can_copy(conn) ||
		   kc_direct_copy(conn, cursor->base + from, work->their_address + from, to - from,
				  false)) {
		return false;
	}
	return !kc_direct_closed(conn);
}

static void finish(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_peer *peer = work->peer;
	bool cut = work->req && work->req->status.len > work->end;

	if (work->flags & KC_WORK_ACKS)
		kc_ack(ep, peer, work->their_id, 0, 0);
	if (work->flags & KC_WORK_TIMED) {
		uint64_t now = kc_ticks();

		/* Behind other transfers, only the time since the last of them is its own. */
		kc_chooser_record(chooser_for(work), work->path,
				  now - kc_max(work->start_ticks, peer->filled_ticks), work->end);
		peer->filled_ticks = now;
	}
	kc_work_done(ep, work, cut ? -EMSGSIZE : 0, 0);
}

void kc_fill_expect(struct kcomm_ep *ep, struct kc_work *work)
{
	work->end = work->cursor.len;
	work->pulled = work->their_offset = work->their_address = 0;
	work->flags |= KC_WORK_FILLING;
}

static void invite(struct kcomm_ep *ep, struct kc_work *work, size_t start, uint64_t offset)
{
	struct kc_peer *peer = work->peer;
	struct kc_ready ready = { .id = kc_work_id(ep, work), .start = start, .end = work->end };

	if (offset) {
		ready.offset = offset;
		ready.epoch = kc_direct_our_epoch(peer->local);
		work->flags |= KC_WORK_INVITED | KC_WORK_ACKS;
	}
	ready.will_ack = !!(work->flags & KC_WORK_ACKS);
	kc_reply(ep, peer, KC_READY, work->their_id, &ready, sizeof(ready));
	if (start)
		kc_cursor_seek(&work->cursor, start);
	if (peer->local && work->their_address) {
		if (kc_list_empty(&peer->fills))
			peer->silent_ns = 0;
		kc_list_append(&peer->fills, &work->in_line);
		kc_list_include(&ep->filling, &peer->filling);
	}
}

/* True if either buffer is mapped, and it is that path's turn. */
static bool go_mapped(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_shm_conn *conn = work->peer->local;
	struct kc_cursor *cursor = &work->cursor;
	bool theirs = work->their_offset && kc_direct_map(conn, work->their_offset, work->end);
	uint64_t ours = cursor->layout == KC_PLAIN && conn->tx.ring ?
				kc_heap_offset(&ep->heap, cursor->base, work->end) :
				KC_NOT_MAPPED;
	size_t share = !theirs ? 0 : !ours ? work->end : (work->end / 2) & -KC_LINE;

	if (!theirs && !ours)
		return false;
	work->flags |= KC_WORK_TIMED;
	work->start_ticks = kc_ticks();
	work->path = chooser_for(work)->way;
	if (work->path != PATH_MAPPED)
		return false;
	work->flags |= KC_WORK_ACKS;
	if (ours)
		invite(ep, work, share, ours);
	/* If this fails the sender has detached, and the report of that fails the work. */
	if (share && !pull(ep, work, 0, share))
		work->flags &= ~KC_WORK_FILLING;
	else if (!ours)
		finish(ep, work);
	return true;
}

void kc_fill_accept(struct kcomm_ep *ep, struct kc_work *work, uint64_t their_id,
		    const struct kc_offer *offer, bool ack)
{
	kc_fill_expect(ep, work);
	work->end = kc_min(work->end, offer->len);
	work->their_id = their_id;
	work->their_offset = offer->offset;
	work->their_address = offer->address;
	work->flags |= ack || !work->end ? KC_WORK_ACKS : 0;
	if (!work->peer->sending)
		kc_peer_connect(work->peer, true);
	if (!work->end)
		finish(ep, work);
	else if (!work->peer->local || !go_mapped(ep, work))
		invite(ep, work, 0, KC_NOT_MAPPED);
}

static struct kc_work *find_fill(struct kcomm_ep *ep, struct kc_peer *peer, uint64_t id)
{
	struct kc_work *work = kc_work_find(ep, peer, id);

	return work && work->flags & KC_WORK_FILLING ? work : NULL;
}

int kc_on_data(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	struct kc_work *work = find_fill(ep, peer, packet->word);

	if (!work)
		return 0; /* it was rescued or aborted */
	if (packet->len > work->end - work->cursor.pos)
		return -EPROTO;
	kc_cursor_scatter(&work->cursor, packet->body, packet->len);
	if (work->cursor.pos == work->end)
		finish(ep, work);
	return 0;
}

int kc_on_wrote(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	struct kc_work *work = find_fill(ep, peer, packet->word);

	if (work && !(work->flags & KC_WORK_INVITED))
		return -EPROTO;
	if (work)
		finish(ep, work);
	return 0;
}

void kc_transfer_abort(struct kcomm_ep *ep, struct kc_work *work, int error)
{
	struct kc_peer *peer = work->peer;

	if (work->flags & KC_WORK_INVITED) {
		kc_direct_uninvite(peer->local);
		kc_direct_wait(peer->local, KC_ACCESS_TRANSFER);
	}
	if (kc_works_stock(&ep->works))
		kc_peer_expel(ep, peer); /* it cannot be told, so it must see an end */
	else
		kc_ack(ep, peer, work->their_id, work->req ? -ECONNRESET : error, 0);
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
	if (!(work->flags & KC_WORK_FILLING) || !pull(ep, work, from, to)) {
		kc_list_remove(&work->in_line);
	} else if (kc_ring_empty(&conn->rx)) {
		work->pulled = to;
		work->flags = (work->flags | (to == work->end ? KC_WORK_ACKS : 0)) & ~KC_WORK_TIMED;
		if (to == work->end)
			finish(ep, work);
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
