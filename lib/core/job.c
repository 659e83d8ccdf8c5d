// SPDX-License-Identifier: MIT
/* Endpoints whose peers are the ranks of a job. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "boot/boot.h"
#include "core/address.h"
#include "core/credit.h"
#include "core/network.h"

#define OWN_DESCRIPTORS 16
/* At worst: TCP and a library's own connection, each dialled from both ends at once. */
#define PEER_DESCRIPTORS 4

/* Ranks on other nodes do not count, since most jobs call on few of them. */
static int check_descriptors(const struct kcomm_ep *ep, int ranks)
{
	/* Descriptors are handed out lowest first, so those below ours are taken. */
	size_t needed = ep->status_fd + OWN_DESCRIPTORS + 2 * (size_t)ranks;
	struct rlimit limit;

	if (ep->address.name.context || getrlimit(RLIMIT_NOFILE, &limit) ||
	    needed <= limit.rlim_cur)
		return 0;
	return kc_fail(
		-EMFILE,
		"%d ranks on a node need %zu descriptors each, and the limit is %lu; raise it (ulimit -n %zu)",
		ranks, needed, limit.rlim_cur, needed);
}

/* A rank that has failed takes part all the same, with no address, so that none waits for it. */
static int exchange(struct kc_boot *boot, struct kcomm_ep *ep, struct kc_address *all, int err)
{
	struct kc_address none = { 0 };
	char cause[512];

	if (err) {
		snprintf(cause, sizeof(cause), "%s", kcomm_last_error());
		boot->allgather(boot, &none, all, sizeof(none));
		return kc_fail(err, "%s", cause);
	}
	err = boot->allgather(boot, &ep->address, all, sizeof(none));
	for (int rank = 0; rank < boot->size && !err; rank++) {
		if (!all[rank].magic) {
			kc_boot_rank_lost(rank);
			return kc_fail(-ECONNRESET, "rank %d could not open its endpoint", rank);
		}
		err = kc_address_check(&all[rank]);
		if (err)
			kc_set_error("rank %d: %s", rank, kcomm_last_error());
	}
	return err;
}

/* Only once the ranks know that they are apart do they listen, and exchange addresses again. */
static int spread_out(struct kc_boot *boot, struct kcomm_ep *ep, struct kc_address *all)
{
	enum kc_audience audience = KC_THIS_NODE;
	int local = 0, err;

	for (int rank = 0; rank < boot->size; rank++) {
		local += kc_address_node(&all[rank]) == kc_address_node(&ep->address);
		if (!kc_same_node(&all[rank], &ep->address))
			audience = KC_ANY_NODE;
	}
	err = check_descriptors(ep, local);
	if (local == boot->size)
		return err;
	return exchange(boot, ep, all, err ? err : kc_network_open(ep, audience));
}

int kc_job_join(struct kc_boot *boot, const struct kcomm_attr *attr, bool in_job,
		struct kcomm_ep **out)
{
	struct kc_address *all = calloc(boot->size, sizeof(*all));
	struct kcomm_ep *ep = NULL;
	int err;

	if (!all)
		return kc_fail_errno("allocate the ranks' addresses");
	kc_expect_descriptors(OWN_DESCRIPTORS + PEER_DESCRIPTORS * (size_t)boot->size);
	err = kc_ep_create(attr, &ep);
	if (!err)
		kc_credit_narrow(ep, boot->size);
	err = exchange(boot, ep, all, err);
	if (!err) {
		ep->in_job = in_job;
		err = spread_out(boot, ep, all);
	}
	if (!err)
		err = kc_ep_start(ep, all, boot->rank, boot->size);
	free(all);
	if (!err)
		*out = ep;
	else if (ep)
		kc_ep_destroy(ep);
	return err;
}

int kcomm_init(const struct kcomm_attr *given, struct kcomm_ep **ep)
{
	struct kcomm_attr attr;
	struct kc_boot boot;
	int err = ep ? kc_attr_read(&attr, given) : kc_fail_null("ep");

	if (!err)
		err = kc_boot_open(&boot, &attr);
	return err ? err : kc_job_join(&boot, &attr, true, ep);
}
