/* SPDX-License-Identifier: MIT */
/*
 * Cross-memory attach: process_vm_readv() and process_vm_writev().
 *
 * A PID is no identity. Each endpoint maps a guard page at a random address, and every
 * call touches that page first, so that on a reused PID it fails before a byte has moved.
 */
#ifndef KC_HOST_CMA_H
#define KC_HOST_CMA_H

#include <sys/types.h>

#include "util/base.h"

/* What an endpoint tells its peers: the page, and the word at its start. */
struct kc_guard {
	uint64_t address;
	uint64_t cookie;
};

int kc_guard_create(struct kc_guard *guard);
void kc_guard_destroy(struct kc_guard *guard);

/* 0 if pid can be reached and is the guard's owner. Call it before any copy. */
int kc_cma_check(pid_t pid, const struct kc_guard *guard);
/* All of len, or an error; -EFAULT is about these buffers only. */
int kc_cma_copy(pid_t pid, const struct kc_guard *guard, void *local, uint64_t remote, size_t len,
		bool write);

#endif
