// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A context's life: set-up, the death of its process, and closing. */
#include <linux/cred.h>
#include <linux/sched/mm.h>
#include <linux/vmalloc.h>

#include "internal.h"
#include "trace.h"

/* The open ones, by id. */
static DEFINE_XARRAY(contexts);
static atomic64_t last_id;

struct kcomm_context *kcomm_context_find(u64 id)
{
	struct kcomm_context *context;

	xa_lock(&contexts);
	context = xa_load(&contexts, id);
	if (context)
		kcomm_context_get(context);
	xa_unlock(&contexts);
	return context;
}

void kcomm_context_unkeep(struct kcomm_context *context)
{
	if (refcount_dec_and_test(&context->keepers))
		kcomm_handles_release(context, false);
}

/* No ioctl can be running on it: either the file or the process is gone. */
static void close_context(struct kcomm_context *context, bool died)
{
	mutex_lock(&context->admit_lock);
	context->closed = true;
	mutex_unlock(&context->admit_lock);
	xa_erase(&contexts, context->id);
	kobject_del(&context->kobj);
	kcomm_count(context, KCOMM_CONTEXTS, -1);
	kcomm_count(context, KCOMM_DEATHS, died);
	trace_kcomm_context_close(context->id, died);
	kcomm_report_context(context, died ? KCDEV_GENL_PEER_DEAD : KCDEV_GENL_CONTEXT_CLOSED);

	/* Handles first, so that a peer that sees its link end finds the regions settled too. */
	kcomm_handles_release(context, true);
	kcomm_links_close(context);
	kcomm_context_unkeep(context);
}

static void close_after_exit(struct work_struct *work)
{
	struct kcomm_context *context = container_of(work, struct kcomm_context, exit_work);

	/* Waits until the regions' notifiers have heard of the exit as well. */
	mmu_interval_read_begin(&context->exit_notifier);
	close_context(context, true);
}

/* The file alone would not tell of a death, since a forked child may hold it open. */
static bool notice_exit(struct mmu_interval_notifier *notifier,
			const struct mmu_notifier_range *range, unsigned long seq)
{
	struct kcomm_context *context = container_of(notifier, struct kcomm_context, exit_notifier);

	if (range->event == MMU_NOTIFY_RELEASE) {
		mmu_interval_set_seq(notifier, seq);
		queue_work(kcomm_workqueue, &context->exit_work);
	}
	return true;
}

static const struct mmu_interval_notifier_ops exit_ops = { .invalidate = notice_exit };

static void free_context(struct kobject *kobj)
{
	struct kcomm_context *context = container_of(kobj, struct kcomm_context, kobj);

	if (context->user)
		kcomm_user_leave(context);
	if (context->mm)
		mmdrop(context->mm);
	put_pid(context->pid);
	vfree(context->status);
	vfree(context->queue);
	xa_destroy(&context->links);
	xa_destroy(&context->segments);
	xa_destroy(&context->handles);
	kfree(context);
}

static void get_ownership(ownership_const struct kobject *kobj, kuid_t *uid, kgid_t *gid)
{
	*uid = container_of(kobj, struct kcomm_context, kobj)->uid;
}

static const struct kobj_type context_type = {
	.release = free_context,
	.sysfs_ops = &kobj_sysfs_ops,
	.default_groups = kcomm_context_groups,
	.get_ownership = get_ownership,
};

struct kcomm_context *kcomm_context_create(struct address_space *mapping)
{
	struct kcomm_context *context = kzalloc(sizeof(*context), GFP_KERNEL_ACCOUNT);

	if (!context)
		return NULL;
	kobject_init(&context->kobj, &context_type);
	context->mapping = mapping;
	INIT_WORK(&context->exit_work, close_after_exit);
	refcount_set(&context->keepers, 1);
	mutex_init(&context->admit_lock);
	xa_init_flags(&context->links, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	spin_lock_init(&context->ready_lock);
	INIT_LIST_HEAD(&context->ready);
	init_waitqueue_head(&context->ready_wait);
	xa_init_flags(&context->segments, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	mutex_init(&context->handles_lock);
	xa_init_flags(&context->handles, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	mutex_init(&context->queue_lock);
	init_waitqueue_head(&context->poller_wait);
	return context;
}

/* For the file's release. */
void kcomm_context_destroy(struct kcomm_context *context)
{
	if (context->set_up) {
		mmu_interval_notifier_remove(&context->exit_notifier);
		flush_work(&context->exit_work);
		if (!context->closed)
			close_context(context, false);
	}
	kcomm_context_put(context);
}

/* free_context() undoes any part of this. */
static int furnish(struct kcomm_context *context, const u8 *secret)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN;
	int ret;

	memcpy(context->secret, secret, sizeof(context->secret));
	context->uid = current_euid();
	context->pid = get_pid(task_tgid(current));
	get_task_comm(context->comm, current->group_leader);
	mmgrab(current->mm);
	context->mm = current->mm;

	ret = kcomm_user_join(context);
	if (ret)
		return ret;
	context->status = __vmalloc(PAGE_ALIGN(sizeof(*context->status)), gfp);
	context->queue = __vmalloc(PAGE_ALIGN(sizeof(*context->queue)), gfp);
	return context->status && context->queue ? 0 : -ENOMEM;
}

static int publish(struct kcomm_context *context)
{
	int ret;

	context->id = atomic64_inc_return(&last_id);
	ret = kobject_add(&context->kobj, kcomm_contexts_dir, "%llu", context->id);
	if (ret)
		return ret;
	ret = xa_insert(&contexts, context->id, context, GFP_KERNEL);
	if (ret)
		kobject_del(&context->kobj);
	return ret;
}

/* A process's first notifier locks all its mappings, and gives that up for any signal. */
static int watch_for_exit(struct kcomm_context *context)
{
	/* Any range would hear of the exit; this one hears of little else. */
	int ret =
		mmu_interval_notifier_insert(&context->exit_notifier, current->mm, 0, 1, &exit_ops);

	/* One that is added during an invalidation hears nothing until that has ended. */
	if (!ret)
		mmu_interval_read_begin(&context->exit_notifier);
	if (ret != -EINTR)
		return ret;
	clear_bit_unlock(KCOMM_CLAIM_SETUP, &context->claims);
	return -ERESTARTNOINTR;
}

/* Once the arguments have passed, a file gets one attempt. */
long kcomm_ioctl_setup(struct kcomm_context *context, union kcomm_args *args)
{
	int ret;

	if (args->setup.version != KCDEV_VERSION)
		return -EPROTO;
	if (args->setup.flags)
		return -EINVAL;
	if (test_and_set_bit(KCOMM_CLAIM_SETUP, &context->claims))
		return -EALREADY;

	ret = watch_for_exit(context);
	if (ret)
		return ret;
	ret = furnish(context, args->setup.secret) ?: publish(context);
	if (ret) {
		mmu_interval_notifier_remove(&context->exit_notifier);
		return ret;
	}
	kcomm_count(context, KCOMM_CONTEXTS, 1);
	trace_kcomm_context_open(context->id);
	kcomm_report_context(context, KCDEV_GENL_CONTEXT_OPENED);

	/* Pairs with kcomm_context_is_set_up(). */
	smp_store_release(&context->set_up, true);
	args->setup.context = context->id;
	return 0;
}
