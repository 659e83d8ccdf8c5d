// SPDX-License-Identifier: MIT
/* A gate keeps an operation, with all that describes it, until a device's event has happened. */
#include <stdlib.h>

#include "core/device.h"

struct kc_gate {
	struct kc_list node;
	int state; /* of its event, as kc_device_test() has it */
	kc_poster *post;
	struct kc_req *req;
	uint64_t peer_id; /* or 0; an index may be reused meanwhile */
	struct kc_cursor cursor;
	struct kcomm_op op;
	struct kcomm_key key;
	struct kcomm_tile remote_tile;
	char header[];
};

static bool is_receive(const struct kc_gate *gate)
{
	return gate->post == kc_post_recv;
}

/* What its poster would refuse must be refused now. */
static int check(struct kcomm_ep *ep, const struct kcomm_op *op, size_t len, kc_poster *post)
{
	if (op->opcode == KCOMM_OP_AM)
		return kc_check_am(op);
	if (op->opcode == KCOMM_OP_RECV && op->message)
		return kc_check_claim(ep, op);
	return post == kc_post_rma ? kc_check_rma(op, len) : 0;
}

int kc_gate_post(struct kcomm_ep *ep, const struct kcomm_op *op, struct kc_peer *peer,
		 struct kc_cursor *cursor, struct kc_req *req, kc_poster *post)
{
	size_t header_len = op->opcode == KCOMM_OP_AM ? op->header_len : 0;
	struct kc_gate *gate;
	int err = check(ep, op, cursor->len, post);

	if (err)
		return err;
	gate = malloc(sizeof(*gate) + header_len);
	if (!gate)
		return kc_fail_errno("keep an operation until its event");
	*gate = (struct kc_gate){ .post = post,
				  .req = req,
				  .peer_id = peer ? peer->id : 0,
				  .cursor = *cursor,
				  .op = *op };
	if (header_len)
		gate->op.header = memcpy(gate->header, op->header, header_len);
	if (post == kc_post_rma && op->key)
		gate->op.key = memcpy(&gate->key, op->key, sizeof(gate->key));
	if (post == kc_post_rma && op->remote_tile)
		gate->op.remote_tile =
			memcpy(&gate->remote_tile, op->remote_tile, sizeof(gate->remote_tile));
	req->gate = gate;
	req->flags |= KC_REQ_GATED;
	op->after.device->users++;
	ep->works.unfinished += !is_receive(gate);
	kc_list_append(&ep->devices.gates, &gate->node);
	kc_chore(ep);
	return 0;
}

static int start(struct kcomm_ep *ep, struct kc_gate *gate)
{
	struct kc_peer *peer = gate->peer_id ? ep->peers.peers[gate->req->status.peer] : NULL;
	int err;

	if (gate->peer_id && (!peer || peer->id != gate->peer_id))
		return -ECONNRESET;
	err = kc_works_stock(&ep->works);
	return err ? err : gate->post(ep, &gate->op, peer, &gate->cursor, gate->req);
}

/* Starts the operation, or else fails it. */
static void leave(struct kcomm_ep *ep, struct kc_gate *gate, int error)
{
	kc_list_remove(&gate->node);
	gate->req->flags &= ~KC_REQ_GATED;
	gate->op.after.device->users--;
	ep->works.unfinished -= !is_receive(gate);
	ep->events++;
	if (error || (error = start(ep, gate))) {
		kc_cursor_release(&gate->cursor);
		kc_complete(ep, gate->req, error);
	}
	free(gate);
}

/* Tested newest first and opened oldest first, so that none overtakes one whose event came no later. */
void kc_gates_open(struct kcomm_ep *ep)
{
	struct kc_list *gates = &ep->devices.gates;
	struct kc_gate *gate, *newer = NULL;

	for (struct kc_list *at = gates->prev; at != gates; at = at->prev, newer = gate) {
		const struct kcomm_after *after;

		gate = container_of(at, struct kc_gate, node);
		after = &gate->op.after;
		gate->state = newer && !memcmp(&newer->op.after, after, sizeof(*after)) ?
				      newer->state :
				      kc_device_test(after->device, after->event);
	}
	kc_list_for_each(gate, gates, node)
		if (gate->state)
			leave(ep, gate, gate->state < 0 ? gate->state : 0);
}

void kc_gate_cancel(struct kcomm_ep *ep, struct kc_gate *gate)
{
	leave(ep, gate, -ECANCELED);
}

void kc_gates_cancel(struct kcomm_ep *ep, bool only_receives)
{
	struct kc_gate *gate;

	kc_list_for_each(gate, &ep->devices.gates, node)
		if (!only_receives || is_receive(gate))
			kc_gate_cancel(ep, gate);
}
