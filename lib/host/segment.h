/* SPDX-License-Identifier: MIT */
/* Shared memory that has no name, and so needs no /dev/shm and outlives nobody. */
#ifndef KC_HOST_SEGMENT_H
#define KC_HOST_SEGMENT_H

#include "util/base.h"

/* Returns a memfd that can grow and never shrink. */
int kc_segment_create(const char *name, size_t len);
int kc_segment_grow(int fd, size_t len);
/* Maps the start of any host's segment, hidden from forked children. */
int kc_segment_map(int fd, size_t len, void **ptr);
/* Ignores NULL. */
void kc_segment_unmap(void *ptr, size_t len);

#endif
