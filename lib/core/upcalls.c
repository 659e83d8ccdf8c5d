// SPDX-License-Identifier: MIT
/* What transports tell core. Each upcall only takes note, and leaves the rest to progress. */
#include "core/progress.h"
#include "util/clock.h"

static struct kc_conn *on_accepted(void *core, struct kc_transport *transport,
				   const struct kc_address *address)
{
	struct kcomm_ep *ep = core;
	bool stranger = kc_peers_find(ep, address->name.id) < 0;
	int index = kc_peers_add(ep, address);
	struct kc_peer *peer = index < 0 ? NULL : ep->peers.peers[index];

	if (index >= 0 && !peer)
		peer = kc_peer_create(ep, index, transport);
	if (!peer || peer->gone)
		return NULL;
	/* The peer has fallen back. If the two sides have crossed, the humbler network wins. */
	if (!peer->local && !peer->conn->used && transport->id > peer->conn->transport->id)
		kc_peer_move(ep, peer, transport);
	if (peer->conn->transport != transport)
		return NULL;
	if (!peer->local)
		kc_peer_set_watched(ep, peer, true);
	if (stranger && ep->attr.on_peer) {
		kc_list_append(&ep->peers.joined, &peer->joining);
		kc_chore(ep);
	}
	return peer->conn;
}

static void on_ended(void *core, struct kc_conn *conn, bool orderly)
{
	struct kcomm_ep *ep = core;
	struct kc_peer *peer = conn->owner;

	peer->orderly = orderly;
	kc_list_include(&ep->peers.ending, &peer->ending);
	kc_chore(ep);
}

static void on_recall(void *core, int64_t delay_ns)
{
	struct kcomm_ep *ep = core;
	int64_t when_ns = kc_now_ns() + delay_ns;

	if (!delay_ns)
		kc_request_service(ep);
	else if (!ep->recall_ns || when_ns < ep->recall_ns)
		ep->recall_ns = when_ns;
	ep->disturbed = true;
}

static void on_stirred(void *core)
{
	((struct kcomm_ep *)core)->disturbed = true;
}

static void on_readable(void *core, struct kc_conn *conn)
{
	struct kc_peer *peer = conn->owner;

	kc_list_include(&((struct kcomm_ep *)core)->network.readable, &peer->readable);
}

static void on_batched(void *core)
{
	struct kcomm_ep *ep = core;

	ep->batched = true;
	kc_chore(ep);
}

static void on_done(void *core, struct kc_transfer *transfer)
{
	struct kcomm_ep *ep = core;

	transfer->done = true;
	kc_list_append(&ep->network.done, &transfer->node);
	kc_chore(ep);
}

const struct kc_transport_upcalls kc_upcalls = {
	.accepted = on_accepted,
	.ended = on_ended,
	.recall = on_recall,
	.stirred = on_stirred,
	.readable = on_readable,
	.batched = on_batched,
	.done = on_done,
};
