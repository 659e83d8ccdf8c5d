// SPDX-License-Identifier: MIT
/* Moves and reduces blocks of any length through a group's window, round by round. */
#include "coll/exchange.h"

#define UNCACHED_MIN (64 * KC_MIB)

static struct kc_round lay_out(const struct kc_local *local, const struct kc_exchange *exchange,
			       uint64_t len)
{
	return kc_lay_out(local, kc_min(len, exchange->piece_len), exchange->how & KC_DEALS);
}

/* How much of this block goes through the window; or of these, the most that may. */
static size_t carried(const struct kc_exchange *exchange, struct kc_buffer buffer)
{
	if (unlikely(exchange->how & KC_SKIPS) && buffer.len >= KC_PULLED_MIN)
		return buffer.spans ? KC_PULLED_MIN : 0;
	return buffer.len;
}

/* ---- Giving ---- */

bool kc_raise_floor(struct kcomm_group *group)
{
	struct kc_local *local = &group->local;
	uint64_t floor = kc_mark_of(local->phase + 1, 0), ticks = 0;
	int timed = (int)(local->floors % local->window.count);

	if (timed == local->window.self)
		timed = (timed + 1) % local->window.count;
	for (int member = 0; member < local->window.count; member++) {
		uint64_t mark;

		if (member == local->window.self)
			continue;
		ticks = member == timed ? kc_distance_clock() : ticks;
		mark = kc_load_acquire(&local->marks[member].value);
		ticks = member == timed ? kc_distance_clock() - ticks : ticks;
		if (!kc_has_reached(mark, local->wanted)) {
			kc_await(group, local->first + member);
			return false;
		}
		floor = kc_has_reached(mark, floor) ? floor : mark;
	}
	local->floor = floor;
	local->floors++;
	kc_distance_record(&local->distance, ticks);
	return true;
}

static size_t put_piece(char *to, struct kc_buffer block, size_t at, size_t piece_len,
			enum kc_stores stores)
{
	size_t len = at < block.len ? kc_min(block.len - at, piece_len) : 0;

	kc_copy_out(to, kc_at(block.base, at), len, stores);
	return len;
}

static size_t put_pieces(const struct kc_local *local, const struct kc_exchange *exchange, char *to,
			 size_t stride, enum kc_stores stores)
{
	size_t at = exchange->given * exchange->piece_len, total = 0;

	if (!(exchange->how & KC_DEALS))
		return put_piece(to, exchange->in, at, exchange->piece_len, stores);
	for (int member = 0; member < local->window.count; member++) {
		struct kc_buffer block = kc_block_at(&exchange->in, member);

		if (member == local->window.self)
			continue;
		block.len = carried(exchange, block);
		total += put_piece(to, block, at, exchange->piece_len, stores);
		to += stride;
	}
	return total;
}

static void list_lengths(const struct kc_local *local, const struct kc_buffer *blocks, char *slot)
{
	uint64_t *lengths = (uint64_t *)(slot + local->slot_len);

	for (int member = 0; member < local->window.count; member++)
		lengths[member] = blocks->spans[member].len;
}

static void put_long_pieces(struct kcomm_group *group, const struct kc_exchange *exchange, char *to,
			    size_t stride)
{
	struct kc_local *local = &group->local;
	struct kcomm_ep *ep = group->ep;
	enum kc_stores stores = kc_distance_stores(&local->distance, &ep->settings);
	size_t len = put_pieces(local, exchange, to, stride, stores);

	ep->stats->pipelined_pieces++;
	ep->stats->pipelined_bytes += len;
	ep->stats->streaming_bytes += stores == KC_STREAMING ? len : 0;
}

static bool give(struct kcomm_group *group, struct kc_exchange *exchange)
{
	struct kc_local *local = &group->local;
	uint64_t len = exchange->in.spans ? KC_UNEVEN : exchange->in.len;
	struct kc_round layout = lay_out(local, exchange, len);
	char *to = kc_find_room(group, layout, exchange->given);

	if (!to)
		return false;
	if (exchange->in.len < KC_STREAMED_MIN)
		put_pieces(local, exchange, to, layout.stride, KC_CACHED);
	else
		put_long_pieces(group, exchange, to, layout.stride);
	if (exchange->in.spans && !exchange->given)
		list_lengths(local, &exchange->in, to);
	kc_publish(group, layout, exchange->given++, len);
	exchange->giving = exchange->given * exchange->piece_len < carried(exchange, exchange->in);
	return true;
}

/* ---- Taking ---- */

static int count_givers(const struct kc_exchange *exchange)
{
	return exchange->givers.end - exchange->givers.first;
}

/* Where this member's bytes go, or in a reduction, everyone's. */
static struct kc_buffer destination(const struct kc_exchange *exchange, int member)
{
	if (count_givers(exchange) > 1 && !(exchange->how & KC_FOLDS))
		return kc_block_at(&exchange->out, member);
	return exchange->out;
}

/* This round's piece of a block of len bytes, or NULL if the giver has another idea of it. */
static const char *find_piece(const struct kcomm_group *group, const struct kc_exchange *exchange,
			      int giver, size_t len)
{
	const struct kc_local *local = &group->local;
	const struct kc_cell *cell = kc_cell_of(local, giver);
	uint64_t said = kc_load(&cell->len);
	struct kc_round layout = lay_out(local, exchange, said);
	int self = local->window.self;
	const char *pieces = kc_find_pieces(local, giver, layout, exchange->taken);

	if (unlikely(said == KC_UNEVEN))
		said = exchange->taken ?
			       len :
			       kc_load((const uint64_t *)(pieces + local->slot_len) + self);
	if (unlikely(said != len || kc_load(&cell->signature) != group->signature))
		return NULL;
	return pieces + kc_piece_offset(layout, giver, self);
}

