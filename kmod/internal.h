/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The module's objects, and what its files call in one another.
 *
 * Nothing that a process can write is trusted, and no lock that another process may need is held
 * across a fault on user memory, which can take for ever. Locks nest in this order:
 *
 *	context->queue_lock, context->handles_lock
 *	  region->teardown_lock, mmap_lock
 *	    region->access
 *	      region->lock, the only one that an MMU notifier takes
 *
 *	context->admit_lock
 *	  link->lock
 *	    context->ready_lock
 */
#ifndef KCOMM_INTERNAL_H
#define KCOMM_INTERNAL_H

#include <linux/fs.h>
#include <linux/kobject.h>
#include <linux/llist.h>
#include <linux/mm.h>
#include <linux/mmu_notifier.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include <kcomm_uapi.h>

#include "compat.h"

/* Kept for each context and in total. */
enum kcomm_counter {
	KCOMM_CONTEXTS,
	KCOMM_LINKS,
	KCOMM_NOTES,
	KCOMM_QUEUES,
	KCOMM_QUEUE_BYTES,
	KCOMM_QUEUE_RESIDENT_BYTES,
	KCOMM_REGIONS,
	KCOMM_PINNED_BYTES,
	KCOMM_ATTACHMENTS,
	KCOMM_IOCTLS,
	KCOMM_NOTES_SENT,
	KCOMM_NOTES_RECEIVED,
	KCOMM_WAKES_SENT,
	KCOMM_COMMANDS,
	KCOMM_COPIED_BYTES,
	KCOMM_FAULTS,
	KCOMM_REVALIDATIONS,
	KCOMM_INVALIDATIONS,
	KCOMM_LIMIT_HITS,
	KCOMM_DEATHS,
	KCOMM_COUNTERS,
};

/* An open file, and once it is set up, an endpoint. It closes when the file or the process ends. */
struct kcomm_context {
	struct kobject kobj; /* counts references */
	struct address_space *mapping; /* the file's, and gone with it */
	unsigned long claims; /* enum kcomm_claim */
	bool set_up;

	/* Constant once it is set up. */
	u64 id;
	u64 secret[2];
	kuid_t uid;
	struct kcomm_user *user;
	struct mm_struct *mm;
	struct pid *pid;
	char comm[TASK_COMM_LEN];
	struct kcdev_status *status;
	struct kcdev_queue *queue;

	struct mmu_interval_notifier exit_notifier;
	struct work_struct exit_work;
	/* Itself while open, and each link still open to it. A dead owner's regions last as long. */
	refcount_t keepers;

	struct mutex admit_lock; /* keeps peers from adding links once it is closed */
	bool closed;
	struct xarray links;
	spinlock_t ready_lock; /* covers ready, its links' events, and status->attention */
	struct list_head ready;
	wait_queue_head_t ready_wait;

	struct xarray segments;

	struct mutex handles_lock; /* held to change handles, but not to look one up */
	struct xarray handles;

	struct mutex queue_lock; /* held to run commands, and to advance head */
	u32 head;
	wait_queue_head_t poller_wait;

	atomic_long_t counters[KCOMM_COUNTERS];
};

/* What only one thread may take on. */
enum kcomm_claim { KCOMM_CLAIM_SETUP, KCOMM_CLAIM_POLLER };

/* Pinned pages of a context's process. */
struct kcomm_pin {
	struct page **pages;
	unsigned long start;
	unsigned long count;
	bool dirty; /* peers may write them */
	struct user_struct *payer; /* NULL with CAP_IPC_LOCK */
};

struct kcomm_region {
	struct kobject kobj; /* counts references */
	struct rcu_head rcu;
	struct kcomm_context *owner;
	struct kcdev_grant grant;
	unsigned long skip; /* bytes of the first page that come before it */
	u64 len;
	u32 rights;

	spinlock_t lock; /* covers state, and its copy in each holder's word */
	enum kcdev_state state;
	struct list_head holders; /* changes under both lock and access, held for writing */
	unsigned int holder_count;

	/* Whoever holds this for reading, and then finds it not revoked, may use pin.pages. */
	struct rw_semaphore access;
	struct kcomm_pin pin;

