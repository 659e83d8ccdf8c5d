// SPDX-License-Identifier: MIT
/* A collective on a device's buffers runs on copies of them in pinned host memory. */
#include <stdlib.h>

#include "coll/group.h"
#include "core/device.h"

/* Stand for the buffers while the op is checked, since a device's name for one may be no address. */
#define IN_ORIGIN ((char *)1)
#define OUT_ORIGIN ((char *)2)

struct side {
	struct kc_cursor cursor; /* staged, unless it is empty */
	size_t skip; /* where the op's buffer starts in it */
};

struct kc_staging {
	struct kcomm_after after; /* until it has happened */
	struct side in;
	struct side out; /* in place, its cursor is empty and in's serves */
	bool in_place;
	int stored; /* blocks of the result whose copies have begun */
};

static struct kc_stage *stage_of(const struct side *side)
{
	return side->cursor.layout == KC_STAGED ? side->cursor.stage : NULL;
}

static struct kc_stage *sink_of(const struct kc_staging *staging)
{
	return stage_of(staging->in_place ? &staging->in : &staging->out);
}

/* Sets the side's skip, and returns how far from the origin the buffer reaches. */
static size_t reach(struct side *side, const struct kc_buffer *buffer, const char *origin,
		    unsigned shape, int ranks)
{
	size_t end = 0;

	if (!buffer->base)
		return 0;
	side->skip = buffer->base - origin;
	if (!buffer->spans)
		return side->skip + buffer->len * (shape & KC_BLOCKS ? ranks : 1);
	for (int i = 0; i < ranks; i++)
		if (buffer->spans[i].len)
			end = kc_max(end, buffer->spans[i].offset + buffer->spans[i].len);
	return end;
}

static int stage(struct side *side, struct kcomm_device *device, const void *buf, size_t offset,
		 const struct kcomm_tile *tile, size_t len)
{
	int err = 0;

	kc_cursor_plain(&side->cursor, buf, len);
	if (tile && len)
		err = kc_cursor_tile(&side->cursor, buf, tile);
	if (!err && side->cursor.len != len)
		err = kc_fail(-EINVAL, "a tile has %zu bytes, but the collective uses %zu there",
			      side->cursor.len, len);
	return err ? err : kc_cursor_stage(&side->cursor, device, offset, KC_STAGE_WHOLE);
}

static int stage_both(struct kc_op *op, const struct kcomm_coll *coll, int ranks)
{
	const struct kc_shape *shape = &kc_shapes[op->kind];
	struct kc_staging *staging = op->staging;
	size_t in = reach(&staging->in, &op->in, IN_ORIGIN, shape->in, ranks);
	size_t out = reach(&staging->out, &op->out, staging->in_place ? IN_ORIGIN : OUT_ORIGIN,
			   shape->out, ranks);
	int err;

	if (staging->in_place)
		return stage(&staging->in, coll->device, coll->in, coll->in_offset, coll->in_tile,
			     kc_max(in, out));
	err = stage(&staging->in, coll->device, coll->in, coll->in_offset, coll->in_tile, in);
	return err ? err :
		     stage(&staging->out, coll->device, coll->out, coll->out_offset, coll->out_tile,
			   out);
}

static bool same_tile(const struct kcomm_tile *a, const struct kcomm_tile *b)
{
	size_t dims = a ? kc_min(a->dims, KCOMM_TILE_DIMS) : 0;

	return a == b || (a && b && a->size == b->size && a->dims == b->dims &&
			  !memcmp(a->count, b->count, dims * sizeof(*a->count)) &&
			  !memcmp(a->stride, b->stride, dims * sizeof(*a->stride)));
}

