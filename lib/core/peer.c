// SPDX-License-Identifier: MIT
/* The table of peers: addresses in, indices out. */
#include <stdlib.h>

#include "core/credit.h"
#include "core/progress.h"
#include "core/protocols.h"
#include "util/clock.h"

_Static_assert(sizeof(struct kc_address) == KCOMM_ADDRESS_LEN, "an address fills its bytes");

/* FNV-1a. */
static uint32_t checksum(const struct kc_address *address)
{
	const uint8_t *bytes = (const uint8_t *)address;
	uint32_t sum = 2166136261;

	for (size_t i = offsetof(struct kc_address, name); i < sizeof(*address); i++)
		sum = (sum ^ bytes[i]) * 16777619;
	return sum;
}

void kc_address_seal(struct kc_address *address)
{
	address->magic = KC_ADDRESS_MAGIC;
	address->version = KC_WIRE_VERSION;
	address->check = checksum(address);
}

static int check_address(const struct kc_address *address)
{
	if (address->magic == KC_ADDRESS_MAGIC && address->version != KC_WIRE_VERSION)
		return kc_fail(
			-EPROTONOSUPPORT,
			"the peer has wire version %u and this library has version %u; use one release of kcomm for both",
			address->version, KC_WIRE_VERSION);
	if (address->magic != KC_ADDRESS_MAGIC || address->check != checksum(address))
		return kc_fail(-EINVAL, "address is not from kcomm_address(), or is damaged");
	return 0;
}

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
	return ep->peers.contacts[index]->address.node;
}

bool kc_peer_is_local(struct kcomm_ep *ep, int index)
{
	return kc_peer_node(ep, index) == ep->address.node;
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
	peers->size = size;
	return true;
}

static int add_new(struct kcomm_ep *ep, const struct kc_address *address)
{
	struct kc_peers *peers = &ep->peers;
	struct kc_contact *contact = NULL;
	unsigned index = peers->first_free;

	while (index < peers->count && peers->contacts[index])
		index++;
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
	peers->first_free = index + 1;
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
	int index = check_address(address);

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
	struct kc_list *lists[] = { &peer->holding,  &peer->busy,   &peer->outgoing,
				    &peer->incoming, &peer->stored, &peer->fills,
				    &peer->filling,  &peer->ending, &peer->joining };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		kc_list_init(lists[i]);
	for (unsigned line = 0; line < KC_LINES; line++)
		kc_list_init(&peer->lines[line]);
}

static struct kc_peer *create(struct kcomm_ep *ep, int index, struct kc_transport *transport)
{
	const struct kc_address *address = &ep->peers.contacts[index]->address;
	struct kc_peer *peer = calloc(1, sizeof(*peer));
	struct kc_conn *conn = peer ? transport->ops->attach(transport, address) : NULL;

	if (!conn) {
		free(peer);
		return NULL;
	}
	init_lists(peer);
	peer->index = index;
	peer->id = address->name.id;
	peer->credit = KC_WINDOW;
	peer->conn = conn;
	if (transport == &ep->shm.transport)
		peer->fast = peer->local = kc_shm_conn_of(conn);
	conn->owner = peer;
	conn->status = index < KC_STATUS_PEERS ? &ep->status->peers[index] : &peer->unlisted;
	conn->status->state = KC_STATUS_LIVE;
	conn->status->cma_error = ep->settings.cma ? 0 : ENOTSUP;
	conn->status->module_error = ep->address.name.context && address->name.context ? 0 : ENODEV;
	ep->peers.peers[index] = peer;
	return peer;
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
		*peer = create(ep, index, &ep->shm.transport);
	return *peer ? 0 : kc_fail(-ENOMEM, "out of memory for peer %d", index);
}

int kc_peer_connect(struct kc_peer *peer, bool sending)
{
	int err;

	if (peer->gone)
		return 0;
	err = peer->conn->transport->ops->connect(peer->conn, sending);
	peer->watched |= !err;
	peer->sending |= !err && sending;
	return err;
}

int kc_peers_watch_all(struct kcomm_ep *ep)
{
	struct kc_peer *peer;
	int err = 0;

	for (int rank = 0; rank < ep->ranks && !ep->peers.all_watched && !err; rank++) {
		if (rank == ep->rank)
			continue;
		err = kc_peer_get(ep, rank, &peer);
		if (!err)
			err = kc_peer_connect(peer, false);
	}
	ep->peers.all_watched = !err;
	return err;
}

/* Its receives have been failed, or soon will be. */
static void remove_peer(struct kcomm_ep *ep, int index)
{
	struct kc_peers *peers = &ep->peers;
	struct kc_peer *peer = peers->peers[index];

	if (peer) {
		kc_messages_drop(ep, peer);
		kc_rma_forget_cards(peer);
		kc_list_remove(&peer->ending);
		kc_list_remove(&peer->joining);
		free(peer);
	} else {
		peers->living--;
	}
	HASH_DELETE(hh, peers->by_id, peers->contacts[index]);
	free(peers->contacts[index]);
	peers->contacts[index] = NULL;
	peers->peers[index] = NULL;
	peers->first_free = kc_min(peers->first_free, index);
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
}

/* ---- Upcalls ---- */

static struct kc_conn *on_accepted(void *core, struct kc_transport *transport,
				   const struct kc_address *address)
{
	struct kcomm_ep *ep = core;
	bool stranger = kc_peers_find(ep, address->name.id) < 0;
	int index = kc_peers_add(ep, address);
	struct kc_peer *peer = index < 0 ? NULL : ep->peers.peers[index];

	if (index >= 0 && !peer)
		peer = create(ep, index, transport);
	if (!peer || peer->gone || peer->conn->transport != transport)
		return NULL;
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

const struct kc_transport_upcalls kc_upcalls = { on_accepted, on_ended, on_recall, on_stirred };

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
		kc_peers_fail_receives(ep);
	}
	remove_peer(ep, index);
	return kc_leave(ep, 0);
}
