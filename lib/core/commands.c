// SPDX-License-Identifier: MIT
/* Matches the module's completions to batches, and finished batches to their works. */
#include "core/commands.h"

#include "core/protocols.h"
#include "host/grant.h"

static void reap(struct kcomm_ep *ep)
{
	struct kc_command_done done;

	while (kc_command_reap(ep->grants, &done)) {
		struct kc_batch *batch = done.context;

		batch->pending--;
		batch->value = done.value;
		if (!batch->error)
			batch->error = done.error;
	}
}

static void run_all(struct kcomm_ep *ep)
{
	kc_commands_finish(ep->grants);
	reap(ep);
}

void kc_batch_add(struct kcomm_ep *ep, struct kc_batch *batch, const struct kcdev_command *command)
{
	if (!kc_commands_room(ep->grants))
		reap(ep);
	if (!kc_commands_room(ep->grants))
		run_all(ep);
	*kc_command_next(ep->grants, batch) = *command;
	batch->pending++;
	ep->stats->commands++;
	ep->stats->command_bytes += command->len;
}

int kc_batch_finish(struct kcomm_ep *ep, struct kc_batch *batch)
{
	while (batch->pending)
		run_all(ep);
	return batch->error;
}

void kc_batch_hand_over(struct kcomm_ep *ep, struct kc_work *work)
{
	kc_commands_submit(ep->grants);
	kc_list_append(&ep->commanding, &work->in_line);
	kc_chore(ep);
}

void kc_batches_advance(struct kcomm_ep *ep)
{
	reap(ep);
	/* Commands complete in order, and so do these. */
	while (!kc_list_empty(&ep->commanding)) {
		struct kc_work *work = kc_list_first(&ep->commanding, struct kc_work, in_line);
		const struct kc_batch *batch = &work->rma.batch;

		if (batch->pending)
			return;
		ep->events++;
		kc_rma_done(ep, work, batch->error, batch->value);
	}
}

void kc_batches_settle(struct kcomm_ep *ep)
{
	while (!kc_list_empty(&ep->commanding)) {
		kc_commands_finish(ep->grants);
		kc_batches_advance(ep);
	}
}
