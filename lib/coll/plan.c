// SPDX-License-Identifier: MIT
/* The parts of a plan, and the algorithms for a group on one node. */
#include <stdlib.h>

#include "coll/meeting.h"

#define REDUCE_SHARED_MIN (256 * KC_KIB) /* as KC_SHARED_MIN, for one member's bytes */
#define PART_LEN (256 * KC_KIB) /* stays in the cache between its two exchanges */

static kc_noinline struct kc_action *grow(struct kc_plan *plan)
{
	size_t size = kc_max(2 * plan->size, 4);
	struct kc_action *actions = reallocarray(plan->actions, size, sizeof(*actions));

	plan->short_of_memory |= !actions;
	if (!actions)
		return &plan->spare;
	plan->actions = actions;
	plan->size = size;
	return &actions[plan->count++];
}

struct kc_action *kc_plan_add(struct kc_plan *plan, enum kc_action_kind kind)
{
	struct kc_action *action =
		likely(plan->count < plan->size) ? &plan->actions[plan->count++] : grow(plan);

	action->kind = kind;
	return action;
}

void kc_plan_copy(struct kcomm_group *group, struct kc_buffer to, const char *from)
{
	struct kc_action *action;

	if (to.base == from || !to.len)
		return;
	action = kc_plan_add(&group->plan, KC_DO_COPY);
	action->data.to = to;
	action->data.from[0] = from;
}

void kc_plan_fold(struct kcomm_group *group, struct kc_buffer to, const char *lower,
		  const char *upper)
{
	struct kc_action *action;

	if (!to.len)
		return;
	action = kc_plan_add(&group->plan, KC_DO_FOLD);
	action->data.to = to;
	action->data.from[0] = lower;
	action->data.from[1] = upper;
}

void kc_plan_message(struct kcomm_group *group, enum kc_action_kind kind, int rank,
		     struct kc_buffer buffer)
{
	struct kc_action *action = kc_plan_add(&group->plan, kind);

	action->message.buffer = buffer;
	action->message.rank = rank;
}

char *kc_plan_scratch(struct kcomm_group *group, int which)
{
	struct kc_plan *plan = &group->plan;

	if (which >= plan->scratches) {
		char **scratch = reallocarray(plan->scratch, which + 1, sizeof(*scratch));

		plan->short_of_memory |= !scratch;
		if (!scratch)
			return NULL;
		plan->scratch = scratch;
		while (plan->scratches <= which)
			scratch[plan->scratches++] = NULL;
	}
	if (!plan->scratch[which])
		plan->scratch[which] = aligned_alloc(KC_LINE, KC_SEGMENT_LEN);
	plan->short_of_memory |= !plan->scratch[which];
	return plan->scratch[which];
}

char *kc_plan_allocate_copy(struct kcomm_group *group, size_t len)
{
	group->plan.copy = malloc(kc_max(len, 1));
	group->plan.short_of_memory |= !group->plan.copy;
	return group->plan.copy;
}

struct kc_span *kc_plan_spans(struct kcomm_group *group)
{
	struct kc_plan *plan = &group->plan;

	if (!plan->spans)
		plan->spans = calloc(group->size, sizeof(*plan->spans));
	plan->short_of_memory |= !plan->spans;
	return plan->spans;
}

struct kc_buffer kc_plan_cut(struct kcomm_group *group, struct kc_buffer whole, int blocks)
{
	size_t width = group->op->reducer.width;
	size_t unit = KC_LINE % width ? width : KC_LINE;
	size_t len = (whole.len + blocks * unit - 1) / (blocks * unit) * unit;
	struct kc_span *spans = len * blocks == whole.len ? NULL : kc_plan_spans(group);

	for (int i = 0; spans && i < blocks; i++) {
		spans[i].offset = kc_min(i * len, whole.len);
		spans[i].len = kc_min(len, whole.len - spans[i].offset);
	}
	return (struct kc_buffer){ whole.base, len, spans };
}

struct kc_span kc_plan_segment(struct kcomm_group *group, size_t total, size_t most)
{
	struct kc_span segment = { group->plan.offset, total - group->plan.offset };

	group->plan.offset = 0;
	if (segment.len > most) {
		segment.len = most - most % group->op->reducer.width;
		group->plan.offset = segment.offset + segment.len;
	}
	return segment;
}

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
 * the others read them out of its memory. Their lengths still go through the window, which catches a disagreement.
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
			    kc_buffer_of(op->in.base + segment.offset, segment.len),
			    op->out.base + segment.offset);
}

/* Every kind is one exchange, unless it is a long reduction or scatter. */
static void plan_on_node(struct kcomm_group *group, const struct kc_op *op)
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

int kc_plan_next(struct kcomm_group *group)
{
	struct kc_plan *plan = &group->plan;

	plan->count = plan->next = plan->settled = 0;
	if (unlikely(!group->local.parts) && group->local.window.count > 1) {
		kc_plan_add(plan, KC_DO_OPEN);
		kc_plan_add(plan, KC_DO_MEET)->exchange = (struct kc_exchange){ 0 };
	}
	if (group->nodes == 1)
		plan_on_node(group, group->op);
	else
		kc_plan_across_nodes(group, group->op);
	if (likely(!plan->short_of_memory))
		return 0;
	return kc_group_fail_here(group, kc_fail(-ENOMEM, "out of memory for a collective"));
}

void kc_plan_release(struct kc_plan *plan)
{
	free(plan->actions);
	for (int i = 0; i < plan->scratches; i++)
		free(plan->scratch[i]);
	free(plan->scratch);
	free(plan->copy);
	free(plan->spans);
}
