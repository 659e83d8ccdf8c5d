// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Regions: pinned memory that notices when its owner no longer has it.
 *
 *	VALID <-> SUSPECT	the kernel may have replaced pages; a comparison says that it has not
 *	VALID -> ORPHANED	the owner has exited
 *	any -> REVOKED		unmapped, replaced or released
 *
 * The state is copied to each holder's read-only word before the owner's address space changes.
 * Peers' page tables hold no reference to the pages, so a revocation goes strictly in this order:
 * publish the state, wait for faults and copies, unmap, unpin.
 */
#include <linux/random.h>

#include "internal.h"
#include "trace.h"

/* Those that hold pins, by id. */
static DEFINE_XARRAY(regions);
static atomic64_t last_id;

static void set_word(struct kcomm_handle *handle, enum kcdev_state state)
{
	WRITE_ONCE(handle->context->status->states[handle->number], state);
}

static void set_state(struct kcomm_region *region, enum kcdev_state state)
{
	struct kcomm_handle *handle;

	lockdep_assert_held(&region->lock);
	if (region->state == state)
		return;
	list_for_each_entry(handle, &region->holders, holder)
		set_word(handle, state);
	/*
	 * Pairs with the fence that a peer puts between its access and its look at the word. The
	 * state comes last, because a fault that finds it revoked shows the scratch page at once.
	 */
	smp_mb();
	WRITE_ONCE(region->state, state);
	trace_kcomm_region_state(region->grant.region, state);
}

/* Waits for faults and copies, which will then see that it is revoked, and lets go of the pages. */
static void withdraw(struct kcomm_region *region)
{
	struct kcomm_handle *handle;

	xa_erase(&regions, region->grant.region);
	down_write(&region->access);
	list_for_each_entry(handle, &region->holders, holder)
		kcomm_unmap(handle);
	up_write(&region->access);
	if (region->kobj.state_in_sysfs)
		kobject_del(&region->kobj);
	kcomm_unpin(region->owner, &region->pin);
}

/* Once this returns, nobody can reach the pages. */
void kcomm_region_revoke(struct kcomm_region *region)
{
	spin_lock(&region->lock);
	set_state(region, KCDEV_REVOKED);
	spin_unlock(&region->lock);

	mutex_lock(&region->teardown_lock);
	if (region->pin.pages) {
		mmu_interval_notifier_remove(&region->notifier);
		withdraw(region);
		trace_kcomm_unpin(region->owner->id, region->grant.region, region->len);
	}
	mutex_unlock(&region->teardown_lock);
}

/* Finishes what mark_stale() began. */
void kcomm_region_retire(struct kcomm_region *region)
{
	kcomm_region_revoke(region);
	kcomm_report_invalidation(region);
	kcomm_region_put(region);
}

/* Unmapping sleeps, and calls notifiers itself, so it is left to a worker. */
static void mark_stale(struct kcomm_region *region)
{
	set_state(region, KCDEV_REVOKED);
	kcomm_count(region->owner, KCOMM_INVALIDATIONS, 1);
	kobject_get(&region->kobj);
	kcomm_user_add_stale(region);
}

static bool follows_owner(const struct kcomm_region *region)
{
	return region->state == KCDEV_VALID || region->state == KCDEV_SUSPECT;
}

static void apply_event(struct kcomm_region *region, enum mmu_notifier_event event)
{
	if (event == MMU_NOTIFY_RELEASE && region->state == KCDEV_VALID)
		set_state(region, KCDEV_ORPHANED);
	else if (event == MMU_NOTIFY_RELEASE || event == MMU_NOTIFY_UNMAP)
		mark_stale(region);
	else /* MADV_DONTNEED looks just like a fork, or an attempt to migrate a page. */
		set_state(region, KCDEV_SUSPECT);
}

static bool invalidate(struct mmu_interval_notifier *notifier,
		       const struct mmu_notifier_range *range, unsigned long seq)
{
	struct kcomm_region *region = container_of(notifier, struct kcomm_region, notifier);

	/* These change no page. A copy-on-write that follows has an event of its own. */
	if (range->event == MMU_NOTIFY_PROTECTION_VMA ||
	    range->event == MMU_NOTIFY_PROTECTION_PAGE || range->event == MMU_NOTIFY_SOFT_DIRTY)
		return true;

	spin_lock(&region->lock);
	mmu_interval_set_seq(notifier, seq);
	if (follows_owner(region))
		apply_event(region, range->event);
	spin_unlock(&region->lock);
	return true;
}

static const struct mmu_interval_notifier_ops notifier_ops = { .invalidate = invalidate };

/*
 * If the pages match but another event has come meanwhile, it stays suspect, and yet the caller may
 * go on: the pages were right at a moment within its call. So a busy owner cannot starve a peer.
 */
static int settle(struct kcomm_region *region)
{
	unsigned long seq = mmu_interval_read_begin(&region->notifier);
	int ret = kcomm_pin_compare(region);

	if (ret && ret != -ESTALE)
		return ret;

	spin_lock(&region->lock);
	if (follows_owner(region)) {
		if (ret)
			mark_stale(region);
		else if (!mmu_interval_read_retry(&region->notifier, seq))
			set_state(region, KCDEV_VALID);
	}
	ret = follows_owner(region) ? KCDEV_VALID : region->state;
	spin_unlock(&region->lock);
	return ret;
}

