// SPDX-License-Identifier: MIT
/* The algorithms that move blocks among the nodes of a group. */
#include "coll/team.h"

static int node_after(const struct kc_team *team, int node, int steps)
{
	return (node + steps + team->count) % team->count;
}

/* ---- Broadcast ---- */

static void down_tree(const struct kc_team *team, struct kc_buffer data)
{
	int place = node_after(team, team->self, -team->root_node), reach = 1;

	while (reach < team->count && !(place & reach))
		reach *= 2;
	if (place) {
		kc_team_receive(team, node_after(team, team->self, -reach), data);
		kc_team_wait(team);
	}
	for (reach /= 2; reach; reach /= 2)
		if (place + reach < team->count)
			kc_team_send(team, node_after(team, team->self, reach), data);
}

/* For bandwidth: the root deals out parts, and the others pass them round a ring. */
static void deal_and_circle(const struct kc_team *team, struct kc_buffer data)
{
	int others = team->count - 1, place = node_after(team, team->self, -team->root_node) - 1;
	struct kc_buffer parts = kc_plan_cut(team->group, data, others);

	if (place < 0) {
		for (int i = 0; i < others; i++)
			kc_team_send(team, node_after(team, team->self, i + 1),
				     kc_block_at(&parts, i));
		return;
	}
	kc_team_receive(team, team->root_node, kc_block_at(&parts, place));
	kc_team_wait(team);
	for (int step = 0; step < others - 1; step++) {
		kc_team_receive(team, node_after(team, team->self, place ? -1 : -2),
				kc_block_at(&parts, (place - step - 1 + others) % others));
		kc_team_send(team, node_after(team, team->self, place < others - 1 ? 1 : 2),
			     kc_block_at(&parts, (place - step + others) % others));
		kc_team_wait(team);
	}
}

static void plan_broadcast(const struct kc_team *team, const struct kc_op *op)
{
	struct kc_buffer data = team->group->rank == op->root ? op->in : op->out;

	if (kc_leads(team) && kc_suits_tree(team, data.len))
		down_tree(team, data);
	else if (kc_leads(team))
		deal_and_circle(team, data);
	kc_team_spread(team, data.base, op->out);
}

/* ---- Allgather ---- */

/* The blocks of count nodes from first on, which may wrap round. */
static void move_nodes(const struct kc_team *team, enum kc_action_kind kind, int other,
		       const struct kc_buffer *all, int first, int count)
{
	const int *starts = team->group->starts;

	for (int run; count; count -= run, first = 0) {
		run = (int)kc_min(count, team->count - first);
		kc_plan_message(team->group, kind, kc_leader(team, other),
				kc_blocks_between(all, starts[first], starts[first + run]));
	}
}

/* For latency, what a leader holds doubles at each step. For bandwidth it goes round a ring. */
static void gather_nodes(const struct kc_team *team, const struct kc_buffer *all, bool ring)
{
	for (int held = 1, count; held < team->count; held += count) {
		int distance = ring ? 1 : held;

		count = (int)kc_min(distance, team->count - held);
		move_nodes(team, KC_DO_RECV, node_after(team, team->self, distance), all,
			   node_after(team, team->self, held), count);
		move_nodes(team, KC_DO_SEND, node_after(team, team->self, -distance), all,
			   node_after(team, team->self, held - distance), count);
		kc_team_wait(team);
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

static void plan_allgather(const struct kc_team *team, const struct kc_op *op)
{
	struct kcomm_group *group = team->group;
	struct kc_buffer all = pack(group, &op->out, false);
	struct kc_buffer whole = kc_blocks_between(&all, 0, group->size);

	kc_plan_exchange(group, KC_ALL, kc_leader(team, team->self), op->in,
			 kc_blocks_from(&all, group->local.first), 0);
	if (kc_leads(team))
		gather_nodes(team, &all, whole.len >= team->count * KC_LONG_LEN);
	kc_team_spread(team, whole.base, whole);
	for (int i = 0; all.base != op->out.base && i < group->size; i++)
		kc_plan_copy(group, kc_block_at(&op->out, i), kc_block_at(&all, i).base);
}

/* ---- Blocks that have one reader go straight to it ---- */

static void move_blocks(struct kcomm_group *group, enum kc_action_kind kind,
			const struct kc_buffer *blocks)
{
	/* Each rank starts with another, so that they do not all fall on one. */
	for (int i = 1; i < group->size; i++) {
		int rank = (group->rank + i) % group->size;

		if (!kc_is_on_node(group, rank))
			kc_plan_message(group, kind, rank, kc_block_at(blocks, rank));
	}
}

static void plan_gather(struct kcomm_group *group, const struct kc_op *op)
{
	if (group->rank == op->root)
		move_blocks(group, KC_DO_RECV, &op->out);
	if (kc_is_on_node(group, op->root))
		kc_plan_exchange(group, KC_ALL, op->root, op->in,
				 kc_blocks_from(&op->out, group->local.first), 0);
	else
		kc_plan_message(group, KC_DO_SEND, op->root, op->in);
}

static void plan_scatter(struct kcomm_group *group, const struct kc_op *op)
{
	if (group->rank == op->root)
		move_blocks(group, KC_DO_SEND, &op->in);
	if (kc_is_on_node(group, op->root))
		kc_plan_node_scatter(group, op);
	else
		kc_plan_message(group, KC_DO_RECV, op->root, op->out);
}

static void plan_alltoall(struct kcomm_group *group, const struct kc_op *op)
{
	bool in_place = op->in.base == op->out.base;
	struct kc_buffer sent = in_place ? pack(group, &op->in, true) : op->in;

	for (int i = 0; in_place && i < group->size; i++)
		if (!kc_is_on_node(group, i))
			kc_plan_copy(group, kc_block_at(&sent, i), kc_block_at(&op->in, i).base);
	move_blocks(group, KC_DO_RECV, &op->out);
	move_blocks(group, KC_DO_SEND, &sent);
	kc_plan_exchange(group, KC_ALL, KC_ALL, kc_blocks_from(&op->in, group->local.first),
			 kc_blocks_from(&op->out, group->local.first), KC_DEALS);
}

void kc_plan_across_nodes(struct kcomm_group *group, const struct kc_op *op)
{
	struct kc_team team = { group, group->nodes, group->node, op->root, 0 };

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
		kc_team_reduce(&team, op);
	}
	kc_team_wait(&team);
}
