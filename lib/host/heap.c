// SPDX-License-Identifier: MIT
/*
 * The heap's allocator. A block takes a power of two of the file, which costs nothing
 * where it is untouched, and is a mapping of its own in the owner.
 */
#include "host/heap.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/segment.h"
#include "util/fd.h"
#include "util/log.h"

#define HEADER_LEN (64 * KC_KIB) /* a whole number of pages everywhere */

void kc_heap_init(struct kc_heap *heap)
{
	*heap = (struct kc_heap){ .fd = -1 };
	for (size_t i = 0; i < ARRAY_SIZE(heap->spare); i++)
		kc_list_init(&heap->spare[i]);
}

static int create_file(struct kc_heap *heap)
{
	int fd = kc_segment_create("kcomm-heap", HEADER_LEN);
	int err;

	if (fd < 0)
		return fd;
	err = kc_segment_map(fd, HEADER_LEN, (void **)&heap->size);
	if (err) {
		kc_fd_close(fd);
		return err;
	}
	*heap->size = heap->len = HEADER_LEN;
	heap->fd = fd;
	return 0;
}

static unsigned order_of(size_t len)
{
	return 64 - __builtin_clzll(kc_max(len, HEADER_LEN) - 1);
}

static int add_spare(struct kc_heap *heap, unsigned order)
{
	struct kc_block *block = calloc(1, sizeof(*block));
	uint64_t end = heap->len + ((uint64_t)1 << order);
	int err;

	if (!block)
		return kc_fail_errno("allocate memory");
	err = kc_segment_grow(heap->fd, end);
	if (err) {
		free(block);
		return err;
	}
	block->offset = heap->len;
	heap->len = end;
	kc_store_release(heap->size, end);
	kc_list_append(&heap->spare[order], &block->spare);
	return 0;
}

/* Blocks never overlap, so one that overlaps the key is the one sought. */
static int compare_ranges(const void *left, const void *right)
{
	const struct kc_block *a = left, *b = right;

	if ((uintptr_t)a->ptr + a->len <= (uintptr_t)b->ptr)
		return -1;
	return (uintptr_t)b->ptr + b->len <= (uintptr_t)a->ptr;
}

static int map_block(struct kc_heap *heap, struct kc_block *block, size_t len)
{
	block->len = len;
	block->ptr =
		mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, heap->fd, (off_t)block->offset);
	if (block->ptr == MAP_FAILED)
		return kc_fail_errno("map shared memory");
	if (!tsearch(block, &heap->blocks, compare_ranges)) {
		munmap(block->ptr, len);
		return kc_fail(-ENOMEM, "out of memory");
	}
	return 0;
}

int kc_heap_alloc(struct kc_heap *heap, size_t len, struct kc_block **block)
{
	size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
	struct kc_list *spare;
	int err;

	/* The kernel would grant it, and kill the process when it is touched. */
	if (len > memory)
		return kc_fail(-ENOMEM, "len is %zu bytes, but this machine has %zu", len, memory);
	len = kc_max(len, 1);
	spare = &heap->spare[order_of(len)];
	err = heap->fd < 0 ? create_file(heap) : 0;
	if (!err && kc_list_empty(spare))
		err = add_spare(heap, order_of(len));
	if (err)
		return err;
	*block = kc_list_first(spare, struct kc_block, spare);
	err = map_block(heap, *block, len);
	if (!err)
		kc_list_remove(&(*block)->spare);
	return err;
}

void kc_heap_free(struct kc_heap *heap, struct kc_block *block)
{
	unsigned order = order_of(block->len);

	tdelete(block, &heap->blocks, compare_ranges);
	munmap(block->ptr, block->len);
	if (fallocate(heap->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)block->offset,
		      (off_t)1 << order))
		free(block); /* its range is not zero, so it is never used again */
	else
		kc_list_append(&heap->spare[order], &block->spare);
}

struct kc_block *kc_heap_find(const struct kc_heap *heap, const void *ptr, size_t len)
{
	struct kc_block key = { .ptr = (char *)ptr, .len = 1 };
	struct kc_block **found = tfind(&key, &heap->blocks, compare_ranges);

	if (!found || !kc_within(key.ptr - (*found)->ptr, len, (*found)->len))
		return NULL;
	return *found;
}

uint64_t kc_heap_offset(const struct kc_heap *heap, const void *ptr, size_t len)
{
	struct kc_block *block = heap->blocks ? kc_heap_find(heap, ptr, len) : NULL;

	return block ? block->offset + ((const char *)ptr - block->ptr) : KC_NOT_MAPPED;
}

static void destroy_block(void *item)
{
	struct kc_block *block = item;

	munmap(block->ptr, block->len);
	free(block);
}

void kc_heap_release(struct kc_heap *heap)
{
	struct kc_block *block;

	tdestroy(heap->blocks, destroy_block);
	for (size_t i = 0; i < ARRAY_SIZE(heap->spare); i++)
		kc_list_for_each(block, &heap->spare[i], spare)
			free(block);
	kc_segment_unmap(heap->size, HEADER_LEN);
	kc_fd_close(heap->fd);
}

int kc_view_open(struct kc_view *view, int fd)
{
	int err = kc_segment_map(fd, HEADER_LEN, (void **)&view->base);

	if (!err)
		view->len = HEADER_LEN;
	return err;
}

void kc_view_close(struct kc_view *view)
{
	kc_segment_unmap(view->base, view->len);
}

int kc_view_widen(struct kc_view *view)
{
	size_t len = kc_load_acquire((uint64_t *)view->base);
	void *base;

	if (len <= view->len)
		return 0;
	/* A shared mapping grows over its file, so no descriptor has to be kept. */
	base = mremap(view->base, view->len, len, MREMAP_MAYMOVE);
	if (base == MAP_FAILED)
		return -errno;
	view->base = base;
	view->len = len;
	return 0;
}
