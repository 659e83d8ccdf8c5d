// SPDX-License-Identifier: MIT
/* What follows when a peer closes or dies: its last messages first, then every failure. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>

#include "boot/boot.h"
#include "core/attachments.h"
#include "core/commands.h"
#include "core/credit.h"
#include "core/device.h"
#include "core/network.h"
#include "core/progress.h"
#include "core/protocols.h"

void kc_peer_expel(struct kcomm_ep *ep, struct kc_peer *peer)
{
	if (!peer->expelled)
		kc_log(KCOMM_LOG_ERROR, "dropping peer %d, which broke the protocol", peer->index);
	peer->expelled = true;
	kc_list_include(&ep->peers.ending, &peer->ending);
	kc_chore(ep);
}

static void fail_works(struct kcomm_ep *ep, struct kc_list *works)
{
	while (!kc_list_empty(works)) {
		struct kc_work *work = kc_list_first(works, struct kc_work, of_peer);
		bool flush = work->flags & KC_WORK_FLUSH;

		if (!flush && works == &work->peer->outgoing)
			work->peer->tally = 0;
		kc_work_finish(ep, work, flush ? kc_flush_verdict(work->peer) : -ECONNRESET);
	}
}

void kc_peer_cut(struct kcomm_ep *ep, struct kc_peer *peer)
{
	struct kc_conn *conn = peer->conn;
	struct kc_work *work;

	conn->status->state = peer->orderly ? KC_STATUS_CLOSED : KC_STATUS_DEAD;
	kc_list_for_each(work, &peer->incoming, of_peer)
		kc_device_end_pull(work);
	kc_batches_settle(ep);
	kc_attachments_drop(ep, peer);
	/* First, since it waits for the peer's accesses to the buffers that are given back. */
	conn->transport->ops->detach(conn);
	peer->conn = NULL;
	peer->fast = peer->local = NULL;
	peer->gone = true;
	kc_peer_set_watched(ep, peer, false);
	ep->peers.living--;
	ep->peers.losses++;
	ep->peers.last_gone = peer->index;
	ep->peers.all_watched &= !ep->network.open || ep->peers.watched_ranks;
	ep->pooled -= peer->widened;
	ep->events++;
	fail_works(ep, &peer->outgoing);
	fail_works(ep, &peer->incoming);
	kc_list_remove(&peer->busy);
	kc_list_remove(&peer->filling);
	kc_list_remove(&peer->readable);
	kc_list_remove(&peer->ending);
}

/* False if some have to wait for memory. Their handlers come later, in their proper order. */
static bool read_last_packets(struct kcomm_ep *ep, struct kc_peer *peer)
{
	struct kc_shm_conn *conn = peer->local;
	bool was_quiet = ep->quiet, moving = true;

	ep->quiet = true;
	if (!conn)
		moving = kc_network_drain_peer(ep, peer);
	while (conn && conn->rx.ring && moving && !peer->expelled && !kc_ring_empty(&conn->rx)) {
		uint32_t next = conn->rx.next;

		kc_drain(ep, conn);
		moving = conn->rx.next != next;
	}
	ep->quiet = was_quiet;
	return moving || peer->expelled;
}

static void fail_for_its_peer(struct kc_req *req, void *ep)
{
	kc_recv_fail(ep, req, req->status.peer, -ECONNRESET);
}

void kc_peer_fail_receives(struct kcomm_ep *ep, struct kc_peer *peer)
{
	kc_table_each(&peer->table, SIZE_MAX, fail_for_its_peer, ep);
}

static void report_end(struct kcomm_ep *ep, struct kc_peer *peer)
{
	struct kc_req *oldest = NULL;

	STAP_PROBE2(kcomm, peer_end, peer->index, peer->orderly);
	kc_log(peer->orderly ? KCOMM_LOG_DEBUG : KCOMM_LOG_INFO, "peer %d has %s%s%s", peer->index,
	       peer->orderly ? "closed" : "died", peer->cause ? ": " : "", peer->cause ?: "");
	ep->stats->peers_lost += !peer->orderly;
	if (!peer->orderly && ep->in_job && peer->index < ep->ranks)
		kc_boot_rank_lost(peer->index);
	if (!ep->attr.on_peer && peer->orderly)
		return;
	if (!ep->attr.on_peer && ep->match.wild)
		oldest = kc_table_oldest(&ep->match.any);
	if (oldest)
		kc_recv_fail(ep, oldest, peer->index, -ECONNRESET);
	else
		kc_list_append(&ep->peers.ended, &peer->ending);
}

