/* SPDX-License-Identifier: MIT */
/* Finds, without loading libfabric, the adapters that only it drives well. */
#ifndef KC_TRANSPORT_FABRICS_H
#define KC_TRANSPORT_FABRICS_H

#include <glob.h>

#include "util/base.h"

/* The providers for this machine's Slingshot, EFA or Omni-Path adapter, best first; or NULL. */
static inline const char *kc_fabric_providers(void)
{
	static const char *const fabrics[][2] = {
		{ "/sys/class/cxi/cxi*", "cxi" },
		{ "/sys/bus/pci/drivers/efa/*:*", "efa" },
		{ "/sys/bus/pci/drivers/hfi1/*:*", "opx,psm2" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fabrics); i++) {
		glob_t found;

		if (!glob(fabrics[i][0], GLOB_NOSORT, NULL, &found)) {
			globfree(&found);
			return fabrics[i][1];
		}
	}
	return NULL;
}

#endif
