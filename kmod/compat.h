/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Newer kernels' interfaces, on older ones. probe.c finds out which are there. */
#ifndef KCOMM_COMPAT_H
#define KCOMM_COMPAT_H

#include <linux/mm.h>

#include "probed.h"

#ifndef HAVE_VM_FLAGS_MOD
static inline void vm_flags_mod(struct vm_area_struct *vma, vm_flags_t set, vm_flags_t clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

#ifndef HAVE_PIN_WITHOUT_VMAS
#define pin_user_pages_remote(mm, start, count, flags, pages, locked) \
	pin_user_pages_remote(mm, start, count, flags, pages, NULL, locked)
#endif

#ifdef HAVE_CONST_OWNERSHIP
#define ownership_const const
#else
#define ownership_const
#endif

#endif
