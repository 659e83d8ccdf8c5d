// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each part compiles only on a kernel that has what its macro names. Kbuild tries them in turn. */
#include <linux/kobject.h>
#include <linux/mm.h>

#ifdef HAVE_VM_FLAGS_MOD
void *probe = vm_flags_mod;
#endif

#ifdef HAVE_PIN_WITHOUT_VMAS
typeof(pin_user_pages_remote(NULL, 0, 0, 0, NULL, NULL)) probe;
#endif

#ifdef HAVE_CONST_OWNERSHIP
void get_ownership(const struct kobject *kobj, kuid_t *uid, kgid_t *gid);
const struct kobj_type probe = { .get_ownership = get_ownership };
#endif
