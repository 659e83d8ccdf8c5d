// SPDX-License-Identifier: MIT
/* Checks the caller's description of a collective, and turns it into an op. */
#include <stdlib.h>

#include "coll/group.h"
#include "util/names.h"

static bool is_given(const struct kcomm_blocks *blocks)
{
	return blocks->counts || blocks->offsets;
}

static kc_cold int too_large(void)
{
	return kc_fail(-EINVAL, "a count or an offset takes the buffer past %zd bytes", SSIZE_MAX);
}

static int choose_reducer(struct kc_reducer *reducer, const struct kcomm_group *group,
			  const struct kcomm_coll *coll, bool reduces)
{
	if ((unsigned)coll->type >= KC_TYPES)
		return kc_fail(-EINVAL, "type is %d, which is no enum kcomm_type", coll->type);
	if (coll->element_size > KC_ELEMENT_MAX)
		return kc_fail(-EINVAL, "element_size is %zu; the most is %d", coll->element_size,
			       KC_ELEMENT_MAX);
	*reducer = (struct kc_reducer){ .combine = coll->combine,
					.context = coll->context,
					.width = coll->element_size ?: kc_type_widths[coll->type] };
	reducer->rounds =
		coll->combine || (coll->type >= KCOMM_F32 && coll->reduction <= KCOMM_PROD);
	if (!reduces || coll->combine)
		return 0;
	if (coll->element_size)
		return kc_fail(-EINVAL, "a reduction with element_size needs combine");
	if ((unsigned)coll->reduction < KC_REDUCTIONS)
		reducer->kernel = group->kernels->of[coll->type][coll->reduction];
	if (!reducer->kernel)
		return kc_fail(-EINVAL, "there is no reduction %s on %s",
			       kc_reduction_name(coll->reduction), kc_type_name(coll->type));
	return 0;
}

/* Leaves buffer with no spans if they would say nothing. */
static int measure_blocks(struct kc_buffer *buffer, struct kc_span *spans, int ranks,
			  const struct kcomm_blocks *blocks, size_t count, size_t width)
{
	size_t most = SSIZE_MAX / width, next = 0, total = 0;

	buffer->len = 0;
	for (int i = 0; i < ranks; i++) {
		size_t offset = blocks->offsets ? blocks->offsets[i] : next;
		size_t items = blocks->counts ? blocks->counts[i] : count;

		if (!kc_within(offset, items, most) || !kc_within(total, items, most))
			return too_large();
		next = offset + items;
		total += items;
		spans[i] = (struct kc_span){ offset * width, items * width };
		buffer->len = kc_max(buffer->len, spans[i].len);
		if (spans[i].len != spans[0].len || offset != i * items)
			buffer->spans = spans;
	}
	return 0;
}

static kc_noinline int take_counts(struct kc_op *op, const struct kcomm_group *group,
				   const struct kcomm_coll *coll, unsigned in, unsigned out)
{
	const struct kc_shape *shape = &kc_shapes[op->kind];
	size_t width = op->reducer.width;
	int err = 0;

	if ((is_given(&coll->in_blocks) && !(shape->in & KC_BLOCKS)) ||
	    (is_given(&coll->out_blocks) && !(shape->out & KC_BLOCKS)))
		return kc_fail(-EINVAL, "%s takes %s", shape->name,
			       shape->in & KC_BLOCKS  ? "in_blocks, not out_blocks" :
			       shape->out & KC_BLOCKS ? "out_blocks, not in_blocks" :
							"neither in_blocks nor out_blocks");
	if (shape->reduces && coll->in_blocks.offsets)
		return kc_fail(-EINVAL, "%s takes no offsets", shape->name);
	op->spans = calloc(2 * (size_t)group->size, sizeof(*op->spans));
	if (!op->spans)
		return kc_fail_errno("copy a collective's counts");
	if (in & KC_BLOCKS)
		err = measure_blocks(&op->in, op->spans, group->size, &coll->in_blocks, coll->count,
				     width);
	if (out & KC_BLOCKS && !err)
		err = measure_blocks(&op->out, op->spans + group->size, group->size,
				     &coll->out_blocks, coll->count, width);
	return err;
}

