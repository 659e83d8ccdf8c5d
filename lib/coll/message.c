// SPDX-License-Identifier: MIT
/*
 * A plan's messages. All of a group's have its id as their tag, so those between two ranks
 * match in order, and each carries its collective's signature as its data.
 */
#include "coll/group.h"
#include "core/protocols.h"

/* They need no credit, so this alone keeps a root from flooding a slow rank. */
#define UNANSWERED_MAX 32

static int fail_for(struct kcomm_group *group, int rank)
{
	const struct kc_member *member = &group->members[rank];

	if (member->error)
		return kc_group_fail(group, member->error, member->culprit);
	return kc_group_fail(group, -ECONNRESET, rank);
}

int kc_message_post(struct kcomm_group *group, struct kc_action *action)
{
	int rank = action->message.rank, err;
	struct kcomm_op op = { .opcode = KCOMM_OP_RECV,
			       .peer = group->peers[rank],
			       .channel = kc_is_on_node(group, rank) ? KC_PULLED_CHANNEL :
								       KCOMM_CHANNELS,
			       .tag = group->id,
			       .data = group->signature,
			       .buf = action->message.buffer.base,
			       .len = action->message.buffer.len };

	if (kc_member_removed(group, rank))
		return fail_for(group, rank);
	if (action->kind == KC_DO_SEND) {
		bool answered = ++group->members[rank].unanswered % UNANSWERED_MAX == 0;

		op.opcode = KCOMM_OP_SEND;
		op.flags = KCOMM_DATA | (answered ? KCOMM_SYNC : 0);
	}
	err = kc_post(group->ep, &op, &action->message.req);
	return err ? kc_group_fail_here(group, err) : 0;
}

static bool is_message(const struct kc_action *action)
{
	return action->kind == KC_DO_SEND || action->kind == KC_DO_RECV;
}

/* A message that is over. */
static int judge(struct kcomm_group *group, const struct kc_action *action)
{
	const struct kcomm_status *status = &action->message.req.status;
	int rank = action->message.rank;

	/* A member refuses its messages before it says whose fault that is: see kc_group_watch(). */
	if (status->error == KC_ABANDONED)
		return kc_await(group, rank);
	if (status->error == -ECONNRESET)
		return fail_for(group, rank);
	if (status->error && status->error != -EMSGSIZE)
		return kc_group_fail(group, status->error, group->rank);
	if (action->kind == KC_DO_SEND)
		return 0;
	if (status->len != action->message.buffer.len || status->data != group->signature)
		return kc_group_fail(group, -EPROTO, rank);
	group->members[rank].unanswered = 0;
	return 0;
}

int kc_messages_wait(struct kcomm_group *group)
{
	struct kc_plan *plan = &group->plan;

	for (; plan->settled < plan->next; plan->settled++) {
		const struct kc_action *action = &plan->actions[plan->settled];
		int err;

		if (!is_message(action))
			continue;
		if (!kcomm_done(&action->message.req))
			return kc_await(group, action->message.rank);
		err = judge(group, action);
		if (err)
			return err;
	}
	return 0;
}

struct kc_action *kc_messages_next(struct kc_plan *plan, size_t *index)
{
	for (*index = kc_max(*index, plan->settled); *index < plan->next;) {
		struct kc_action *action = &plan->actions[(*index)++];

		if (is_message(action))
			return action;
	}
	return NULL;
}

void kc_messages_refuse(struct kcomm_group *group)
{
	struct kc_action *action;
	size_t index = 0;

	while ((action = kc_messages_next(&group->plan, &index)))
		if (action->kind == KC_DO_RECV && !kcomm_done(&action->message.req))
			kc_abandon(group->ep, kc_req_of(&action->message.req));
}

int kc_messages_withdraw(struct kcomm_group *group)
{
	int result = group->error;
	struct kc_action *action;
	size_t index = 0;

	while ((action = kc_messages_next(&group->plan, &index))) {
		struct kcomm_req *req = &action->message.req;
		int rank = action->message.rank;

		if (kcomm_done(req))
			continue;
		/* A member that has yet to fail may be reading the buffer itself. */
		if (!group->members[rank].error && kc_may_be_fetched(kc_req_of(req)))
			kcomm_cancel(group->ep, req);
		else
			kc_abandon(group->ep, kc_req_of(req));
		if (!kcomm_done(req))
			result = kc_await(group, rank);
	}
	return result;
}
