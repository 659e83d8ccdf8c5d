// SPDX-License-Identifier: MIT
/* Queues a group's collectives and carries out their plans, in a call or from progress. */
#include <stdlib.h>

#include "coll/group.h"
#include "core/protocols.h"
#include "core/wait.h"

/* ---- One op ---- */

kc_inline int perform(struct kcomm_group *group, struct kc_action *action)
{
	switch (action->kind) {
	case KC_DO_MEET:
		return kc_meeting_run(group, &action->exchange);
	case KC_DO_EXCHANGE:
		return kc_exchange_run(group, &action->exchange);
	case KC_DO_OPEN:
		return kc_local_open(group);
	case KC_DO_COPY:
		memcpy(action->data.to.base, action->data.from[0], action->data.to.len);
		return 0;
	case KC_DO_FOLD:
		kc_fold(&group->op->reducer, action->data.to.base, action->data.from, 2,
			action->data.to.len);
		return 0;
	case KC_DO_WAIT:
		return kc_messages_wait(group);
	default:
		return kc_message_post(group, action);
	}
}

/* Returns 0 once the op is complete, KC_BLOCKED, or the error that has failed the group. */
kc_inline int proceed(struct kcomm_group *group)
{
	struct kc_plan *plan = &group->plan;
	int result = group->error;

	while (!result) {
		if (plan->next == plan->count) {
			if (!plan->offset)
				break;
			result = kc_plan_next(group);
			continue;
		}
		result = perform(group, &plan->actions[plan->next]);
		plan->next += !result;
		group->ep->events += !result;
	}
	return result;
}

kc_inline void begin(struct kcomm_group *group, struct kc_op *op)
{
	group->op = op;
	kc_group_count(group, op->signature);
	if (unlikely(group->claims))
		kc_group_check_claims(group);
	if (likely(!group->error))
		kc_plan_next(group);
}

kc_inline void end(struct kcomm_group *group)
{
	if (unlikely(group->op->spans || group->op->staging || group->plan.copy)) {
		kc_op_release(group->op);
		free(group->plan.copy);
		group->plan.copy = NULL;
	}
	group->plan.next = 0;
	group->op = NULL;
}

/* ---- The queue ---- */

static void finish(struct kcomm_group *group, int error)
{
	struct kc_op *op = group->op;
	struct kc_req *req = op->req;

	end(group);
	kc_list_remove(&op->node);
	if (op->allocated)
		free(op);
	if (error)
		req->status.peer = group->peers[group->culprit];
	kc_complete(group->ep, req, error);
}

static void advance_group(struct kcomm_group *group)
{
	struct kcomm_ep *ep = group->ep;

	while (!kc_list_empty(&group->queue)) {
		struct kc_op *op = kc_list_first(&group->queue, struct kc_op, node);
		int result;

		if (!group->op) {
			/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what is freed has left the list */
			if (unlikely(op->staging) && !kc_staging_fetch(group, op))
				return;
			begin(group, op);
		}
		result = proceed(group);
		kc_local_ring(&group->local);
		if (result == KC_BLOCKED)
			result = kc_group_watch(group);
		if (unlikely(result < 0))
			result = kc_messages_withdraw(group);
		if (result == KC_BLOCKED) {
			if (kc_is_on_node(group, group->awaited))
				kc_window_await(&group->local.window,
						group->awaited - group->local.first);
			return;
		}
		if (unlikely(op->staging) &&
		    (result = kc_staging_store(group, result)) == KC_BLOCKED)
			return;
		finish(group, result);
	}
	kc_window_disarm(&group->local.window);
	kc_list_remove(&group->busy);
	ep->upper.busy = !kc_list_empty(&kc_groups_of(ep)->busy);
	if (group->freed)
		kc_group_destroy(group);
}

static void enqueue(struct kcomm_group *group, struct kc_op *op)
{
	struct kcomm_ep *ep = group->ep;

	kc_list_append(&group->queue, &op->node);
	kc_list_include(&kc_groups_of(ep)->busy, &group->busy);
	ep->upper.busy = true;
	kc_chore(ep);
}

void kc_group_give_up(struct kcomm_group *group)
{
	kc_group_fail(group, -ECANCELED, group->rank);
	advance_group(group);
}

/* ---- What core calls ---- */

static void advance(struct kcomm_ep *ep)
{
	struct kcomm_group *group;

	ep->upper.due_ns = 0;
	kc_list_for_each(group, &kc_groups_of(ep)->busy, busy)
		advance_group(group);
}

