// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What each user may hold, and holds. */
#include <linux/cred.h>
#include <linux/moduleparam.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>

#include "internal.h"
#include "trace.h"

static unsigned int user_contexts = 4096;
module_param(user_contexts, uint, 0644);
MODULE_PARM_DESC(user_contexts, "Contexts that one user may have");

static unsigned int user_links = 1 << 20;
module_param(user_links, uint, 0644);
MODULE_PARM_DESC(user_links, "Links that one user may have");

static unsigned int user_notes = 1 << 20;
module_param(user_notes, uint, 0644);
MODULE_PARM_DESC(user_notes, "Notes that one user may have waiting");

static unsigned int user_queue_mb = 8192;
module_param(user_queue_mb, uint, 0644);
MODULE_PARM_DESC(user_queue_mb, "MiB of segments that one user may have, touched or not");

/* It lasts as long as one of the user's contexts, to which every charge holds a reference. */
struct kcomm_user {
	atomic_long_t used[KCDEV_LIMIT_COUNT];
	struct llist_head stale; /* regions, which keep their contexts */
	struct work_struct stale_work;
};

static DEFINE_XARRAY(users);
/* Covers users, and their counts of contexts. */
static DEFINE_MUTEX(users_lock);

static bool pins_are_free(void)
{
	return ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);
}

static unsigned long limit_value(enum kcdev_limit limit)
{
	switch (limit) {
	case KCDEV_LIMIT_CONTEXTS:
		return READ_ONCE(user_contexts);
	case KCDEV_LIMIT_LINKS:
		return READ_ONCE(user_links);
	case KCDEV_LIMIT_NOTES:
		return READ_ONCE(user_notes);
	case KCDEV_LIMIT_QUEUE_BYTES:
		return (unsigned long)READ_ONCE(user_queue_mb) << 20;
	default:
		return pins_are_free() ? ULONG_MAX : rlimit(RLIMIT_MEMLOCK);
	}
}

static bool add_below(atomic_long_t *used, unsigned long amount, unsigned long most)
{
	long old = atomic_long_read(used);

	do {
		if (!kcomm_within(old, amount, most))
			return false;
	} while (!atomic_long_try_cmpxchg(used, &old, old + amount));
	return true;
}

static int refuse(struct kcomm_context *context, enum kcdev_limit limit)
{
	kcomm_count(context, KCOMM_LIMIT_HITS, 1);
	trace_kcomm_limit_hit(context->id, limit);
	kcomm_report_limit(context, limit);
	return -EDQUOT;
}

int kcomm_charge(struct kcomm_context *context, enum kcdev_limit limit, unsigned long amount)
{
	if (!add_below(&context->user->used[limit], amount, limit_value(limit)))
		return refuse(context, limit);
	return 0;
}

void kcomm_uncharge(struct kcomm_context *context, enum kcdev_limit limit, unsigned long amount)
{
	atomic_long_sub(amount, &context->user->used[limit]);
}

/* Pins share the count that io_uring and perf use, so that the limit is one limit. */
int kcomm_charge_pin(struct kcomm_context *context, struct kcomm_pin *pin)
{
	struct user_struct *user = current_user();

	if (!pins_are_free()) {
		if (!add_below(&user->locked_vm, pin->count, rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT))
			return refuse(context, KCDEV_LIMIT_PINNED_BYTES);
		pin->payer = get_uid(user);
	}
	atomic64_add(pin->count, &context->mm->pinned_vm);
	return 0;
}

void kcomm_uncharge_pin(struct kcomm_context *context, struct kcomm_pin *pin)
{
	atomic64_sub(pin->count, &context->mm->pinned_vm);
	if (pin->payer) {
		atomic_long_sub(pin->count, &pin->payer->locked_vm);
		free_uid(pin->payer);
	}
}

/* The last region may take the user with it. */
static void retire_stale(struct work_struct *work)
{
	struct kcomm_user *user = container_of(work, struct kcomm_user, stale_work);
	struct llist_node *oldest = llist_reverse_order(llist_del_all(&user->stale));
	struct kcomm_region *region, *next;

	llist_for_each_entry_safe(region, next, oldest, stale) {
		kcomm_region_retire(region);
		cond_resched();
	}
}

/*
 * Removing a notifier waits for a pause in changes to its address space, which the owner can put
 * off for ever. So each user gets one worker, and cannot take those that others need.
 */
void kcomm_user_add_stale(struct kcomm_region *region)
{
	struct kcomm_user *user = region->owner->user;

	if (llist_add(&region->stale, &user->stale))
		queue_work(kcomm_workqueue, &user->stale_work);
}

static struct kcomm_user *find_or_add_user(kuid_t uid)
{
	struct kcomm_user *user = xa_load(&users, __kuid_val(uid));

	if (user)
		return user;
	user = kzalloc(sizeof(*user), GFP_KERNEL);
	if (!user)
		return NULL;
	INIT_WORK(&user->stale_work, retire_stale);
	if (xa_insert(&users, __kuid_val(uid), user, GFP_KERNEL)) {
		kfree(user);
		return NULL;
	}
	return user;
}

static void drop_user_if_idle(struct kcomm_context *context)
{
	if (!atomic_long_read(&context->user->used[KCDEV_LIMIT_CONTEXTS]))
		kfree(xa_erase(&users, __kuid_val(context->uid)));
	context->user = NULL;
}

/* Sets context->user, and charges it for the context. */
int kcomm_user_join(struct kcomm_context *context)
{
	int ret = -ENOMEM;

	mutex_lock(&users_lock);
	context->user = find_or_add_user(context->uid);
	if (context->user) {
		ret = kcomm_charge(context, KCDEV_LIMIT_CONTEXTS, 1);
		if (ret)
			drop_user_if_idle(context);
	}
	mutex_unlock(&users_lock);
	return ret;
}

void kcomm_user_leave(struct kcomm_context *context)
{
	mutex_lock(&users_lock);
	kcomm_uncharge(context, KCDEV_LIMIT_CONTEXTS, 1);
	drop_user_if_idle(context);
	mutex_unlock(&users_lock);
}

long kcomm_ioctl_query(struct kcomm_context *context, union kcomm_args *args)
{
	struct kcdev_query *query = &args->query;
	struct kcomm_user *user;

	query->version = KCDEV_VERSION;
	query->features = KCDEV_FEATURE_LINKS | KCDEV_FEATURE_GRANTS | KCDEV_FEATURE_MONITOR;

	mutex_lock(&users_lock);
	user = xa_load(&users, __kuid_val(current_euid()));
	for (int limit = 0; limit < KCDEV_LIMIT_COUNT; limit++) {
		query->used[limit] = user ? atomic_long_read(&user->used[limit]) : 0;
		query->limit[limit] = limit_value(limit);
	}
	mutex_unlock(&users_lock);
	query->used[KCDEV_LIMIT_PINNED_BYTES] =
		atomic_long_read(&current_user()->locked_vm) * PAGE_SIZE;
	return 0;
}
