// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Anonymous inodes that are not shared, so that each has its own size and address space. Their
 * file system is mounted only while one exists, because a mounted one keeps the module loaded.
 */
#include <linux/file.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/pseudo_fs.h>

#include "internal.h"

#define KCOMM_FS_MAGIC 0x6b636f6d

static struct vfsmount *mount;
static int mount_users;

static int init_fs_context(struct fs_context *fc)
{
	return init_pseudo(fc, KCOMM_FS_MAGIC) ? 0 : -ENOMEM;
}

static struct file_system_type fs_type = {
	.name = "kcomm",
	.owner = THIS_MODULE,
	.init_fs_context = init_fs_context,
	.kill_sb = kill_anon_super,
};

static void release_mount(void)
{
	simple_release_fs(&mount, &mount_users);
}

struct inode *kcomm_inode_create(void)
{
	int ret = simple_pin_fs(&fs_type, &mount, &mount_users);
	struct inode *inode;

	if (ret)
		return ERR_PTR(ret);
	inode = alloc_anon_inode(mount->mnt_sb);
	if (IS_ERR(inode))
		release_mount();
	else
		inode->i_flags |= S_NOCMTIME | S_NOATIME;
	return inode;
}

void kcomm_inode_destroy(struct inode *inode)
{
	iput(inode);
	release_mount();
}

/* ops->release() must call kcomm_file_released(). */
struct file *kcomm_file_create(const char *name, const struct file_operations *ops, loff_t size)
{
	struct inode *inode = kcomm_inode_create();
	struct file *file;

	if (IS_ERR(inode))
		return ERR_CAST(inode);
	i_size_write(inode, size);
	file = alloc_file_pseudo(inode, mount, name, O_RDWR | O_LARGEFILE, ops);
	if (IS_ERR(file))
		kcomm_inode_destroy(inode);
	else
		__module_get(ops->owner); /* the file's last put drops it */
	return file;
}

void kcomm_file_released(void)
{
	release_mount();
}
