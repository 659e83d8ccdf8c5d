// SPDX-License-Identifier: MIT
/* kcomm_alloc(): memory from the heap that local peers map. */
#include "core/region.h"

int kc_allocate(struct kcomm_ep *ep, size_t len, struct kc_block **block)
{
	int err = kc_heap_alloc(&ep->heap, len, block);

	if (!err && ep->shm.heap_fd < 0)
		kc_shm_share_heap(&ep->shm, ep->heap.fd);
	return err;
}

int kcomm_alloc(struct kcomm_ep *ep, size_t len, void **ptr)
{
	struct kc_block *block;
	int err = ptr ? kc_enter(ep) : kc_fail_null("ptr");

	if (err)
		return err;
	err = kc_allocate(ep, len, &block);
	if (!err) {
		ep->status->alloc_bytes += block->len;
		*ptr = block->ptr;
	}
	return kc_leave(ep, err);
}

int kcomm_free(struct kcomm_ep *ep, void *ptr)
{
	struct kc_block *block;
	int err = kc_enter(ep);

	if (err)
		return err;
	block = kc_heap_find(&ep->heap, ptr, 0);
	if (!block || block->ptr != ptr) {
		err = ptr ? kc_fail(-EINVAL, "ptr is not from this endpoint's kcomm_alloc()") : 0;
	} else if (block->users) {
		err = kc_fail(-EBUSY, "%u regions are still registered in it", block->users);
	} else {
		ep->status->alloc_bytes -= block->len;
		kc_heap_free(&ep->heap, block);
	}
	return kc_leave(ep, err);
}
