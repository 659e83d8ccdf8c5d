// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A context's table of registrations and attachments, and the ioctls that work on it. */
#include "internal.h"

#define HANDLE_NUMBERS XA_LIMIT(0, KCDEV_MAX_HANDLES - 1)

static void free_handle(struct kref *kref)
{
	struct kcomm_handle *handle = container_of(kref, struct kcomm_handle, kref);

	if (handle->scratch)
		put_page(handle->scratch);
	kcomm_region_put(handle->region);
	kfree(handle);
}

void kcomm_handle_put(struct kcomm_handle *handle)
{
	kref_put(&handle->kref, free_handle);
}

struct kcomm_handle *kcomm_handle_find(struct kcomm_context *context, unsigned long number)
{
	struct kcomm_handle *handle;

	xa_lock(&context->handles);
	handle = xa_load(&context->handles, number);
	if (handle)
		kref_get(&handle->kref);
	xa_unlock(&context->handles);
	return handle;
}

/* Returns its number. */
static int install(struct kcomm_handle *handle)
{
	struct kcomm_context *context = handle->context;
	int ret;

	ret = xa_alloc(&context->handles, &handle->number, NULL, HANDLE_NUMBERS,
		       GFP_KERNEL_ACCOUNT);
	if (ret)
		return ret == -EBUSY ? -ENOSPC : ret;
	ret = kcomm_region_hold(handle);
	if (ret) {
		xa_release(&context->handles, handle->number);
		return ret;
	}
	xa_store(&context->handles, handle->number, handle, GFP_KERNEL_ACCOUNT);
	kcomm_count(context, KCOMM_ATTACHMENTS, !handle->owns);
	return handle->number;
}

static int add_handle(struct kcomm_context *context, struct kcomm_region *region, bool owns)
{
	struct kcomm_handle *handle = kzalloc(sizeof(*handle), GFP_KERNEL_ACCOUNT);
	int ret;

	if (!handle)
		return -ENOMEM;
	kref_init(&handle->kref);
	handle->context = context;
	kobject_get(&region->kobj);
	handle->region = region;
	handle->owns = owns;

	mutex_lock(&context->handles_lock);
	ret = install(handle);
	mutex_unlock(&context->handles_lock);
	if (ret < 0)
		kcomm_handle_put(handle);
	return ret;
}

static void remove_handle(struct kcomm_handle *handle)
{
	struct kcomm_context *context = handle->context;

	lockdep_assert_held(&context->handles_lock);
	kcomm_region_unhold(handle);
	xa_erase(&context->handles, handle->number);
	kcomm_count(context, KCOMM_ATTACHMENTS, -!handle->owns);
	kcomm_handle_put(handle);
}

static bool is_orphan(struct kcomm_handle *handle)
{
	return handle->owns && READ_ONCE(handle->region->state) == KCDEV_ORPHANED;
}

/* An orphan is kept for peers that have its grant, but have not used it yet. */
void kcomm_handles_release(struct kcomm_context *context, bool keep_orphans)
{
	struct kcomm_handle *handle;
	unsigned long number;

	mutex_lock(&context->handles_lock);
	xa_for_each(&context->handles, number, handle) {
		if (!keep_orphans || !is_orphan(handle))
			remove_handle(handle);
		cond_resched();
	}
	mutex_unlock(&context->handles_lock);
}

long kcomm_ioctl_register(struct kcomm_context *context, union kcomm_args *args)
{
	struct kcdev_register *reg = &args->reg;
	struct kcomm_region *region;
	int ret;

	if (reg->flags || !reg->rights || reg->rights & ~(KCDEV_READ | KCDEV_WRITE) || !reg->len ||
	    reg->len > KCDEV_MAX_REGION)
		return -EINVAL;

	region = kcomm_region_create(context, reg->addr, reg->len, reg->rights);
	if (IS_ERR(region))
		return PTR_ERR(region);
	reg->grant = region->grant;
	ret = add_handle(context, region, true);
	if (ret < 0)
		kcomm_region_revoke(region);
	kcomm_region_put(region);
	return ret == -ESTALE ? -EFAULT : ret;
}

long kcomm_ioctl_attach(struct kcomm_context *context, union kcomm_args *args)
{
	struct kcdev_attach *attach = &args->attach;
	struct kcomm_region *region;
	int ret;

	if (attach->flags)
		return -EINVAL;
	region = kcomm_region_find(context, &attach->grant);
	if (!region)
		return -ESTALE;

	attach->rights = region->rights;
	attach->len = region->len;
	attach->map_len = kcomm_region_mappable(region) << PAGE_SHIFT;
	attach->map_offset = attach->map_len ? offset_in_page(-region->skip) : 0;
	ret = add_handle(context, region, false);
	kcomm_region_put(region);
	return ret;
}

long kcomm_ioctl_release(struct kcomm_context *context, union kcomm_args *args)
{
	struct kcomm_handle *handle;

	if (args->handle.flags)
		return -EINVAL;
	mutex_lock(&context->handles_lock);
	handle = xa_load(&context->handles, args->handle.handle);
	if (handle)
		remove_handle(handle);
	mutex_unlock(&context->handles_lock);
	return handle ? 0 : -ENOENT;
}

long kcomm_ioctl_check(struct kcomm_context *context, union kcomm_args *args)
{
	struct kcomm_handle *handle;
	int ret;

	if (args->handle.flags)
		return -EINVAL;
	handle = kcomm_handle_find(context, args->handle.handle);
	if (!handle)
		return -ENOENT;
	ret = kcomm_region_check(handle->region);
	kcomm_handle_put(handle);
	return ret;
}
