// SPDX-License-Identifier: MIT
/* Copies to and from another process, behind its guard page. */
#include "host/cma.h"

#include <sys/mman.h>
#include <sys/uio.h>

#include "util/random.h"

/* A stretch of address space that neither the kernel nor a sanitizer uses first. */
#define GUARD_LOW ((uint64_t)0x2000 << 32)
#define GUARD_SPREAD (((uint64_t)0x2000 << 32) - 64 * KC_KIB)
#define CALL_MAX (1024 * KC_MIB) /* the kernel stops short of 2 GiB */

int kc_guard_create(struct kc_guard *guard)
{
	uint64_t random[2], *page;
	int err = kc_random(random, sizeof(random));

	if (err)
		return err;
	page = mmap((void *)(GUARD_LOW + (random[0] & GUARD_SPREAD)), KC_LINE,
		    PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (page == MAP_FAILED)
		return kc_fail_errno("map a guard page");
	madvise(page, KC_LINE, MADV_DONTFORK);
	*page = random[1];
	*guard = (struct kc_guard){ .address = (uintptr_t)page, .cookie = random[1] };
	return 0;
}

void kc_guard_destroy(struct kc_guard *guard)
{
	if (guard->address)
		munmap((void *)guard->address, KC_LINE);
}

static int call(pid_t pid, const struct kc_guard *guard, void *local, uint64_t remote, size_t len,
		bool write)
{
	uint64_t cookie = write ? guard->cookie : 0;
	struct iovec here[] = { { &cookie, sizeof(cookie) }, { local, len } };
	struct iovec there[] = { { (void *)guard->address, sizeof(cookie) },
				 { (void *)remote, len } };
	ssize_t moved = write ? process_vm_writev(pid, here, 2, there, 2, 0) :
				process_vm_readv(pid, here, 2, there, 2, 0);

	if (moved < 0)
		return errno == EFAULT ? -ESRCH : -errno;
	if (cookie != guard->cookie)
		return -ESRCH;
	return (size_t)moved == sizeof(cookie) + len ? 0 : -EFAULT;
}

int kc_cma_check(pid_t pid, const struct kc_guard *guard)
{
	return pid > 0 ? call(pid, guard, NULL, 0, 0, false) : -ESRCH;
}

int kc_cma_copy(pid_t pid, const struct kc_guard *guard, void *local, uint64_t remote, size_t len,
		bool write)
{
	int err = 0;

	for (size_t at = 0; at < len && !err; at += CALL_MAX)
		err = call(pid, guard, (char *)local + at, remote + at, kc_min(len - at, CALL_MAX),
			   write);
	return err;
}
