// SPDX-License-Identifier: MIT
/*
 * Large data that a network moves with no copy.
 *
 * Over a byte stream, bytes are sent from one buffer and received into the other. With an
 * adapter, the receiver of a message or a put reads the sender's buffer, and the owner of a
 * region writes a get's. So whichever side may have to stop, to finalize or deregister, is
 * the one that drives the adapter, and no key is ever revoked under a peer that uses it.
 */
#include "core/network.h"
#include "core/pins.h"
#include "core/progress.h"
#include "core/protocols.h"

#define EARLY_MAX (128 * KC_KIB) /* sent in vain, it costs 10 Gbit/s a round trip or two */

static const struct kc_transport_ops *ops_of(const struct kc_work *work)
{
	return work->peer->conn->transport->ops;
}

static bool is_worth_lending(const struct kc_work *work, size_t len)
{
	return work->cursor.layout == KC_PLAIN && len >= work->peer->conn->transport->transfer_min;
}

static struct kc_transfer *describe(struct kc_work *work, enum kc_kind kind, size_t len)
{
	work->transfer = (struct kc_transfer){
		.buf = work->cursor.base + work->cursor.pos,
		.len = len,
		.control = kind,
		.word = kind == KC_EARLY ? work->id : work->their_id,
		.memory = work->flags & KC_WORK_REGISTERED ? work->memory : NULL,
		.their_address = work->their_address,
		.their_key = work->their_offset,
	};
	kc_list_init(&work->transfer.node);
	return &work->transfer;
}

/* ---- With an adapter ---- */

static bool enrol(struct kcomm_ep *ep, struct kc_work *work, size_t len, bool written, bool exposed)
{
	if (!ops_of(work)->register_memory || work->peer->conn->packets_only ||
	    !is_worth_lending(work, len))
		return false;
	work->memory =
		kc_memory_get(ep, work->peer->conn, work->cursor.base, len, written, exposed);
	work->flags |= work->memory ? KC_WORK_REGISTERED : 0;
	return work->memory;
}

void kc_loan_expose(struct kcomm_ep *ep, struct kc_work *work, struct kc_offer *offer, bool written)
{
	bool exposed = enrol(ep, work, work->cursor.len, written, true);

	offer->address = exposed ? (uintptr_t)work->cursor.base : 0;
	offer->offset = exposed ? work->memory->key : 0;
}

static bool push_transfer(struct kcomm_ep *ep, struct kc_work *work)
{
	bool reading = work->flags & KC_WORK_ACKS;
	struct kc_transfer *transfer = describe(work, KC_WROTE, work->end);

	/* Half of the id fits an immediate, and will do: a get waits until this has arrived. */
	transfer->word = (uint32_t)transfer->word;
	if (!(reading ? ops_of(work)->read : ops_of(work)->write)(work->peer->conn, transfer))
		return false;
	work->flags |= KC_WORK_LENT;
	kc_list_remove(&work->in_line);
	return true;
}

bool kc_loan_read(struct kcomm_ep *ep, struct kc_work *work)
{
	if (!work->their_address || !enrol(ep, work, work->end, true, false))
		return false;
	work->flags = (work->flags | KC_WORK_ACKS) & ~KC_WORK_FILLING;
	kc_work_queue(ep, work, KC_LINE_STREAMS, push_transfer);
	return true;
}

bool kc_loan_write(struct kcomm_ep *ep, struct kc_work *work, uint64_t their_id,
		   const struct kc_offer *offer)
{
	if (!offer->address || !enrol(ep, work, offer->len, false, false))
		return false;
	work->their_id = their_id;
	work->their_address = offer->address;
	work->their_offset = offer->offset;
	work->end = offer->len;
	kc_work_queue(ep, work, KC_LINE_STREAMS, push_transfer);
	return true;
}

/* ---- Over a byte stream ---- */

bool kc_loan_may_go_early(const struct kc_work *work)
{
	struct kc_conn *conn = work->peer->conn;
	size_t len = work->cursor.len;

	return conn->can_send && len <= EARLY_MAX && is_worth_lending(work, len) &&
	       ops_of(work)->has_room(conn, len);
}

/* Sent bytes count at once, since a READY may move the cursor before they are done. */
bool kc_loan_send(struct kc_work *work, enum kc_kind kind)
{
	struct kc_conn *conn = work->peer->conn;
	size_t len = kc_min(work->end - work->cursor.pos, conn->transport->send_max);

	if (!conn->can_send || !is_worth_lending(work, len))
		return false;
	if (ops_of(work)->send(conn, describe(work, kind, len))) {
		work->flags |= KC_WORK_LENT;
		work->cursor.pos += len;
	}
	return true;
}

void kc_loan_receive(struct kc_work *work)
{
	struct kc_conn *conn = work->peer->conn;

	if (work->cursor.layout != KC_PLAIN || conn->following > work->end - work->cursor.pos)
		return;
	work->flags |= KC_WORK_LENT;
	ops_of(work)->receive(conn, describe(work, KC_DATA, conn->following));
}

/* ---- Ends ---- */

static void collect(struct kcomm_ep *ep, struct kc_work *work)
{
	bool streamed = work->transfer.control != KC_WROTE;

	kc_list_remove(&work->transfer.node);
	work->flags &= ~KC_WORK_LENT;
	ep->events++;
	if (streamed && !(work->flags & KC_WORK_FILLING)) {
		kc_line_push(ep, work->peer, KC_LINE_STREAMS);
		return;
	}
	work->cursor.pos += work->transfer.len;
	if (!streamed && !(work->flags & KC_WORK_ACKS))
		kc_work_finish(ep, work, 0);
	else if (work->cursor.pos == work->end)
		kc_fill_finish(ep, work);
}

void kc_loans_collect(struct kcomm_ep *ep)
{
	while (!kc_list_empty(&ep->network.done)) {
		if (kc_stalls(ep, kc_works_stock(&ep->works)))
			return;
		collect(ep, kc_list_first(&ep->network.done, struct kc_work, transfer.node));
	}
}

void kc_loan_end(struct kc_work *work)
{
	struct kc_conn *conn = work->peer->conn;

	if (work->flags & KC_WORK_LENT && work->transfer.done)
		kc_list_remove(&work->transfer.node);
	else if (work->flags & KC_WORK_LENT && conn)
		ops_of(work)->withdraw(conn, &work->transfer);
	if (work->flags & KC_WORK_REGISTERED)
		kc_memory_release(work->memory);
	work->flags &= ~(KC_WORK_LENT | KC_WORK_REGISTERED);
}
