// SPDX-License-Identifier: MIT
/* Direct one-sided access in general, and the short forms, which try its commonest case first. */
#include "core/reach.h"

#include "core/granted.h"
#include "core/progress.h"
#include "core/protocols.h"

#define CMA_MIN (8 * KC_KIB) /* below this, packets cost less than the system call */

static void reach_mapped(const struct kc_access *access, char *base, struct kc_cursor *local)
{
	struct kc_cursor remote;

	if (local->layout == KC_PLAIN && !access->tile) {
		kc_reach_plain(access, base, local->base);
		return;
	}
	kc_access_cursor(access, base, &remote);
	if (access->kind == KC_PUT)
		kc_cursor_copy(&remote, local, access->len);
	else
		kc_cursor_copy(local, &remote, access->len);
}

static int reach_checked(struct kcomm_ep *ep, struct kc_shm_conn *conn, const struct kc_card *card,
			 const struct kc_access *access, struct kc_cursor *local)
{
	char *base = card->offset ? kc_direct_map(conn, card->offset, card->len) : NULL;

	if (base) {
		reach_mapped(access, base, local);
		ep->stats->mapped_accesses++;
		ep->stats->mapped_bytes += access->len;
		return 0;
	}
	if (access->len < CMA_MIN || access->tile || local->layout != KC_PLAIN ||
	    !kc_direct_can_copy(conn) ||
	    kc_direct_copy(conn, local->base, card->address + access->offset, access->len,
			   access->kind == KC_PUT))
		return KC_INDIRECT;
	return 0;
}

static const struct kc_card *map_card(struct kc_peer *peer, const struct kc_card_ref *ref)
{
	if (!peer->local || ref->offset % KC_LINE)
		return NULL;
	return kc_direct_map(peer->local, ref->offset, sizeof(struct kc_card));
}

int kc_reach(struct kcomm_ep *ep, struct kc_peer *peer, const struct kc_card_ref *ref,
	     const struct kc_access *access, struct kc_cursor *local)
{
	const struct kc_card *shared = map_card(peer, ref);
	struct kc_card card;
	int result;

	if (!shared)
		return KC_INDIRECT;
	if (!kc_direct_begin(peer->local, ref->offset))
		result = -ECONNRESET;
	else if (!kc_card_read(&card, shared, ref->serial))
		result = -ESTALE;
	else
		result = kc_access_check(access, &card);
	if (!result)
		result = reach_checked(ep, peer->local, &card, access, local);
	kc_direct_end(peer->local);
	return result;
}

static int key_direct(struct kcomm_ep *ep, const struct kcomm_key *callers, int64_t timeout_ns)
{
	const struct kc_card_ref *ref = &((const struct kc_key *)callers)->card;
	struct kcomm_status status = { .error = -ECONNRESET, .peer = kc_key_peer(ep, callers) };
	const struct kc_card *shared;
	struct kc_peer *peer;
	struct kc_card card;
	int err = status.peer < 0 ? status.peer : kc_peer_get(ep, status.peer, &peer);

	if (!err && kc_is_granted(ep, peer, ref)) {
		status.error = kc_granted_probe(ep, peer, &ref->grant);
		return status.error < 0 ? kc_explain(ep, &status) : status.error;
	}
	if (!err && peer->local && !map_card(peer, ref))
		err = kc_ping(ep, peer, timeout_ns);
	if (!err)
		err = kc_peer_get(ep, status.peer, &peer); /* a handler may have removed it */
	if (err || peer->gone)
		return err ? err : kc_explain(ep, &status);
	shared = map_card(peer, ref);
	if (!shared)
		return 0;
	status.error = -ESTALE;
	if (!kc_card_read(&card, shared, ref->serial))
		return kc_explain(ep, &status);
	return card.offset && kc_direct_map(peer->local, card.offset, card.len);
}

int kcomm_key_direct(struct kcomm_ep *ep, const struct kcomm_key *key, int64_t timeout_ns)
{
	int err = key ? kc_enter_to_wait(ep) : kc_fail_null("key");

	return err ? err : kc_leave(ep, key_direct(ep, key, timeout_ns));
}

/* Whether nothing stands before an access to this local peer. */
kc_inline bool is_clear(const struct kcomm_ep *ep, const struct kc_peer *peer,
			const struct kc_key *key)
{
	/* Now and then the general form gets a turn, to notice a death. */
	return likely(peer->id == key->owner) && likely(key->magic == KC_KEY_MAGIC) &&
	       likely(kc_list_empty(&peer->lines[KC_LINE_RMA])) && likely(ep->until_tick > 1);
}