	struct mmu_interval_notifier notifier;
	struct llist_node stale;
	struct mutex teardown_lock; /* makes a second revoker wait for the first */
};

/* A context's hold on a region: its registration, or an attachment. */
struct kcomm_handle {
	struct kref kref; /* the context's table, and each mapping */
	struct kcomm_context *context;
	struct kcomm_region *region;
	struct list_head holder; /* empty once it is released */
	u32 number;
	bool owns;
	struct page *scratch; /* what its mappings show afterwards */
};

/* Takes the same time wherever they differ. */
static inline bool kcomm_secrets_equal(const u64 a[2], const u64 b[2])
{
	u64 difference = (a[0] ^ b[0]) | (a[1] ^ b[1]);

	OPTIMIZER_HIDE_VAR(difference);
	return !difference;
}

static inline bool kcomm_within(u64 offset, u64 len, u64 size)
{
	return offset <= size && len <= size - offset;
}

/* The argument of any ioctl, as a private copy. */
union kcomm_args {
	struct kcdev_query query;
	struct kcdev_list_segments list;
	struct kcdev_setup setup;
	struct kcdev_connect connect;
	struct kcdev_link link;
	struct kcdev_send send;
	struct kcdev_recv recv;
	struct kcdev_events events;
	struct kcdev_segment segment;
	struct kcdev_register reg;
	struct kcdev_attach attach;
	struct kcdev_handle handle;
	struct kcdev_enter enter;
	struct kcdev_poll poll;
};

/* main.c */
extern struct workqueue_struct *kcomm_workqueue;

/* context.c */
struct kcomm_context *kcomm_context_create(struct address_space *mapping);
void kcomm_context_destroy(struct kcomm_context *context);
struct kcomm_context *kcomm_context_find(u64 id);
void kcomm_context_unkeep(struct kcomm_context *context);
long kcomm_ioctl_setup(struct kcomm_context *context, union kcomm_args *args);

static inline struct kcomm_context *kcomm_context_get(struct kcomm_context *context)
{
	kobject_get(&context->kobj);
	return context;
}

static inline void kcomm_context_put(struct kcomm_context *context)
{
	kobject_put(&context->kobj);
}

static inline bool kcomm_context_is_set_up(struct kcomm_context *context)
{
	/* Pairs with kcomm_ioctl_setup(). */
	return smp_load_acquire(&context->set_up);
}

/* user.c */
int kcomm_user_join(struct kcomm_context *context);
void kcomm_user_leave(struct kcomm_context *context);
void kcomm_user_add_stale(struct kcomm_region *region);
int kcomm_charge(struct kcomm_context *context, enum kcdev_limit limit, unsigned long amount);
void kcomm_uncharge(struct kcomm_context *context, enum kcdev_limit limit, unsigned long amount);
int kcomm_charge_pin(struct kcomm_context *context, struct kcomm_pin *pin);
void kcomm_uncharge_pin(struct kcomm_context *context, struct kcomm_pin *pin);
long kcomm_ioctl_query(struct kcomm_context *context, union kcomm_args *args);

/* inode.c */
struct inode *kcomm_inode_create(void);
void kcomm_inode_destroy(struct inode *inode);
struct file *kcomm_file_create(const char *name, const struct file_operations *ops, loff_t size);
void kcomm_file_released(void);

/* link.c */
void kcomm_links_close(struct kcomm_context *context);
long kcomm_ioctl_connect(struct kcomm_context *context, union kcomm_args *args);
long kcomm_ioctl_disconnect(struct kcomm_context *context, union kcomm_args *args);
long kcomm_ioctl_send(struct kcomm_context *context, union kcomm_args *args);
long kcomm_ioctl_recv(struct kcomm_context *context, union kcomm_args *args);
long kcomm_ioctl_wake(struct kcomm_context *context, union kcomm_args *args);
long kcomm_ioctl_events(struct kcomm_context *context, union kcomm_args *args);

