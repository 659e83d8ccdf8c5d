// SPDX-License-Identifier: MIT
/* Posted receives: where each waits, and the search among those with masks. */
#include "core/match.h"

void kc_match_init(struct kc_match *match, const struct kc_peers *peers)
{
	match->peers = peers;
	kc_list_init(&match->tables.all);
	kc_list_init(&match->stored);
	kc_table_init(&match->any);
	kc_table_init(&match->indexed);
}

void kc_match_release(struct kc_match *match)
{
	kc_table_release(&match->tables, &match->any);
	kc_table_release(&match->tables, &match->indexed);
}

static struct kc_table *table_of(struct kc_match *match, const struct kc_req *req)
{
	int peer = req->status.peer;

	return peer == KCOMM_ANY_PEER ? &match->any : &match->peers->peers[peer]->table;
}

/* Where this mask is among those in use, or else a free place, or else KC_MASKS. */
static unsigned find_mask(const struct kc_match *match, uint64_t ignore)
{
	for (unsigned used = match->masks_used; used; used &= used - 1)
		if (match->masks[__builtin_ctz(used)].ignore == ignore)
			return __builtin_ctz(used);
	return __builtin_ctz(~match->masks_used);
}

static uint64_t masked_key(unsigned mask, unsigned channel)
{
	return (uint64_t)(mask + 1) << KC_KEY_BITS | kc_key_of(channel);
}

/* Needs room, unless the receive is there already. */
static struct kc_req **ring_of(struct kc_match *match, const struct kc_req *req)
{
	struct kc_table *table = table_of(match, req);
	uint64_t key = kc_key_of(req->channel), tag = req->status.tag;

	if (req->flags & KC_REQ_INDEXED) {
		key = masked_key(find_mask(match, req->ignore), req->channel);
		tag &= ~req->ignore;
	} else if (req->flags & KC_REQ_MASKED) {
		return &table->masked;
	}
	return &kc_table_entry(table, key, tag)->posted;
}

int kc_match_prepare_post(struct kc_match *match, const struct kc_req *req)
{
	return kc_table_reserve(&match->tables, table_of(match, req), 1);
}

void kc_match_post(struct kc_match *match, struct kc_req *req)
{
	kc_posted_push(match, ring_of(match, req), req);
	match->wild += kc_is_wild(req);
	kc_store(&req->state, KC_POSTED);
}

void kc_match_unpost(struct kc_match *match, struct kc_req *req)
{
	kc_match_unpost_from(match, ring_of(match, req), req);
}

/* Oldest first, for as long as masks and memory last. True if any has moved. */
static bool index_masked(struct kc_match *match, struct kc_table *table)
{
	struct kc_req *first = table->masked, *req;

	while ((req = table->masked)) {
		unsigned mask = find_mask(match, req->ignore);

		if (mask == KC_MASKS || kc_table_reserve(&match->tables, table, 1))
			break;
		match->masks_used |= 1U << mask;
		match->masks[mask].ignore = req->ignore;
		match->masks[mask].posted++;
		kc_posted_remove(&table->masked, req);
		req->flags |= KC_REQ_INDEXED;
		kc_posted_append(ring_of(match, req), req);
	}
	return req != first;
}

void kc_match_unindex(struct kc_match *match, struct kc_req *req)
{
	unsigned mask = find_mask(match, req->ignore);

	req->flags &= ~KC_REQ_INDEXED;
	if (!--match->masks[mask].posted)
		match->masks_used &= ~(1U << mask);
}

/* Returns how many of the table's list it has passed over. */
static size_t search(struct kc_match *match, struct kc_table *table, unsigned channel, uint64_t tag,
		     struct kc_found *found)
{
	struct kc_req *req = table->masked;
	size_t passed = 0;

	kc_prefer_older(found, &kc_table_seek(table, kc_key_of(channel), tag)->posted);
	for (unsigned used = match->masks_used; used; used &= used - 1) {
		unsigned mask = __builtin_ctz(used);
		uint64_t rest = tag & ~match->masks[mask].ignore;

		kc_prefer_older(found,
				&kc_table_seek(table, masked_key(mask, channel), rest)->posted);
	}
	for (; kc_is_older(req, *found); passed++) {
		if (kc_mask_takes(req, channel, tag)) {
			*found = (struct kc_found){ req, &table->masked };
			break;
		}
		req = req->next == table->masked ? NULL : req->next;
	}
	return passed;
}

static struct kc_found search_and_index(struct kc_match *match, struct kc_table *table,
					unsigned channel, uint64_t tag, struct kc_found so_far)
{
	struct kc_found found = so_far;

	if (search(match, table, channel, tag, &found) <= KC_SHORT_WALK ||
	    !index_masked(match, table))
		return found;
	search(match, table, channel, tag, &so_far);
	return so_far;
}

struct kc_found kc_match_search(struct kc_match *match, struct kc_peer *from, unsigned channel,
				uint64_t tag)
{
	struct kc_found found = { 0 };

	found = search_and_index(match, &from->table, channel, tag, found);
	return search_and_index(match, &match->any, channel, tag, found);
}

struct kc_req *kc_match_receive(struct kc_match *match, struct kc_peer *from, unsigned channel,
				uint64_t tag)
{
	return kc_match_find(match, from, channel, tag).req;
}

void kc_match_each(struct kc_match *match, size_t steps, kc_visit *visit, void *arg)
{
	struct kc_table *table;

	kc_list_for_each(table, &match->tables.all, node) {
		if (table != &match->indexed)
			steps = kc_table_each(table, steps, visit, arg);
		if (!steps)
			return;
	}
}
