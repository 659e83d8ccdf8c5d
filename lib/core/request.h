/* SPDX-License-Identifier: MIT */
/* Requests from the inside, and how their completion is made known. */
#ifndef KC_CORE_REQUEST_H
#define KC_CORE_REQUEST_H

#include <kcomm.h>

#include "util/list.h"

enum kc_req_state {
	KC_IDLE,
	KC_DONE, /* until a wait returns it */
	KC_POSTED, /* a receive or probe that has not matched */
	KC_WORKING, /* its work is under way */
	KC_ENDING, /* waiting for its handler, its parts or a device */
};

/* A request with none of these takes the fast paths. */
enum {
	KC_REQ_CQ = 1 << 0,
	KC_REQ_HANDLER = 1 << 1,
	KC_REQ_COUNTER = 1 << 2,
	KC_REQ_OWNED = 1 << 3, /* the library's storage */
	KC_REQ_WORK = 1 << 4, /* completing it frees its work */
	KC_REQ_MASKED = 1 << 5,
	KC_REQ_PROBE = 1 << 6,
	KC_REQ_CLAIM = 1 << 7,
	KC_REQ_MULTI = 1 << 8,
	KC_REQ_PART = 1 << 9, /* one message of a multi-receive */
	KC_REQ_INDEXED = 1 << 10, /* masked, and moved to an entry: see match.h */
	KC_REQ_GATED = 1 << 11, /* it waits for a device's event */
	KC_REQ_STAGED = 1 << 12, /* its work is over, and has left it a stage */
};

#define KC_REQ_TELLS (KC_REQ_CQ | KC_REQ_HANDLER | KC_REQ_COUNTER)

/* While a receive is posted, its status holds the peer, tag, buffer and length it names. */
struct __attribute__((may_alias)) kc_req {
	struct kcomm_status status;
	void *callers;
	uint16_t state; /* read without the lock, so stored last, with release order */
	uint16_t channel;
	uint32_t flags;
	struct kc_req *next;
	struct kc_req *prev;
	uint64_t order; /* among posted receives */
	/* The rest counts only as the flags say. */
	union {
		uint64_t ignore;
		struct kc_req *whole;
	};
	union {
		struct kc_work *work;
		struct kc_gate *gate;
		struct kc_stage *stage;
	};
	union {
		struct kcomm_cq *cq;
		kcomm_handler *handler;
	};
	struct kcomm_counter *counter;
	void *context;
};

_Static_assert(sizeof(struct kc_req) == sizeof(struct kcomm_req), "one overlays the other");

struct kcomm_cq {
	struct kcomm_ep *ep;
	struct kcomm_event *events; /* a ring, with room for all that is pending too */
	size_t size;
	size_t first;
	size_t count;
	size_t pending;
	struct kc_list node;
};

struct kcomm_counter {
	struct kcomm_ep *ep;
	uint64_t count;
	uint64_t errors;
	size_t pending;
	struct kcomm_status failure; /* the first that no wait has returned */
	struct kc_list node;
};

kc_inline struct kc_req *kc_req_of(struct kcomm_req *req)
{
	return (struct kc_req *)req;
}

kc_inline bool kc_req_pending(const struct kc_req *req)
{
	return kc_load_acquire(&req->state) > KC_DONE;
}

/* Completes, in the call that posts it, a request that tells nobody. */
kc_inline void kc_req_done_at_once(struct kcomm_req *req, int peer, uint64_t tag, size_t len)
{
	req->status = (struct kcomm_status){ .peer = peer, .tag = tag, .len = len };
	kc_req_of(req)->state = KC_DONE;
}

kc_inline void kc_req_describe(struct kc_req *req, const struct kcomm_op *op)
{
	req->status = (struct kcomm_status){ .peer = op->peer, .tag = op->tag };
	req->channel = op->channel;
	req->context = op->context;
}

/* Its queue, if any, has room. */
kc_inline void kc_req_init(struct kc_req *req, bool owned, struct kcomm_cq *cq,
			   kcomm_handler *handler, struct kcomm_counter *counter)
{
	kc_store(&req->state, KC_ENDING);
	req->flags = (owned ? KC_REQ_OWNED : 0) | (cq ? KC_REQ_CQ : 0) |
		     (handler ? KC_REQ_HANDLER : 0) | (counter ? KC_REQ_COUNTER : 0);
	req->handler = handler;
	req->counter = counter;
	if (cq) {
		req->cq = cq;
		cq->pending++;
	}
	if (counter)
		counter->pending++;
}

/*
 * Sets up the caller's request, or one of the library's if that is NULL, and reserves all
 * that its completion needs. Follow it with kc_complete() or kc_req_abandon().
 */
int kc_req_start(struct kcomm_ep *ep, const struct kcomm_op *op, struct kcomm_req *callers,
		 struct kc_req **req);
/* The same for one message of a multi-receive. */
int kc_req_start_part(struct kcomm_ep *ep, struct kc_req *whole, struct kc_req **part);
void kc_req_abandon(struct kcomm_ep *ep, struct kc_req *req);
/* The rest of the status is filled in already. req may be gone when this returns. */
void kc_complete(struct kcomm_ep *ep, struct kc_req *req, int error);
/* Its last step. */
void kc_tell(struct kcomm_ep *ep, struct kc_req *req);
void kc_run_handlers(struct kcomm_ep *ep);
void kc_free_spare_reqs(struct kcomm_ep *ep);
/* Sets kcomm_last_error() for a failed operation, and returns the error. */
kc_cold int kc_explain(struct kcomm_ep *ep, const struct kcomm_status *status);

kc_inline bool kc_cq_is_full(const struct kcomm_cq *cq)
{
	return cq->count + cq->pending == cq->size;
}

kc_inline struct kcomm_event *kc_cq_event(const struct kcomm_cq *cq, size_t index)
{
	return &cq->events[(cq->first + index) & (cq->size - 1)];
}

/* Uses up a reservation, and returns the event to fill in. */
kc_inline struct kcomm_event *kc_cq_push(struct kcomm_cq *cq)
{
	cq->pending--;
	return kc_cq_event(cq, cq->count++);
}

int kc_cq_grow(struct kcomm_cq *cq);
void kc_cq_free_all(struct kcomm_ep *ep);
void kc_counter_note_failure(struct kcomm_counter *counter, const struct kcomm_status *status);
void kc_counter_count(struct kcomm_counter *counter);
void kc_counter_free_all(struct kcomm_ep *ep);

#endif
