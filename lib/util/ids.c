// SPDX-License-Identifier: MIT
/* Makes room for ids. */
#include "util/ids.h"

#include <stdlib.h>

#include "util/log.h"

int kc_ids_reserve(struct kc_ids *ids, uint32_t count)
{
	struct kc_id_slot *slots;
	size_t size;

	if (likely(ids->size - ids->used >= count))
		return 0;
	size = 2 * ((size_t)ids->size + count);
	slots = size < UINT32_MAX ? reallocarray(ids->slots, size, sizeof(*slots)) : NULL;
	if (!slots)
		return kc_fail(-ENOMEM, "out of memory for pending operations");
	/* The free list ends at the old size, so the new slots continue it. */
	for (size_t i = ids->size; i < size; i++)
		slots[i] = (struct kc_id_slot){ .next_free = i + 1 };
	ids->slots = slots;
	ids->size = size;
	return 0;
}

void kc_ids_release(struct kc_ids *ids)
{
	free(ids->slots);
}
