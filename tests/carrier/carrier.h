/* SPDX-License-Identifier: MIT */
/* These cases run with KCOMM_TRANSPORTS set to ofi or ucx: see ofi.sh and ucx.sh. */
#ifndef CARRIER_H
#define CARRIER_H

#include <sched.h>
#include <stdio.h>

#include "../net/topology.h"

/* The counter with that name after the transport's. */
static inline uint64_t carried(const char *what)
{
	char name[64];

	snprintf(name, sizeof(name), "%s_%s", fabric(), what);
	return counted(name);
}

/* Two nodes and wire1. The libraries look in /sys, and pass over an interface with no carrier. */
static inline void wire_two_nodes(void)
{
	make_nodes(2);
	lay_wire(1, 0, 1);
	OK(unshare(CLONE_NEWNS));
	shell("mount --make-rprivate / && mount -t sysfs none /sys && "
	      "until ip link show wire1 | grep -q 'state UP'; do sleep 0.01; done");
}

/* strict.c: from now on libfabric's provider has these mr_mode bits, and no descriptor. */
void be_strict(int mr_mode);
/* Regions that are registered with it. */
extern unsigned strict_regions;

#endif
