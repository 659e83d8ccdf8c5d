// SPDX-License-Identifier: MIT
/* The algorithms for the members of a group that share a node. */
#include "coll/meeting.h"

#define REDUCE_SHARED_MIN (256 * KC_KIB) /* as KC_SHARED_MIN, for one member's bytes */
#define PART_LEN (256 * KC_KIB) /* stays in the cache between its two exchanges */

static void add_exchange(struct kcomm_group *group, struct kc_range from, int to,
			 struct kc_buffer in, struct kc_buffer out, unsigned how)
{
	const struct kc_local *local = &group->local;
	const struct kc_reducer *reducer = &group->op->reducer;
	size_t piece_len = how & KC_DEALS ? local->share_len : local->slot_len;

	if (local->window.count == 1) {
		kc_plan_copy(group, kc_block_at(&out, 0), kc_block_at(&in, 0).base);
		return;
	}
	kc_plan_add(&group->plan, how & KC_MEETS ? KC_DO_MEET : KC_DO_EXCHANGE)->exchange =
		(struct kc_exchange){
			.reducer = reducer,
			.in = in,
			.out = out,
			.how = how,
			.givers = { from.first - local->first, from.end - local->first },
			.giving = kc_range_has(from, group->rank) && to != group->rank,
			.taking = to == KC_ALL || to == group->rank,
			.piece_len = how & KC_FOLDS && reducer->combine ?
					     piece_len - piece_len % reducer->width :
					     piece_len,
		};
}

void kc_plan_exchange(struct kcomm_group *group, int from, int to, struct kc_buffer in,
		      struct kc_buffer out, unsigned how)
{
	add_exchange(group,
		     from == KC_ALL ? kc_node_ranks(group) : (struct kc_range){ from, from + 1 },
		     to, in, out, how);
}

/* to may be KC_ALL. */
static void plan_shared_reduce(struct kcomm_group *group, struct kc_range from, int to,
			       struct kc_buffer in, char *out)
{
	const struct kc_window *window = &group->local.window;
	struct kc_buffer terms = kc_plan_cut(group, in, window->count), sums = terms, part;

	sums.base = out;
	part = kc_block_at(&sums, window->self);
	if (to != KC_ALL && to != group->rank)
		part.base = kc_plan_scratch(group, 1);
	add_exchange(group, from, KC_ALL, terms, part, KC_DEALS | KC_FOLDS);
	kc_plan_exchange(group, KC_ALL, to, part, sums, 0);
}

void kc_plan_node_reduce(struct kcomm_group *group, struct kc_range from, int to,
			 struct kc_buffer in, char *out)
{
	size_t members = from.end - from.first;

	/* Between two, as many bytes would cross either way. */
	if (members > 2 &&
	    (to == KC_ALL ? in.len * members >= KC_SHARED_MIN : in.len >= REDUCE_SHARED_MIN))
		plan_shared_reduce(group, from, to, in, out);
	else
		add_exchange(group, from, to, in, kc_buffer_of(out, in.len), KC_FOLDS);
}

/*
 * The root alone would have to copy every block into the window, so if they are long and many,
 * the others read them out of its memory. Their lengths still go through the window, which
 * catches a disagreement.
 */
void kc_plan_node_scatter(struct kcomm_group *group, const struct kc_op *op)
{
	struct kc_range ranks = kc_node_ranks(group);
	bool skips = group->local.window.count > 4, at_root = group->rank == op->root;

	for (int rank = ranks.first; skips && at_root && rank < ranks.end; rank++)
		if (rank != op->root && kc_block_at(&op->in, rank).len >= KC_PULLED_MIN)
			kc_plan_message(group, KC_DO_SEND, rank, kc_block_at(&op->in, rank));
	kc_plan_exchange(group, op->root, KC_ALL, kc_blocks_from(&op->in, ranks.first), op->out,
			 KC_DEALS | (skips ? KC_SKIPS : 0));
	if (!skips || op->out.len < KC_PULLED_MIN)
		return;
	if (at_root)
		kc_plan_copy(group, op->out, kc_block_at(&op->in, op->root).base);
	else
		kc_plan_message(group, KC_DO_RECV, op->root, op->out);
}

static void plan_reduction(struct kcomm_group *group, const struct kc_op *op, int to)
{
	size_t most = group->size > 2 ? group->size * PART_LEN : SIZE_MAX;
	struct kc_span segment = kc_plan_segment(group, op->in.len, most);

	kc_plan_node_reduce(group, kc_node_ranks(group), to,
			    kc_buffer_of(kc_at(op->in.base, segment.offset), segment.len),
			    kc_at(op->out.base, segment.offset));
}

/* Every kind is one exchange, unless it is a long reduction or scatter. */
void kc_plan_on_node(struct kcomm_group *group, const struct kc_op *op)
{
	const struct kc_shape *shape = &kc_shapes[op->kind];
	int from = shape->in & KC_AT_ROOT ? op->root : KC_ALL;
	int to = shape->out & KC_AT_ROOT ? op->root : KC_ALL;
	unsigned how = (shape->in & KC_BLOCKS ? KC_DEALS : 0) | (shape->reduces ? KC_FOLDS : 0) |
		       (kc_is_meeting(op->kind, op->out.len) ? KC_MEETS : 0);

	if (how == KC_FOLDS) {
		plan_reduction(group, op, to);
	} else if (op->kind == KCOMM_SCATTER && op->in.len >= KC_PULLED_MIN) {
		kc_plan_node_scatter(group, op);
		kc_plan_add(&group->plan, KC_DO_WAIT);
	} else {
		kc_plan_exchange(group, from, to, op->in, op->out, how);
	}
}
