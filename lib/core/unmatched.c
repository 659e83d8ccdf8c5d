// SPDX-License-Identifier: MIT
/* Files stored messages, and finds the one that a receive or a cancel is after. */
#include "core/match.h"
#include "core/wire.h"

#define WALKS_PER_INDEX 4 /* over all stored messages: about what making one costs */

/* A message as an index sees it, or what a search is after. */
struct spot {
	uint64_t key;
	uint64_t tag;
};

static struct spot spot_at(struct kc_index index, const struct kc_peer *peer, unsigned channel,
			   uint64_t tag)
{
	uint64_t from = index.by == KC_BY_TAG ? 0 : peer->index;

	return (struct spot){ from << 32 | kc_key_of(channel), tag & ~index.ignore };
}

kc_inline struct spot spot_of(struct kc_index index, const struct kc_message *message)
{
	const struct kc_packet *packet = &message->packet;
	struct kc_envelope envelope;

	if (index.by != KC_BY_PEER_AND_ID)
		return spot_at(index, message->peer, kc_top_of(packet->control), packet->word);
	kc_envelope_read(&envelope, packet);
	return spot_at(index, message->peer, 0, packet->control & KC_HAS_ID ? envelope.id : 0);
}

kc_inline void ring_push(struct kc_list **ring, struct kc_list *node)
{
	if (*ring) {
		kc_list_append(*ring, node);
	} else {
		kc_list_init(node);
		*ring = node;
	}
}

kc_inline void ring_remove(struct kc_list **ring, struct kc_list *node)
{
	if (*ring == node)
		*ring = kc_list_empty(node) ? NULL : node->next;
	kc_list_unlink(node);
}

kc_inline struct kc_list **own_ring(const struct kc_message *message)
{
	const struct kc_packet *packet = &message->packet;

	return &kc_table_entry(&message->peer->table, kc_key_of(kc_top_of(packet->control)),
			       packet->word)
			->stored;
}

static struct kc_list **index_ring(struct kc_match *match, unsigned which,
				   const struct kc_message *message)
{
	struct spot spot = spot_of(match->indexes[which], message);

	return &kc_table_entry(&match->indexed, spot.key | which << KC_KEY_BITS, spot.tag)->stored;
}

static kc_noinline void enter_in_indexes(struct kc_match *match, struct kc_message *message)
{
	for (unsigned i = 0; i < KC_INDEXES && match->indexes[i].by; i++)
		ring_push(index_ring(match, i, message), &message->indexed[i]);
}

void kc_match_store(struct kc_match *match, struct kc_message *message)
{
	ring_push(own_ring(message), &message->same_key);
	kc_list_append(&match->stored, &message->of_all);
	match->stored_count++;
	if (unlikely(match->indexes[0].by))
		enter_in_indexes(match, message);
}

/* For a table with no message left, whose size still counts against the cap. */
static void shrink(struct kc_match *match, struct kc_table *table)
{
	if (unlikely(match->tables.stored_share > match->slack) && table->stored_share)
		kc_table_sweep(&match->tables, table, 1); /* if that fails, it stays as it is */
}

static kc_noinline void tidy_after(struct kc_match *match, struct kc_message *message)
{
	for (unsigned i = 0; i < KC_INDEXES && match->indexes[i].by; i++)
		ring_remove(index_ring(match, i, message), &message->indexed[i]);
	if (kc_list_empty(&message->peer->stored))
		shrink(match, &message->peer->table);
	if (match->stored_count || !match->indexes[0].by)
		return;
	for (unsigned i = 0; i < KC_INDEXES; i++)
		match->indexes[i].by = KC_NO_INDEX;
	match->stalest = 0;
	shrink(match, &match->indexed);
}

