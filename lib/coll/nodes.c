// SPDX-License-Identifier: MIT
/*
 * The algorithms for a group on several nodes. Each node has a leader, which deals with its own
 * members through the window and with the other leaders by messages. Partial results are only
 * ever combined with their neighbours', lower ranks first, in an order fixed by the layout.
 */
#include "coll/group.h"

/* From here on bytes cost more than messages. */
#define LONG_LEN (64 * KC_KIB)

struct team {
	struct kcomm_group *group;
	int count; /* nodes */
	int self;
	int root; /* a rank, which leads its node; any other node is led by its first */
	int root_node;
};

static int leader(const struct team *team, int node)
{
	return node == team->root_node ? team->root : team->group->starts[node];
}

static bool leads(const struct team *team)
{
	return leader(team, team->self) == team->group->rank;
}

static int node_after(const struct team *team, int node, int steps)
{
	return (node + steps + team->count) % team->count;
}

/* ---- Actions ---- */

static void add_message(struct kcomm_group *group, enum kc_action_kind kind, int rank,
			struct kc_buffer buffer)
{
	struct kc_action *action = kc_plan_add(&group->plan, kind);

	action->message.buffer = buffer;
	action->message.rank = rank;
}

static void send_to(const struct team *team, int node, struct kc_buffer buffer)
{
	add_message(team->group, KC_DO_SEND, leader(team, node), buffer);
}

static void receive_from(const struct team *team, int node, struct kc_buffer buffer)
{
	add_message(team->group, KC_DO_RECV, leader(team, node), buffer);
}

static void await_messages(const struct team *team)
{
	kc_plan_add(&team->group->plan, KC_DO_WAIT);
}

/* out = mine combined with what that node sends, once all messages so far are complete. */
static void fold_in(const struct team *team, int node, const char *mine, struct kc_buffer out)
{
	char *theirs = out.len ? kc_plan_scratch(team->group, 1) : NULL;
	struct kc_action *action;

	receive_from(team, node, kc_buffer_of(theirs, out.len));
	await_messages(team);
	if (!out.len)
		return;
	action = kc_plan_add(&team->group->plan, KC_DO_FOLD);
	action->data.to = out;
	action->data.from[node < team->self] = mine;
	action->data.from[node > team->self] = theirs;
}

static void spread_on_node(const struct team *team, const char *from, struct kc_buffer to)
{
	kc_plan_exchange(team->group, leader(team, team->self), KC_ALL, kc_buffer_of(from, to.len),
			 to, 0);
}

/* Blocks first to last, which follow each other. */
static struct kc_buffer run_of(const struct kc_buffer *blocks, int first, int last)
{
	struct kc_buffer start = kc_block_at(blocks, first), end = kc_block_at(blocks, last);

	return kc_buffer_of(start.base, end.base + end.len - start.base);
}

/* ---- Reductions ---- */

/* The leaders that remain, a power of two, once the first few have been paired off. */
struct butterfly {
	int count;
	int pairs;
	int self;
};

static int partner(const struct butterfly *fly, int distance)
{
	int other = fly->self ^ distance;

	return other < fly->pairs ? 2 * other : other + fly->pairs;
}

/* For latency: trades everything at each step. */
static void double_up(const struct team *team, const struct butterfly *fly, const char *mine,
		      struct kc_buffer out)
{
	for (int distance = 1; distance < fly->count; distance *= 2, mine = out.base) {
		send_to(team, partner(fly, distance), kc_buffer_of(mine, out.len));
		fold_in(team, partner(fly, distance), mine, out);
	}
}

/* For bandwidth: reduces half as much at each step, and then retraces them with the results. */
static void halve(const struct team *team, const struct butterfly *fly, const char *mine,
		  struct kc_buffer out)
{
	struct kc_buffer halves[CHAR_BIT * sizeof(int)][2]; /* given away, and kept */
	size_t width = team->group->op->reducer.width;
	int step = 0;

