/* SPDX-License-Identifier: MIT */
/* Batches of commands for the module: one for each operation, awaited at once or by its work. */
#ifndef KC_CORE_COMMANDS_H
#define KC_CORE_COMMANDS_H

#include "core/ep.h"

/* The batch stays where it is until it has finished. */
void kc_batch_add(struct kcomm_ep *ep, struct kc_batch *batch, const struct kcdev_command *command);
/* Runs what is left of it, in at most one ioctl, and returns its error. Completes no work. */
int kc_batch_finish(struct kcomm_ep *ep, struct kc_batch *batch);

/* Leaves a one-sided work's batch to the poller. The work is in no line. */
void kc_batch_hand_over(struct kcomm_ep *ep, struct kc_work *work);
/* Completes the works whose batches the poller has finished. No system call. */
void kc_batches_advance(struct kcomm_ep *ep);
/* Completes them all. Nothing would wake a sleeper for them. */
void kc_batches_settle(struct kcomm_ep *ep);

#endif
