// SPDX-License-Identifier: MIT
/* The parts of a plan: its actions and the memory that they use. */
#include <stdlib.h>

#include "coll/group.h"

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

int kc_plan_next(struct kcomm_group *group)
{
	struct kc_plan *plan = &group->plan;

	plan->count = plan->next = plan->settled = 0;
	if (unlikely(!group->local.parts) && group->local.window.count > 1) {
		kc_plan_add(plan, KC_DO_OPEN);
		kc_plan_add(plan, KC_DO_MEET)->exchange = (struct kc_exchange){ 0 };
	}
	if (group->nodes == 1)
		kc_plan_on_node(group, group->op);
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
