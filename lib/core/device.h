/* SPDX-License-Identifier: MIT */
/* Core's side of device memory: operations that wait for a device, before or after their peer. */
#ifndef KC_CORE_DEVICE_H
#define KC_CORE_DEVICE_H

#include "core/protocols.h"
#include "mem/stage.h"

/* device.c */
void kc_devices_init(struct kc_devices *devices);
/* Checks a device that may be NULL, and the event to wait for. */
int kc_check_device(struct kcomm_ep *ep, const struct kcomm_device *device,
		    const struct kcomm_after *after);
/* From each poll. */
void kc_devices_advance(struct kcomm_ep *ep);
bool kc_devices_busy(struct kcomm_ep *ep);
/* Whether a one-sided operation on this peer waits only for its device. */
bool kc_devices_hold_access(struct kcomm_ep *ep, const struct kc_peer *peer);
/* When a sleep must end so that events are tested again, or 0. */
int64_t kc_devices_due(struct kcomm_ep *ep);
/* At finalize, once no peer is left: waits until no copy is under way. */
void kc_devices_drain(struct kcomm_ep *ep);
void kc_devices_release(struct kcomm_ep *ep);

/* For a request that has its stage. True if it may complete now; else it will be, later. */
bool kc_device_settle(struct kcomm_ep *ep, struct kc_req *req);

enum kc_readiness { KC_READY_NOW, KC_READY_LATER, KC_READY_NEVER };

/* Whether the work's whole buffer is on the host. If it never will be, the work is finished. */
enum kc_readiness kc_device_ready(struct kcomm_ep *ep, struct kc_work *work);
/* Adds to a large message's envelope a name for its bytes, if a local peer could use one. */
void kc_device_offer(struct kc_work *work);
/* True if the work's device has begun to copy straight from the sender's, and will finish it. */
bool kc_device_pull(struct kcomm_ep *ep, struct kc_work *work, const struct kc_envelope *envelope);
/* Waits for such a copy, if the work has one, before the sender is told to have its buffer back. */
void kc_device_end_pull(struct kc_work *work);

kc_inline bool kc_is_staged(const struct kc_work *work)
{
	return unlikely(work->cursor.layout == KC_STAGED);
}

/* gate.c */
/* Like a poster, but has that one post the op once its event has happened. */
int kc_gate_post(struct kcomm_ep *ep, const struct kcomm_op *op, struct kc_peer *peer,
		 struct kc_cursor *cursor, struct kc_req *req, kc_poster *post);
void kc_gates_open(struct kcomm_ep *ep);
void kc_gate_cancel(struct kcomm_ep *ep, struct kc_gate *gate);
void kc_gates_cancel(struct kcomm_ep *ep, bool only_receives);

#endif
