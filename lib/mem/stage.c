// SPDX-License-Identifier: MIT
/* Starts a stage's copies, and sees them finish. */
#include "mem/stage.h"

#include <stdlib.h>

#include "mem/boxes.h"
#include "util/log.h"

/* Long enough to hide what a copy costs to start, and short enough to stay in a cache. */
#define CHUNK (512 * KC_KIB)

struct kc_stage *kc_stage_create(struct kcomm_device *device, const void *buf, size_t offset,
				 const struct kcomm_tile *tile, size_t len, unsigned flags)
{
	struct kc_stage *stage = malloc(sizeof(*stage));

	if (!stage) {
		kc_set_errno_error("describe a device's buffer");
		return NULL;
	}
	*stage = (struct kc_stage){ .device = device,
				    .buf = (void *)buf,
				    .offset = offset,
				    .tile = tile ? *tile : (struct kcomm_tile){ .size = len },
				    .len = len,
				    .flags = flags };
	kc_list_init(&stage->node);
	device->users++;
	return stage;
}

void kc_stage_destroy(struct kc_stage *stage)
{
	if (stage->pinned)
		kc_pinned_put(stage->device, stage->pinned);
	kc_list_remove(&stage->node);
	stage->device->users--;
	free(stage);
}

char *kc_stage_open(struct kc_stage *stage)
{
	if (!stage->pinned && !stage->error) {
		stage->window = stage->flags & KC_STAGE_WHOLE ?
					stage->len :
					kc_min(stage->len, KC_STAGE_COPIES * CHUNK);
		stage->pinned = kc_pinned_get(stage->device, stage->window);
		stage->error = stage->pinned ? 0 : -ENOMEM;
	}
	return stage->error ? NULL : stage->pinned->host;
}

static void fail(struct kc_stage *stage, const char *what, int error)
{
	if (!stage->error)
		stage->error = kc_device_fail(stage->device, what, error);
}

/* Starts the copies of the bytes up to end, from a peer's device if there is a handle. */
static int copy(struct kc_stage *stage, size_t end, const uint8_t *handle)
{
	const struct kcomm_device_ops *ops = &stage->device->ops;
	void *context = stage->device->context;
	int err = 0;

	for (size_t pos = stage->issued, len; pos < end && !err; pos += len) {
		struct kcomm_box box = { .buf = stage->buf, .offset = stage->offset };

		len = kc_box_at(&stage->tile, pos, end - pos, &box);
		if (handle)
			err = ops->copy_shared(context, &box, handle, pos);
		else if (stage->flags & KC_STAGE_SINK)
			err = ops->copy_in(context, &box,
					   stage->pinned->host + pos % stage->window);
		else
			err = ops->copy_out(context, &box,
					    stage->pinned->host + pos % stage->window);
	}
	return err;
}

/* Also after a copy that failed, since those before it still use the memory. */
static void mark(struct kc_stage *stage, size_t end)
{
	struct kcomm_device *device = stage->device;
	unsigned slot = stage->started % KC_STAGE_COPIES;
	int err = device->ops.mark(device->context, &stage->copies[slot].event);

	if (err) {
		fail(stage, "make an event", err);
		return;
	}
	stage->copies[slot].end = stage->issued = end;
	stage->started++;
}

static void issue(struct kc_stage *stage, size_t end)
{
	int err = copy(stage, end, NULL);

	if (err)
		fail(stage, "copy", err);
	mark(stage, end);
}

bool kc_stage_idle(struct kc_stage *stage)
{
	struct kcomm_device *device = stage->device;

	for (; stage->finished != stage->started; stage->finished++) {
		unsigned slot = stage->finished % KC_STAGE_COPIES;
		int result = kc_device_test(device, stage->copies[slot].event);

		if (!result)
			return false;
		if (result < 0 && !stage->error)
			stage->error = result;
		device->ops.release(device->context, stage->copies[slot].event);
		stage->done = stage->copies[slot].end;
	}
	return true;
}

static bool may_issue(struct kc_stage *stage)
{
	return stage->started - stage->finished < KC_STAGE_COPIES && kc_stage_open(stage);
}

/* A chunk never wraps round the window. Nothing overlaps with a whole one, which is one chunk. */
static size_t chunk_end(const struct kc_stage *stage, size_t limit)
{
	return stage->flags & KC_STAGE_WHOLE ? limit : kc_min(stage->issued + CHUNK, limit);
}

size_t kc_stage_fetch(struct kc_stage *stage, size_t pos)
{
	while (stage->issued < stage->len && may_issue(stage) &&
	       chunk_end(stage, stage->len) - pos <= stage->window)
		issue(stage, chunk_end(stage, stage->len));
	/* A test may be dear, so it waits until the bytes that are there run short. */
	if (stage->done - pos < CHUNK / 8)
		kc_stage_idle(stage);
	return stage->error ? 0 : stage->done - pos;
}

size_t kc_stage_store(struct kc_stage *stage, size_t pos)
{
	if (!kc_stage_open(stage) || stage->flags & KC_STAGE_WHOLE)
		return SIZE_MAX;
	while (pos - stage->issued >= CHUNK && may_issue(stage))
		issue(stage, stage->issued + CHUNK);
	if (stage->done + stage->window - pos < CHUNK / 8)
		kc_stage_idle(stage);
	return stage->error ? SIZE_MAX : stage->done + stage->window - pos;
}

bool kc_stage_finish(struct kc_stage *stage, size_t end)
{
	kc_stage_idle(stage);
	while (stage->issued < end && may_issue(stage))
		issue(stage, chunk_end(stage, end));
	return kc_stage_idle(stage) && (stage->error || stage->issued >= end);
}

bool kc_stage_store_span(struct kc_stage *stage, size_t start, size_t end)
{
	if (!may_issue(stage))
		kc_stage_idle(stage);
	if (!may_issue(stage))
		return stage->error;
	stage->flags |= KC_STAGE_SINK;
	stage->issued = start;
	issue(stage, end);
	return true;
}

bool kc_stage_share(struct kc_stage *stage, uint8_t handle[KCOMM_SHARE_LEN])
{
	const struct kcomm_device *device = stage->device;

	return device->ops.share && !stage->tile.dims &&
	       !device->ops.share(device->context, stage->buf, stage->offset, stage->len, handle);
}

/* Any copies that did start are of the right bytes, and end before the later ones. */
bool kc_stage_copy_shared(struct kc_stage *stage, const uint8_t handle[KCOMM_SHARE_LEN])
{
	int err;

	if (!stage->device->ops.copy_shared)
		return false;
	err = copy(stage, stage->len, handle);
	mark(stage, err ? 0 : stage->len);
	return !err;
}
