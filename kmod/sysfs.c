// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Counters, and the files that show them and describe contexts and regions. */
#include <linux/cred.h>
#include <linux/device.h>
#include <linux/percpu.h>

#include "internal.h"

struct kobject *kcomm_contexts_dir, *kcomm_regions_dir;

struct kcomm_totals {
	long counters[KCOMM_COUNTERS];
};

static DEFINE_PER_CPU(struct kcomm_totals, totals);

void kcomm_count(struct kcomm_context *context, enum kcomm_counter counter, long change)
{
	atomic_long_add(change, &context->counters[counter]);
	this_cpu_add(totals.counters[counter], change);
}

/* ---- The device ---- */

struct total_attribute {
	struct device_attribute file;
	enum kcomm_counter counter;
};

static ssize_t total_show(struct device *device, struct device_attribute *file, char *buf)
{
	enum kcomm_counter counter = container_of(file, struct total_attribute, file)->counter;
	long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(&totals, cpu)->counters[counter]);
	return sysfs_emit(buf, "%ld\n", max(sum, 0L));
}

#define TOTAL(name, counter) \
	(&(&(struct total_attribute){ __ATTR(name, 0444, total_show, NULL), counter })->file.attr)

static struct attribute *total_attrs[] = {
	TOTAL(contexts, KCOMM_CONTEXTS),
	TOTAL(links, KCOMM_LINKS),
	TOTAL(notes, KCOMM_NOTES),
	TOTAL(queues, KCOMM_QUEUES),
	TOTAL(queue_bytes, KCOMM_QUEUE_BYTES),
	TOTAL(queue_resident_bytes, KCOMM_QUEUE_RESIDENT_BYTES),
	TOTAL(regions, KCOMM_REGIONS),
	TOTAL(pinned_bytes, KCOMM_PINNED_BYTES),
	TOTAL(attachments, KCOMM_ATTACHMENTS),
	TOTAL(invalidations, KCOMM_INVALIDATIONS),
	TOTAL(limit_hits, KCOMM_LIMIT_HITS),
	TOTAL(deaths, KCOMM_DEATHS),
	NULL,
};

static ssize_t version_show(struct device *device, struct device_attribute *file, char *buf)
{
	return sysfs_emit(buf, "%d\n", KCDEV_VERSION);
}

static DEVICE_ATTR_RO(version);

static struct attribute *device_attrs[] = { &dev_attr_version.attr, NULL };
static const struct attribute_group device_group = { .attrs = device_attrs };
static const struct attribute_group total_group = { .name = "totals", .attrs = total_attrs };
const struct attribute_group *kcomm_device_groups[] = { &device_group, &total_group, NULL };

/* ---- Contexts ---- */

struct private_attribute {
	struct kobj_attribute file;
	enum kcomm_counter counter;
};

#define PRIVATE_FILE(name, show, counter) \
	(&(&(struct private_attribute){ __ATTR(name, 0400, show, NULL), counter })->file.attr)
#define PRIVATE(name, show) PRIVATE_FILE(name, show, 0)
#define COUNTER(name, counter) PRIVATE_FILE(name, counter_show, counter)

static struct kcomm_context *to_context(struct kobject *kobj)
{
	return container_of(kobj, struct kcomm_context, kobj);
}

static ssize_t counter_show(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	enum kcomm_counter counter = container_of(file, struct private_attribute, file)->counter;

	return sysfs_emit(buf, "%ld\n", atomic_long_read(&to_context(kobj)->counters[counter]));
}

static ssize_t pid_show(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	return sysfs_emit(buf, "%d\n", pid_vnr(to_context(kobj)->pid));
}

static ssize_t uid_show(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	return sysfs_emit(buf, "%u\n", from_kuid_munged(current_user_ns(), to_context(kobj)->uid));
}

static ssize_t comm_show(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	return sysfs_emit(buf, "%s\n", to_context(kobj)->comm);
}