/* Gives a single block the length of this rank's among the blocks, and its place if in place. */
static int pair_own_block(struct kc_op *op, int rank, unsigned in, unsigned out)
{
	bool in_place = op->in.base == op->out.base;

	if (in & out & KC_BLOCKS) {
		if (in_place)
			op->in = op->out;
		if (kc_block_at(&op->in, rank).len != kc_block_at(&op->out, rank).len)
			return kc_fail(-EINVAL,
				       "this rank's own block has different counts in and out");
	} else if (out & KC_BLOCKS) {
		op->in.len = kc_block_at(&op->out, rank).len;
		op->in.base = in_place ? kc_block_at(&op->out, rank).base : op->in.base;
	} else if (in & KC_BLOCKS) {
		op->out.len = kc_block_at(&op->in, rank).len;
		if (in_place && op->kind == KCOMM_SCATTER)
			op->out.base = kc_block_at(&op->in, rank).base;
	}
	return 0;
}

static uint64_t hash_counts(const struct kc_buffer *buffer, int ranks)
{
	uint64_t hash = 0;
	bool equal = true;

	for (int i = 0; buffer->spans && i < ranks; i++) {
		hash = kc_mix(hash, buffer->spans[i].len);
		equal &= buffer->spans[i].len == buffer->len;
	}
	return equal ? buffer->len : hash;
}

static uint64_t sign(const struct kc_op *op, const struct kcomm_coll *coll, int ranks)
{
	const struct kc_shape *shape = &kc_shapes[op->kind];

	return kc_sign(coll, op->root,
		       hash_counts(shape->in & KC_BLOCKS ? &op->in : &op->out, ranks));
}

static int describe_buffers(struct kc_op *op, const struct kcomm_group *group,
			    const struct kcomm_coll *coll)
{
	const struct kc_shape *shape = &kc_shapes[op->kind];
	unsigned in = shape->in & KC_AT_ROOT && group->rank != op->root ? 0 : shape->in;
	unsigned out = shape->out & KC_AT_ROOT && group->rank != op->root ? 0 : shape->out;
	size_t len = op->kind == KCOMM_BARRIER ? 0 : coll->count * op->reducer.width;
	ssize_t all;
	int err = 0;

	if (__builtin_mul_overflow(coll->count, op->reducer.width * group->size, &all))
		return too_large();
	op->in = kc_buffer_of(in ? coll->in : NULL, len);
	op->out = kc_buffer_of(out ? coll->out : NULL, len);
	if (unlikely(is_given(&coll->in_blocks) || is_given(&coll->out_blocks)))
		err = take_counts(op, group, coll, in, out);
	if (!err && (in | out) & KC_BLOCKS)
		err = pair_own_block(op, group->rank, in, out);
	if (!err && unlikely(in && op->in.len && !coll->in))
		err = kc_fail_null("in");
	if (!err && unlikely(out && op->out.len && !coll->out))
		err = kc_fail_null("out");
	return err;
}

int kc_op_describe(struct kc_op *op, const struct kcomm_group *group, const struct kcomm_coll *coll)
{
	const struct kc_shape *shape;
	int err;

	if ((unsigned)coll->kind - 1 >= ARRAY_SIZE(kc_shapes) - 1)
		return kc_fail(-EINVAL, "kind is %d, which is no enum kcomm_collective",
			       coll->kind);
	if (coll->reserved[0] | coll->reserved[1])
		return kc_fail(-EINVAL, "the collective's reserved words are not zero");
	shape = &kc_shapes[coll->kind];
	op->kind = coll->kind;
	op->root = (shape->in | shape->out) & KC_AT_ROOT ? coll->root : 0;
	op->spans = NULL;
	op->staging = NULL;
	if ((unsigned)op->root >= (unsigned)group->size)
		return kc_fail(-EINVAL, "root is %d, but the group's last rank is %d", op->root,
			       group->size - 1);
	err = choose_reducer(&op->reducer, group, coll, shape->reduces);
	if (!err)
		err = describe_buffers(op, group, coll);
	if (err)
		free(op->spans);
	else
		op->signature = sign(op, coll, group->size);
	return err;
}

int kc_op_make(struct kc_op *op, const struct kcomm_group *group, const struct kcomm_coll *coll)
{
	if (unlikely(coll->device || coll->after.device || coll->after.event || coll->in_offset ||
		     coll->out_offset || coll->in_tile || coll->out_tile))
		return kc_staging_make(op, group, coll);
	return kc_op_describe(op, group, coll);
}

void kc_op_release(struct kc_op *op)
{
	free(op->spans);
	if (op->staging)
		kc_staging_free(op->staging);
}
