// SPDX-License-Identifier: MIT
/* Moves and reduces blocks through a group's window. The protocol is in local.h. */
#include "coll/group.h"
#include "mem/copy.h"
#include "util/clock.h"

#define STREAM_MIN (8 * KC_KIB) /* a shorter piece is always written through the cache */

kc_inline uint64_t mark_of(uint64_t phase, uint32_t rounds)
{
	return (phase << KC_ROUND_BITS) + rounds;
}

kc_inline bool has_reached(uint64_t mark, uint64_t goal)
{
	return (int64_t)(mark - goal) >= 0;
}

kc_inline struct kc_cell *cell_of(const struct kc_local *local, int member)
{
	return (struct kc_cell *)(local->parts + member * local->part_len) +
	       local->phase % KC_CELLS;
}

kc_inline char *slot_of(const struct kc_local *local, int member, unsigned slot)
{
	return local->parts + member * local->part_len + KC_CELLS * KC_LINE +
	       (slot & local->slot_mask) * local->slot_stride;
}

/* How a giver arranges a round. Both sides work it out from the len in its cell. */
struct layout {
	size_t stride; /* from one taker's piece to the next; the giver has none of its own */
	bool in_cell;
};

kc_inline struct layout lay_out(const struct kc_local *local, const struct kc_exchange *exchange,
				uint64_t len)
{
	size_t piece_len = kc_min(len, exchange->piece_len);
	size_t stride = exchange->how & KC_DEALS ? piece_len : 0;
	size_t total = stride * (local->window.count - 2) + piece_len;

	return (struct layout){ stride, total <= sizeof(((struct kc_cell *)0)->bytes) };
}

/* ---- Giving ---- */

static kc_noinline bool raise_floor(struct kcomm_group *group)
{
	struct kc_local *local = &group->local;
	uint64_t floor = mark_of(local->phase + 1, 0);

	for (int member = 0; member < local->window.count; member++) {
		uint64_t mark;

		if (member == local->window.self)
			continue;
		mark = kc_load_acquire(&local->marks[member].value);
		if (!has_reached(mark, local->wanted)) {
			kc_await(group, local->first + member);
			return false;
		}
		floor = has_reached(mark, floor) ? floor : mark;
	}
	local->floor = floor;
	return true;
}

kc_inline bool has_room(struct kcomm_group *group, const struct kc_exchange *exchange, bool in_cell)
{
	struct kc_local *local = &group->local;
	uint64_t slot_free_at = local->slot_free_at[local->next_slot & local->slot_mask];

	local->wanted = mark_of(local->phase - KC_CELLS + 1, 0);
	/* A use so old that marks have wrapped since would seem to lie ahead. */
	if (!in_cell && has_reached(slot_free_at, local->wanted) &&
	    has_reached(mark_of(local->phase, exchange->given), slot_free_at))
		local->wanted = slot_free_at;
	return has_reached(local->floor, local->wanted) || raise_floor(group);
}

kc_inline size_t put_piece(char *to, struct kc_buffer block, size_t at, size_t piece_len,
			   enum kc_stores stores)
{
	size_t len = at < block.len ? kc_min(block.len - at, piece_len) : 0;

	if (stores == KC_STREAMING && len)
		kc_copy_streaming(to, block.base + at, len);
	else
		kc_copy(to, block.base + at, len);
	return len;
}

kc_inline size_t put_pieces(const struct kc_local *local, const struct kc_exchange *exchange,
			    char *to, size_t stride, enum kc_stores stores)
{
	size_t at = exchange->given * exchange->piece_len, total = 0;

	if (!(exchange->how & KC_DEALS))
		return put_piece(to, exchange->in, at, exchange->piece_len, stores);
	for (int member = 0; member < local->window.count; member++) {
		if (member == local->window.self)
			continue;
		total += put_piece(to, kc_block_at(&exchange->in, member), at, exchange->piece_len,
				   stores);
		to += stride;
	}
	return total;
}

