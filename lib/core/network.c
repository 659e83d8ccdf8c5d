// SPDX-License-Identifier: MIT
/* Opens networks, chooses among them, and takes their packets in. */
#include "core/network.h"

#include <stdio.h>

#include "core/address.h"
#include "core/progress.h"
#include "transport/load.h"

/* shm is the endpoint's first transport, and the networks follow in order of preference. */
#define FIRST_NETWORK 1

/* An address has room for one fabric. And behind tcp, one that needs tcp would never be chosen. */
static int check_place(const struct kcomm_ep *ep, enum kc_transport_id id)
{
	for (unsigned i = FIRST_NETWORK; id != KC_TRANSPORT_TCP && i < ep->transport_count; i++) {
		enum kc_transport_id other = ep->transports[i]->id;

		if (other != KC_TRANSPORT_TCP || kc_network_needs_tcp(id))
			return kc_fail(-ENODEV, "%s comes first", kc_transport_names[other]);
	}
	return 0;
}

static int open_one(struct kcomm_ep *ep, enum kc_transport_id id, enum kc_audience audience)
{
	struct kc_transport_config config = ep->shm.transport.config;
	int err = check_place(ep, id);

	config.audience = audience;
	if (!err)
		err = kc_network_load(id, &config, &ep->transports[ep->transport_count]);
	ep->transport_count += !err;
	return err;
}

int kc_network_open(struct kcomm_ep *ep, enum kc_audience audience)
{
	const struct kc_choices *allowed = &ep->settings.transports;
	char causes[600] = "";
	int err = -ENETUNREACH;

	ep->network.tried = true;
	for (unsigned i = 0; i < allowed->count; i++) {
		const char *name = kc_transport_names[allowed->items[i]];
		size_t used = strlen(causes);

		if (allowed->items[i] == KC_TRANSPORT_SHM)
			continue;
		err = open_one(ep, allowed->items[i], audience);
		if (err == -EINVAL)
			return err; /* a wrong setting is no reason to be slower in silence */
		if (!err)
			continue;
		kc_log(KCOMM_LOG_INFO, "going without %s: %s", name, kcomm_last_error());
		snprintf(causes + used, sizeof(causes) - used, "; %s: %s", name,
			 kcomm_last_error());
	}
	if (ep->transport_count == FIRST_NETWORK)
		return kc_fail(err, "a network is needed, and KCOMM_TRANSPORTS allows none%s%s",
			       *causes ? " that works" : "", causes);
	kc_address_seal(&ep->address);
	ep->network.open = ep->network.polled = true;
	kc_chore(ep);
	return 0;
}

struct kc_transport *kc_network_choose(struct kcomm_ep *ep, const struct kc_address *address,
				       const struct kc_transport *after)
{
	if (!ep->network.tried && kc_network_open(ep, KC_NOBODY))
		kc_log(KCOMM_LOG_WARN, "%s", kcomm_last_error());
	for (unsigned i = FIRST_NETWORK; i < ep->transport_count; i++) {
		struct kc_transport *transport = ep->transports[i];

		if (!after && kc_port(address, transport->id))
			return transport;
		if (transport == after)
			after = NULL;
	}
	return NULL;
}

void kc_network_poll(struct kcomm_ep *ep)
{
	for (unsigned i = FIRST_NETWORK; i < ep->transport_count; i++)
		ep->events += ep->transports[i]->ops->poll(ep->transports[i]);
}

void kc_network_flush(struct kcomm_ep *ep)
{
	ep->batched = false;
	for (unsigned i = FIRST_NETWORK; i < ep->transport_count; i++)
		ep->events += ep->transports[i]->ops->flush(ep->transports[i]);
}

bool kc_network_drain_peer(struct kcomm_ep *ep, struct kc_peer *peer)
{
	struct kc_conn *conn = peer->conn;
	const struct kc_transport_ops *ops = conn->transport->ops;
	struct kc_packet packet;

	/* Bytes that landed before these packets count before them. */
	kc_loans_collect(ep);
	while (!peer->expelled && ops->peek(conn, &packet)) {
		if (!kc_dispatch(ep, peer, packet.control, packet.word, packet.body, packet.len))
			return peer->expelled;
		ops->advance(conn);
		ep->events++;
	}
	return true;
}

void kc_network_drain(struct kcomm_ep *ep)
{
	struct kc_peer *peer;

	kc_loans_collect(ep);
	kc_list_for_each(peer, &ep->network.readable, readable)
		if (kc_network_drain_peer(ep, peer))
			kc_list_remove(&peer->readable);
}

bool kc_network_finished(void *arg)
{
	struct kcomm_ep *ep = arg;
	bool all = true;

	for (unsigned i = 0; i < ep->peers.count; i++) {
		struct kc_peer *peer = ep->peers.peers[i];

		if (peer && !peer->gone && !peer->local)
			all &= peer->conn->transport->ops->finish(peer->conn);
	}
	return all;
}
