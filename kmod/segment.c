// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Segments: the memory of queues, as files that anybody who holds one can map. */
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/shmem_fs.h>

#include "internal.h"

/* Its whole size counts against the user's cap from the start, so that no fault is refused. */
struct kcomm_segment {
	struct kcomm_context *maker;
	u32 id;
	u32 kind;
	u64 peer;
	atomic_long_t resident;
	unsigned long count;
	struct page *pages[];
};

static const char *const file_names[KCDEV_SEGMENT_KINDS] = {
	[KCDEV_SEGMENT_RING] = "kcomm-ring",
	[KCDEV_SEGMENT_HOME] = "kcomm-home",
};

static vm_fault_t segment_fault(struct vm_fault *vmf)
{
	struct kcomm_segment *segment = vmf->vma->vm_file->private_data;
	int added;

	if (vmf->pgoff >= segment->count)
		return VM_FAULT_SIGBUS;
	added = kcomm_page_populate(&segment->pages[vmf->pgoff]);
	if (added < 0)
		return VM_FAULT_OOM;
	if (added) {
		atomic_long_inc(&segment->resident);
		kcomm_count(segment->maker, KCOMM_QUEUE_RESIDENT_BYTES, PAGE_SIZE);
	}
	vmf->page = segment->pages[vmf->pgoff];
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct segment_vm_ops = { .fault = segment_fault };

static int segment_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct kcomm_segment *segment = file->private_data;
	int ret = kcomm_mmap_admit(vma, 0, segment->count, true);

	if (!ret)
		vma->vm_ops = &segment_vm_ops;
	return ret;
}

static loff_t segment_llseek(struct file *file, loff_t offset, int whence)
{
	return fixed_size_llseek(file, offset, whence, i_size_read(file_inode(file)));
}

static void free_segment(struct kcomm_segment *segment)
{
	struct kcomm_context *maker = segment->maker;
	long bytes = segment->count << PAGE_SHIFT;

	if (segment->id)
		xa_erase(&maker->segments, segment->id);
	for (unsigned long i = 0; i < segment->count; i++)
		if (segment->pages[i])
			put_page(segment->pages[i]);
	kcomm_count(maker, KCOMM_QUEUES, -1);
	kcomm_count(maker, KCOMM_QUEUE_BYTES, -bytes);
	kcomm_count(maker, KCOMM_QUEUE_RESIDENT_BYTES,
		    -atomic_long_read(&segment->resident) * PAGE_SIZE);
	kcomm_uncharge(maker, KCDEV_LIMIT_QUEUE_BYTES, bytes);
	kcomm_context_put(maker);
	kvfree(segment);
}

static int segment_release(struct inode *inode, struct file *file)
{
	free_segment(file->private_data);
	kcomm_file_released();
	return 0;
}

static const struct file_operations segment_ops = {
	.owner = THIS_MODULE,
	.mmap = segment_mmap,
	.llseek = segment_llseek,
	.release = segment_release,
};

static struct kcomm_segment *alloc_segment(struct kcomm_context *maker, u64 len, u32 kind)
{
	unsigned long count = DIV_ROUND_UP(len, PAGE_SIZE);
	int ret = kcomm_charge(maker, KCDEV_LIMIT_QUEUE_BYTES, PAGE_ALIGN(len));
	struct kcomm_segment *segment;

	if (ret)
		return ERR_PTR(ret);
	segment = kvzalloc(struct_size(segment, pages, count), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!segment) {
		kcomm_uncharge(maker, KCDEV_LIMIT_QUEUE_BYTES, PAGE_ALIGN(len));
		return ERR_PTR(-ENOMEM);
	}
	segment->maker = kcomm_context_get(maker);
	segment->kind = kind;
	segment->count = count;
	kcomm_count(maker, KCOMM_QUEUES, 1);
	kcomm_count(maker, KCOMM_QUEUE_BYTES, PAGE_ALIGN(len));
	return segment;
}

static struct file *create_segment(struct kcomm_context *maker, u64 len, u32 kind)
{
	struct kcomm_segment *segment = alloc_segment(maker, len, kind);
	struct file *file;
	u32 id;
	int ret;

	if (IS_ERR(segment))
		return ERR_CAST(segment);
	ret = xa_alloc(&maker->segments, &id, segment, xa_limit_31b, GFP_KERNEL_ACCOUNT);
	if (ret) {
		free_segment(segment);
		return ERR_PTR(ret);
	}
	segment->id = id;

	file = kcomm_file_create(file_names[kind], &segment_ops, len);
	if (IS_ERR(file))
		free_segment(segment);
	else
		file->private_data = segment;
	return file;
}

long kcomm_ioctl_segment(struct kcomm_context *context, union kcomm_args *args)
{
	const struct kcdev_segment *wanted = &args->segment;
	struct file *file;
	int fd;

	if (wanted->flags || wanted->kind >= KCDEV_SEGMENT_KINDS || !wanted->len ||
	    wanted->len > KCDEV_MAX_SEGMENT)
		return -EINVAL;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	file = create_segment(context, wanted->len, wanted->kind);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	fd_install(fd, file);
	return fd;
}

static bool is_memfd(struct file *file)
{
	return shmem_mapping(file->f_mapping) && (file->f_path.mnt->mnt_flags & MNT_INTERNAL);
}

/*
 * For a file about to be sent to peer. Neither kind can hold another file, or keep a file system
 * busy, so notes in flight form no cycles and need no garbage collector.
 */
struct file *kcomm_segment_fget(int fd, u64 peer)
{
	struct file *file = fget(fd);

	if (!file)
		return ERR_PTR(-EBADF);
	if (file->f_op == &segment_ops) {
		struct kcomm_segment *segment = file->private_data;

		WRITE_ONCE(segment->peer, peer);
	} else if (!is_memfd(file)) {
		fput(file);
		return ERR_PTR(-EBADFD);
	}
	return file;
}

/* Describes the first segment whose id is at least *id, and sets *id to that. */
static bool describe_next(struct kcomm_context *maker, unsigned long *id,
			  struct kcdev_segment_info *info)
{
	struct kcomm_segment *segment;

	xa_lock(&maker->segments);
	segment = xa_find(&maker->segments, id, ULONG_MAX, XA_PRESENT);
	if (segment)
		*info = (struct kcdev_segment_info){
			.id = *id,
			.bytes = segment->count << PAGE_SHIFT,
			.resident_bytes = atomic_long_read(&segment->resident) << PAGE_SHIFT,
			.peer = READ_ONCE(segment->peer),
			.kind = segment->kind,
		};
	xa_unlock(&maker->segments);
	return segment;
}

static long list_segments(struct kcomm_context *maker, const struct kcdev_list_segments *list)
{
	struct kcdev_segment_info __user *infos = u64_to_user_ptr(list->infos);
	struct kcdev_segment_info info;
	unsigned long id = list->first;
	long count;

	for (count = 0; count < list->count && describe_next(maker, &id, &info); count++, id++) {
		if (copy_to_user(&infos[count], &info, sizeof(info)))
			return -EFAULT;
		cond_resched();
	}
	return count;
}

long kcomm_ioctl_list_segments(struct kcomm_context *context, union kcomm_args *args)
{
	struct kcomm_context *maker;
	long ret = -ESRCH;

	if (args->list.flags)
		return -EINVAL;
	maker = kcomm_context_find(args->list.context);
	if (!maker)
		return ret;
	if (uid_eq(maker->uid, current_euid()) || ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN))
		ret = list_segments(maker, &args->list);
	kcomm_context_put(maker);
	return ret;
}
