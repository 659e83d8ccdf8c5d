// SPDX-License-Identifier: MIT
/* The table of peers: addresses in, indices out. */
#include <stdlib.h>

#include "core/address.h"
#include "core/credit.h"
#include "core/network.h"
#include "core/progress.h"
#include "core/protocols.h"

void kc_peers_init(struct kc_peers *peers)
{
	kc_list_init(&peers->ending);
	kc_list_init(&peers->joined);
	kc_list_init(&peers->ended);
}

int kc_peers_find(struct kcomm_ep *ep, uint64_t id)
{
	struct kc_contact *contact;

	HASH_FIND(hh, ep->peers.by_id, &id, sizeof(id), contact);
	return contact ? contact->index : -ENOENT;
}

uint64_t kc_peer_node(struct kcomm_ep *ep, int index)
{
	return kc_address_node(&ep->peers.contacts[index]->address);
}

bool kc_peer_is_local(struct kcomm_ep *ep, int index)
{
	return kc_peer_node(ep, index) == kc_address_node(&ep->address);
}

static bool grow(struct kc_peers *peers)
{
	size_t size = kc_max(2 * (size_t)peers->size, 16);
	void *array = reallocarray(peers->peers, size, sizeof(void *));

	if (!array)
		return false;
	peers->peers = array;
	array = reallocarray(peers->contacts, size, sizeof(void *));
	if (!array)
		return false;
	peers->contacts = array;
	array = reallocarray(peers->vacant, size, sizeof(*peers->vacant));
	if (!array)
		return false;
	peers->vacant = array;
	peers->size = size;
	return true;
}

static int add_new(struct kcomm_ep *ep, const struct kc_address *address)
{
	struct kc_peers *peers = &ep->peers;
	struct kc_contact *contact = NULL;
	unsigned index = peers->vacancies ? peers->vacant[peers->vacancies - 1] : (int)peers->count;

	if (index == KC_PEERS_MAX)
		return kc_fail(-ENOBUFS, "an endpoint has at most %d peers", KC_PEERS_MAX);
	if (index < peers->size || grow(peers))
		contact = malloc(sizeof(*contact));
	if (contact) {
		*contact = (struct kc_contact){ .address = *address, .index = (int)index };
		HASH_ADD(hh, peers->by_id, address.name.id, sizeof(uint64_t), contact);
	}
	if (!contact || !contact->hh.tbl) {
		free(contact);
		return kc_fail(-ENOMEM, "out of memory for another peer");
	}
	peers->contacts[index] = contact;
	peers->peers[index] = NULL;
	peers->vacancies -= index < peers->count;
	peers->count = kc_max(peers->count, index + 1);
	peers->living++;
	if (!ep->mode)
		ep->fast_peers = peers->count;
	ep->status->peer_rows = kc_min(peers->count, KC_STATUS_PEERS);
	if (index < KC_STATUS_PEERS)
		ep->status->peers[index] = (struct kc_status_peer){ .id = address->name.id };
	return (int)index;
}

int kc_peers_add(struct kcomm_ep *ep, const struct kc_address *address)
{
	int index = kc_address_check(address);

	if (index)
		return index;
	index = kc_peers_find(ep, address->name.id);
	if (index < 0)
		return add_new(ep, address);
	if (memcmp(&ep->peers.contacts[index]->address, address, sizeof(*address)) != 0)
		return kc_fail(-EINVAL, "address differs from the one that peer %d gave", index);
	return index;
}

static void init_lists(struct kc_peer *peer)
{
	struct kc_list *lists[] = { &peer->holding,  &peer->busy,      &peer->outgoing,
				    &peer->incoming, &peer->stored,    &peer->fills,
				    &peer->filling,  &peer->ending,    &peer->joining,
				    &peer->readable, &peer->unhandled, &peer->claimed };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		kc_list_init(lists[i]);
	for (unsigned line = 0; line < KC_LINES; line++)
		kc_list_init(&peer->lines[line]);
}

static struct kc_status_peer *row_of(struct kcomm_ep *ep, struct kc_peer *peer)
{
	return peer->index < KC_STATUS_PEERS ? &ep->status->peers[peer->index] : &peer->unlisted;
}

