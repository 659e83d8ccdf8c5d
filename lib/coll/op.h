/* SPDX-License-Identifier: MIT */
/* A collective once it is checked: in bytes, and with nothing special about being in place. */
#ifndef KC_COLL_OP_H
#define KC_COLL_OP_H

#include "coll/reduce.h"
#include "core/request.h"

/* Returned, in place of 0 or an error, by a step that has to be called again. */
#define KC_BLOCKED 1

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

	/* While it is queued. */
	struct kc_req *req;
	struct kc_list node;
	bool allocated;
};

int kc_op_make(struct kc_op *op, const struct kcomm_group *group, const struct kcomm_coll *coll);

kc_inline struct kc_buffer kc_buffer_of(const void *base, size_t len)
{
	return (struct kc_buffer){ (char *)base, len, NULL };
}

kc_inline struct kc_buffer kc_block_at(const struct kc_buffer *blocks, int index)
{
	if (unlikely(blocks->spans))
		return kc_buffer_of(blocks->base + blocks->spans[index].offset,
				    blocks->spans[index].len);
	return kc_buffer_of(blocks->base + index * blocks->len, blocks->len);
}

/* Those from this one on. */
kc_inline struct kc_buffer kc_blocks_from(const struct kc_buffer *blocks, int index)
{
	if (blocks->spans)
		return (struct kc_buffer){ blocks->base, blocks->len, blocks->spans + index };
	return kc_block_at(blocks, index);
}

kc_inline uint64_t kc_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return (hash ^ hash >> 29) + 1;
}

#endif
