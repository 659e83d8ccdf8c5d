// SPDX-License-Identifier: MIT
/*
 * Reductions across nodes. A leader holds the partial results of a range of ranks, which grows as
 * it takes in those of its neighbours. Where the order matters, it holds one for each of the
 * largest subtrees in that range (see tree.h); in the usual layouts the range is a subtree.
 */
#include "coll/team.h"

#define LEVELS (CHAR_BIT * sizeof(int))

struct partial {
	struct kc_range ranks;
	char *base; /* of the whole segment */
	int scratch; /* its number, or 0 for another buffer */
};

/* One segment's. */
struct reduction {
	const struct kc_team *team;
	struct kc_buffer out;
	struct kc_span share; /* what this leader still works on */
	bool ordered;
	int count;
	struct partial partials[4 * LEVELS]; /* of two ranges, with two subtrees at each level */
};

/* ---- Partial results ---- */

static struct kc_range ranks_of(const struct kc_team *team, struct kc_range nodes)
{
	return (struct kc_range){ team->group->starts[nodes.first],
				  team->group->starts[nodes.end] };
}

/* As many of these as one partial result can cover. */
static struct kc_range first_piece(const struct reduction *sum, struct kc_range ranks)
{
	if (sum->ordered)
		ranks.end = kc_subtree_end(sum->team->group->size, ranks);
	return ranks;
}

static bool is_one_piece(const struct reduction *sum, struct kc_range ranks)
{
	return first_piece(sum, ranks).end == ranks.end;
}

static struct kc_buffer part_of(const char *base, struct kc_span span)
{
	return kc_buffer_of(kc_at(base, span.offset), span.len);
}

static int free_scratch(const struct reduction *sum)
{
	for (int scratch = 1;; scratch++) {
		int i = 0;

		while (i < sum->count && sum->partials[i].scratch != scratch)
			i++;
		if (i == sum->count)
			return scratch;
	}
}

/* Makes room for the result of these ranks, in their order. */
static char *add_partial(struct reduction *sum, struct kc_range ranks)
{
	int scratch = free_scratch(sum), at = sum->count++;
	char *base = sum->out.len ? kc_plan_scratch(sum->team->group, scratch) : NULL;

	for (; at && sum->partials[at - 1].ranks.first > ranks.first; at--)
		sum->partials[at] = sum->partials[at - 1];
	sum->partials[at] = (struct partial){ ranks, base, scratch };
	return base;
}

/* The caller's input is never written: if it is a partial result, it is the first to be joined. */
static void join_pair(struct reduction *sum, struct partial *pair, struct kc_range ranks)
{
	struct partial joined = { ranks, sum->out.base, 0 };

	for (const struct partial *other = sum->partials; other < sum->partials + sum->count;
	     other++)
		if (other != pair && other != pair + 1 && !other->scratch)
			joined = (struct partial){ ranks, pair->base, pair->scratch };
	kc_plan_fold(sum->team->group, part_of(joined.base, sum->share),
		     kc_at(pair[0].base, sum->share.offset),
		     kc_at(pair[1].base, sum->share.offset));
	*pair = joined;
	sum->count--;
	memmove(pair + 1, pair + 2, (sum->partials + sum->count - (pair + 1)) * sizeof(*pair));
}

static void give(const struct reduction *sum, int node, struct kc_span span)
{
	for (int i = 0; i < sum->count; i++)
		kc_team_send(sum->team, node, part_of(sum->partials[i].base, span));
}

/* Takes in what that node holds for these nodes, once all messages so far are complete. */
static void take(struct reduction *sum, int node, struct kc_range nodes)
{
	struct kc_range rest = ranks_of(sum->team, nodes), piece;

	for (; rest.first < rest.end; rest.first = piece.end) {
		piece = first_piece(sum, rest);
		kc_team_receive(sum->team, node, part_of(add_partial(sum, piece), sum->share));
	}
	kc_team_wait(sum->team);
	for (int i = 0; i + 1 < sum->count; i++) {
		struct partial *pair = &sum->partials[i];
		struct kc_range both = { pair[0].ranks.first, pair[1].ranks.end };

		if (is_one_piece(sum, both)) {
			join_pair(sum, pair, both);
			i = -1;
		}
	}
}

