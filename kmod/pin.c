// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Pinning a process's pages, and finding out later whether they are still the ones that it has. */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "internal.h"

#define PIN_BATCH 1024
#define COMPARE_BATCH 64

/*
 * Private, writable memory is pinned for writing whatever the grant's rights. Otherwise the pin
 * could catch the zero page, or one shared since a fork, which the owner's next store would replace.
 */
static bool copies_on_write(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	struct vm_area_struct *vma;

	mmap_read_lock(mm);
	while (start < end) {
		vma = vma_lookup(mm, start);
		if (!vma || (vma->vm_flags & (VM_WRITE | VM_SHARED)) != VM_WRITE)
			break;
		start = vma->vm_end;
	}
	mmap_read_unlock(mm);
	return start >= end;
}

/* A file system must be told of a write before it happens, and a peer's stores tell nobody. */
static bool peers_may_write(struct page **pages, unsigned long count)
{
	for (unsigned long i = 0; i < count; i++) {
		struct folio *folio = page_folio(pages[i]);

		if (!folio_test_anon(folio) && !folio_test_swapbacked(folio) &&
		    !folio_test_hugetlb(folio))
			return false;
	}
	return true;
}

static void unpin_pages(struct page **pages, unsigned long count, bool dirty)
{
	for (unsigned long done = 0; done < count; done += PIN_BATCH) {
		unpin_user_pages_dirty_lock(pages + done,
					    min_t(unsigned long, count - done, PIN_BATCH), dirty);
		cond_resched();
	}
}

static int pin_pages(struct kcomm_pin *pin, unsigned int gup_flags)
{
	unsigned long done = 0;
	int ret = 0;

	while (done < pin->count && !ret) {
		struct page **pages = pin->pages + done;
		int got = pin_user_pages_fast(pin->start + (done << PAGE_SHIFT),
					      min_t(unsigned long, pin->count - done, PIN_BATCH),
					      gup_flags | FOLL_LONGTERM, pages);

		if (got <= 0) {
			ret = got == -ENOMEM ? got : -EFAULT;
			break;
		}
		done += got;
		if (pin->dirty && !peers_may_write(pages, got))
			ret = -EFAULT;
		else if (fatal_signal_pending(current))
			ret = -EINTR;
		cond_resched();
	}
	if (ret)
		unpin_pages(pin->pages, done, false);
	return ret;
}

/* Called by the context's own process. */
int kcomm_pin(struct kcomm_context *context, struct kcomm_pin *pin, unsigned long addr, u64 len,
	      bool writable)
{
	bool write = writable || copies_on_write(context->mm, addr, addr + len);
	int ret;

	pin->start = addr & PAGE_MASK;
	pin->count = DIV_ROUND_UP(offset_in_page(addr) + len, PAGE_SIZE);
	pin->dirty = writable;

	ret = kcomm_charge_pin(context, pin);
	if (ret)
		return ret;
	pin->pages =
		kvmalloc_array(pin->count, sizeof(*pin->pages), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	ret = pin->pages ? pin_pages(pin, write ? FOLL_WRITE : 0) : -ENOMEM;
	if (ret) {
		kvfree(pin->pages);
		kcomm_uncharge_pin(context, pin);
		return ret;
	}
	kcomm_count(context, KCOMM_REGIONS, 1);
	kcomm_count(context, KCOMM_PINNED_BYTES, pin->count << PAGE_SHIFT);
	return 0;
}

void kcomm_unpin(struct kcomm_context *context, struct kcomm_pin *pin)
{
	unpin_pages(pin->pages, pin->count, pin->dirty);
	kvfree(pin->pages);
	pin->pages = NULL;
	kcomm_uncharge_pin(context, pin);
	kcomm_count(context, KCOMM_REGIONS, -1);
	kcomm_count(context, KCOMM_PINNED_BYTES, -(pin->count << PAGE_SHIFT));
}

/* Returns how many pages from first on are unchanged: at least one, or else an error. */
static long compare_some(struct kcomm_region *region, unsigned long first)
{
	const struct kcomm_pin *pin = &region->pin;
	struct mm_struct *mm = region->owner->mm;
	struct page *now[COMPARE_BATCH];
	bool same = false;
	long got;

	if (mmap_read_lock_killable(mm))
		return -EINTR;
	/*
	 * A pinned page is in memory. One that must be waited for, perhaps for ever, is another.
	 * Only the pages' identity matters, whatever the owner's protections are now.
	 */
	got = pin_user_pages_remote(mm, pin->start + (first << PAGE_SHIFT),
				    min_t(unsigned long, pin->count - first, COMPARE_BATCH),
				    FOLL_FORCE | FOLL_NOWAIT, now, NULL);
	mmap_read_unlock(mm);
	if (got <= 0) {
		if (fatal_signal_pending(current))
			return -EINTR;
		return got == -ENOMEM ? got : -ESTALE;
	}

	if (kcomm_region_enter(region)) {
		same = !memcmp(now, pin->pages + first, got * sizeof(*now));
		kcomm_region_leave(region);
	}
	unpin_user_pages(now, got);
	return same ? got : -ESTALE;
}

/* 0 if the owner still has the pinned pages at their addresses, -ESTALE if not. Any task may ask. */
int kcomm_pin_compare(struct kcomm_region *region)
{
	struct mm_struct *mm = region->owner->mm;
	long ret = 0;

	if (!mmget_not_zero(mm))
		return -ESTALE;
	for (unsigned long done = 0; done < region->pin.count; done += ret) {
		ret = compare_some(region, done);
		if (ret < 0)
			break;
		cond_resched();
	}
	/* If the owner has exited meanwhile, its teardown is not the caller's job. */
	mmput_async(mm);
	return min(ret, 0L);
}