int kc_staging_make(struct kc_op *op, const struct kcomm_group *group,
		    const struct kcomm_coll *coll)
{
	bool in_place = coll->in == coll->out && coll->in_offset == coll->out_offset;
	struct kcomm_coll host = *coll;
	int err = kc_check_device(group->ep, coll->device, &coll->after);

	if (err)
		return err;
	if (!coll->device &&
	    (coll->in_offset || coll->out_offset || coll->in_tile || coll->out_tile))
		return kc_fail(-EINVAL,
			       "offsets and tiles are for a device's buffers, and device is NULL");
	if (in_place && !same_tile(coll->in_tile, coll->out_tile))
		return kc_fail(-EINVAL, "in place, in_tile and out_tile must be the same");
	if (coll->device) {
		host.in = coll->in ? IN_ORIGIN : NULL;
		host.out = !coll->out ? NULL : in_place ? IN_ORIGIN : OUT_ORIGIN;
	}
	err = kc_op_describe(op, group, &host);
	if (err)
		return err;
	op->staging = malloc(sizeof(*op->staging));
	if (!op->staging) {
		kc_op_release(op);
		return kc_fail(-ENOMEM, "out of memory for a collective");
	}
	*op->staging = (struct kc_staging){ .after = coll->after, .in_place = in_place };
	if (coll->after.device)
		coll->after.device->users++;
	err = coll->device ? stage_both(op, coll, group->size) : 0;
	if (err)
		kc_op_release(op);
	return err;
}

static void stop_waiting(struct kc_staging *staging)
{
	if (staging->after.device)
		staging->after.device->users--;
	staging->after.device = NULL;
}

void kc_staging_free(struct kc_staging *staging)
{
	stop_waiting(staging);
	kc_cursor_release(&staging->in.cursor);
	kc_cursor_release(&staging->out.cursor);
	free(staging);
}

static int rebase(struct kc_buffer *buffer, struct kc_stage *stage, size_t skip)
{
	char *host = stage ? kc_stage_open(stage) : NULL;

	if (host && buffer->base)
		buffer->base = host + skip;
	return stage ? stage->error : 0;
}

static int fetch(struct kc_op *op)
{
	struct kc_staging *staging = op->staging;
	struct kc_stage *source = stage_of(&staging->in);
	int err;

	if (staging->after.device) {
		int happened = kc_device_test(staging->after.device, staging->after.event);

		if (happened <= 0)
			return happened ? happened : KC_BLOCKED;
		stop_waiting(staging);
	}
	if (source && op->in.base && kc_stage_fetch(source, 0) < source->len)
		return source->error ? source->error : KC_BLOCKED;
	err = rebase(&op->in, source, staging->in.skip);
	return err ? err : rebase(&op->out, sink_of(staging), staging->out.skip);
}

bool kc_staging_fetch(struct kcomm_group *group, struct kc_op *op)
{
	int result = group->error ? 0 : fetch(op);

	if (result < 0)
		kc_group_fail(group, result, group->rank);
	return result != KC_BLOCKED;
}

/* Gaps between blocks are not the collective's to write. */
static bool store(const struct kcomm_group *group, struct kc_op *op, struct kc_stage *sink)
{
	struct kc_staging *staging = op->staging;
	int blocks = op->out.spans ? group->size : 1;
	size_t all = op->out.len * (kc_shapes[op->kind].out & KC_BLOCKS ? group->size : 1);

	for (; staging->stored < blocks; staging->stored++) {
		int i = staging->stored;
		struct kc_span span = op->out.spans ? op->out.spans[i] :
						      (struct kc_span){ staging->out.skip, all };

		if (span.len && !kc_stage_store_span(sink, span.offset, span.offset + span.len))
			return false;
	}
	return true;
}

/* In place, these leave the root's buffer as it is. */
static bool changes_nothing(const struct kcomm_group *group, const struct kc_op *op)
{
	return op->staging->in_place && kc_shapes[op->kind].in & KC_AT_ROOT &&
	       group->rank == op->root;
}

int kc_staging_store(struct kcomm_group *group, int result)
{
	struct kc_op *op = group->op;
	struct kc_stage *source = stage_of(&op->staging->in), *sink = sink_of(op->staging);

	if (!result && sink && op->out.base && !changes_nothing(group, op) &&
	    !store(group, op, sink))
		return KC_BLOCKED;
	if ((source && !kc_stage_idle(source)) || (sink && !kc_stage_idle(sink)))
		return KC_BLOCKED;
	return !result && sink && sink->error ? kc_group_fail(group, sink->error, group->rank) :
						result;
}
