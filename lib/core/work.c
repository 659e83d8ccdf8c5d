// SPDX-License-Identifier: MIT
/* The life of works, and the lines in which they wait for room. */
#include <stdlib.h>

#include "core/device.h"
#include "core/network.h"

int kc_works_restock(struct kc_works *works)
{
	while (works->spare_count < KC_WORK_STOCK) {
		struct kc_work *work = malloc(sizeof(*work));

		if (!work)
			return kc_fail(-ENOMEM, "out of memory for pending operations");
		works->spare[works->spare_count++] = work;
	}
	return kc_ids_reserve(&works->ids, KC_WORK_STOCK);
}

void kc_works_release(struct kc_works *works)
{
	while (works->spare_count)
		free(works->spare[--works->spare_count]);
	kc_ids_release(&works->ids);
}

struct kc_work *kc_work_new(struct kcomm_ep *ep, struct kc_req *req)
{
	struct kc_work *work = ep->works.spare[--ep->works.spare_count];

	kc_list_init(&work->in_line);
	kc_list_init(&work->of_peer);
	kc_list_init(&work->of_region);
	work->peer = NULL;
	work->req = req;
	work->flags = 0;
	work->id = 0;
	work->copy = NULL;
	work->copy_len = 0;
	kc_cursor_plain(&work->cursor, NULL, 0);
	if (req) {
		req->work = work;
		req->flags |= KC_REQ_WORK;
	}
	return work;
}

static void count(struct kcomm_ep *ep, struct kc_work *work)
{
	work->flags |= KC_WORK_COUNTED;
	ep->stats->outgoing_now = ++ep->works.unfinished;
}

void kc_work_bind(struct kcomm_ep *ep, struct kc_work *work, struct kc_peer *peer, bool outgoing)
{
	work->peer = peer;
	kc_list_append(outgoing ? &peer->outgoing : &peer->incoming, &work->of_peer);
	if (outgoing)
		count(ep, work);
	if (work->req)
		kc_store(&work->req->state, KC_WORKING);
}

uint64_t kc_work_id(struct kcomm_ep *ep, struct kc_work *work)
{
	if (!work->id)
		work->id = kc_ids_add(&ep->works.ids, work);
	return work->id;
}

struct kc_work *kc_work_find(struct kcomm_ep *ep, struct kc_peer *peer, uint64_t id)
{
	struct kc_work *work = kc_ids_find(&ep->works.ids, id);

	return work && work->peer == peer ? work : NULL;
}

/* A device may still be copying, so its stage goes to the request. */
static void release_buffer(struct kc_work *work)
{
	if (kc_is_staged(work) && work->req) {
		work->req->stage = work->cursor.stage;
		work->req->flags |= KC_REQ_STAGED;
	} else {
		kc_cursor_release(&work->cursor);
	}
}

void kc_work_free(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_works *works = &ep->works;

	if (work->flags & (KC_WORK_LENT | KC_WORK_REGISTERED))
		kc_loan_end(work);
	kc_list_remove(&work->in_line);
	kc_list_remove(&work->of_peer);
	kc_list_remove(&work->of_region);
	if (work->req)
		work->req->flags &= ~KC_REQ_WORK;
	if (work->id)
		kc_ids_remove(&works->ids, work->id);
	if (work->flags & KC_WORK_COUNTED)
		ep->stats->outgoing_now = --works->unfinished;
	if (work->flags & KC_WORK_ACTIVE)
		work->peer->fills_active--;
	if (work->flags & KC_WORK_FLUSH)
		work->peer->flushes--;
	if (work->flags & KC_WORK_INJECTED)
		works->injected_bytes -= sizeof(*work) + work->copy_len;
	if (work->flags & KC_WORK_RMA && work->flags & KC_WORK_STARTED)
		work->peer->rma_active--;
	if (work->cursor.layout != KC_PLAIN)
		release_buffer(work);
	if (work->copy)
		free(work->copy);
	if (works->spare_count < ARRAY_SIZE(works->spare))
		works->spare[works->spare_count++] = work;
	else
		free(work);
}

