/* SPDX-License-Identifier: MIT */
/*
 * Which receive takes which message.
 *
 * Each peer has a table, which holds a queue of posted receives and a queue of stored messages
 * for each channel and tag. Receives from KCOMM_ANY_PEER have a table of their own.
 *
 * Wildcards mostly match in order, so they start with a walk from the oldest, and get an index
 * only once walks turn out long. Receives with a tag mask then move from their table's list to
 * entries under the masked tag, and a message costs a seek for each mask. Stored messages are
 * filed a second time, by just what the wildcard compares.
 */
#ifndef KC_CORE_MATCH_H
#define KC_CORE_MATCH_H

#include "core/peer.h"
#include "transport/transport.h"

#define KC_SHORT_WALK 8
#define KC_MASKS 16
#define KC_INDEXES 2

/* A packet that came before its receive or its handler. */
struct kc_message {
	/* Rings with no head node, since entries move. */
	union {
		struct kc_list same_key;
		uint64_t claim; /* its handle, once it has one */
		struct kc_message *next_spare;
	};
	struct kc_list indexed[KC_INDEXES];
	struct kc_list of_peer;
	struct kc_list of_all; /* or, for an active message, of its id */
	struct kc_peer *peer;
	struct kc_packet packet;
	uint64_t body[];
};

/* What a search of the stored messages compares. */
struct kc_index {
	enum { KC_NO_INDEX, KC_BY_TAG, KC_BY_PEER_AND_TAG, KC_BY_PEER_AND_ID } by;
	uint64_t ignore;
};

struct kc_match {
	uint64_t next_order;
	size_t wild; /* receives posted with KCOMM_ANY_PEER or a mask */
	size_t stored_count;
	unsigned masks_used; /* a bit for each of masks */
	struct kc_table any;

	const struct kc_peers *peers;
	struct kc_tables tables;
	struct {
		uint64_t ignore;
		size_t posted;
	} masks[KC_MASKS];

	struct kc_list stored;
	struct kc_table indexed;
	struct kc_index indexes[KC_INDEXES];
	unsigned stalest; /* the index to give up for a new one */
	size_t slack; /* bytes of tables that stored messages may leave behind */
	size_t walked; /* steps of long walks since one was made */
};

kc_inline void kc_posted_append(struct kc_req **ring, struct kc_req *req)
{
	struct kc_req *oldest = *ring;

	if (!oldest) {
		req->next = req->prev = *ring = req;
		return;
	}
	req->next = oldest;
	req->prev = oldest->prev;
	req->prev->next = req;
	oldest->prev = req;
}

kc_inline void kc_posted_push(struct kc_match *match, struct kc_req **ring, struct kc_req *req)
{
	req->order = match->next_order++;
	kc_posted_append(ring, req);
}

kc_inline void kc_posted_remove(struct kc_req **ring, struct kc_req *req)
{
	struct kc_req *next = req->next, *prev = req->prev;

	if (next == req) {
		*ring = NULL;
		return;
	}
	prev->next = next;
	next->prev = prev;
	if (*ring == req)
		*ring = next;
}

kc_inline bool kc_is_wild(const struct kc_req *req)
{
	return req->flags & KC_REQ_MASKED || req->status.peer == KCOMM_ANY_PEER;
}

kc_inline bool kc_mask_takes(const struct kc_req *req, unsigned channel, uint64_t tag)
{
	return !((req->status.tag ^ tag) & ~req->ignore) && req->channel == channel;
}

/* A receive, and the ring that it is in. */
struct kc_found {
	struct kc_req *req;
	struct kc_req **ring;
};

kc_inline bool kc_is_older(const struct kc_req *req, struct kc_found found)
{
	return req && (!found.req || req->order < found.req->order);
}

kc_inline void kc_prefer_older(struct kc_found *found, struct kc_req **ring)
{
	if (kc_is_older(*ring, *found))
		*found = (struct kc_found){ *ring, ring };
}

/* Tries the oldest of a table's masked receives. False if the others have to be tried too. */
kc_inline bool kc_try_masked(struct kc_found *found, struct kc_table *table, unsigned channel,
			     uint64_t tag)
{
	struct kc_req *req = table->masked;

	if (!kc_is_older(req, *found))
		return true;
	if (!kc_mask_takes(req, channel, tag))
		return req->next == req;
	*found = (struct kc_found){ req, &table->masked };
	return true;
}

/* The oldest receive that would take such a message. It may sweep tables. */
struct kc_found kc_match_search(struct kc_match *match, struct kc_peer *from, unsigned channel,
				uint64_t tag);

/* The same, with no call in the common cases. */
kc_inline struct kc_found kc_match_find(struct kc_match *match, struct kc_peer *from,
					unsigned channel, uint64_t tag)
{
	struct kc_req **ring = &kc_table_seek(&from->table, kc_key_of(channel), tag)->posted;
	struct kc_found found = { *ring, ring };

	if (!match->wild)
		return found;
	kc_prefer_older(&found, &kc_table_seek(&match->any, kc_key_of(channel), tag)->posted);
	if (likely(!match->masks_used && kc_try_masked(&found, &from->table, channel, tag) &&
		   kc_try_masked(&found, &match->any, channel, tag)))
		return found;
	return kc_match_search(match, from, channel, tag);
}

void kc_match_unindex(struct kc_match *match, struct kc_req *req);

kc_inline void kc_match_unpost_from(struct kc_match *match, struct kc_req **ring,
				    struct kc_req *req)
{
	kc_posted_remove(ring, req);
	match->wild -= kc_is_wild(req);
	if (unlikely(req->flags & KC_REQ_INDEXED))
		kc_match_unindex(match, req);
	kc_store(&req->state, KC_ENDING);
}

/* match.c: posted receives. match is zeroed. */
void kc_match_init(struct kc_match *match, const struct kc_peers *peers);
void kc_match_release(struct kc_match *match);
int kc_match_prepare_post(struct kc_match *match, const struct kc_req *req);
void kc_match_post(struct kc_match *match, struct kc_req *req);
void kc_match_unpost(struct kc_match *match, struct kc_req *req);
/* kc_match_find(), out of line. */
struct kc_req *kc_match_receive(struct kc_match *match, struct kc_peer *from, unsigned channel,
				uint64_t tag);
/* kc_table_each(), over all tables. */
void kc_match_each(struct kc_match *match, size_t steps, kc_visit *visit, void *arg);

/* unmatched.c: stored messages. The caller has put each on its peer's list. */
kc_inline int kc_match_prepare_store(struct kc_match *match, struct kc_peer *from)
{
	int err = kc_table_reserve(&match->tables, &from->table, 1);

	if (err || likely(!match->indexes[0].by))
		return err;
	return kc_table_reserve(&match->tables, &match->indexed, KC_INDEXES);
}

void kc_match_store(struct kc_match *match, struct kc_message *message);
/* Takes it off that list too, and leaves its nodes undefined. */
void kc_match_unstore(struct kc_match *match, struct kc_message *message);
/* The oldest message that req would take. from is its peer, or NULL for any. */
struct kc_message *kc_match_message(struct kc_match *match, const struct kc_req *req,
				    struct kc_peer *from);
/* The same for a wildcard, while some message is stored. */
struct kc_message *kc_match_wild_message(struct kc_match *match, struct kc_peer *from,
					 unsigned channel, uint64_t tag, uint64_t ignore);
/* The one that its sender gave this id. Those that have none count as 0. */
struct kc_message *kc_match_message_by_id(struct kc_match *match, struct kc_peer *from,
					  uint64_t id);

#endif