static bool attach(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_transport *transport)
{
	const struct kc_address *address = &ep->peers.contacts[peer->index]->address;
	struct kc_conn *conn = transport->ops->attach(transport, address);

	if (!conn)
		return false;
	if (peer->conn)
		peer->conn->transport->ops->detach(peer->conn);
	peer->conn = conn;
	if (transport == &ep->shm.transport)
		peer->fast = peer->local = kc_shm_conn_of(conn);
	else
		ep->network.polled = ep->chores = true;
	conn->owner = peer;
	conn->status = row_of(ep, peer);
	conn->status->state = KC_STATUS_LIVE;
	conn->status->transport = transport->id;
	conn->status->cma_error = ep->settings.cma ? 0 : ENOTSUP;
	conn->status->module_error = ep->address.name.context && address->name.context ? 0 : ENODEV;
	return true;
}

/* With no transport, the peer is gone from the start. */
struct kc_peer *kc_peer_create(struct kcomm_ep *ep, int index, struct kc_transport *transport)
{
	struct kc_peer *peer = calloc(1, sizeof(*peer));

	if (!peer)
		return NULL;
	init_lists(peer);
	kc_table_init(&peer->table);
	peer->index = index;
	peer->id = ep->peers.contacts[index]->address.name.id;
	kc_credit_start(ep, peer);
	if (transport && !attach(ep, peer, transport)) {
		free(peer);
		return NULL;
	}
	if (!transport) {
		peer->gone = true;
		peer->cause = strdup(
			"it listens on no network that this endpoint has; see the flag KCOMM_NETWORK and the variable KCOMM_TRANSPORTS");
		row_of(ep, peer)->state = KC_STATUS_DEAD;
		ep->peers.living--;
		ep->peers.last_gone = index;
	}
	ep->peers.peers[index] = peer;
	return peer;
}

int kc_peer_move(struct kcomm_ep *ep, struct kc_peer *peer, struct kc_transport *transport)
{
	if (!attach(ep, peer, transport))
		return -ENOMEM;
	kc_list_remove(&peer->ending);
	ep->stats->fallbacks++;
	return 0;
}

static struct kc_transport *choose_transport(struct kcomm_ep *ep, int index)
{
	if (kc_peer_is_local(ep, index))
		return &ep->shm.transport;
	return kc_network_choose(ep, &ep->peers.contacts[index]->address, NULL);
}

static int check_index(const struct kcomm_ep *ep, int index)
{
	if ((unsigned)index < ep->peers.count && ep->peers.contacts[index])
		return 0;
	if (index == KCOMM_ANY_PEER)
		return kc_fail(-EINVAL, "peer is KCOMM_ANY_PEER, which only a receive takes");
	return kc_fail(-EINVAL, "there is no peer %d; this endpoint has %u", index,
		       HASH_COUNT(ep->peers.by_id));
}

int kc_peer_get(struct kcomm_ep *ep, int index, struct kc_peer **peer)
{
	int err = check_index(ep, index);

	if (err)
		return err;
	*peer = ep->peers.peers[index];
	if (!*peer)
		*peer = kc_peer_create(ep, index, choose_transport(ep, index));
	return *peer ? 0 : kc_fail(-ENOMEM, "out of memory for peer %d", index);
}

void kc_peer_set_watched(struct kcomm_ep *ep, struct kc_peer *peer, bool watched)
{
	if (peer->index < ep->ranks && peer->index != ep->rank)
		ep->peers.watched_ranks += watched - peer->watched;
	peer->watched = watched;
}

int kc_peer_connect(struct kc_peer *peer, bool sending)
{
	int err;

	if (peer->gone)
		return 0;
	err = peer->conn->transport->ops->connect(peer->conn, sending);
	if (err)
		return err;
	kc_peer_set_watched(peer->conn->transport->config.core, peer, true);
	peer->sending |= sending;
	return 0;
}

static int watch(struct kcomm_ep *ep, int rank, bool lookout)
{
	struct kc_peer *peer;
	int err = kc_peer_get(ep, rank, &peer);

	if (err)
		return err;
	peer->lookout = lookout;
	return kc_peer_connect(peer, false);
}

