/* SPDX-License-Identifier: MIT */
/* What the kernel module says of itself. With no module, every list is empty. */
#ifndef KCOMMCTL_MODULE_H
#define KCOMMCTL_MODULE_H

#include <kcomm_uapi.h>

#include "endpoints.h"

#define SYSFS_TEXT_LEN 4097

/* The entries of "contexts" or "regions" that the options select, ascending, then 0. Free it. */
uint64_t *module_list(const char *folder, const struct options *options,
		      const struct endpoints *endpoints);
/* One of an entry's files, less its last newline. "" or 0 if the entry has vanished. */
char *module_text(const char *folder, uint64_t entry, const char *file, char text[SYSFS_TEXT_LEN]);
uint64_t module_number(const char *folder, uint64_t entry, const char *file);

/* Opens the device, checks its version and fills query. A negative errno on failure. */
int module_open(struct kcdev_query *query);
/* Why a process has no context, from that errno or a status page's. */
const char *module_trouble(int error);
const char *module_limit_name(uint32_t limit);

#endif
