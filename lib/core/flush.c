// SPDX-License-Identifier: MIT
/*
 * Flushing. A flush waits until it is the oldest work posted to its peer. Sends that are
 * complete may still be in the queue then, so it asks the peer to echo a mark of how much
 * has been sent, unless that mark has been echoed already. A peer that closes can echo
 * nothing more, so it leaves a tally of what it got.
 */
#include "core/credit.h"
#include "core/device.h"
#include "core/wait.h"

static uint64_t current_mark(const struct kc_peer *peer)
{
	return kc_credit_spent(peer) + peer->streams_sent;
}

static bool send_ping(struct kc_peer *peer, uint64_t mark)
{
	if (peer->pinged >= mark)
		return true;
	if (!kc_reserve(peer, 0))
		return false;
	kc_commit(peer, KC_PING, mark, 0);
	peer->pinged = mark;
	return true;
}

bool kc_flush_advance(struct kcomm_ep *ep, struct kc_peer *peer)
{
	while (peer->flushes) {
		struct kc_work *work = kc_list_first(&peer->outgoing, struct kc_work, of_peer);
		int error = peer->inject_error;

		if (!(work->flags & KC_WORK_FLUSH) || kc_devices_hold_access(ep, peer))
			return false;
		if (!(work->flags & KC_WORK_STARTED))
			work->mark = current_mark(peer);
		work->flags |= KC_WORK_STARTED;
		if (peer->ponged < work->mark) {
			send_ping(peer, work->mark);
			return false;
		}
		peer->inject_error = 0;
		kc_work_finish(ep, work, error);
	}
	return true;
}

int kc_post_flush(struct kcomm_ep *ep, const struct kcomm_op *op, struct kc_peer *peer,
		  struct kc_cursor *cursor, struct kc_req *req)
{
	struct kc_work *work;

	if (peer->gone) {
		kc_complete(ep, req, kc_flush_verdict(peer));
		return 0;
	}
	work = kc_work_new(ep, req);
	work->flags |= KC_WORK_FLUSH;
	kc_work_bind(ep, work, peer, true);
	peer->flushes++;
	if (!kc_flush_advance(ep, peer))
		kc_peer_mark_busy(ep, peer);
	return 0;
}

int kc_on_ping(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	kc_reply(ep, peer, KC_PONG, packet->word, NULL, 0);
	return 0;
}

int kc_on_pong(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	if (packet->word > peer->pinged)
		return -EPROTO;
	/* A ping that had to wait in line may have been overtaken. */
	peer->ponged = kc_max(peer->ponged, packet->word);
	/* Now, since the peer's end may be next. */
	kc_flush_advance(ep, peer);
	return 0;
}

void kc_flush_tally(struct kc_peer *peer)
{
	if (peer->gone || !kc_credit_arrived(peer) || peer->dropped ||
	    (!peer->sending && kc_peer_connect(peer, true)))
		return;
	if (kc_reserve(peer, 0))
		kc_commit(peer, KC_TALLY, kc_credit_arrived(peer), 0);
}

int kc_on_tally(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_packet *packet)
{
	peer->tally = packet->word;
	return 0;
}

int kc_flush_verdict(struct kc_peer *peer)
{
	int error = peer->inject_error;

	peer->inject_error = 0;
	return peer->tally && peer->tally == kc_credit_spent(peer) ? error : -ECONNRESET;
}

int kcomm_flush(struct kcomm_ep *ep, int peer, int64_t timeout_ns)
{
	struct kcomm_op op = { .opcode = KCOMM_OP_FLUSH, .peer = peer };
	struct kcomm_req callers;
	struct kc_req *req = kc_req_of(&callers);
	struct kc_waiter waiter = { .timeout_ns = timeout_ns, .reqs = req, .count = 1 };
	int err = kc_enter_to_wait(ep);

	if (err)
		return err;
	err = kc_post(ep, &op, &callers);
	if (err)
		return kc_leave(ep, err);
	if (kc_req_pending(req))
		err = kc_wait_until(ep, &waiter, kc_req_is_over, req);
	if (err)
		kc_work_free(ep, req->work);
	return kc_leave(ep, err ? err : kc_req_collect(ep, req));
}

struct echo {
	struct kcomm_ep *ep;
	int index;
	uint64_t id;
};

static bool has_answered(void *arg)
{
	struct echo *echo = arg;
	struct kc_peer *peer = echo->ep->peers.peers[echo->index];

	return !peer || peer->id != echo->id || peer->gone || peer->ponged;
}

int kc_ping(struct kcomm_ep *ep, struct kc_peer *peer, int64_t timeout_ns)
{
	struct kc_waiter waiter = { .timeout_ns = timeout_ns };
	struct echo echo = { ep, peer->index, peer->id };
	int err = kc_works_stock(&ep->works);

	if (err || has_answered(&echo))
		return err;
	if (!peer->pinged) {
		peer->streams_sent++;
		peer->pinged = current_mark(peer);
		kc_reply(ep, peer, KC_PING, peer->pinged, NULL, 0);
	}
	return kc_wait_until(ep, &waiter, has_answered, &echo);
}