	for (; 1 << step < fly->count; step++) {
		size_t lower_len = out.len / width / 2 * width;
		struct kc_buffer lower = kc_buffer_of(out.base, lower_len);
		struct kc_buffer upper = kc_buffer_of(out.base + lower_len, out.len - lower_len);
		struct kc_buffer given = fly->self & 1 << step ? lower : upper;
		struct kc_buffer kept = fly->self & 1 << step ? upper : lower;
		int other = partner(fly, 1 << step);

		send_to(team, other, kc_buffer_of(mine + (given.base - out.base), given.len));
		fold_in(team, other, mine + (kept.base - out.base), kept);
		halves[step][0] = given;
		halves[step][1] = out = kept;
		mine = kept.base;
	}
	while (step--) {
		receive_from(team, partner(fly, 1 << step), halves[step][0]);
		send_to(team, partner(fly, 1 << step), halves[step][1]);
		await_messages(team);
	}
}

static void reduce_to_all(const struct team *team, const char *mine, struct kc_buffer out)
{
	struct butterfly fly = { .count = 1 << (31 - __builtin_clz(team->count)) };
	int self = team->self;
	bool paired;

	fly.pairs = team->count - fly.count;
	paired = self < 2 * fly.pairs;
	fly.self = paired ? self / 2 : self - fly.pairs;
	if (paired && self % 2) {
		send_to(team, self - 1, kc_buffer_of(mine, out.len));
		await_messages(team);
		receive_from(team, self - 1, out);
		await_messages(team);
		return;
	}
	if (paired)
		fold_in(team, self + 1, mine, out);
	(out.len < LONG_LEN || fly.count == 2 ? double_up : halve)(team, &fly,
								   paired ? out.base : mine, out);
	if (paired) {
		send_to(team, self + 1, out);
		await_messages(team);
	}
}

/* In the tree, which of these nodes holds their result. */
static int holder(const struct team *team, int first, int count)
{
	return team->root_node >= first && team->root_node < first + count ? team->root_node :
									     first;
}

static void reduce_to_root(const struct team *team, const char *mine, struct kc_buffer out)
{
	for (int size = 1; size < team->count; size *= 2) {
		int own = team->self & -size, other = own ^ size;

		if (other >= team->count)
			continue;
		if (holder(team, own & other, 2 * size) != team->self) {
			send_to(team, holder(team, other, size), kc_buffer_of(mine, out.len));
			await_messages(team);
			return;
		}
		fold_in(team, holder(team, other, size), mine, out);
		mine = out.base;
	}
}

/* A reduce-scatter keeps what falls in its own block. */
static void keep_own_part(struct kcomm_group *group, const struct kc_op *op, struct kc_span segment,
			  const char *result)
{
	size_t own = kc_block_at(&op->in, group->rank).base - op->in.base;
	size_t start = kc_max(own, segment.offset);
	size_t end = kc_min(own + op->out.len, segment.offset + segment.len);

	if (start < end)
		kc_plan_copy(group, kc_buffer_of(op->out.base + (start - own), end - start),
			     result + (start - segment.offset));
}

/* A barrier too, which reduces nothing. */
static void plan_reduction(const struct team *team, const struct kc_op *op)
{
	struct kcomm_group *group = team->group;
	bool scatters = op->kind == KCOMM_REDUCE_SCATTER, rooted = op->kind == KCOMM_REDUCE;
	size_t total = scatters ? run_of(&op->in, 0, group->size - 1).len : op->in.len;
	struct kc_span segment = kc_plan_segment(group, total, KC_SEGMENT_LEN);
	struct kc_buffer in = kc_buffer_of(op->in.base + segment.offset, segment.len), out = in;

	if (scatters || (rooted && group->rank != op->root))
		out.base = kc_plan_scratch(group, 0);
	else
		out.base = op->out.base + segment.offset;
	if (group->local.window.count > 1) {
		kc_plan_node_reduce(group, leader(team, team->self), in, out.base);
		in = out;
	}
	if (leads(team) && rooted && (out.len < LONG_LEN || team->count <= 4))
		reduce_to_root(team, in.base, out);
	else if (leads(team))
		reduce_to_all(team, in.base, out);
	if (!rooted)
		spread_on_node(team, out.base, out);
	if (scatters)
		keep_own_part(group, op, segment, out.base);
}

