/* SPDX-License-Identifier: MIT */
/* Start-up: a rank's place in its job, and one exchange of addresses. */
#ifndef KC_BOOT_BOOT_H
#define KC_BOOT_BOOT_H

#include <kcomm.h>

struct kc_boot {
	int rank;
	int size;
	/* Gathers len bytes from every rank, in rank order. Fails, never hangs, if one is lost. */
	int (*allgather)(struct kc_boot *boot, const void *mine, void *all, size_t len);
	const struct kcomm_attr *attr;
	int64_t timeout_ns; /* for an exchange under a launcher that may hide a rank's loss */
};

#define kc_boot_fail_timeout(timeout_ns)                                                                                   \
	kc_fail(-ECONNRESET,                                                                                               \
		"not every rank called kcomm_init() within KCOMM_JOIN_TIMEOUT (%g s): one has exited, or else raise that", \
		(double)(timeout_ns) / 1e9)

/*
 * Uses attr's allgather, else the launcher's protocol, else makes a job of one rank.
 * A process may do this many times, in the same order on every rank, and holds nothing
 * between times that needs closing. attr is not NULL, and outlives boot.
 */
int kc_boot_open(struct kc_boot *boot, const struct kcomm_attr *attr);

/*
 * Call when a rank dies, or its leaving fails an operation. It lets kcomm-run report that
 * rank's failure rather than this one's. From any thread; it never blocks.
 */
void kc_boot_rank_lost(int rank);

#endif
