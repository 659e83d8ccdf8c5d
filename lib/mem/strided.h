/* SPDX-License-Identifier: MIT */
/* The inner loop of a tile copy. */
#ifndef KC_MEM_STRIDED_H
#define KC_MEM_STRIDED_H

#include "util/base.h"

/* Copies count elements of size bytes, in order; each side has its own step between them. */
void kc_copy_strided(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
		     size_t size, size_t count);

#endif