/* Returns any state but KCDEV_SUSPECT, or an error. */
int kcomm_region_check(struct kcomm_region *region)
{
	int state = READ_ONCE(region->state);

	if (state != KCDEV_SUSPECT)
		return state;
	state = settle(region);
	if (state == KCDEV_VALID)
		kcomm_count(region->owner, KCOMM_REVALIDATIONS, 1);
	return state;
}

int kcomm_region_hold(struct kcomm_handle *handle)
{
	struct kcomm_region *region = handle->region;
	int ret = 0;

	down_write(&region->access);
	spin_lock(&region->lock);
	if (region->state == KCDEV_REVOKED) {
		ret = -ESTALE;
	} else if (region->holder_count >= KCDEV_MAX_HOLDERS) {
		ret = -ENOSPC;
	} else {
		list_add_tail(&handle->holder, &region->holders);
		region->holder_count++;
		set_word(handle, region->state);
	}
	spin_unlock(&region->lock);
	up_write(&region->access);
	return ret;
}

/* A region ends with its living owner's hold, or else with the last. No peer waits for an owner. */
void kcomm_region_unhold(struct kcomm_handle *handle)
{
	struct kcomm_region *region = handle->region;
	bool ends;

	down_write(&region->access);
	spin_lock(&region->lock);
	list_del_init(&handle->holder);
	region->holder_count--;
	set_word(handle, KCDEV_REVOKED);
	ends = region->state == KCDEV_ORPHANED ? !region->holder_count : handle->owns;
	if (ends)
		set_state(region, KCDEV_REVOKED);
	spin_unlock(&region->lock);
	kcomm_unmap(handle);
	up_write(&region->access);

	if (ends)
		kcomm_region_revoke(region);
}

/* The caller learns nothing of a region whose key it lacks. */
struct kcomm_region *kcomm_region_find(struct kcomm_context *context,
				       const struct kcdev_grant *grant)
{
	struct kcomm_region *region;

	rcu_read_lock();
	region = xa_load(&regions, grant->region);
	if (region && !(kcomm_secrets_equal(region->grant.key, grant->key) &&
			kobject_get_unless_zero(&region->kobj)))
		region = NULL;
	rcu_read_unlock();

	if (region && !uid_eq(region->owner->uid, context->uid)) {
		kcomm_region_put(region);
		return NULL;
	}
	return region;
}

static void free_region(struct kobject *kobj)
{
	struct kcomm_region *region = container_of(kobj, struct kcomm_region, kobj);

	kcomm_context_put(region->owner);
	kfree_rcu(region, rcu);
}

static void get_ownership(ownership_const struct kobject *kobj, kuid_t *uid, kgid_t *gid)
{
	*uid = container_of(kobj, struct kcomm_region, kobj)->owner->uid;
}

static const struct kobj_type region_type = {
	.release = free_region,
	.sysfs_ops = &kobj_sysfs_ops,
	.default_groups = kcomm_region_groups,
	.get_ownership = get_ownership,
};

static struct kcomm_region *alloc_region(struct kcomm_context *owner)
{
	struct kcomm_region *region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);

	if (!region)
		return NULL;
	kobject_init(&region->kobj, &region_type);
	region->owner = kcomm_context_get(owner);
	region->grant.region = atomic64_inc_return(&last_id);
	get_random_bytes(region->grant.key, sizeof(region->grant.key));
	spin_lock_init(&region->lock);
	/* Until it has been compared, since the pages may change between pinning and watching. */
	region->state = KCDEV_SUSPECT;
	INIT_LIST_HEAD(&region->holders);
	init_rwsem(&region->access);
	mutex_init(&region->teardown_lock);
	return region;
}

/* The notifier comes last, because it may revoke the region at once. */
static int publish(struct kcomm_region *region)
{
	const struct kcomm_pin *pin = &region->pin;
	int ret;

	ret = xa_insert(&regions, region->grant.region, region, GFP_KERNEL);
	if (ret)
		return ret;
	ret = kobject_add(&region->kobj, kcomm_regions_dir, "%llu", region->grant.region);
	if (ret)
		return ret;
	return mmu_interval_notifier_insert(&region->notifier, region->owner->mm, pin->start,
					    pin->count << PAGE_SHIFT, &notifier_ops);
}

static int start(struct kcomm_region *region, unsigned long addr)
{
	int ret = kcomm_pin(region->owner, &region->pin, addr, region->len,
			    region->rights & KCDEV_WRITE);

	if (ret)
		return ret;
	ret = publish(region);
	if (ret) {
		withdraw(region);
		return ret;
	}
	trace_kcomm_pin(region->owner->id, region->grant.region, region->len);

	ret = settle(region);
	if (ret == KCDEV_VALID)
		return 0;
	kcomm_region_revoke(region);
	return ret < 0 ? ret : -EFAULT;
}

/* The caller must hold it or revoke it, and then put it. */
struct kcomm_region *kcomm_region_create(struct kcomm_context *owner, u64 addr, u64 len, u32 rights)
{
	struct kcomm_region *region;
	int ret;

	addr = untagged_addr(addr);
	if (!kcomm_within(addr, len, TASK_SIZE_MAX))
		return ERR_PTR(-EFAULT);
	region = alloc_region(owner);
	if (!region)
		return ERR_PTR(-ENOMEM);
	region->skip = offset_in_page(addr);
	region->len = len;
	region->rights = rights;

	ret = start(region, addr);
	if (ret) {
		kcomm_region_put(region);
		return ERR_PTR(ret);
	}
	return region;
}