static struct attribute *context_attrs[] = {
	PRIVATE(pid, pid_show),
	PRIVATE(uid, uid_show),
	PRIVATE(comm, comm_show),
	COUNTER(links, KCOMM_LINKS),
	COUNTER(queues, KCOMM_QUEUES),
	COUNTER(queue_bytes, KCOMM_QUEUE_BYTES),
	COUNTER(queue_resident_bytes, KCOMM_QUEUE_RESIDENT_BYTES),
	COUNTER(regions, KCOMM_REGIONS),
	COUNTER(pinned_bytes, KCOMM_PINNED_BYTES),
	COUNTER(attachments, KCOMM_ATTACHMENTS),
	COUNTER(ioctls, KCOMM_IOCTLS),
	COUNTER(notes_sent, KCOMM_NOTES_SENT),
	COUNTER(notes_received, KCOMM_NOTES_RECEIVED),
	COUNTER(wakes_sent, KCOMM_WAKES_SENT),
	COUNTER(commands, KCOMM_COMMANDS),
	COUNTER(copied_bytes, KCOMM_COPIED_BYTES),
	COUNTER(faults, KCOMM_FAULTS),
	COUNTER(revalidations, KCOMM_REVALIDATIONS),
	COUNTER(invalidations, KCOMM_INVALIDATIONS),
	COUNTER(limit_hits, KCOMM_LIMIT_HITS),
	NULL,
};

static const struct attribute_group context_group = { .attrs = context_attrs };
const struct attribute_group *kcomm_context_groups[] = { &context_group, NULL };

/* ---- Regions ---- */

static struct kcomm_region *to_region(struct kobject *kobj)
{
	return container_of(kobj, struct kcomm_region, kobj);
}

static ssize_t owner_show(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	return sysfs_emit(buf, "%llu\n", to_region(kobj)->owner->id);
}

static ssize_t owner_pid_show(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	return pid_show(&to_region(kobj)->owner->kobj, file, buf);
}

static ssize_t bytes_show(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	return sysfs_emit(buf, "%llu\n", to_region(kobj)->len);
}

static ssize_t pinned_bytes_show(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	return sysfs_emit(buf, "%lu\n", to_region(kobj)->pin.count << PAGE_SHIFT);
}

static ssize_t rights_show(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	u32 rights = to_region(kobj)->rights;

	return sysfs_emit(buf, "%s%s\n", rights & KCDEV_READ ? "r" : "",
			  rights & KCDEV_WRITE ? "w" : "");
}

static ssize_t state_show(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	static const char *const names[] = {
		[KCDEV_REVOKED] = "revoked",
		[KCDEV_VALID] = "valid",
		[KCDEV_SUSPECT] = "suspect",
		[KCDEV_ORPHANED] = "orphaned",
	};

	return sysfs_emit(buf, "%s\n", names[READ_ONCE(to_region(kobj)->state)]);
}

static ssize_t mapped_by_show(struct kobject *kobj, struct kobj_attribute *file, char *buf)
{
	struct kcomm_region *region = to_region(kobj);
	struct kcomm_handle *handle;
	int len = 0;

	spin_lock(&region->lock);
	list_for_each_entry(handle, &region->holders, holder) {
		if (len + sizeof(" 18446744073709551615\n") > PAGE_SIZE)
			break;
		if (!handle->owns)
			len += sysfs_emit_at(buf, len, "%s%llu", len ? " " : "",
					     handle->context->id);
	}
	spin_unlock(&region->lock);
	return len + sysfs_emit_at(buf, len, "\n");
}

static struct attribute *region_attrs[] = {
	/* Its owner. */
	PRIVATE(context, owner_show),
	PRIVATE(pid, owner_pid_show),
	/* Itself. */
	PRIVATE(bytes, bytes_show),
	PRIVATE(pinned_bytes, pinned_bytes_show),
	PRIVATE(rights, rights_show),
	PRIVATE(state, state_show),
	PRIVATE(mapped_by, mapped_by_show),
	NULL,
};

static const struct attribute_group region_group = { .attrs = region_attrs };
const struct attribute_group *kcomm_region_groups[] = { &region_group, NULL };

int kcomm_sysfs_init(struct kobject *parent)
{
	kcomm_contexts_dir = kobject_create_and_add("contexts", parent);
	kcomm_regions_dir = kobject_create_and_add("regions", parent);
	if (kcomm_contexts_dir && kcomm_regions_dir)
		return 0;
	kcomm_sysfs_exit();
	return -ENOMEM;
}

void kcomm_sysfs_exit(void)
{
	kobject_put(kcomm_regions_dir);
	kobject_put(kcomm_contexts_dir);
}