/* True if it is done. All else, errors included, is left to the general form. */
kc_inline bool try_reach(struct kcomm_ep *ep, const struct kcomm_key *callers,
			 const struct kc_access *access, void *buf, struct kcomm_req *req)
{
	const struct kc_key *key = (const struct kc_key *)callers;
	struct kc_peer *peer = likely(key && req) ? kc_fast_peer(ep, (int)key->rank) : NULL;
	struct kc_shm_conn *conn = likely(peer) ? peer->local : NULL;
	struct kc_card card;
	bool done;

	if (unlikely(!conn || !is_clear(ep, peer, key) || key->card.offset >= conn->heap.len))
		return false;
	done = kc_direct_begin(conn, key->card.offset) &&
	       kc_card_read(&card, (void *)(conn->heap.base + (key->card.offset & -KC_LINE)),
			    key->card.serial) &&
	       !kc_access_check(access, &card) && card.offset &&
	       kc_within(card.offset, card.len, conn->heap.len);
	if (likely(done))
		kc_reach_plain(access, conn->heap.base + card.offset, buf);
	kc_direct_end(conn);
	if (unlikely(!done))
		return false;
	ep->until_tick--;
	ep->stats->mapped_accesses++;
	ep->stats->mapped_bytes += access->len;
	kc_req_done_at_once(req, peer->index, 0, access->len);
	return true;
}

/* For a short form. An atomic is a 64-bit add, and has its operand in len. */
kc_inline struct kc_access access_of(enum kc_kind kind, uint64_t offset, uint64_t len)
{
	if (kind != KC_ATOMIC)
		return (struct kc_access){
			.kind = kind, .offset = offset, .len = len, .above = len
		};
	return (struct kc_access){ .kind = kind,
				   .offset = offset,
				   .len = sizeof(len),
				   .above = sizeof(len),
				   .atomic = { KCOMM_ATOMIC_ADD, KCOMM_U64, len, 0 } };
}

/* The same as try_reach(), for a pinned region. */
static bool try_granted(struct kcomm_ep *ep, const struct kc_key *key,
			const struct kc_access *access, void *buf, struct kcomm_req *req)
{
	struct kc_peer *peer = kc_fast_peer(ep, (int)key->rank);
	int result;

	if (!req || !peer || !peer->local || !is_clear(ep, peer, key) ||
	    kc_direct_left(peer->local) || (!buf && access->kind != KC_ATOMIC))
		return false;
	result = kc_granted_try(ep, &key->card.grant, access, buf);
	if (result == KC_INDIRECT)
		return false;
	ep->until_tick--;
	kc_req_done_at_once(req, peer->index, 0, access->len);
	req->status.error = result;
	return true;
}

static kc_noinline int post_general(struct kcomm_ep *ep, const struct kcomm_key *key,
				    uint64_t offset, const void *buf, size_t len,
				    struct kcomm_req *req, enum kcomm_opcode opcode)
{
	struct kcomm_op op = { .opcode = opcode, .key = key, .offset = offset, .buf = buf };

	if (!key)
		return kc_fail_null("key");
	if (opcode == KCOMM_OP_ATOMIC) {
		op.type = KCOMM_U64;
		op.operand.u64 = len;
	} else {
		op.len = len;
	}
	return kcomm_post(ep, &op, req);
}

static kc_noinline int post(struct kcomm_ep *ep, const struct kcomm_key *callers, uint64_t offset,
			    const void *buf, size_t len, struct kcomm_req *req,
			    enum kcomm_opcode opcode)
{
	const struct kc_key *key = (const struct kc_key *)callers;

	if (key && key->card.offset == KC_NO_CARD) {
		struct kc_access access = access_of(KC_PUT + (opcode - KCOMM_OP_PUT), offset, len);

		if (try_granted(ep, key, &access, (void *)buf, req))
			return 0;
	}
	return post_general(ep, callers, offset, buf, len, req, opcode);
}

int kcomm_put(struct kcomm_ep *ep, const struct kcomm_key *key, uint64_t offset, const void *buf,
	      size_t len, struct kcomm_req *req)
{
	struct kc_access access = access_of(KC_PUT, offset, len);

	if (likely(buf && try_reach(ep, key, &access, (void *)buf, req)))
		return 0;
	return post(ep, key, offset, buf, len, req, KCOMM_OP_PUT);
}

int kcomm_get(struct kcomm_ep *ep, const struct kcomm_key *key, uint64_t offset, void *buf,
	      size_t len, struct kcomm_req *req)
{
	struct kc_access access = access_of(KC_GET, offset, len);

	if (likely(buf && try_reach(ep, key, &access, buf, req)))
		return 0;
	return post(ep, key, offset, buf, len, req, KCOMM_OP_GET);
}

int kcomm_fetch_add(struct kcomm_ep *ep, const struct kcomm_key *key, uint64_t offset, uint64_t add,
		    uint64_t *old, struct kcomm_req *req)
{
	struct kc_access access = access_of(KC_ATOMIC, offset, add);

	if (likely(try_reach(ep, key, &access, old, req)))
		return 0;
	return post(ep, key, offset, old, add, req, KCOMM_OP_ATOMIC);
}
