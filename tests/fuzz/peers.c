// SPDX-License-Identifier: MIT
/* Endpoints with a peer that a target speaks for. Nothing here opens a network socket. */
#include "core/address.h"
#include "core/ep.h"
#include "fuzz.h"
#include "transport/tcp/tcp.h"
#include "util/plugin.h"

void turn(struct kcomm_ep *ep)
{
	ep->needs_service = ep->chores = true;
	require(kcomm_progress(ep) >= 0);
}

void open_pair(struct kcomm_ep *pair[2])
{
	const struct kcomm_attr attr = { .linger_ns = -1 };
	struct kcomm_req reqs[2];

	for (int i = 0; i < 2; i++)
		require(!kcomm_open(&attr, &pair[i]));
	for (int i = 0; i < 2; i++)
		require(kc_peers_add(pair[i], &pair[!i]->address) == PEER &&
			!kcomm_inject(pair[i], PEER, 0, NULL, 0) &&
			!kcomm_irecv(pair[i], PEER, 0, NULL, 0, &reqs[i]));
	for (int i = 0; i < 2; i++) {
		turn(pair[i]);
		require(kcomm_done(&reqs[i]));
	}
}

struct kc_transport **add_network(struct kcomm_ep *ep)
{
	ep->network.tried = ep->network.open = ep->chores = true;
	return &ep->transports[ep->transport_count++];
}

struct kc_tcp *open_tcp(struct kcomm_ep *ep)
{
	const struct kc_network_plugin *plugin = kc_plugin_table;
	struct kc_transport **transport = add_network(ep);

	require(!plugin->open(&ep->shm.transport.config, transport));
	return container_of(*transport, struct kc_tcp, transport);
}

struct kc_conn *add_remote_peer(struct kcomm_ep *ep, enum kc_transport_id id)
{
	struct kc_address address = { 0 };
	struct kc_peer *peer;

	kc_port_set(&address, id, 1);
	kc_address_seal(&address);
	require(kc_peers_add(ep, &address) == PEER && !kc_peer_get(ep, PEER, &peer));
	return peer->conn;
}

int admit_peer(struct kc_conn *tcp_conn)
{
	struct kc_tcp_conn *conn = kc_tcp_conn_of(tcp_conn);
	struct kc_tcp_link *link;
	int fds[2];

	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds));
	link = kc_tcp_link_new(kc_tcp_of(conn), fds[0], KC_TCP_PROVEN);
	link->conn = conn;
	kc_list_append(&conn->links, &link->node);
	conn->met = conn->settled = conn->conn.used = true;
	link->got = conn->in.total = conn->out.total = KC_TCP_BUFFER; /* past the veil */
	return fds[1];
}