void kc_work_finish(struct kcomm_ep *ep, struct kc_work *work, int error)
{
	struct kc_req *req = work->req;

	if (error && work->flags & KC_WORK_INJECTED && work->flags & KC_WORK_RMA &&
	    !work->peer->inject_error)
		work->peer->inject_error = error;
	kc_work_free(ep, work);
	ep->events++;
	if (req)
		kc_complete(ep, req, error);
}

void kc_peer_mark_busy(struct kcomm_ep *ep, struct kc_peer *peer)
{
	kc_list_include(&ep->works.busy, &peer->busy);
	kc_chore(ep);
}

bool kc_line_push(struct kcomm_ep *ep, struct kc_peer *peer, enum kc_line line)
{
	struct kc_list *works = &peer->lines[line];

	while (!kc_list_empty(works)) {
		struct kc_work *work = kc_list_first(works, struct kc_work, in_line);

		if (!work->push(ep, work))
			return false;
		ep->events++;
	}
	if (line == KC_LINE_MESSAGES)
		peer->fast = peer->local;
	return true;
}

void kc_work_queue(struct kcomm_ep *ep, struct kc_work *work, enum kc_line line, kc_push *push)
{
	struct kc_peer *peer = work->peer;
	bool first = kc_list_empty(&peer->lines[line]);

	work->push = push;
	kc_list_append(&peer->lines[line], &work->in_line);
	if (first && kc_line_push(ep, peer, line))
		return;
	if (line == KC_LINE_MESSAGES)
		peer->fast = NULL;
	if (line == KC_LINE_MESSAGES || line == KC_LINE_RMA)
		ep->stats->backlogged++;
	kc_peer_mark_busy(ep, peer);
}

void kc_works_push(struct kcomm_ep *ep)
{
	struct kc_peer *peer;

	kc_list_for_each(peer, &ep->works.busy, busy) {
		bool idle = kc_credit_retry(ep, peer);

		for (unsigned line = 0; line < KC_LINES; line++)
			kc_line_push(ep, peer, line);
		idle &= kc_flush_advance(ep, peer);
		/* One line's work may have moved to an earlier one. */
		for (unsigned line = 0; line < KC_LINES; line++)
			idle &= kc_list_empty(&peer->lines[line]);
		if (idle)
			kc_list_remove(&peer->busy);
	}
}

static bool send_control(struct kc_peer *peer, uint32_t control, uint64_t word, const void *body,
			 size_t len)
{
	void *room = kc_reserve(peer, len);

	if (!room)
		return false;
	kc_copy(room, body, len);
	kc_commit(peer, control, word, len);
	return true;
}

static bool push_reply(struct kcomm_ep *ep, struct kc_work *work)
{
	const struct kc_envelope *envelope = &work->envelope;

	if (!send_control(work->peer, envelope->control, envelope->word, work->reply,
			  envelope->offer.len))
		return false;
	kc_work_free(ep, work);
	return true;
}

void kc_reply(struct kcomm_ep *ep, struct kc_peer *peer, enum kc_kind kind, uint64_t word,
	      const void *body, size_t len)
{
	struct kc_work *work;

	if (peer->gone)
		return;
	if (unlikely(!peer->sending))
		kc_peer_connect(peer, true); /* the transport retries if that fails */
	if (kc_list_empty(&peer->lines[KC_LINE_CONTROL]) &&
	    send_control(peer, kind, word, body, len))
		return;
	work = kc_work_new(ep, NULL);
	kc_work_bind(ep, work, peer, false);
	/* Of these, only an ACK decides how the peer's operation ends. */
	if (kind == KC_ACK)
		count(ep, work);
	work->envelope = (struct kc_envelope){ .control = kind, .word = word, .offer.len = len };
	kc_copy(work->reply, body, len);
	kc_work_queue(ep, work, KC_LINE_CONTROL, push_reply);
}

void kc_ack(struct kcomm_ep *ep, struct kc_peer *peer, uint64_t id, int error, uint64_t value)
{
	struct kc_ack ack = { error, value };

	kc_reply(ep, peer, KC_ACK, id, &ack, sizeof(ack));
}