/* ---- Broadcast ---- */

static void down_tree(const struct team *team, struct kc_buffer data)
{
	int place = node_after(team, team->self, -team->root_node), reach = 1;

	while (reach < team->count && !(place & reach))
		reach *= 2;
	if (place) {
		receive_from(team, node_after(team, team->self, -reach), data);
		await_messages(team);
	}
	for (reach /= 2; reach; reach /= 2)
		if (place + reach < team->count)
			send_to(team, node_after(team, team->self, reach), data);
}

/* For bandwidth: the root deals out parts, and the others pass them round a ring. */
static void deal_and_circle(const struct team *team, struct kc_buffer data)
{
	int others = team->count - 1, place = node_after(team, team->self, -team->root_node) - 1;
	struct kc_buffer parts = kc_plan_cut(team->group, data, others);

	if (place < 0) {
		for (int i = 0; i < others; i++)
			send_to(team, node_after(team, team->self, i + 1), kc_block_at(&parts, i));
		return;
	}
	receive_from(team, team->root_node, kc_block_at(&parts, place));
	await_messages(team);
	for (int step = 0; step < others - 1; step++) {
		receive_from(team, node_after(team, team->self, place ? -1 : -2),
			     kc_block_at(&parts, (place - step - 1 + others) % others));
		send_to(team, node_after(team, team->self, place < others - 1 ? 1 : 2),
			kc_block_at(&parts, (place - step + others) % others));
		await_messages(team);
	}
}

static void plan_broadcast(const struct team *team, const struct kc_op *op)
{
	struct kc_buffer data = team->group->rank == op->root ? op->in : op->out;

	if (leads(team) && (data.len < LONG_LEN || team->count <= 4))
		down_tree(team, data);
	else if (leads(team))
		deal_and_circle(team, data);
	spread_on_node(team, data.base, op->out);
}

/* ---- Allgather ---- */

/* The blocks of count nodes from first on, which may wrap round. */
static void move_nodes(const struct team *team, enum kc_action_kind kind, int other,
		       const struct kc_buffer *all, int first, int count)
{
	const int *starts = team->group->starts;

	for (int run; count; count -= run, first = 0) {
		run = (int)kc_min(count, team->count - first);
		add_message(team->group, kind, leader(team, other),
			    run_of(all, starts[first], starts[first + run] - 1));
	}
}

/* For latency, what a leader holds doubles at each step. For bandwidth it goes round a ring. */
static void gather_nodes(const struct team *team, const struct kc_buffer *all, bool ring)
{
	for (int held = 1, count; held < team->count; held += count) {
		int distance = ring ? 1 : held;

		count = (int)kc_min(distance, team->count - held);
		move_nodes(team, KC_DO_RECV, node_after(team, team->self, distance), all,
			   node_after(team, team->self, held), count);
		move_nodes(team, KC_DO_SEND, node_after(team, team->self, -distance), all,
			   node_after(team, team->self, held - distance), count);
		await_messages(team);
	}
}

/* Blocks like these that follow each other: the same, or else room for a copy. */
static struct kc_buffer pack(struct kcomm_group *group, const struct kc_buffer *blocks, bool anew)
{
	struct kc_span *spans = blocks->spans ? kc_plan_spans(group) : NULL;
	size_t total = spans ? 0 : group->size * blocks->len;

	for (int i = 0; spans && i < group->size; i++) {
		spans[i] = (struct kc_span){ total, blocks->spans[i].len };
		anew |= blocks->spans[i].offset != total;
		total += spans[i].len;
	}
	return (struct kc_buffer){ anew ? kc_plan_allocate_copy(group, total) : blocks->base,
				   blocks->len, spans };
}