static kc_noinline void put_long_pieces(struct kcomm_group *group,
					const struct kc_exchange *exchange, char *to, size_t stride)
{
	struct kc_local *local = &group->local;
	struct kcomm_ep *ep = group->ep;
	bool choose = ep->settings.copy == KC_COPY_AUTO;
	enum kc_stores stores = choose ? local->stores.way : ep->settings.copy == KC_COPY_STREAMING;
	uint64_t start = kc_ticks();
	size_t len = put_pieces(local, exchange, to, stride, stores);

	if (choose && len >= STREAM_MIN)
		kc_chooser_record(&local->stores, stores, kc_ticks() - start, len);
	ep->stats->pipelined_pieces++;
	ep->stats->pipelined_bytes += len;
	ep->stats->streaming_bytes += stores == KC_STREAMING ? len : 0;
}

static void list_lengths(const struct kc_local *local, const struct kc_buffer *blocks, char *slot)
{
	uint64_t *lengths = (uint64_t *)(slot + local->slot_len);

	for (int member = 0; member < local->window.count; member++)
		lengths[member] = blocks->spans[member].len;
}

kc_inline bool give(struct kcomm_group *group, struct kc_exchange *exchange)
{
	struct kc_local *local = &group->local;
	struct kc_cell *cell = cell_of(local, local->window.self);
	uint64_t len = exchange->in.spans ? KC_UNEVEN : exchange->in.len;
	struct layout layout = lay_out(local, exchange, len);
	unsigned slot = local->next_slot;
	char *to = layout.in_cell ? cell->bytes : slot_of(local, local->window.self, slot);

	if (!has_room(group, exchange, layout.in_cell))
		return false;
	if (exchange->in.len < STREAM_MIN)
		put_pieces(local, exchange, to, layout.stride, KC_CACHED);
	else
		put_long_pieces(group, exchange, to, layout.stride);
	if (exchange->given++) {
		kc_store_release(&cell->rounds, exchange->given);
	} else {
		if (len == KC_UNEVEN)
			list_lengths(local, &exchange->in, to);
		if (!layout.in_cell)
			kc_store(&cell->first_slot, slot);
		kc_store(&cell->len, len);
		kc_store(&cell->signature, group->signature);
		kc_store(&cell->rounds, 1);
		kc_store_release(&cell->phase, local->phase);
	}
	if (!layout.in_cell)
		local->slot_free_at[local->next_slot++ & local->slot_mask] =
			mark_of(local->phase, exchange->given);
	exchange->giving = exchange->given * exchange->piece_len < exchange->in.len;
	return true;
}

/* ---- Taking ---- */

/* Where this member's bytes go, or in a reduction, everyone's. */
kc_inline struct kc_buffer destination(const struct kc_exchange *exchange, int member)
{
	if (exchange->from == KC_ALL && !(exchange->how & KC_FOLDS))
		return kc_block_at(&exchange->out, member);
	return exchange->out;
}

kc_inline uint32_t rounds_given(const struct kc_local *local, int member)
{
	const struct kc_cell *cell = cell_of(local, member);

	return kc_load_acquire(&cell->phase) == local->phase ? kc_load_acquire(&cell->rounds) : 0;
}

/* This round's piece of a block of len bytes, or NULL if the giver has another idea of it. */
kc_inline const char *find_piece(const struct kcomm_group *group,
				 const struct kc_exchange *exchange, int giver, size_t len)
{
	const struct kc_local *local = &group->local;
	const struct kc_cell *cell = cell_of(local, giver);
	uint64_t said = kc_load(&cell->len);
	struct layout layout = lay_out(local, exchange, said);
	int self = local->window.self;
	const char *pieces = cell->bytes;

	if (!layout.in_cell)
		pieces = slot_of(local, giver, kc_load(&cell->first_slot) + exchange->taken);
	if (unlikely(said == KC_UNEVEN))
		said = exchange->taken ?
			       len :
			       kc_load((const uint64_t *)(pieces + local->slot_len) + self);
	if (unlikely(said != len || kc_load(&cell->signature) != group->signature))
		return NULL;
	return pieces + (self - (self > giver)) * layout.stride;
}

