// SPDX-License-Identifier: MIT
/*
 * Opens devices, and keeps operations pending while their copies are under way. A device has no
 * descriptor to sleep on, so a sleeper tests its events at ever longer intervals.
 */
#include "core/device.h"

#include <strings.h>

#include "device/plugin.h"
#include "transport/shm/direct.h"
#include "util/clock.h"
#include "util/plugin.h"

#define NAP_MIN_NS (20 * KC_US)
#define NAP_MAX_NS (5 * KC_MS)

/* ---- Opening and closing ---- */

void kc_devices_init(struct kc_devices *devices)
{
	kc_list_init(&devices->all);
	kc_list_init(&devices->gates);
}

static int add(struct kcomm_ep *ep, const struct kcomm_device_ops *ops, void *context,
	       struct kcomm_device **out)
{
	int err = kc_device_create(ops, context, out);

	if (err)
		return err;
	(*out)->ep = ep;
	(*out)->news = &ep->devices.news;
	kc_list_append(&ep->devices.all, &(*out)->node);
	ep->devices.used = true;
	return 0;
}

int kcomm_device_register(struct kcomm_ep *ep, const struct kcomm_device_ops *ops, void *context,
			  struct kcomm_device **device)
{
	int err = ops && device ? kc_enter(ep) : kc_fail_null(ops ? "device" : "ops");

	return err ? err : kc_leave(ep, add(ep, ops, context, device));
}

static int load(const char *kind, const struct kc_device_plugin **plugin)
{
	static const char *const kinds[] = { "opencl", "cuda" };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!strcasecmp(kind, kinds[i]))
			return kc_plugin_load(kinds[i], (const void **)plugin);
	return kc_fail(-EINVAL,
		       "the kind \"%.40s\" is not opencl or cuda; see kcomm_device_register()",
		       kind);
}

int kcomm_device_open(struct kcomm_ep *ep, const char *kind, void *native,
		      struct kcomm_device **device)
{
	const struct kc_device_plugin *plugin;
	void *context;
	int err = kind && device ? kc_enter(ep) : kc_fail_null(kind ? "device" : "kind");

	if (err)
		return err;
	err = load(kind, &plugin);
	if (!err)
		err = plugin->open(native, &context);
	if (!err && (err = add(ep, &plugin->ops, context, device)))
		plugin->ops.close(context);
	return kc_leave(ep, err);
}

static void drop(struct kcomm_device *device)
{
	kc_list_remove(&device->node);
	kc_device_destroy(device);
}

int kcomm_device_close(struct kcomm_device *device)
{
	struct kcomm_ep *ep = device ? device->ep : NULL;
	int err = device ? kc_enter(ep) : kc_fail_null("device");

	if (err)
		return err;
	if (device->users)
		err = kc_fail(-EBUSY, "operations are still pending on the device");
	else
		drop(device);
	return kc_leave(ep, err);
}

void kc_devices_release(struct kcomm_ep *ep)
{
	struct kcomm_device *device;

	kc_list_for_each(device, &ep->devices.all, node)
		drop(device);
}

int kc_check_device(struct kcomm_ep *ep, const struct kcomm_device *device,
		    const struct kcomm_after *after)
{
	if ((device && device->ep != ep) || (after->device && after->device->ep != ep))
		return kc_fail(-EINVAL, "the device is another endpoint's");
	if (!after->device != !after->event)
		return kc_fail(-EINVAL, "after needs both a device and an event");
	return 0;
}

/* ---- Before the peer hears of a work ---- */

enum kc_readiness kc_device_ready(struct kcomm_ep *ep, struct kc_work *work)
{
	struct kc_stage *stage = work->cursor.stage;

	if (stage->flags & KC_STAGE_SINK ? !!kc_stage_open(stage) :
					   kc_stage_fetch(stage, 0) == stage->len)
		return KC_READY_NOW;
	if (!stage->error)
		return KC_READY_LATER;
	kc_work_finish(ep, work, stage->error);
	return KC_READY_NEVER;
}

/* ---- From device to device ---- */

void kc_device_offer(struct kc_work *work)
{
	struct kc_stage *stage = work->cursor.stage;

	work->share = (struct kc_share){ 0 };
	if (!work->peer->local || !kc_stage_share(stage, work->share.handle))
		return;
	memcpy(work->share.kind, stage->device->kind, sizeof(work->share.kind));
	work->envelope.control |= KC_SHARES;
	work->envelope.share = &work->share;
}

