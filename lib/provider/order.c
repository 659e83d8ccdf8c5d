// SPDX-License-Identifier: MIT
/*
 * Orders sends and one-sided accesses to one peer, for endpoints that asked for that.
 *
 * kcomm orders sends among themselves, and accesses behind a fence. Here a post of one kind is
 * refused while the peer has yet to see all of the other kind. Accesses are seen once they are
 * complete. Sends are seen once a mark, which follows them, has been delivered.
 */
#include "transfer.h"

#define MARK_ID 0

static void on_mark(struct kcomm_ep *core, const struct kcomm_am *am, void *context)
{
}

int kf_order_open(struct kf_ep *ep)
{
	return kcomm_am_register(ep->core, MARK_ID, on_mark, NULL);
}

int kf_order_send(struct kf_ep *ep, int peer)
{
	if (ep->order & KF_SEND_AFTER_ACCESS && ep->links[peer].accesses) {
		kf_ep_progress(ep);
		if (ep->links[peer].accesses)
			return -FI_EAGAIN;
	}
	ep->links[peer].sent = ep->order & KF_ACCESS_AFTER_SEND;
	return 0;
}

/* If it failed, so will the access. */
static void finish_mark(struct kf_op *op, const struct kcomm_event *event)
{
	op->ep->links[event->status.peer].marks--;
	kf_op_free(op->ep->domain, op);
}

static int send_mark(struct kf_ep *ep, int peer)
{
	struct kf_op *op = kf_op_new(ep, KF_SEND, 0, NULL);
	struct kcomm_op mark = { .opcode = KCOMM_OP_AM,
				 .flags = KCOMM_DELIVERY | KCOMM_PROMPT,
				 .peer = peer,
				 .am_id = MARK_ID,
				 .cq = ep->events,
				 .context = op };
	int err = op ? kf_op_posted(op, kcomm_post(ep->core, &mark, &op->req)) : -FI_ENOMEM;

	if (err)
		return err;
	op->finish = finish_mark;
	ep->links[peer].marks++;
	ep->links[peer].sent = false;
	return 0;
}

int kf_order_access(struct kf_ep *ep, int peer)
{
	int err = ep->links[peer].sent ? send_mark(ep, peer) : 0;

	if (err || !ep->links[peer].marks)
		return err;
	kf_ep_progress(ep);
	return ep->links[peer].marks ? -FI_EAGAIN : 0;
}