static void plan_allgather(const struct team *team, const struct kc_op *op)
{
	struct kcomm_group *group = team->group;
	struct kc_buffer all = pack(group, &op->out, false);
	struct kc_buffer whole = run_of(&all, 0, group->size - 1);

	kc_plan_exchange(group, KC_ALL, leader(team, team->self), op->in,
			 kc_blocks_from(&all, group->local.first), 0);
	if (leads(team))
		gather_nodes(team, &all, whole.len >= team->count * LONG_LEN);
	spread_on_node(team, whole.base, whole);
	for (int i = 0; all.base != op->out.base && i < group->size; i++)
		kc_plan_copy(group, kc_block_at(&op->out, i), kc_block_at(&all, i).base);
}

/* ---- Blocks that have one reader go straight to it ---- */

static bool is_remote(const struct kcomm_group *group, int rank)
{
	return rank < group->starts[group->node] || rank >= group->starts[group->node + 1];
}

static void move_blocks(struct kcomm_group *group, enum kc_action_kind kind,
			const struct kc_buffer *blocks)
{
	/* Each rank starts with another, so that they do not all fall on one. */
	for (int i = 1; i < group->size; i++) {
		int rank = (group->rank + i) % group->size;

		if (is_remote(group, rank))
			add_message(group, kind, rank, kc_block_at(blocks, rank));
	}
}

static void plan_gather(struct kcomm_group *group, const struct kc_op *op)
{
	if (group->rank == op->root)
		move_blocks(group, KC_DO_RECV, &op->out);
	if (is_remote(group, op->root))
		add_message(group, KC_DO_SEND, op->root, op->in);
	else
		kc_plan_exchange(group, KC_ALL, op->root, op->in,
				 kc_blocks_from(&op->out, group->local.first), 0);
}

static void plan_scatter(struct kcomm_group *group, const struct kc_op *op)
{
	if (group->rank == op->root)
		move_blocks(group, KC_DO_SEND, &op->in);
	if (is_remote(group, op->root))
		add_message(group, KC_DO_RECV, op->root, op->out);
	else
		kc_plan_exchange(group, op->root, KC_ALL,
				 kc_blocks_from(&op->in, group->local.first), op->out, KC_DEALS);
}

static void plan_alltoall(struct kcomm_group *group, const struct kc_op *op)
{
	bool in_place = op->in.base == op->out.base;
	struct kc_buffer sent = in_place ? pack(group, &op->in, true) : op->in;

	for (int i = 0; in_place && i < group->size; i++)
		if (is_remote(group, i))
			kc_plan_copy(group, kc_block_at(&sent, i), kc_block_at(&op->in, i).base);
	move_blocks(group, KC_DO_RECV, &op->out);
	move_blocks(group, KC_DO_SEND, &sent);
	kc_plan_exchange(group, KC_ALL, KC_ALL, kc_blocks_from(&op->in, group->local.first),
			 kc_blocks_from(&op->out, group->local.first), KC_DEALS);
}

void kc_plan_across_nodes(struct kcomm_group *group, const struct kc_op *op)
{
	struct team team = { group, group->nodes, group->node, op->root, 0 };

	while (group->starts[team.root_node + 1] <= op->root)
		team.root_node++;
	switch (op->kind) {
	case KCOMM_BROADCAST:
		plan_broadcast(&team, op);
		break;
	case KCOMM_ALLGATHER:
		plan_allgather(&team, op);
		break;
	case KCOMM_GATHER:
		plan_gather(group, op);
		break;
	case KCOMM_SCATTER:
		plan_scatter(group, op);
		break;
	case KCOMM_ALLTOALL:
		plan_alltoall(group, op);
		break;
	default:
		plan_reduction(&team, op);
	}
	await_messages(&team);
}
