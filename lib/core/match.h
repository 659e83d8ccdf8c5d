/* SPDX-License-Identifier: MIT */
/*
 * Which receive takes which message.
 *
 * One open-addressed table, keyed by peer, channel and tag, holds a queue of posted
 * receives and a queue of stored messages for each key. KCOMM_ANY_PEER is a key like any
 * other peer. Receives with a tag mask wait in one list. Entries stay when they are empty,
 * since tags recur, and are swept out when the table fills.
 */
#ifndef KC_CORE_MATCH_H
#define KC_CORE_MATCH_H

#include "core/request.h"
#include "transport/transport.h"

struct kc_peer;

/* A packet that came before its receive or its handler. */
struct kc_message {
	/* Rings with no head node, since entries move. */
	struct kc_list same_key;
	struct kc_list same_tag;
	struct kc_list of_peer;
	struct kc_list of_all; /* or, for an active message, of its id */
	struct kc_peer *peer;
	struct kc_packet packet;
	uint64_t body[];
};

struct kc_entry {
	uint64_t source; /* 0 in a free entry */
	uint64_t tag;
	struct kc_req *posted; /* the oldest of a ring */
	struct kc_list *stored;
};

struct kc_match {
	struct kc_entry *entries;
	size_t mask;
	unsigned shift;
	size_t room; /* entries that may yet be taken before a sweep */
	uint64_t next_order;
	size_t wild; /* receives posted with KCOMM_ANY_PEER or a mask */
	struct kc_req *masked;
	struct kc_list stored;
	size_t stored_count;
	size_t stored_share; /* bytes of the table that they needed, at the last sweep */
	bool by_tag; /* stored messages are under KCOMM_ANY_PEER too, from its first use on */
};

kc_inline uint64_t kc_source(int peer, unsigned channel)
{
	return (uint64_t)(uint32_t)peer << 32 | 1 << 16 | channel;
}

/* The key's entry, or the free one that would become it. */
kc_inline struct kc_entry *kc_match_seek(const struct kc_match *match, uint64_t source,
					 uint64_t tag)
{
	size_t at = (tag * 0x9e3779b97f4a7c15 + source * 0x5851f42d4c957f2d) >> match->shift;
	struct kc_entry *entry = &match->entries[at];

	while (unlikely(entry->tag != tag || entry->source != source) && entry->source) {
		at = (at + 1) & match->mask;
		entry = &match->entries[at];
	}
	return entry;
}

/* Needs room. */
kc_inline struct kc_entry *kc_match_entry(struct kc_match *match, uint64_t source, uint64_t tag)
{
	struct kc_entry *entry = kc_match_seek(match, source, tag);

	if (unlikely(!entry->source)) {
		entry->source = source;
		entry->tag = tag;
		match->room--;
	}
	return entry;
}

kc_inline void kc_posted_push(struct kc_match *match, struct kc_req **ring, struct kc_req *req)
{
	struct kc_req *oldest = *ring;

	req->order = match->next_order++;
	if (!oldest) {
		req->next = req->prev = *ring = req;
		return;
	}
	req->next = oldest;
	req->prev = oldest->prev;
	req->prev->next = req;
	oldest->prev = req;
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

kc_inline bool kc_mask_takes(const struct kc_req *req, int peer, unsigned channel, uint64_t tag)
{
	return !((req->status.tag ^ tag) & ~req->ignore) && req->channel == channel &&
	       (req->status.peer == peer || req->status.peer == KCOMM_ANY_PEER);
}

/* The oldest receive that would take such a message, and the ring that it is in. */
kc_inline struct kc_req *kc_match_find(struct kc_match *match, int peer, unsigned channel,
				       uint64_t tag, struct kc_req ***ring)
{
	struct kc_req **any, *best, *req;

	*ring = &kc_match_seek(match, kc_source(peer, channel), tag)->posted;
	best = **ring;
	if (!match->wild)
		return best;
	any = &kc_match_seek(match, kc_source(KCOMM_ANY_PEER, channel), tag)->posted;
	if (*any && (!best || (*any)->order < best->order)) {
		*ring = any;
		best = *any;
	}
	for (req = match->masked; req && (!best || req->order < best->order);) {
		if (kc_mask_takes(req, peer, channel, tag)) {
			*ring = &match->masked;
			return req;
		}
		req = req->next == match->masked ? NULL : req->next;
	}
	return best;
}

kc_inline void kc_match_unpost_from(struct kc_match *match, struct kc_req **ring,
				    struct kc_req *req)
{
	kc_posted_remove(ring, req);
	match->wild -= kc_is_wild(req);
	kc_store(&req->state, KC_ENDING);
}

int kc_match_init(struct kc_match *match);
void kc_match_release(struct kc_match *match);
/* Call it before a post, with that receive, and before a store, with NULL. */
int kc_match_prepare(struct kc_match *match, const struct kc_req *req);

void kc_match_post(struct kc_match *match, struct kc_req *req);
void kc_match_unpost(struct kc_match *match, struct kc_req *req);
/* kc_match_find(), out of line. */
struct kc_req *kc_match_receive(struct kc_match *match, int peer, unsigned channel, uint64_t tag);
/* Visits posted receives, at a step for each and for each entry. visit may unpost its own. */
void kc_match_each(struct kc_match *match, size_t steps, void (*visit)(struct kc_req *, void *),
		   void *arg);

void kc_match_store(struct kc_match *match, struct kc_message *message);
void kc_match_unstore(struct kc_match *match, struct kc_message *message);
/* The oldest message that req would take. from is its peer, or NULL for any. */
struct kc_message *kc_match_message(struct kc_match *match, const struct kc_req *req,
				    struct kc_peer *from);

#endif
