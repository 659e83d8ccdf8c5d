// SPDX-License-Identifier: MIT
/* Keeps a device's pinned memory for reuse, since pinning costs far more than a copy. */
#include "mem/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "util/log.h"

#define PINNED_MIN (16 * KC_KIB)
#define SPARE_MAX (256 * KC_MIB)

static int check_ops(const struct kcomm_device_ops *ops)
{
	if (ops->size != sizeof(*ops))
		return kc_fail(-EINVAL,
			       "ops.size is %zu; set it to sizeof(struct kcomm_device_ops)",
			       ops->size);
	if (!ops->kind || !*ops->kind || strlen(ops->kind) >= KC_KIND_LEN)
		return kc_fail(-EINVAL, "ops.kind must be a name of 1 to %d bytes",
			       KC_KIND_LEN - 1);
	if (!ops->copy_out || !ops->copy_in || !ops->mark || !ops->test || !ops->release)
		return kc_fail(-EINVAL, "ops needs copy_out, copy_in, mark, test and release");
	if (!ops->pin != !ops->unpin || !ops->share != !ops->copy_shared)
		return kc_fail(-EINVAL, "ops needs unpin with pin, and copy_shared with share");
	return 0;
}

int kc_device_create(const struct kcomm_device_ops *ops, void *context, struct kcomm_device **out)
{
	struct kcomm_device *device;
	int err = check_ops(ops);

	if (err)
		return err;
	device = calloc(1, sizeof(*device));
	if (!device)
		return kc_fail_errno("allocate a device");
	device->ops = *ops;
	device->ops.kind = memcpy(device->kind, ops->kind, strlen(ops->kind));
	device->context = context;
	for (size_t i = 0; i < KC_PINNED_CLASSES; i++)
		kc_list_init(&device->spare[i]);
	kc_list_init(&device->spare_by_age);
	kc_list_init(&device->pulling);
	kc_list_init(&device->settling);
	*out = device;
	return 0;
}

int kc_device_fail(struct kcomm_device *device, const char *what, int error)
{
	char *failure = device->news->failure;

	snprintf(failure, sizeof(device->news->failure), "the %s device cannot %s: %s",
		 device->kind, what,
		 device->ops.why ? device->ops.why(device->context) : strerror(-error));
	kc_log(KCOMM_LOG_INFO, "%s", failure);
	return -EIO;
}

int kc_device_test(struct kcomm_device *device, void *event)
{
	int result = device->ops.test(device->context, event);

	device->news->awaited |= !result;
	device->news->happened += !!result;
	return result < 0 ? kc_device_fail(device, "finish its work", result) : !!result;
}

/* ---- Pinned memory ---- */

static unsigned class_of(size_t len)
{
	return 64 - __builtin_clzll(kc_max(len, PINNED_MIN) - 1);
}

/* Lengths are rounded up so that they recur, but a block that is too large to keep is exact. */
static struct kc_pinned *pin_anew(struct kcomm_device *device, size_t len)
{
	struct kc_pinned *pinned = calloc(1, sizeof(*pinned));

	if (!pinned)
		return NULL;
	pinned->len = len > SPARE_MAX ? len : (size_t)1 << class_of(len);
	pinned->host =
		mmap(NULL, pinned->len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pinned->host == MAP_FAILED) {
		free(pinned);
		return NULL;
	}
	/* After a fork, a write here would move the page from under the device. */
	madvise(pinned->host, pinned->len, MADV_DONTFORK);
	pinned->is_pinned = device->ops.pin && !device->ops.pin(device->context, pinned->host,
								pinned->len, &pinned->handle);
	return pinned;
}

static void unpin(struct kcomm_device *device, struct kc_pinned *pinned)
{
	if (pinned->is_pinned)
		device->ops.unpin(device->context, pinned->host, pinned->handle);
	munmap(pinned->host, pinned->len);
	free(pinned);
}

static struct kc_pinned *take(struct kcomm_device *device, struct kc_pinned *pinned)
{
	kc_list_remove(&pinned->node);
	kc_list_remove(&pinned->by_age);
	device->spare_bytes -= pinned->len;
	return pinned;
}

static void trim(struct kcomm_device *device, size_t keep)
{
	struct kc_pinned *pinned;

	kc_list_for_each(pinned, &device->spare_by_age, by_age) {
		if (device->spare_bytes <= keep)
			return;
		unpin(device, take(device, pinned));
	}
}

struct kc_pinned *kc_pinned_get(struct kcomm_device *device, size_t len)
{
	struct kc_list *spare = &device->spare[class_of(len)];
	/* The newest, which is the likeliest to be in a cache. */
	struct kc_pinned *pinned =
		kc_list_empty(spare) ?
			pin_anew(device, len) :
			take(device, container_of(spare->prev, struct kc_pinned, node));

	device->lent_bytes += pinned ? pinned->len : 0;
	return pinned;
}

void kc_pinned_put(struct kcomm_device *device, struct kc_pinned *pinned)
{
	device->lent_bytes -= pinned->len;
	if (pinned->len > SPARE_MAX) {
		unpin(device, pinned);
		return;
	}
	trim(device, SPARE_MAX - pinned->len);
	kc_list_append(&device->spare[class_of(pinned->len)], &pinned->node);
	kc_list_append(&device->spare_by_age, &pinned->by_age);
	device->spare_bytes += pinned->len;
}

void kc_device_destroy(struct kcomm_device *device)
{
	trim(device, 0);
	if (device->ops.close)
		device->ops.close(device->context);
	free(device);
}
