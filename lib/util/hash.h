/* SPDX-License-Identifier: MIT */
/* uthash, for 64-bit keys. After an add, a NULL hh.tbl means that memory ran out. */
#ifndef KC_UTIL_HASH_H
#define KC_UTIL_HASH_H

#include <stdint.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, len, hash) \
	((hash) = (unsigned)(*(const uint64_t *)(key)*0x9e3779b97f4a7c15 >> 32))
#include <uthash.h>

#endif
