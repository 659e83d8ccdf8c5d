/* SPDX-License-Identifier: MIT */
/* A work is an operation that could not be finished on the spot. */
#ifndef KC_CORE_WORK_H
#define KC_CORE_WORK_H

#include "core/peer.h"
#include "core/wire.h"
#include "mem/atomic.h"
#include "mem/cursor.h"
#include "util/ids.h"

#define KC_REPLY_LEN 48

enum {
	KC_WORK_COUNTED = 1 << 0, /* kcomm_finalize() waits for it */
	KC_WORK_STARTED = 1 << 1, /* the peer knows of it */
	KC_WORK_CANCELLING = 1 << 2, /* asked to be, or past that */
	KC_WORK_RMA = 1 << 3,
	KC_WORK_FLUSH = 1 << 4,
	KC_WORK_INJECTED = 1 << 5,
	KC_WORK_OFFERING = 1 << 6, /* it expects a READY */
	KC_WORK_ACKS = 1 << 7, /* a stream that ends with an ACK, sent or awaited */
	KC_WORK_INVITED = 1 << 8, /* the peer may write into its buffer */
	KC_WORK_ACTIVE = 1 << 9, /* among the peer's fills_active */
	KC_WORK_FILLING = 1 << 10, /* it takes DATA */
	KC_WORK_DIRECT = 1 << 11,
	KC_WORK_ORPHANED = 1 << 12, /* an abandoned offer, kept only for its registration */
	KC_WORK_PULLING = 1 << 13, /* its device copies straight from the peer's */
	KC_WORK_LENT = 1 << 14, /* its network has its transfer */
	KC_WORK_REGISTERED = 1 << 15, /* it holds memory */
	KC_WORK_LEASED = 1 << 16, /* a fill whose lease is still good */
	KC_WORK_REPEATS = 1 << 17,
};

/* A one-sided operation, apart from its local buffer and its region. */
struct kc_access {
	enum kc_kind kind;
	uint64_t offset;
	size_t len;
	size_t below; /* it touches [offset - below, offset + above) */
	size_t above;
	const struct kcomm_tile *tile;
	struct kc_atomic atomic;
};

/* The commands of one operation. See commands.h. */
struct kc_batch {
	unsigned pending;
	int error; /* the first */
	uint64_t value; /* what an atomic found */
};

struct kc_rma {
	struct kc_access access;
	struct kc_card_ref card; /* from the key, or from the directory */
	uint64_t region; /* its serial, or its id */
	bool by_id;
	bool tried; /* directly, in vain */
	unsigned flags; /* the op's */
	struct kcomm_tile tile;
	struct kc_batch batch;
};

struct kc_work;

/* Sends what it can. True if the work has left its line, perhaps by finishing. */
typedef bool kc_push(struct kcomm_ep *ep, struct kc_work *work);

struct kc_work {
	struct kc_list in_line; /* or, while it waits for bytes, among the peer's fills */
	struct kc_list of_peer;
	struct kc_list of_region; /* if it serves a peer's put or get */
	kc_push *push;
	struct kc_peer *peer;
	struct kc_req *req;
	unsigned flags;
	uint64_t id;
	void *copy; /* bytes that it owns */
	size_t copy_len;

	/* A large transfer. From here on, kc_work_new() leaves all but the cursor unset. */
	uint64_t their_id;
	size_t end;
	size_t pulled; /* the bytes before this were fetched directly */
	uint64_t their_offset; /* of the other buffer, in the peer's heap */
	uint64_t their_address;
	struct kc_chooser *chooser; /* that is timing it, or NULL */
	unsigned way;
	uint64_t start_ticks;
	struct kc_memory *memory;
	struct kc_transfer transfer;
	const struct kcomm_mr *mr; /* that of_region is on */

	struct kc_cursor cursor;
	struct kc_envelope envelope; /* a message; or a notifying put's */
	union {
		struct kc_rma rma;
		struct kc_lease lease;
		struct kc_share share;
		uint64_t reply[KC_REPLY_LEN / 8];
		uint64_t mark; /* a flush */
		struct {
			size_t min_free;
			size_t parts; /* not complete yet */
			int error;
		} multi;
	};
};

struct kc_works {
	struct kc_work *spare[64];
	unsigned spare_count;
	struct kc_ids ids;
	struct kc_list busy; /* peers */
	size_t unfinished; /* those that are counted */
	size_t injected_bytes;
};

/* Enough for all that one packet or one post can set off. */
#define KC_WORK_STOCK 4

int kc_works_restock(struct kc_works *works);

/* After this succeeds, KC_WORK_STOCK calls of kc_work_new() and kc_work_id() cannot fail. */
kc_inline int kc_works_stock(struct kc_works *works)
{
	if (likely(works->spare_count >= KC_WORK_STOCK &&
		   works->ids.size - works->ids.used >= KC_WORK_STOCK))
		return 0;
	return kc_works_restock(works);
}

void kc_works_release(struct kc_works *works);

/* Its cursor is empty. req, if any, will be completed by kc_work_finish(). */
struct kc_work *kc_work_new(struct kcomm_ep *ep, struct kc_req *req);
/* Files it as outgoing or incoming, so that the peer's end finishes it. */
void kc_work_bind(struct kcomm_ep *ep, struct kc_work *work, struct kc_peer *peer, bool outgoing);
uint64_t kc_work_id(struct kcomm_ep *ep, struct kc_work *work);
/* NULL if that work is over, or was never this peer's. */
struct kc_work *kc_work_find(struct kcomm_ep *ep, struct kc_peer *peer, uint64_t id);
/* Leaves its request as it is. */
void kc_work_free(struct kcomm_ep *ep, struct kc_work *work);
void kc_work_finish(struct kcomm_ep *ep, struct kc_work *work, int error);

/* Pushes it now if its line is empty. It may be gone when this returns. */
void kc_work_queue(struct kcomm_ep *ep, struct kc_work *work, enum kc_line line, kc_push *push);
/* True if the line is empty afterwards. */
bool kc_line_push(struct kcomm_ep *ep, struct kc_peer *peer, enum kc_line line);
void kc_peer_mark_busy(struct kcomm_ep *ep, struct kc_peer *peer);
/* Pushes every line of every busy peer. */
void kc_works_push(struct kcomm_ep *ep);

/* Sends a control packet, now or later. Uses up to one work of the stock. */
void kc_reply(struct kcomm_ep *ep, struct kc_peer *peer, enum kc_kind kind, uint64_t word,
	      const void *body, size_t len);
void kc_ack(struct kcomm_ep *ep, struct kc_peer *peer, uint64_t id, int error, uint64_t value);

kc_inline void *kc_reserve(struct kc_peer *peer, size_t len)
{
	void *body = peer->local ? kc_ring_reserve(&peer->local->tx, len) : NULL;

	return likely(body) ? body : peer->conn->transport->ops->reserve(peer->conn, len);
}

kc_inline enum kc_stores kc_stores_to(const struct kc_peer *peer, size_t len)
{
	return peer->local ? kc_ring_stores(&peer->local->tx, len) : KC_CACHED;
}

kc_inline void kc_commit(struct kc_peer *peer, uint32_t control, uint64_t word, size_t len)
{
	if (peer->local)
		kc_shm_commit(peer->local, control, word, len);
	else
		peer->conn->transport->ops->commit(peer->conn, control, word, len);
}

#endif
