// SPDX-License-Identifier: MIT
/* The matching table's slower half: wildcards, stored messages and sweeping. */
#include "core/match.h"

#include <stdlib.h>

#include "core/ep.h"

#define MIN_BITS 8

static bool in_use(const struct kc_entry *entry)
{
	return entry->posted || entry->stored;
}

/* Moves the entries in use to a table that has room for as many again, and for more. */
static int sweep(struct kc_match *match, size_t more)
{
	struct kc_entry *old = match->entries, *entries;
	size_t old_size = old ? match->mask + 1 : 0, kept = 0, stored = 0;
	unsigned bits = MIN_BITS;

	for (size_t i = 0; i < old_size; i++) {
		kept += in_use(&old[i]);
		stored += old[i].stored != NULL;
	}
	while ((size_t)1 << bits < 4 * kept + 2 * more)
		bits++;
	entries = calloc((size_t)1 << bits, sizeof(*entries));
	if (!entries)
		return kc_fail(-ENOMEM, "out of memory for %zu different tags", kept + more);
	match->entries = entries;
	match->mask = ((size_t)1 << bits) - 1;
	match->shift = 64 - bits;
	match->room = (match->mask + 1) / 2;
	match->stored_share = (sizeof(*entries) << bits) / kc_max(kept, 1) * stored;
	for (size_t i = 0; i < old_size; i++)
		if (in_use(&old[i]))
			*kc_match_entry(match, old[i].source, old[i].tag) = old[i];
	free(old);
	return 0;
}

int kc_match_init(struct kc_match *match)
{
	kc_list_init(&match->stored);
	return sweep(match, 0);
}

void kc_match_release(struct kc_match *match)
{
	free(match->entries);
}

static struct kc_list **stored_ring(struct kc_match *match, const struct kc_message *message,
				    int peer)
{
	const struct kc_packet *packet = &message->packet;

	return &kc_match_entry(match, kc_source(peer, kc_top_of(packet->control)), packet->word)
			->stored;
}

static void ring_push(struct kc_list **ring, struct kc_list *node)
{
	if (*ring) {
		kc_list_append(*ring, node);
	} else {
		kc_list_init(node);
		*ring = node;
	}
}

static void ring_remove(struct kc_list **ring, struct kc_list *node)
{
	if (*ring == node)
		*ring = kc_list_empty(node) ? NULL : node->next;
	kc_list_remove(node);
}

int kc_match_prepare(struct kc_match *match, const struct kc_req *req)
{
	bool index = req && req->status.peer == KCOMM_ANY_PEER && !(req->flags & KC_REQ_MASKED) &&
		     !match->by_tag;
	size_t needed = 2 + (index ? match->stored_count : 0);
	struct kc_message *message;
	int err = match->room < needed ? sweep(match, needed) : 0;

	if (err || !index)
		return err;
	kc_list_for_each(message, &match->stored, of_all)
		ring_push(stored_ring(match, message, KCOMM_ANY_PEER), &message->same_tag);
	match->by_tag = true;
	return 0;
}

static struct kc_req **posted_ring(struct kc_match *match, const struct kc_req *req)
{
	if (req->flags & KC_REQ_MASKED)
		return &match->masked;
	return &kc_match_entry(match, kc_source(req->status.peer, req->channel), req->status.tag)
			->posted;
}

void kc_match_post(struct kc_match *match, struct kc_req *req)
{
	kc_posted_push(match, posted_ring(match, req), req);
	match->wild += kc_is_wild(req);
	kc_store(&req->state, KC_POSTED);
}

void kc_match_unpost(struct kc_match *match, struct kc_req *req)
{
	kc_match_unpost_from(match, posted_ring(match, req), req);
}

struct kc_req *kc_match_receive(struct kc_match *match, int peer, unsigned channel, uint64_t tag)
{
	struct kc_req **ring;

	return kc_match_find(match, peer, channel, tag, &ring);
}

/* Returns what is left of steps. */
static size_t visit_ring(struct kc_req *req, size_t steps, void (*visit)(struct kc_req *, void *),
			 void *arg)
{
	struct kc_req *last = req ? req->prev : NULL;

	for (; req && steps; steps--) {
		struct kc_req *next = req == last ? NULL : req->next;

		visit(req, arg);
		req = next;
	}
	return steps;
}

void kc_match_each(struct kc_match *match, size_t steps, void (*visit)(struct kc_req *, void *),
		   void *arg)
{
	steps = visit_ring(match->masked, steps, visit, arg);
	for (size_t i = 0; i <= match->mask && steps; i++)
		steps = visit_ring(match->entries[i].posted, steps - 1, visit, arg);
}

void kc_match_store(struct kc_match *match, struct kc_message *message)
{
	ring_push(stored_ring(match, message, message->peer->index), &message->same_key);
	if (match->by_tag)
		ring_push(stored_ring(match, message, KCOMM_ANY_PEER), &message->same_tag);
	kc_list_append(&match->stored, &message->of_all);
	match->stored_count++;
}

void kc_match_unstore(struct kc_match *match, struct kc_message *message)
{
	ring_remove(stored_ring(match, message, message->peer->index), &message->same_key);
	if (match->by_tag)
		ring_remove(stored_ring(match, message, KCOMM_ANY_PEER), &message->same_tag);
	kc_list_remove(&message->of_all);
	match->stored_count--;
}

static bool mask_takes_message(const struct kc_req *req, const struct kc_message *message)
{
	const struct kc_packet *packet = &message->packet;

	return kc_kind_of(packet->control) == KC_MESSAGE &&
	       kc_mask_takes(req, message->peer->index, kc_top_of(packet->control), packet->word);
}

struct kc_message *kc_match_message(struct kc_match *match, const struct kc_req *req,
				    struct kc_peer *from)
{
	struct kc_message *message;
	struct kc_list *oldest;

	if (!(req->flags & KC_REQ_MASKED)) {
		oldest = kc_match_seek(match, kc_source(req->status.peer, req->channel),
				       req->status.tag)
				 ->stored;
		if (!oldest)
			return NULL;
		return from ? container_of(oldest, struct kc_message, same_key) :
			      container_of(oldest, struct kc_message, same_tag);
	}
	if (from) {
		kc_list_for_each(message, &from->stored, of_peer)
			if (mask_takes_message(req, message))
				return message;
	} else {
		kc_list_for_each(message, &match->stored, of_all)
			if (mask_takes_message(req, message))
				return message;
	}
	return NULL;
}
