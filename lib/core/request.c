// SPDX-License-Identifier: MIT
/* Starts requests, and completes them to their queue, counter or handler. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "boot/boot.h"
#include "core/device.h"

#define SPARE_MAX 256

kc_inline void retire(struct kcomm_ep *ep, struct kc_req *req, enum kc_req_state state)
{
	if (!(req->flags & KC_REQ_OWNED)) {
		kc_store_release(&req->state, state);
	} else if (ep->spare_req_count < SPARE_MAX) {
		req->next = ep->spare_reqs;
		ep->spare_reqs = req;
		ep->spare_req_count++;
	} else {
		free(req);
	}
}

void kc_free_spare_reqs(struct kcomm_ep *ep)
{
	while (ep->spare_reqs)
		free(kc_req_take_spare(ep));
}

kc_inline int start(struct kcomm_ep *ep, struct kcomm_req *callers, struct kcomm_cq *cq,
		    kcomm_handler *handler, struct kcomm_counter *counter, struct kc_req **out)
{
	struct kc_req *req;

	if (cq && kc_cq_is_full(cq) && kc_cq_grow(cq))
		return -ENOMEM;
	req = callers ? kc_req_of(callers) : kc_req_take_spare(ep) ?: malloc(sizeof(*req));
	if (!req)
		return kc_fail(-ENOMEM, "out of memory for a request");
	kc_req_init(req, !callers, cq, handler, counter);
	*out = req;
	return 0;
}

int kc_req_start(struct kcomm_ep *ep, const struct kcomm_op *op, struct kcomm_req *callers,
		 struct kc_req **req)
{
	int err = start(ep, callers, op->cq, op->handler, op->counter, req);

	if (!err)
		kc_req_describe(*req, op);
	return err;
}

int kc_req_start_part(struct kcomm_ep *ep, struct kc_req *whole, struct kc_req **part)
{
	bool to_cq = whole->flags & KC_REQ_CQ;
	int err = start(ep, NULL, to_cq ? whole->cq : NULL, to_cq ? NULL : whole->handler,
			whole->counter, part);

	if (err)
		return err;
	(*part)->flags |= KC_REQ_PART;
	(*part)->whole = whole;
	(*part)->context = whole->context;
	return 0;
}

void kc_req_abandon(struct kcomm_ep *ep, struct kc_req *req)
{
	if (req->flags & KC_REQ_CQ)
		req->cq->pending--;
	if (req->flags & KC_REQ_COUNTER)
		req->counter->pending--;
	retire(ep, req, KC_IDLE);
}

/* Makes the completion visible. A handler still has to be called. */
kc_inline void tell(struct kcomm_ep *ep, struct kc_req *req, struct kcomm_event *event)
{
	struct kc_req *posted = req->flags & KC_REQ_PART ? req->whole : req;
	struct kcomm_counter *counter = req->flags & KC_REQ_COUNTER ? req->counter : NULL;
	bool has_event = req->flags & (KC_REQ_CQ | KC_REQ_HANDLER);

	if (req->flags & KC_REQ_CQ)
		event = kc_cq_push(req->cq);
	if (has_event) {
		event->status = req->status;
		event->context = req->context;
		event->req = posted->flags & KC_REQ_OWNED ? NULL : (struct kcomm_req *)posted;
	}
	if (counter && unlikely(req->status.error))
		kc_counter_note_failure(counter, &req->status);
	ep->completed += (req->flags & (KC_REQ_OWNED | KC_REQ_TELLS)) != KC_REQ_OWNED;
	retire(ep, req, has_event ? KC_IDLE : KC_DONE);
	/* Last, since a thread that reads the count may free the request. */
	if (counter)
		kc_counter_count(counter);
}

static void defer(struct kcomm_ep *ep, struct kc_req *req)
{
	kc_store(&req->state, KC_ENDING);
	req->next = NULL;
	if (ep->due_first)
		ep->due_last->next = req;
	else
		ep->due_first = req;
	ep->due_last = req;
	kc_chore(ep);
}

void kc_tell(struct kcomm_ep *ep, struct kc_req *req)
{
	struct kcomm_event event;

	if (req->flags & KC_REQ_HANDLER)
		defer(ep, req);
	else
		tell(ep, req, &event);
}

