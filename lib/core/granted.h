/* SPDX-License-Identifier: MIT */
/* Access to a local peer's pinned memory, for an endpoint that has the module. */
#ifndef KC_CORE_GRANTED_H
#define KC_CORE_GRANTED_H

#include "core/ep.h"

/*
 * Starts an operation on rma->card. An error, or KC_INDIRECT, means that nothing was done. After 0 the
 * outcome is rma->batch's, which may have commands to run, and holds what an atomic found.
 */
int kc_granted_start(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_rma *rma,
		     struct kc_cursor *local);
/*
 * The whole of an operation on a plain buffer, if an attachment has all that it touches.
 * Returns its outcome, or KC_INDIRECT having done nothing.
 */
int kc_granted_try(struct kcomm_ep *ep, const struct kcdev_grant *grant,
		   const struct kc_access *access, void *buf);
/* 1 if the grant can be used now, 0 if not, or why it never can. */
int kc_granted_probe(struct kcomm_ep *ep, struct kc_peer *peer, const struct kcdev_grant *grant);
/* Reads len bytes at offset into the cursor, and advances it. If it fails, they may be junk. */
bool kc_granted_read(struct kcomm_ep *ep, struct kc_peer *peer, const struct kcdev_grant *grant,
		     uint64_t offset, struct kc_cursor *local, size_t len);

#endif
