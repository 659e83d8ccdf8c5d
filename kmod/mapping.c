// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a context can map: its status, its command queue, and the pages of an attachment. */
#include <linux/vmalloc.h>

#include "internal.h"
#include "trace.h"

/* Pages mapped by one fault: with 4 KiB pages, a page table's worth. */
#define FAULT_AROUND 512UL

#define PGOFF(offset) ((pgoff_t)((offset) >> PAGE_SHIFT))

/* Fills an empty slot with a zeroed page. Returns 1 if it did, 0 if there was one, or -ENOMEM. */
int kcomm_page_populate(struct page **slot)
{
	struct page *page;

	/* Pairs with the cmpxchg() below. */
	if (smp_load_acquire(slot))
		return 0;
	page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (!page)
		return -ENOMEM;
	if (!cmpxchg(slot, NULL, page))
		return 1;
	put_page(page);
	return 0;
}

/* Checks a mapping of an object that has pages from offset first on, and bars it from growing. */
int kcomm_mmap_admit(struct vm_area_struct *vma, pgoff_t first, unsigned long pages, bool writable)
{
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (!kcomm_within(vma->vm_pgoff - first, vma_pages(vma), pages))
		return -EINVAL;
	if (vma->vm_flags & (writable ? VM_EXEC : VM_EXEC | VM_WRITE))
		return -EACCES;
	vm_flags_mod(vma, VM_DONTEXPAND | VM_DONTDUMP,
		     writable ? VM_MAYEXEC : VM_MAYEXEC | VM_MAYWRITE);
	return 0;
}

static vm_fault_t area_fault(struct vm_fault *vmf)
{
	unsigned long offset = (vmf->pgoff << PAGE_SHIFT) % KCDEV_MAP_QUEUE;

	vmf->page = vmalloc_to_page(vmf->vma->vm_private_data + offset);
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct area_ops = { .fault = area_fault };

static int map_area(struct vm_area_struct *vma, u64 offset, void *area, size_t size, bool writable)
{
	int ret = kcomm_mmap_admit(vma, PGOFF(offset), DIV_ROUND_UP(size, PAGE_SIZE), writable);

	if (ret)
		return ret;
	vm_flags_mod(vma, VM_DONTCOPY, 0);
	vma->vm_private_data = area;
	vma->vm_ops = &area_ops;
	return 0;
}

/* With no pages, it shows the scratch page throughout. Only the faulting address has to succeed. */
static vm_fault_t insert_around(struct vm_fault *vmf, struct kcomm_handle *handle,
				struct page **pages)
{
	struct vm_area_struct *vma = vmf->vma;
	unsigned long window = ALIGN_DOWN(vmf->address, FAULT_AROUND * PAGE_SIZE);
	unsigned long start = max(window, vma->vm_start);
	unsigned long end = min(window + FAULT_AROUND * PAGE_SIZE, vma->vm_end);
	pgoff_t index = vma->vm_pgoff + PGOFF(start - vma->vm_start) -
			PGOFF(KCDEV_MAP_HANDLE(handle->number));

	for (unsigned long addr = start; addr < end; addr += PAGE_SIZE, index++) {
		struct page *page = pages ? pages[index] : handle->scratch;
		vm_fault_t ret = vmf_insert_pfn(vma, addr, page_to_pfn(page));

		if (ret != VM_FAULT_NOPAGE && addr == (vmf->address & PAGE_MASK))
			return ret;
	}
	trace_kcomm_fault(handle->context->id, handle->region->grant.region, PGOFF(end - start),
			  !pages);
	return VM_FAULT_NOPAGE;
}

/* A peer that is too late gets a scratch page instead of a signal, and its word tells it so. */
static vm_fault_t attachment_fault(struct vm_fault *vmf)
{
	struct kcomm_handle *handle = vmf->vma->vm_private_data;
	struct kcomm_region *region = handle->region;
	vm_fault_t ret = 0;

	kcomm_count(handle->context, KCOMM_FAULTS, 1);
	if (kcomm_region_enter(region)) {
		if (!list_empty(&handle->holder))
			ret = insert_around(vmf, handle,
					    region->pin.pages + kcomm_region_first_whole(region));
		kcomm_region_leave(region);
	}
	if (ret)
		return ret;
	if (kcomm_page_populate(&handle->scratch) < 0)
		return VM_FAULT_OOM;
	return insert_around(vmf, handle, NULL);
}

static void attachment_open(struct vm_area_struct *vma)
{
	struct kcomm_handle *handle = vma->vm_private_data;

	kref_get(&handle->kref);
}

static void attachment_close(struct vm_area_struct *vma)
{
	kcomm_handle_put(vma->vm_private_data);
}

static const struct vm_operations_struct attachment_ops = {
	.open = attachment_open,
	.close = attachment_close,
	.fault = attachment_fault,
};

static int map_attachment(struct kcomm_context *context, struct vm_area_struct *vma)
{
	unsigned long number = vma->vm_pgoff / PGOFF(KCDEV_MAX_REGION) - 1;
	struct kcomm_handle *handle = kcomm_handle_find(context, number);
	int ret;

	if (!handle)
		return -ENOENT;
	ret = kcomm_mmap_admit(vma, PGOFF(KCDEV_MAP_HANDLE(number)),
			       handle->owns ? 0 : kcomm_region_mappable(handle->region),
			       handle->region->rights & KCDEV_WRITE);
	if (ret) {
		kcomm_handle_put(handle);
		return ret;
	}
	/* Bare page frames cannot be pinned or inherited, so unmapping them ends all access. */
	vm_flags_mod(vma, VM_PFNMAP | VM_IO | VM_DONTCOPY, 0);
	vma->vm_private_data = handle;
	vma->vm_ops = &attachment_ops;
	return 0;
}

int kcomm_mmap(struct kcomm_context *context, struct vm_area_struct *vma)
{
	if (vma->vm_pgoff >= PGOFF(KCDEV_MAP_HANDLE(0)))
		return map_attachment(context, vma);
	if (vma->vm_pgoff >= PGOFF(KCDEV_MAP_QUEUE))
		return map_area(vma, KCDEV_MAP_QUEUE, context->queue, sizeof(*context->queue),
				true);
	return map_area(vma, KCDEV_MAP_STATUS, context->status, sizeof(*context->status), false);
}

/* The caller holds the region's access lock for writing, which keeps faults out. */
void kcomm_unmap(struct kcomm_handle *handle)
{
	if (!handle->owns)
		unmap_mapping_range(handle->context->mapping, KCDEV_MAP_HANDLE(handle->number),
				    KCDEV_MAX_REGION, true);
}
