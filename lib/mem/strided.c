// SPDX-License-Identifier: MIT
/* Copies evenly spaced elements. */
#include "mem/strided.h"

#include "mem/copy.h"

void kc_copy_strided(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
		     size_t size, size_t count)
{
	for (; count; count--, to += to_step, from += from_step)
		kc_copy(to, from, size);
}