static void note_cause(struct kc_peer *peer)
{
	const struct kc_conn *conn = peer->conn;
	char *all;

	if (!conn->cause || asprintf(&all, "%s%s%s: %s", peer->cause ?: "", peer->cause ? "; " : "",
				     kc_transport_names[conn->transport->id], conn->cause) < 0)
		return;
	free(peer->cause);
	peer->cause = all;
}

/* True if the peer was only out of one network's reach, and there is another to try. */
static bool fall_back(struct kcomm_ep *ep, struct kc_peer *peer)
{
	struct kc_transport *next;

	if (peer->local || peer->conn->used)
		return false;
	next = kc_network_choose(ep, &ep->peers.contacts[peer->index]->address,
				 peer->conn->transport);
	if (!next || kc_peer_move(ep, peer, next)) {
		/* Nothing tells how it went, and no operation has asked for it. */
		peer->orderly |= peer->lookout;
		return false;
	}
	kc_log(KCOMM_LOG_INFO, "trying %s for peer %d, after %s", kc_transport_names[next->id],
	       peer->index, peer->cause ?: "a failure");
	kc_peer_connect(peer, peer->sending); /* the transport retries if that fails */
	ep->events++;
	return true;
}

void kc_peers_part(struct kcomm_ep *ep)
{
	struct kc_peer *peer;

	kc_list_for_each(peer, &ep->peers.ending, ending) {
		if (!read_last_packets(ep, peer))
			continue;
		note_cause(peer);
		if (fall_back(ep, peer))
			continue;
		peer->orderly &= !peer->expelled;
		kc_peer_cut(ep, peer);
		report_end(ep, peer);
		kc_peer_fail_receives(ep, peer);
	}
	if (ep->network.open && ep->match.wild)
		kc_peers_watch_all(ep);
	kc_peers_fail_receives(ep);
}

static bool is_alone(const struct kcomm_ep *ep)
{
	return ep->ranks > 1 && ep->peers.living == 1;
}

static bool is_sending_to_itself(const struct kcomm_ep *ep)
{
	const struct kc_peer *self = ep->peers.peers[ep->rank];

	return self && (!kc_list_empty(&self->lines[KC_LINE_MESSAGES]) ||
			kc_credit_spent(self) != kc_credit_arrived(self));
}

static void fail_for_the_last_peer(struct kc_req *req, void *arg)
{
	struct kcomm_ep *ep = arg;

	kc_recv_fail(ep, req, ep->peers.last_gone, -ECONNRESET);
}

void kc_peers_fail_receives(struct kcomm_ep *ep)
{
	/* Inside a post, the caller may be about to send to itself. */
	ep->check_lonely =
		is_alone(ep) && ep->match.wild && (ep->quiet || is_sending_to_itself(ep));
	ep->chores |= ep->check_lonely;
	if (is_alone(ep) && !ep->check_lonely)
		kc_table_each(&ep->match.any, SIZE_MAX, fail_for_the_last_peer, ep);
}

bool kc_peers_fail_wildcard(struct kcomm_ep *ep, struct kc_req *req, bool peeking)
{
	struct kc_peer *dead;

	if (!ep->attr.on_peer && !kc_list_empty(&ep->peers.ended)) {
		dead = kc_list_first(&ep->peers.ended, struct kc_peer, ending);
		kc_list_remove(&dead->ending);
		kc_recv_fail(ep, req, dead->index, -ECONNRESET);
		return true;
	}
	if (!is_alone(ep))
		return false;
	if (!peeking) {
		ep->check_lonely = true;
		kc_chore(ep);
	} else if (!is_sending_to_itself(ep)) {
		kc_recv_fail(ep, req, ep->peers.last_gone, -ECONNRESET);
		return true;
	}
	return false;
}

static void announce(struct kcomm_ep *ep, struct kc_peer *peer, enum kcomm_peer_event event)
{
	ep->events++;
	ep->in_handler = true;
	ep->attr.on_peer(ep, peer->index, event, ep->attr.context);
	ep->in_handler = false;
}

void kc_peers_announce_joins(struct kcomm_ep *ep)
{
	while (!kc_list_empty(&ep->peers.joined)) {
		struct kc_peer *peer = kc_list_first(&ep->peers.joined, struct kc_peer, joining);

		kc_list_remove(&peer->joining);
		announce(ep, peer, KCOMM_PEER_JOINED);
	}
}

void kc_peers_announce_ends(struct kcomm_ep *ep)
{
	while (ep->attr.on_peer && !kc_list_empty(&ep->peers.ended)) {
		struct kc_peer *peer = kc_list_first(&ep->peers.ended, struct kc_peer, ending);

		kc_list_remove(&peer->ending);
		announce(ep, peer, peer->orderly ? KCOMM_PEER_CLOSED : KCOMM_PEER_DIED);
	}
}
