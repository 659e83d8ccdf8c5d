/* SPDX-License-Identifier: MIT */
/* An endpoint on the library's kernel host, which records its upcalls. */
#ifndef KC_TESTS_VM_SIDE_H
#define KC_TESTS_VM_SIDE_H

#include "host/host.h"
#include "support.h"

struct side {
	struct kc_host *host;
	const struct kc_host_ops *ops;
	struct kc_host_name name;
	struct kc_stats stats;
	struct kc_link *accepted, *readable; /* the latest of each */
	unsigned accepts, readables;
	void (*on_readable)(struct side *side, struct kc_link *link);
};

void open_side(struct side *side);

#endif