static void arm(struct kcomm_ep *ep)
{
	struct kcomm_group *group;

	kc_list_for_each(group, &kc_groups_of(ep)->busy, busy)
		if (group->local.parts && kc_is_on_node(group, group->awaited))
			kc_window_arm(&group->local.window, group->awaited - group->local.first);
}

static void disarm(struct kcomm_ep *ep)
{
	struct kcomm_group *group;

	kc_list_for_each(group, &kc_groups_of(ep)->busy, busy)
		kc_window_disarm(&group->local.window);
}

static void describe(struct kcomm_ep *ep)
{
	struct kcomm_group *group;

	kc_list_for_each(group, &kc_groups_of(ep)->busy, busy)
		if (group->op)
			kc_status_await(ep, group->peers[group->awaited], group->op->in.len);
}

static bool is_queued(struct kcomm_group *group, const struct kc_req *req)
{
	struct kc_op *op;

	kc_list_for_each(op, &group->queue, node)
		if (op->req == req)
			return true;
	return false;
}

static bool cancel(struct kcomm_ep *ep, struct kc_req *req)
{
	struct kcomm_group *group;

	kc_list_for_each(group, &kc_groups_of(ep)->busy, busy) {
		if (is_queued(group, req)) {
			kc_group_give_up(group);
			return true;
		}
	}
	return false;
}

static void stop(struct kcomm_ep *ep)
{
	struct kcomm_group *group;

	kc_list_for_each(group, &kc_groups_of(ep)->busy, busy)
		kc_group_give_up(group);
}

const struct kc_upper_ops kc_coll_ops = {
	.advance = advance,
	.arm = arm,
	.disarm = disarm,
	.describe = describe,
	.notice = kc_on_notice,
	.cancel = cancel,
	.stop = stop,
	.release = kc_groups_release,
};

/* ---- The API ---- */

static int post(struct kcomm_group *group, const struct kcomm_coll *coll, struct kcomm_req *req)
{
	struct kcomm_op tells = { .opcode = KCOMM_OP_RECV,
				  .peer = KCOMM_NO_PEER,
				  .cq = coll->cq,
				  .handler = coll->handler,
				  .counter = coll->counter,
				  .context = coll->context };
	struct kc_op *op;
	int err = kc_check_op(group->ep, &tells, req);

	if (err)
		return err;
	op = malloc(sizeof(*op));
	err = op ? kc_op_make(op, group, coll) : kc_fail_errno("post a collective");
	if (!err) {
		err = kc_req_start(group->ep, &tells, req, &op->req);
		if (err)
			kc_op_release(op);
	}
	if (err) {
		free(op);
		return err;
	}
	op->allocated = true;
	enqueue(group, op);
	advance_group(group);
	return 0;
}

int kcomm_coll_post(struct kcomm_group *group, const struct kcomm_coll *coll, struct kcomm_req *req)
{
	struct kcomm_ep *ep = group ? group->ep : NULL;
	int err = group && coll ? kc_enter(ep) : kc_fail_null(group ? "coll" : "group");

	return err ? err : kc_leave(ep, post(group, coll, req));
}

static int queue_and_wait(struct kcomm_group *group, struct kc_op *op)
{
	struct kcomm_ep *ep = group->ep;
	struct kc_req req = { .state = KC_ENDING };

	op->req = &req;
	op->allocated = false;
	enqueue(group, op);
	/* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): the op is over by then */
	return kc_wait_posted(ep, &req);
}

int kc_coll_resume(struct kcomm_group *group, const struct kcomm_coll *coll)
{
	struct kc_exchange *step;
	struct kc_op op;
	int err = kc_op_make(&op, group, coll);

	if (err)
		return kc_group_fail_here(group, err);
	group->op = &op;
	kc_plan_next(group);
	step = &group->plan.actions[0].exchange;
	step->given = step->giving;
	step->giving = false;
	return queue_and_wait(group, &op);
}

int kc_coll_run(struct kcomm_group *group, const struct kcomm_coll *coll)
{
	struct kc_op op;
	int err;

	if (unlikely(coll->cq || coll->handler || coll->counter))
		return kc_fail(-EINVAL, "a collective with a cq, a handler or a counter is posted");
	err = kc_op_make(&op, group, coll);
	return err ? err : queue_and_wait(group, &op);
}

int kcomm_coll_run(struct kcomm_group *group, const struct kcomm_coll *coll)
{
	struct kcomm_ep *ep = group ? group->ep : NULL;
	int err = group && coll ? kc_enter_to_wait(ep) : kc_fail_null(group ? "coll" : "group");

	return err ? err : kc_leave(ep, kc_coll_run(group, coll));
}