/* A reduction goes in rank order. Copies start with the member's own, which waits for nobody. */
kc_inline int next_giver(const struct kc_local *local, const struct kc_exchange *exchange)
{
	int member = local->window.self + local->cursor;

	if (exchange->from != KC_ALL)
		return exchange->from;
	if (exchange->how & KC_FOLDS)
		return local->cursor;
	return member < local->window.count ? member : member - local->window.count;
}

kc_inline int take_from(struct kcomm_group *group, const struct kc_exchange *exchange, int giver)
{
	struct kc_local *local = &group->local;
	struct kc_buffer block = destination(exchange, giver);
	size_t at = exchange->taken * exchange->piece_len;
	const char *piece;

	if (at && at >= block.len)
		return 0;
	if (giver == local->window.self) {
		piece = kc_block_at(&exchange->in, exchange->how & KC_DEALS ? giver : 0).base + at;
	} else {
		if (rounds_given(local, giver) <= exchange->taken)
			return kc_await(group, local->first + giver);
		piece = find_piece(group, exchange, giver, block.len);
		if (!piece)
			return kc_group_fail(group, -EPROTO, local->first + giver);
	}
	if (exchange->how & KC_FOLDS)
		local->sources[giver] = piece;
	else if (piece != block.base + at)
		kc_copy(block.base + at, piece, kc_min(block.len - at, exchange->piece_len));
	return 0;
}

kc_inline int take(struct kcomm_group *group, struct kc_exchange *exchange)
{
	struct kc_local *local = &group->local;
	int givers = exchange->from == KC_ALL ? local->window.count : 1;
	size_t at = exchange->taken * exchange->piece_len;

	for (; local->cursor < givers; local->cursor++) {
		int result = take_from(group, exchange, next_giver(local, exchange));

		if (result)
			return result;
	}
	local->cursor = 0;
	if (exchange->how & KC_FOLDS && exchange->out.len)
		kc_fold(&group->op->reducer, exchange->out.base + at, local->sources, givers,
			kc_min(exchange->out.len - at, exchange->piece_len));
	exchange->taken++;
	exchange->taking = at + exchange->piece_len < exchange->out.len;
	return 0;
}

/* ---- Both ---- */

/* True if it has moved. */
kc_inline bool show_mark(struct kc_local *local, const struct kc_exchange *exchange)
{
	uint64_t mark = exchange->taking ? mark_of(local->phase, exchange->taken) :
					   mark_of(local->phase + 1, 0);

	if (mark == local->mark)
		return false;
	local->mark = mark;
	kc_store_release(&local->marks[local->window.self].value, mark);
	return true;
}

int kc_exchange_run(struct kcomm_group *group, struct kc_exchange *exchange)
{
	struct kc_local *local = &group->local;

	for (;;) {
		bool gave = exchange->giving && give(group, exchange);
		/* In place, a round overwrites what this member gives in that round. */
		bool may_take = exchange->taking &&
				(!exchange->giving || exchange->taken < exchange->given);
		int result = may_take ? take(group, exchange) : KC_BLOCKED;

		if (!(show_mark(local, exchange) | gave))
			return result;
		local->must_ring = true;
		if (result < 0)
			return result;
		if (!exchange->giving && !exchange->taking) {
			local->phase++;
			return 0;
		}
		group->ep->events++;
		if (exchange->given > 1 || exchange->taken)
			kc_local_ring(local);
	}
}

bool kc_exchange_needs(const struct kc_local *local, const struct kc_exchange *exchange, int member)
{
	size_t given_len = rounds_given(local, member) * exchange->piece_len;

	if (exchange->giving && !has_reached(kc_load(&local->marks[member].value), local->wanted))
		return true;
	if (!exchange->taking || (exchange->from != KC_ALL && exchange->from != member))
		return false;
	return given_len < kc_max(destination(exchange, member).len, 1);
}