static void reduce_node(struct reduction *sum, struct kc_buffer in)
{
	const struct kc_team *team = sum->team;
	struct kc_range rest = kc_node_ranks(team->group), piece;
	bool alone = team->group->local.window.count == 1, whole = is_one_piece(sum, rest);

	if (whole)
		sum->partials[sum->count++] =
			(struct partial){ rest, alone ? in.base : sum->out.base, 0 };
	for (; !alone && rest.first < rest.end; rest.first = piece.end) {
		piece = first_piece(sum, rest);
		kc_plan_node_reduce(team->group, piece, kc_leader(team, team->self), in,
				    whole || !kc_leads(team) ? sum->out.base :
							       add_partial(sum, piece));
	}
}

/* ---- To all leaders: a butterfly of the leaves of the nodes' own tree ---- */

static int node_of(const struct kc_team *team, int leaf)
{
	return kc_tree_term(team->count, leaf);
}

/* Gives that span to the leaf at this distance, and takes its own share from it. */
static void trade(struct reduction *sum, int leaf, int distance, struct kc_span given)
{
	const struct kc_team *team = sum->team;
	int other = leaf ^ distance, first = other & -distance;

	give(sum, node_of(team, other), given);
	take(sum, node_of(team, other),
	     (struct kc_range){ node_of(team, first), node_of(team, first + distance) });
}

/* For latency: trades everything at each step. */
static void double_up(struct reduction *sum, int leaf)
{
	for (int distance = 1; distance < kc_tree_leaves(sum->team->count); distance *= 2)
		trade(sum, leaf, distance, sum->share);
}

/* For bandwidth: reduces half as much at each step, and may then retrace them with the results. */
static void halve(struct reduction *sum, int leaf, bool retraces)
{
	const struct kc_team *team = sum->team;
	size_t width = team->group->op->reducer.width;
	struct kc_span given[LEVELS], kept[LEVELS];
	int step = 0;

	for (; 1 << step < kc_tree_leaves(team->count); step++) {
		struct kc_span lower = { sum->share.offset, sum->share.len / width / 2 * width };
		struct kc_span upper = { lower.offset + lower.len, sum->share.len - lower.len };

		given[step] = leaf & 1 << step ? lower : upper;
		kept[step] = sum->share = leaf & 1 << step ? upper : lower;
		trade(sum, leaf, 1 << step, given[step]);
	}
	while (retraces && step--) {
		int other = node_of(team, leaf ^ 1 << step);

		kc_team_receive(team, other, part_of(sum->out.base, given[step]));
		kc_team_send(team, other, part_of(sum->out.base, kept[step]));
		kc_team_wait(team);
	}
}

/* Two leaves that have one partial result each would send as much either way. */
static bool halving_pays(const struct reduction *sum)
{
	const struct kc_team *team = sum->team;
	int middle = kc_tree_half(team->count);

	return sum->out.len >= KC_LONG_LEN &&
	       (team->count >= 4 ||
		!is_one_piece(sum, ranks_of(team, (struct kc_range){ 0, middle })) ||
		!is_one_piece(sum, ranks_of(team, (struct kc_range){ middle, team->count })));
}

static void reduce_to_all(struct reduction *sum)
{
	const struct kc_team *team = sum->team;
	int self = team->self, pairs = team->count - kc_tree_leaves(team->count);
	bool paired = self < 2 * pairs;
	int leaf = paired ? self / 2 : self - pairs;

	if (paired && self % 2) {
		give(sum, self - 1, sum->share);
		kc_team_wait(team);
		kc_team_receive(team, self - 1, sum->out);
		kc_team_wait(team);
		return;
	}
	if (paired)
		take(sum, self + 1, (struct kc_range){ self + 1, self + 2 });
	if (halving_pays(sum))
		halve(sum, leaf, true);
	else
		double_up(sum, leaf);
	if (paired) {
		kc_team_send(team, self + 1, sum->out);
		kc_team_wait(team);
	}
}

/* ---- To the root: up that tree ---- */

/* Which of these nodes holds their results. */
static int holder(const struct kc_team *team, struct kc_range nodes)
{
	return kc_range_has(nodes, team->root_node) ? team->root_node : nodes.first;
}

static void reduce_to_root(struct reduction *sum, struct kc_range nodes)
{
	const struct kc_team *team = sum->team;
	struct kc_range own = nodes, other = nodes;

	if (nodes.end - nodes.first == 1)
		return;
	own.end = other.first = nodes.first + kc_tree_half(nodes.end - nodes.first);
	if (!kc_range_has(own, team->self)) {
		own = other;
		other = (struct kc_range){ nodes.first, own.first };
	}
	reduce_to_root(sum, own);
	if (holder(team, nodes) == team->self) {
		take(sum, holder(team, other), other);
	} else if (holder(team, own) == team->self) {
		give(sum, holder(team, other), sum->share);
		kc_team_wait(team);
	}
}