/* A reduction goes in rank order. Copies start with the member's own, which waits for nobody. */
static int next_giver(const struct kc_local *local, const struct kc_exchange *exchange)
{
	int member = local->window.self + local->cursor;

	if (exchange->how & KC_FOLDS || count_givers(exchange) == 1)
		return exchange->givers.first + local->cursor;
	return member < local->window.count ? member : member - local->window.count;
}

/* Results that no cache could keep are written past it, which saves reading their lines first. */
static bool outgrows_caches(const struct kc_local *local, const struct kc_exchange *exchange)
{
	return exchange->out.len * count_givers(exchange) >= UNCACHED_MIN / local->window.count;
}

/* Copies this round's piece into block; or reduces all sources. */
static void use_pieces(struct kc_local *local, const struct kc_exchange *exchange,
		       struct kc_buffer block, const char *piece)
{
	size_t at = exchange->taken * exchange->piece_len;
	size_t len = kc_min(carried(exchange, block) - at, exchange->piece_len);

	if (exchange->how & KC_FOLDS)
		kc_fold(exchange->reducer, kc_at(block.base, at), local->sources,
			count_givers(exchange), len);
	else if (outgrows_caches(local, exchange))
		kc_copy_streaming(kc_at(block.base, at), piece, len);
	else if (local->distance.far)
		kc_copy_piece(kc_at(block.base, at), piece, len);
	else
		kc_copy(kc_at(block.base, at), piece, len);
}

static int take_from(struct kcomm_group *group, const struct kc_exchange *exchange, int giver)
{
	struct kc_local *local = &group->local;
	struct kc_buffer block = destination(exchange, giver);
	size_t at = exchange->taken * exchange->piece_len;
	const char *piece;

	if (at && at >= block.len)
		return 0;
	if (giver == local->window.self) {
		int index = exchange->how & KC_DEALS ? giver : 0;

		piece = kc_at(kc_block_at(&exchange->in, index).base, at);
	} else {
		if (kc_rounds_given(local, giver) <= exchange->taken)
			return kc_await(group, local->first + giver);
		piece = find_piece(group, exchange, giver, block.len);
		if (!piece)
			return kc_group_fail(group, -EPROTO, local->first + giver);
	}
	if (exchange->how & KC_FOLDS)
		local->sources[giver - exchange->givers.first] = piece;
	else if (piece != kc_at(block.base, at))
		use_pieces(local, exchange, block, piece);
	return 0;
}

static int take(struct kcomm_group *group, struct kc_exchange *exchange)
{
	struct kc_local *local = &group->local;
	size_t at = exchange->taken * exchange->piece_len;

	for (; local->cursor < count_givers(exchange); local->cursor++) {
		int result = take_from(group, exchange, next_giver(local, exchange));

		if (result)
			return result;
	}
	local->cursor = 0;
	if (exchange->how & KC_FOLDS && exchange->out.len)
		use_pieces(local, exchange, exchange->out, NULL);
	exchange->taken++;
	exchange->taking = at + exchange->piece_len < carried(exchange, exchange->out);
	return 0;
}

/* ---- Both ---- */

/* Pieces between a distant pair go through memory, which can be read and written at once. */
static void fetch_ahead(const struct kcomm_group *group, const struct kc_exchange *exchange)
{
	const struct kc_local *local = &group->local;
	int other = !local->window.self;
	size_t at = exchange->taken * exchange->piece_len, len;
	const char *piece;

	if (local->window.count != 2 || !kc_range_has(exchange->givers, other) ||
	    kc_rounds_given(local, other) <= exchange->taken)
		return;
	len = destination(exchange, other).len;
	piece = at < len ? find_piece(group, exchange, other, len) : NULL;
	for (size_t line = 0; piece && line < kc_min(len - at, exchange->piece_len);
	     line += KC_LINE)
		__builtin_prefetch(piece + line);
}

int kc_exchange_run(struct kcomm_group *group, struct kc_exchange *exchange)
{
	struct kc_local *local = &group->local;

	for (;;) {
		bool gave, may_take;
		uint64_t mark;
		int result;

		if (local->distance.far && exchange->giving && exchange->taking)
			fetch_ahead(group, exchange);
		gave = exchange->giving && give(group, exchange);
		/* In place, a round overwrites what this member gives in that round. */
		may_take = exchange->taking &&
			   (!exchange->giving || exchange->taken < exchange->given);
		result = may_take ? take(group, exchange) : KC_BLOCKED;
		mark = exchange->taking ? kc_mark_of(local->phase, exchange->taken) :
					  kc_mark_of(local->phase + 1, 0);
		if (mark != local->mark)
			kc_show_mark(local, mark);
		else if (!gave || result < 0)
			return result;
		if (!exchange->giving && !exchange->taking) {
			local->phase++;
			return 0;
		}
		group->ep->events++;
		kc_local_ring(local);
	}
}

bool kc_exchange_needs(const struct kc_local *local, const struct kc_exchange *exchange, int member)
{
	size_t given_len = kc_rounds_given(local, member) * exchange->piece_len;

	if (exchange->giving &&
	    !kc_has_reached(kc_load(&local->marks[member].value), local->wanted))
		return true;
	if (!exchange->taking || !kc_range_has(exchange->givers, member))
		return false;
	return given_len < kc_max(carried(exchange, destination(exchange, member)), 1);
}
