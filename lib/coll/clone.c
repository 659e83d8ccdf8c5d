// SPDX-License-Identifier: MIT
/* Makes another endpoint of a job, trading addresses over the first one's world. */
#include "boot/boot.h"
#include "coll/group.h"

struct clone_boot {
	struct kc_boot boot;
	struct kcomm_group *world;
};

static int gather_addresses(struct kc_boot *boot, const void *mine, void *all, size_t len)
{
	return kcomm_allgather(container_of(boot, struct clone_boot, boot)->world, mine, all, len);
}

int kcomm_clone(struct kcomm_ep *ep, const struct kcomm_attr *given, struct kcomm_ep **clone)
{
	struct kcomm_attr attr;
	struct clone_boot boot;
	int err = clone ? kc_enter_to_wait(ep) : kc_fail_null("clone");

	if (err)
		return err;
	err = kc_leave(ep, kc_attr_read(&attr, given));
	if (err)
		return err;
	boot = (struct clone_boot){ { .rank = ep->rank,
				      .size = ep->ranks,
				      .allgather = gather_addresses,
				      .attr = &attr },
				    kcomm_world(ep) };
	return boot.world ? kc_job_join(&boot.boot, &attr, ep->in_job, clone) : -ENOMEM;
}