/* ---- A segment ---- */

/* A reduce-scatter keeps what falls in its own block. */
static void keep_own_part(struct kcomm_group *group, const struct kc_op *op, struct kc_span segment,
			  const char *result)
{
	size_t own = kc_block_at(&op->in, group->rank).base - op->in.base;
	size_t start = kc_max(own, segment.offset);
	size_t end = kc_min(own + op->out.len, segment.offset + segment.len);

	if (start < end)
		kc_plan_copy(group, kc_buffer_of(kc_at(op->out.base, start - own), end - start),
			     result + (start - segment.offset));
}

/* The struct is too large to clear. */
static void begin(struct reduction *sum, const struct kc_team *team, struct kc_buffer out)
{
	sum->team = team;
	sum->out = out;
	sum->share = (struct kc_span){ 0, out.len };
	sum->ordered = team->group->op->reducer.rounds && out.len;
	sum->count = 0;
}

/* Whether halving alone can leave each leader with just its own node's blocks. */
static bool halves_evenly(const struct kc_team *team, const struct kc_op *op, size_t total)
{
	const int *starts = team->group->starts;
	bool even = total >= KC_LONG_LEN && team->count == kc_tree_leaves(team->count) &&
		    op->reducer.width <= KC_SEGMENT_LEN / team->count;

	for (int node = 0; even && node < team->count; node++)
		even = kc_blocks_between(&op->in, starts[node], starts[node + 1]).len ==
		       total / team->count;
	return even;
}

/* The one of these equal slices that halving leaves with a node: its number, read backwards. */
static struct kc_buffer slice_for(const struct reduction *sum, int node)
{
	int count = sum->team->count, place = 0;
	size_t len = sum->out.len / count;

	for (int bit = 1; bit < count; bit *= 2)
		place = 2 * place + !!(node & bit);
	return part_of(sum->out.base, (struct kc_span){ place * len, len });
}

/* A reduce-scatter whose segments have a slice for every node, so that no result need travel. */
static void scatter_by_halving(const struct kc_team *team, const struct kc_op *op, size_t each)
{
	struct kcomm_group *group = team->group;
	struct kc_span slice = kc_plan_segment(group, each, KC_SEGMENT_LEN / team->count);
	struct reduction sum;
	struct kc_buffer own;

	begin(&sum, team, kc_buffer_of(kc_plan_scratch(group, 0), team->count * slice.len));
	for (int node = 0; node < team->count; node++)
		kc_plan_copy(group, slice_for(&sum, node),
			     op->in.base + node * each + slice.offset);
	reduce_node(&sum, sum.out);
	if (kc_leads(team))
		halve(&sum, team->self, false);
	own = slice_for(&sum, team->self);
	kc_team_spread(team, own.base, own);
	slice.offset += team->self * each;
	keep_own_part(group, op, slice, own.base);
}

void kc_team_reduce(const struct kc_team *team, const struct kc_op *op)
{
	struct kcomm_group *group = team->group;
	bool scatters = op->kind == KCOMM_REDUCE_SCATTER, rooted = op->kind == KCOMM_REDUCE;
	size_t total = scatters ? kc_blocks_between(&op->in, 0, group->size).len : op->in.len;
	struct reduction sum;
	struct kc_span segment;

	if (scatters && halves_evenly(team, op, total)) {
		scatter_by_halving(team, op, total / team->count);
		return;
	}
	segment = kc_plan_segment(group, total, KC_SEGMENT_LEN);
	if (scatters || (rooted && group->rank != op->root))
		begin(&sum, team, kc_buffer_of(kc_plan_scratch(group, 0), segment.len));
	else
		begin(&sum, team, part_of(op->out.base, segment));
	reduce_node(&sum, part_of(op->in.base, segment));
	if (kc_leads(team) && rooted && kc_suits_tree(team, segment.len))
		reduce_to_root(&sum, (struct kc_range){ 0, team->count });
	else if (kc_leads(team))
		reduce_to_all(&sum);
	if (!rooted)
		kc_team_spread(team, sum.out.base, sum.out);
	if (scatters)
		keep_own_part(group, op, segment, sum.out.base);
}
