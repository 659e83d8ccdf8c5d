/* SPDX-License-Identifier: MIT */
/* A device: its kind's calls, and the pinned memory through which its bytes pass. */
#ifndef KC_MEM_DEVICE_H
#define KC_MEM_DEVICE_H

#include <kcomm.h>

#include "util/list.h"

#define KC_KIND_LEN 16
#define KC_PINNED_CLASSES 64

/* What an endpoint's devices tell it. */
struct kc_device_news {
	bool awaited; /* a test has found an event still to come, so somebody must test again */
	uint64_t happened; /* tests that have found one over */
	char failure[200]; /* the latest */
};

struct kc_pinned {
	char *host;
	size_t len;
	bool is_pinned;
	void *handle;
	struct kc_list node; /* among its class, while it is spare */
	struct kc_list by_age;
};

struct kcomm_device {
	struct kcomm_device_ops ops;
	void *context;
	char kind[KC_KIND_LEN];
	struct kcomm_ep *ep;
	struct kc_device_news *news;
	size_t users; /* pending operations */
	size_t lent_bytes; /* pinned memory that they hold */
	size_t spare_bytes;
	struct kc_list spare[KC_PINNED_CLASSES]; /* by the logarithm of their length */
	struct kc_list spare_by_age;

	/* Core's. */
	struct kc_list node;
	struct kc_list pulling; /* works that copy from a peer's device */
	struct kc_list settling; /* stages whose requests wait for nothing else */
};

/* Checks ops. On failure the context is still the caller's. */
int kc_device_create(const struct kcomm_device_ops *ops, void *context,
		     struct kcomm_device **device);
void kc_device_destroy(struct kcomm_device *device);
/* Notes why a call of its kind's has failed, and returns -EIO. */
kc_cold int kc_device_fail(struct kcomm_device *device, const char *what, int error);
/* 1 if the event has happened, 0 if not yet, or -EIO. */
int kc_device_test(struct kcomm_device *device, void *event);

/* At least len bytes, or NULL. */
struct kc_pinned *kc_pinned_get(struct kcomm_device *device, size_t len);
void kc_pinned_put(struct kcomm_device *device, struct kc_pinned *pinned);

#endif
