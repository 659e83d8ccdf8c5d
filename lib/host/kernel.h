/* SPDX-License-Identifier: MIT */
/* A context on /dev/kcomm, as kernel.c and grant.c share it. */
#ifndef KC_HOST_KERNEL_H
#define KC_HOST_KERNEL_H

#include <kcomm_uapi.h>
#include <sys/ioctl.h>

#include "host/host.h"

struct kc_kernel {
	struct kc_host host; /* its fd is the context */
	struct kc_host_config config;
	const struct kcdev_status *status;
	struct kc_kernel_link **links; /* by number */
	size_t link_slots;
};

static inline struct kc_kernel *kc_kernel_of(struct kc_host *host)
{
	return container_of(host, struct kc_kernel, host);
}

/* A counted ioctl. Returns its value, or a negative errno that is in errno as well. */
static inline int kc_kernel_call(struct kc_kernel *kernel, unsigned long request, void *args)
{
	int ret = ioctl(kernel->host.fd, request, args);

	kernel->config.stats->module_calls++;
	return ret < 0 ? -errno : ret;
}

/* Returns NULL with errno set if it fails. A forked child does not inherit the mapping. */
void *kc_kernel_map(struct kc_kernel *kernel, uint64_t offset, size_t len, bool writable);

#endif
