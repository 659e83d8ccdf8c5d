// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The device: its file operations, and the one place where ioctls' arguments are copied. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/poll.h>

#include "internal.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

struct workqueue_struct *kcomm_workqueue;

/* The device can be opened before the directories that hang from it exist. */
static bool loaded;

struct kcomm_ioctl {
	unsigned int cmd;
	long (*run)(struct kcomm_context *context, union kcomm_args *args);
	bool before_setup;
};

#define IOCTL(name, ...) [_IOC_NR(KCDEV_IOC_##name)] = { KCDEV_IOC_##name, __VA_ARGS__ }

static const struct kcomm_ioctl ioctls[] = {
	IOCTL(QUERY, kcomm_ioctl_query, .before_setup = true),
	IOCTL(LIST_SEGMENTS, kcomm_ioctl_list_segments, .before_setup = true),
	IOCTL(SETUP, kcomm_ioctl_setup, .before_setup = true),
	IOCTL(CONNECT, kcomm_ioctl_connect),
	IOCTL(DISCONNECT, kcomm_ioctl_disconnect),
	IOCTL(SEND, kcomm_ioctl_send),
	IOCTL(RECV, kcomm_ioctl_recv),
	IOCTL(WAKE, kcomm_ioctl_wake),
	IOCTL(EVENTS, kcomm_ioctl_events),
	IOCTL(SEGMENT, kcomm_ioctl_segment),
	IOCTL(REGISTER, kcomm_ioctl_register),
	IOCTL(ATTACH, kcomm_ioctl_attach),
	IOCTL(RELEASE, kcomm_ioctl_release),
	IOCTL(CHECK, kcomm_ioctl_check),
	IOCTL(ENTER, kcomm_ioctl_enter),
	IOCTL(POLL, kcomm_ioctl_poll),
};

/* The caller's structure may be longer than ours, but not shorter. */
static const struct kcomm_ioctl *find_ioctl(unsigned int cmd)
{
	const struct kcomm_ioctl *ioctl;

	if (_IOC_NR(cmd) >= ARRAY_SIZE(ioctls))
		return NULL;
	ioctl = &ioctls[array_index_nospec(_IOC_NR(cmd), ARRAY_SIZE(ioctls))];
	if ((cmd ^ ioctl->cmd) & ~IOCSIZE_MASK || _IOC_SIZE(cmd) < _IOC_SIZE(ioctl->cmd))
		return NULL;
	return ioctl;
}

/* A descriptor that was inherited or passed on gives no power over the context. */
static int check_caller(struct kcomm_context *context)
{
	if (!kcomm_context_is_set_up(context))
		return -EBADFD;
	return context->mm == current->mm ? 0 : -EPERM;
}

static long device_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	const struct kcomm_ioctl *ioctl = find_ioctl(cmd);
	struct kcomm_context *context = file->private_data;
	void __user *user_args = (void __user *)arg;
	bool answers = _IOC_DIR(cmd) & _IOC_READ;
	union kcomm_args args;
	size_t size;
	long ret;

	if (!ioctl)
		return -ENOTTY;
	if (!ioctl->before_setup) {
		ret = check_caller(context);
		if (ret)
			return ret;
		kcomm_count(context, KCOMM_IOCTLS, 1);
	}

	size = min_t(size_t, _IOC_SIZE(ioctl->cmd), sizeof(args));
	memset(&args, 0, sizeof(args));
	if (_IOC_DIR(cmd) & _IOC_WRITE) {
		ret = copy_struct_from_user(&args, size, user_args, _IOC_SIZE(cmd));
		if (ret)
			return ret;
	} else if (clear_user(user_args, _IOC_SIZE(cmd))) {
		return -EFAULT;
	}
	/* Find out that the answer cannot be written before making what it would name. */
	if (answers && copy_to_user(user_args, &args, size))
		return -EFAULT;

	ret = ioctl->run(context, &args);
	if (ret >= 0 && answers && copy_to_user(user_args, &args, size))
		return -EFAULT;
	return ret;
}

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct kcomm_context *context = file->private_data;

	return check_caller(context) ?: kcomm_mmap(context, vma);
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct kcomm_context *context = file->private_data;

	poll_wait(file, &context->ready_wait, table);
	if (!kcomm_context_is_set_up(context))
		return EPOLLERR;
	return READ_ONCE(context->status->attention) ? EPOLLIN | EPOLLRDNORM : 0;
}

static int device_open(struct inode *device_inode, struct file *file)
{
	struct inode *inode;

	/* Pairs with kcomm_init(). */
	if (!smp_load_acquire(&loaded))
		return -ENODEV;

	/* With an address space of its own, one file's attachments can be unmapped alone. */
	inode = kcomm_inode_create();
	if (IS_ERR(inode))
		return PTR_ERR(inode);
	file->private_data = kcomm_context_create(inode->i_mapping);
	if (!file->private_data) {
		kcomm_inode_destroy(inode);
		return -ENOMEM;
	}
	file->f_mapping = inode->i_mapping;
	return nonseekable_open(device_inode, file);
}

static int device_release(struct inode *device_inode, struct file *file)
{
	struct inode *inode = file->f_mapping->host;

	kcomm_context_destroy(file->private_data);
	file->f_mapping = device_inode->i_mapping;
	kcomm_inode_destroy(inode);
	return 0;
}

static const struct file_operations device_ops = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.mmap = device_mmap,
	.poll = device_poll,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kcomm",
	.fops = &device_ops,
	.groups = kcomm_device_groups,
	.mode = 0660,
};

static int __init kcomm_init(void)
{
	int ret;

	BUILD_BUG_ON(BITS_PER_LONG != 64);

	kcomm_workqueue = alloc_workqueue("kcomm", WQ_UNBOUND, 0);
	if (!kcomm_workqueue)
		return -ENOMEM;
	ret = kcomm_monitor_init();
	if (ret)
		goto destroy_workqueue;
	ret = misc_register(&device);
	if (ret)
		goto exit_monitor;
	ret = kcomm_sysfs_init(&device.this_device->kobj);
	if (ret)
		goto deregister;

	/* Pairs with device_open(). */
	smp_store_release(&loaded, true);
	return 0;

deregister:
	misc_deregister(&device);
exit_monitor:
	kcomm_monitor_exit();
destroy_workqueue:
	destroy_workqueue(kcomm_workqueue);
	return ret;
}

static void __exit kcomm_exit(void)
{
	destroy_workqueue(kcomm_workqueue);
	kcomm_sysfs_exit();
	misc_deregister(&device);
	kcomm_monitor_exit();
}

module_init(kcomm_init);
module_exit(kcomm_exit);

MODULE_DESCRIPTION("Queues, doorbells and revocable memory grants for parallel programs");
MODULE_LICENSE("Dual MIT/GPL");