/* segment.c */
struct file *kcomm_segment_fget(int fd, u64 peer);
long kcomm_ioctl_segment(struct kcomm_context *context, union kcomm_args *args);
long kcomm_ioctl_list_segments(struct kcomm_context *context, union kcomm_args *args);

/* pin.c */
int kcomm_pin(struct kcomm_context *context, struct kcomm_pin *pin, unsigned long addr, u64 len,
	      bool writable);
void kcomm_unpin(struct kcomm_context *context, struct kcomm_pin *pin);
int kcomm_pin_compare(struct kcomm_region *region);

/* region.c */
struct kcomm_region *kcomm_region_create(struct kcomm_context *owner, u64 addr, u64 len,
					 u32 rights);
struct kcomm_region *kcomm_region_find(struct kcomm_context *context,
				       const struct kcdev_grant *grant);
int kcomm_region_check(struct kcomm_region *region);
void kcomm_region_revoke(struct kcomm_region *region);
void kcomm_region_retire(struct kcomm_region *region);
int kcomm_region_hold(struct kcomm_handle *handle);
void kcomm_region_unhold(struct kcomm_handle *handle);

static inline void kcomm_region_put(struct kcomm_region *region)
{
	kobject_put(&region->kobj);
}

/* If it succeeds, the pages stay pinned until kcomm_region_leave(). Do not fault in between. */
static inline bool kcomm_region_enter(struct kcomm_region *region)
{
	down_read(&region->access);
	if (READ_ONCE(region->state) != KCDEV_REVOKED)
		return true;
	up_read(&region->access);
	return false;
}

static inline void kcomm_region_leave(struct kcomm_region *region)
{
	up_read(&region->access);
}

/* Pages [first, first + count) lie wholly inside it, so that a peer may map them. */
static inline unsigned long kcomm_region_first_whole(const struct kcomm_region *region)
{
	return region->skip ? 1 : 0;
}

static inline unsigned long kcomm_region_mappable(const struct kcomm_region *region)
{
	unsigned long first = kcomm_region_first_whole(region);
	unsigned long end = (region->skip + region->len) >> PAGE_SHIFT;

	return (region->rights & KCDEV_READ) && end > first ? end - first : 0;
}

/* handle.c */
struct kcomm_handle *kcomm_handle_find(struct kcomm_context *context, unsigned long number);
void kcomm_handle_put(struct kcomm_handle *handle);
void kcomm_handles_release(struct kcomm_context *context, bool keep_orphans);
long kcomm_ioctl_register(struct kcomm_context *context, union kcomm_args *args);
long kcomm_ioctl_attach(struct kcomm_context *context, union kcomm_args *args);
long kcomm_ioctl_release(struct kcomm_context *context, union kcomm_args *args);
long kcomm_ioctl_check(struct kcomm_context *context, union kcomm_args *args);

/* mapping.c */
int kcomm_mmap(struct kcomm_context *context, struct vm_area_struct *vma);
int kcomm_mmap_admit(struct vm_area_struct *vma, pgoff_t first, unsigned long pages, bool writable);
void kcomm_unmap(struct kcomm_handle *handle);
int kcomm_page_populate(struct page **slot);

/* command.c */
long kcomm_ioctl_enter(struct kcomm_context *context, union kcomm_args *args);
long kcomm_ioctl_poll(struct kcomm_context *context, union kcomm_args *args);

/* sysfs.c */
extern const struct attribute_group *kcomm_device_groups[];
extern const struct attribute_group *kcomm_context_groups[];
extern const struct attribute_group *kcomm_region_groups[];
extern struct kobject *kcomm_contexts_dir, *kcomm_regions_dir;
int kcomm_sysfs_init(struct kobject *parent);
void kcomm_sysfs_exit(void);
void kcomm_count(struct kcomm_context *context, enum kcomm_counter counter, long change);

/* monitor.c */
int kcomm_monitor_init(void);
void kcomm_monitor_exit(void);
void kcomm_report_context(struct kcomm_context *context, enum kcdev_genl_command what);
void kcomm_report_invalidation(struct kcomm_region *region);
void kcomm_report_limit(struct kcomm_context *context, enum kcdev_limit limit);

#endif
