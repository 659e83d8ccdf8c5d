/* SPDX-License-Identifier: MIT */
/* The PMI-1 client. */
#ifndef KC_BOOT_PMI_H
#define KC_BOOT_PMI_H

#include <sys/types.h>

#include "boot/boot.h"

enum kc_pmi_offer {
	KC_PMI_ABSENT,
	KC_PMI_OURS,
	KC_PMI_INHERITED, /* the variables were meant for the rank that started this process */
};

/* What a launcher's variable offers. owner is the process that has taken it up, or 0. */
enum kc_pmi_offer kc_pmi_offer_of(const char *variable, pid_t owner);
enum kc_pmi_offer kc_pmi_offer(void);
int kc_pmi_open(struct kc_boot *boot);

#endif