/*
 * Remote ranks are watched only once they are in contact. But while no other rank is, one of
 * them must be, or a receive would go on waiting after all of them had left.
 */
int kc_peers_watch_all(struct kcomm_ep *ep)
{
	int err = 0, lookout = -1;

	if (ep->peers.all_watched)
		return 0;
	for (int i = 1; i < ep->ranks && !err; i++) {
		int rank = (ep->rank + i) % ep->ranks;
		struct kc_peer *peer;

		if (kc_peer_is_local(ep, rank))
			err = watch(ep, rank, false);
		peer = ep->peers.peers[rank];
		if (lookout < 0 && !(peer && peer->gone))
			lookout = rank;
	}
	if (!err && !ep->peers.watched_ranks && lookout >= 0)
		err = watch(ep, lookout, true);
	ep->peers.all_watched = !err;
	return err;
}

/* Its receives have been failed. */
static void remove_peer(struct kcomm_ep *ep, int index)
{
	struct kc_peers *peers = &ep->peers;
	struct kc_peer *peer = peers->peers[index];

	if (peer) {
		kc_messages_drop(ep, peer);
		kc_table_release(&ep->match.tables, &peer->table);
		kc_list_remove(&peer->ending);
		kc_list_remove(&peer->joining);
		free(peer->cause);
		free(peer);
	} else {
		peers->living--;
		peers->losses++;
	}
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds this entry */
	HASH_DELETE(hh, peers->by_id, peers->contacts[index]);
	free(peers->contacts[index]);
	peers->contacts[index] = NULL;
	peers->peers[index] = NULL;
	peers->vacant[peers->vacancies++] = index;
	if (index < KC_STATUS_PEERS)
		ep->status->peers[index] = (struct kc_status_peer){ 0 };
}

void kc_peers_release(struct kcomm_ep *ep)
{
	struct kc_peers *peers = &ep->peers;

	for (int index = 0; index < (int)peers->count; index++) {
		struct kc_peer *peer = peers->peers[index];

		if (peer && !peer->gone)
			kc_peer_cut(ep, peer);
	}
	for (int index = 0; index < (int)peers->count; index++)
		if (peers->contacts[index])
			remove_peer(ep, index);
	free(peers->peers);
	free(peers->contacts);
	free(peers->vacant);
}

/* ---- The API ---- */

int kcomm_address(struct kcomm_ep *ep, uint8_t address[KCOMM_ADDRESS_LEN])
{
	return kcomm_peer_address(ep, ep ? ep->rank : 0, address);
}

int kcomm_peer_address(struct kcomm_ep *ep, int peer, uint8_t address[KCOMM_ADDRESS_LEN])
{
	int err = address ? kc_enter(ep) : kc_fail_null("address");

	if (err)
		return err;
	err = check_index(ep, peer);
	if (!err)
		memcpy(address, &ep->peers.contacts[peer]->address, KCOMM_ADDRESS_LEN);
	return kc_leave(ep, err);
}

int kcomm_peer_add(struct kcomm_ep *ep, const uint8_t address[KCOMM_ADDRESS_LEN])
{
	struct kc_address aligned;
	int err = address ? kc_enter(ep) : kc_fail_null("address");

	if (err)
		return err;
	memcpy(&aligned, address, sizeof(aligned));
	return kc_leave(ep, kc_peers_add(ep, &aligned));
}

int kcomm_peer_remove(struct kcomm_ep *ep, int index)
{
	struct kc_peer *peer;
	int err = kc_enter(ep);

	if (err)
		return err;
	err = check_index(ep, index);
	if (!err && index < ep->ranks)
		err = kc_fail(-EINVAL, "peer %d is %s, and cannot be removed", index,
			      index == ep->rank ? "this endpoint" : "a rank of the job");
	if (!err && ep->in_am)
		err = kc_fail(-EDEADLK, "an active message's handler cannot remove a peer");
	if (err)
		return kc_leave(ep, err);
	peer = ep->peers.peers[index];
	if (peer && !peer->gone) {
		kc_peer_cut(ep, peer);
		kc_peer_fail_receives(ep, peer);
		kc_peers_fail_receives(ep);
	}
	remove_peer(ep, index);
	return kc_leave(ep, 0);
}
