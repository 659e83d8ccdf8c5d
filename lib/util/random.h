/* SPDX-License-Identifier: MIT */
/* Unguessable bytes. */
#ifndef KC_UTIL_RANDOM_H
#define KC_UTIL_RANDOM_H

#include <sys/random.h>

#include "util/log.h"

/* Up to 256 bytes, which the kernel never cuts short. */
static inline int kc_random(void *bytes, size_t len)
{
	return getrandom(bytes, len, 0) < 0 ? kc_fail_errno("get random bytes") : 0;
}

#endif
