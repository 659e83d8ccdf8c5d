/* SPDX-License-Identifier: MIT */
/* A collective once it is checked: in bytes, and with nothing special about being in place. */
#ifndef KC_COLL_OP_H
#define KC_COLL_OP_H

#include "coll/reduce.h"
#include "core/request.h"

/* Returned, in place of 0 or an error, by a step that has to be called again. */
#define KC_BLOCKED 1

/* What a kind does with one of its two buffers. */
enum { KC_BLOCK = 1 << 0, KC_BLOCKS = 1 << 1, KC_AT_ROOT = 1 << 2 };

static const struct kc_shape {
	const char *name;
	uint8_t in;
	uint8_t out;
	bool reduces;
	bool paired; /* only the two ends of a block know its count */
} kc_shapes[] = {
	[KCOMM_BARRIER] = { "a barrier", 0, 0, false, false },
	[KCOMM_BROADCAST] = { "a broadcast", KC_BLOCK | KC_AT_ROOT, KC_BLOCK, false, false },
	[KCOMM_REDUCE] = { "a reduce", KC_BLOCK, KC_BLOCK | KC_AT_ROOT, true, false },
	[KCOMM_ALLREDUCE] = { "an allreduce", KC_BLOCK, KC_BLOCK, true, false },
	[KCOMM_REDUCE_SCATTER] = { "a reduce-scatter", KC_BLOCKS, KC_BLOCK, true, false },
	[KCOMM_GATHER] = { "a gather", KC_BLOCK, KC_BLOCKS | KC_AT_ROOT, false, true },
	[KCOMM_SCATTER] = { "a scatter", KC_BLOCKS | KC_AT_ROOT, KC_BLOCK, false, true },
	[KCOMM_ALLGATHER] = { "an allgather", KC_BLOCK, KC_BLOCKS, false, false },
	[KCOMM_ALLTOALL] = { "an all-to-all", KC_BLOCKS, KC_BLOCKS, false, true },
};

struct kc_span {
	size_t offset;
	size_t len;
};

/* A block, or one for each rank. */
struct kc_buffer {
	char *base;
	size_t len; /* of each block, or of the longest */
	const struct kc_span *spans; /* NULL if they are equal, and follow each other */
};

struct kc_op {
	enum kcomm_collective kind;
	int root;
	struct kc_buffer in;
	struct kc_buffer out;
	struct kc_reducer reducer;
	uint64_t signature; /* of all that every rank must give alike */
	struct kc_span *spans; /* the buffers', to be freed */
	struct kc_staging *staging; /* NULL unless it has to do with a device */

	/* While it is queued. */
	struct kc_req *req;
	struct kc_list node;
	bool allocated;
};

int kc_op_make(struct kc_op *op, const struct kcomm_group *group, const struct kcomm_coll *coll);
/* The same, as if it named no device. */
int kc_op_describe(struct kc_op *op, const struct kcomm_group *group,
		   const struct kcomm_coll *coll);
void kc_op_release(struct kc_op *op);

/* A buffer that is empty, or unused on this rank, may be NULL, to which C lets nothing be added. */
kc_inline char *kc_at(const char *base, size_t offset)
{
	return (char *)((uintptr_t)base + offset);
}

kc_inline struct kc_buffer kc_buffer_of(const void *base, size_t len)
{
	return (struct kc_buffer){ (char *)base, len, NULL };
}

kc_inline struct kc_buffer kc_block_at(const struct kc_buffer *blocks, int index)
{
	if (unlikely(blocks->spans))
		return kc_buffer_of(kc_at(blocks->base, blocks->spans[index].offset),
				    blocks->spans[index].len);
	return kc_buffer_of(kc_at(blocks->base, index * blocks->len), blocks->len);
}

/* Those from this one on. */
kc_inline struct kc_buffer kc_blocks_from(const struct kc_buffer *blocks, int index)
{
	if (blocks->spans)
		return (struct kc_buffer){ blocks->base, blocks->len, blocks->spans + index };
	return kc_block_at(blocks, index);
}

/* Blocks from first up to but without end, which follow each other. */
kc_inline struct kc_buffer kc_blocks_between(const struct kc_buffer *blocks, int first, int end)
{
	struct kc_buffer start = kc_block_at(blocks, first), last = kc_block_at(blocks, end - 1);

	return kc_buffer_of(start.base, kc_at(last.base, last.len) - start.base);
}

kc_inline uint64_t kc_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return (hash ^ hash >> 29) + 1;
}

/* counts is the length of a block, or a hash of lengths that differ. */
kc_inline uint64_t kc_sign(const struct kcomm_coll *coll, uint64_t root, uint64_t counts)
{
	const struct kc_shape *shape = &kc_shapes[coll->kind];
	uint64_t type = coll->element_size ? KC_TYPES + coll->element_size : coll->type;
	uint64_t reduction = !shape->reduces ? 0 : coll->combine ? KC_REDUCTIONS : coll->reduction;

	return kc_mix(shape->paired ? 0 : counts, 0) ^
	       (coll->kind | reduction << 4 | type << 8 | root << 32);
}

#endif