void kc_complete(struct kcomm_ep *ep, struct kc_req *req, int error)
{
	struct kc_req *whole = req->flags & KC_REQ_PART ? req->whole : NULL;

	req->status.error = error;
	ep->events++;
	if (unlikely(error == -ECONNRESET) && ep->in_job && req->status.peer < ep->ranks &&
	    req->status.peer >= 0)
		kc_boot_rank_lost(req->status.peer);
	if (req->flags & KC_REQ_WORK)
		kc_work_free(ep, req->work);
	if (unlikely(req->flags & KC_REQ_STAGED) && !kc_device_settle(ep, req))
		return;
	kc_tell(ep, req);
	if (whole)
		kc_recv_part_done(ep, whole);
}

void kc_run_handlers(struct kcomm_ep *ep)
{
	/* Those that these handlers set off wait their turn, so that rings are read between. */
	struct kc_req *req = ep->due_first;

	ep->due_first = NULL;
	ep->in_handler = true;
	while (req) {
		kcomm_handler *handler = req->handler;
		struct kc_req *next = req->next;
		struct kcomm_event event;

		tell(ep, req, &event);
		ep->events++;
		handler(ep, &event);
		req = next;
	}
	ep->in_handler = false;
}

static int explain_end(struct kcomm_ep *ep, const char *who, int index)
{
	struct kc_peer *peer;

	if ((unsigned)index >= ep->peers.count || !ep->peers.contacts[index])
		return kc_fail(-ECONNRESET, "%s %d was removed", who, index);
	peer = ep->peers.peers[index];
	/* A group may hear of an end from a third rank, before this endpoint has seen it. */
	if (!peer || !peer->gone)
		return kc_fail(-ECONNRESET, "%s %d has died, closed or given up", who, index);
	if (peer->orderly)
		return kc_fail(-ECONNRESET, "%s %d has closed", who, index);
	return kc_fail(-ECONNRESET, "%s %d has died or cannot be reached%s%s", who, index,
		       peer->cause ? ": " : "", peer->cause ?: "");
}

int kc_explain(struct kcomm_ep *ep, const struct kcomm_status *status)
{
	const char *who = ep->in_job && status->peer < ep->ranks ? "rank" : "peer";
	int error = status->error, peer = status->peer;

	switch (error) {
	case -ECONNRESET:
		return explain_end(ep, who, peer);
	case -EMSGSIZE:
		return kc_fail(
			error,
			"the buffer is too short for the %zu bytes that %s %d sent with tag %" PRIu64,
			status->len, who, peer, status->tag);
	case -EPROTO:
		return kc_fail(
			error,
			"%s %d disagrees with another on a collective's kind, root, count, type or reduction",
			who, peer);
	case -EIO:
		return kc_fail(error, "%s", ep->devices.news.failure);
	case -ENOMEM:
		return kc_fail(error, "this process ran out of memory for the operation");
	case -ECANCELED:
		return kc_fail(error, "the request was cancelled");
	case -ESTALE:
		return kc_fail(error, "that region of %s %d is gone; get a new key", who, peer);
	case -EACCES:
		return kc_fail(error, "the key's rights at %s %d do not allow this access", who,
			       peer);
	case -ERANGE:
		return kc_fail(error, "the offset and length reach outside the region of %s %d",
			       who, peer);
	case -EINVAL:
		return kc_fail(error, "the offset of an atomic's word is not aligned to its size");
	case -ENOBUFS:
		return kc_fail(
			error,
			"unmatched messages have filled KCOMM_UNEXPECTED_MAX (%zu bytes), and hold back the one awaited; receive them first, or raise it",
			ep->settings.unexpected_max);
	default:
		errno = -error;
		return kc_fail_errno("hear from a peer");
	}
}

int kcomm_explain(struct kcomm_ep *ep, const struct kcomm_status *status)
{
	int err = status ? kc_enter(ep) : kc_fail_null("status");

	return err ? err : kc_leave(ep, status->error < 0 ? kc_explain(ep, status) : 0);
}
