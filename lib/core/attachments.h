/* SPDX-License-Identifier: MIT */
/* The peers' pinned regions that an endpoint keeps mapped. */
#ifndef KC_CORE_ATTACHMENTS_H
#define KC_CORE_ATTACHMENTS_H

#include "core/ep.h"
#include "host/grant.h"

/* The attachment, perhaps stale, or NULL. Like the next, it lasts until the next call here. */
const struct kc_attachment *kc_attachment_find(struct kcomm_ep *ep,
					       const struct kcdev_grant *grant);
/*
 * Gives a valid attachment, or fails as kc_hold_check() does. It is NULL if none could be made,
 * and on a grant's first use unless at_once: one command costs less than a mapping.
 */
int kc_attachment_get(struct kcomm_ep *ep, struct kc_peer *peer, const struct kcdev_grant *grant,
		      bool at_once, const struct kc_attachment **attachment);
/* Those of one peer; or with NULL, all and their table. */
void kc_attachments_drop(struct kcomm_ep *ep, const struct kc_peer *peer);

#endif
