/* SPDX-License-Identifier: MIT */
/* Joining through PMIx: what the library offers, and what it asks of its plug-in. */
#ifndef KC_BOOT_PMIX_H
#define KC_BOOT_PMIX_H

#include "boot/pmi.h"

enum kc_pmi_offer kc_pmix_offer(void);
/* Tells the programs that this one starts that PMIX_RANK, if it is set, is not theirs. */
int kc_pmix_take_offer(void);
int kc_pmix_open(struct kc_boot *boot);

/* One call at a time, from the process that connected. Only leave() may follow a failure. */
struct kc_pmix_plugin {
	int (*connect)(int *rank, int *size);
	int (*allgather)(const void *mine, void *all, size_t len, int64_t timeout_ns);
	void (*leave)(void);
};

#endif