bool kc_device_pull(struct kcomm_ep *ep, struct kc_work *work, const struct kc_envelope *envelope)
{
	struct kc_stage *stage = work->cursor.stage;
	struct kc_share share;

	if (!envelope->share || !work->peer->local || !stage->len ||
	    ep->settings.large == KC_LARGE_PIPELINED)
		return false;
	memcpy(&share, envelope->share, sizeof(share));
	if (memcmp(share.kind, stage->device->kind, sizeof(share.kind)) != 0)
		return false;
	if (!kc_stage_copy_shared(stage, share.handle)) {
		ep->stats->fallbacks++;
		return false;
	}
	work->their_id = envelope->id;
	work->end = stage->len;
	work->chooser = NULL;
	work->flags |= KC_WORK_ACKS | KC_WORK_PULLING;
	ep->stats->device_shared_bytes += stage->len;
	kc_list_append(&stage->device->pulling, &work->in_line);
	kc_chore(ep);
	return true;
}

void kc_device_end_pull(struct kc_work *work)
{
	while (work->flags & KC_WORK_PULLING && !kc_stage_idle(work->cursor.stage))
		kc_nap(NAP_MIN_NS);
}

static void finish_pulls(struct kcomm_ep *ep, struct kcomm_device *device)
{
	while (!kc_list_empty(&device->pulling)) {
		struct kc_work *work = kc_list_first(&device->pulling, struct kc_work, in_line);

		if (!kc_stage_idle(work->cursor.stage) || kc_works_stock(&ep->works))
			return;
		kc_list_remove(&work->in_line);
		/* A sender that has closed may have reused its buffer. Its end fails the work. */
		if (!kc_direct_closed(work->peer->local))
			kc_fill_finish(ep, work);
	}
}

/* ---- After the peer's part is over ---- */

static bool is_settled(struct kcomm_ep *ep, struct kc_req *req)
{
	struct kc_stage *stage = req->stage;
	bool whole = !req->status.error || req->status.error == -EMSGSIZE;
	bool sink = stage->flags & KC_STAGE_SINK;

	if (!kc_stage_finish(stage, whole && sink ? kc_min(req->status.len, stage->len) : 0))
		return false;
	if (whole && stage->error)
		req->status.error = stage->error;
	ep->stats->device_staged_bytes += stage->pinned ? stage->done : 0;
	kc_stage_destroy(stage);
	req->flags &= ~KC_REQ_STAGED;
	return true;
}

bool kc_device_settle(struct kcomm_ep *ep, struct kc_req *req)
{
	struct kc_stage *stage = req->stage;

	if (is_settled(ep, req))
		return true;
	kc_store(&req->state, KC_ENDING);
	stage->owner = req;
	kc_list_append(&stage->device->settling, &stage->node);
	kc_chore(ep);
	return false;
}

static bool holds_access(struct kcomm_device *device, int peer)
{
	struct kc_stage *stage;

	kc_list_for_each(stage, &device->settling, node)
		if (stage->flags & KC_STAGE_WHOLE &&
		    ((struct kc_req *)stage->owner)->status.peer == peer)
			return true;
	return false;
}

bool kc_devices_hold_access(struct kcomm_ep *ep, const struct kc_peer *peer)
{
	struct kcomm_device *device;

	kc_list_for_each(device, &ep->devices.all, node)
		if (holds_access(device, peer->index))
			return true;
	return false;
}

static void finish_settling(struct kcomm_ep *ep, struct kcomm_device *device)
{
	struct kc_stage *stage;

	kc_list_for_each(stage, &device->settling, node) {
		struct kc_req *req = stage->owner;

		if (!is_settled(ep, req))
			return;
		kc_complete(ep, req, req->status.error);
	}
}

/* ---- Progress and sleep ---- */

/* A device copies in order, so the oldest of each of its lists is the one to test. */
void kc_devices_advance(struct kcomm_ep *ep)
{
	struct kcomm_device *device;

	ep->devices.news.awaited = false;
	kc_gates_open(ep);
	kc_list_for_each(device, &ep->devices.all, node) {
		finish_pulls(ep, device);
		finish_settling(ep, device);
	}
}

bool kc_devices_busy(struct kcomm_ep *ep)
{
	bool busy = ep->devices.news.awaited || !kc_list_empty(&ep->devices.gates);
	struct kcomm_device *device;

	kc_list_for_each(device, &ep->devices.all, node)
		busy |= !kc_list_empty(&device->pulling) || !kc_list_empty(&device->settling);
	return busy;
}

int64_t kc_devices_due(struct kcomm_ep *ep)
{
	struct kc_devices *devices = &ep->devices;
	int64_t now;

	if (!devices->news.awaited)
		return 0;
	now = kc_now_ns();
	if (!devices->since_ns || devices->happened != devices->news.happened)
		devices->since_ns = now;
	devices->happened = devices->news.happened;
	return now + (int64_t)kc_min(NAP_MIN_NS + (now - devices->since_ns) / 16, NAP_MAX_NS);
}

void kc_devices_drain(struct kcomm_ep *ep)
{
	kc_gates_cancel(ep, false);
	while (kc_devices_busy(ep)) {
		kc_nap(NAP_MIN_NS);
		kc_devices_advance(ep);
		if (ep->upper.busy)
			ep->upper.ops->advance(ep);
	}
}