void kc_match_unstore(struct kc_match *match, struct kc_message *message)
{
	ring_remove(own_ring(message), &message->same_key);
	kc_list_unlink(&message->of_all);
	kc_list_unlink(&message->of_peer);
	match->stored_count--;
	if (unlikely(match->indexes[0].by || match->tables.stored_share > match->slack))
		tidy_after(match, message);
}

/* Without memory for it, searches go on walking. */
static void make_index(struct kc_match *match, struct kc_index index)
{
	unsigned which = match->stalest;
	struct kc_message *message;

	match->walked = 0;
	if (kc_table_reserve(&match->tables, &match->indexed, match->stored_count))
		return;
	if (match->indexes[which].by)
		kc_list_for_each(message, &match->stored, of_all)
			ring_remove(index_ring(match, which, message), &message->indexed[which]);
	kc_table_charge(&match->tables, &match->indexed, match->indexed.mask + 1);
	match->indexes[which] = index;
	match->stalest = (which + 1) % KC_INDEXES;
	kc_list_for_each(message, &match->stored, of_all)
		ring_push(index_ring(match, which, message), &message->indexed[which]);
}

kc_inline struct kc_message *walk(struct kc_match *match, struct kc_index index,
				  struct kc_peer *from, struct spot wanted, size_t *passed)
{
	struct kc_list *list = from ? &from->stored : &match->stored;

	for (struct kc_list *at = list->next; at != list; at = at->next, ++*passed) {
		struct kc_message *message = from ? container_of(at, struct kc_message, of_peer) :
						    container_of(at, struct kc_message, of_all);
		struct spot spot = spot_of(index, message);

		if (spot.key == wanted.key && spot.tag == wanted.tag)
			return message;
	}
	return NULL;
}

static struct kc_message *look_up(struct kc_match *match, unsigned which, struct spot wanted)
{
	struct kc_list *oldest =
		kc_table_seek(&match->indexed, wanted.key | which << KC_KEY_BITS, wanted.tag)
			->stored;

	match->stalest = (which + 1) % KC_INDEXES;
	return oldest ? container_of(oldest - which, struct kc_message, indexed[0]) : NULL;
}

static struct kc_message *search(struct kc_match *match, struct kc_index index,
				 struct kc_peer *from, unsigned channel, uint64_t tag)
{
	struct spot wanted = spot_at(index, from, channel, tag);
	struct kc_message *message;
	size_t passed = 0;

	for (unsigned i = 0; i < KC_INDEXES; i++)
		if (match->indexes[i].by == index.by && match->indexes[i].ignore == index.ignore)
			return look_up(match, i, wanted);
	message = walk(match, index, from, wanted, &passed);
	if (passed <= KC_SHORT_WALK)
		return message;
	match->walked += passed;
	if (match->walked >= WALKS_PER_INDEX * match->stored_count)
		make_index(match, index);
	return message;
}

struct kc_message *kc_match_wild_message(struct kc_match *match, struct kc_peer *from,
					 unsigned channel, uint64_t tag, uint64_t ignore)
{
	struct kc_index index = { from ? KC_BY_PEER_AND_TAG : KC_BY_TAG, ignore };

	return search(match, index, from, channel, tag);
}

struct kc_message *kc_match_message(struct kc_match *match, const struct kc_req *req,
				    struct kc_peer *from)
{
	uint64_t ignore = req->flags & KC_REQ_MASKED ? req->ignore : 0;
	struct kc_list *oldest;

	if (!match->stored_count)
		return NULL;
	if (!from || ignore)
		return kc_match_wild_message(match, from, req->channel, req->status.tag, ignore);
	oldest = kc_table_seek(&from->table, kc_key_of(req->channel), req->status.tag)->stored;
	return oldest ? container_of(oldest, struct kc_message, same_key) : NULL;
}

struct kc_message *kc_match_message_by_id(struct kc_match *match, struct kc_peer *from, uint64_t id)
{
	return search(match, (struct kc_index){ .by = KC_BY_PEER_AND_ID }, from, 0, id);
}
