// SPDX-License-Identifier: MIT
/*
 * A libFuzzer target for all that decodes the wire: TCP's frames, and core's packets.
 *
 * The input is what an admitted peer sends, over a socket pair, to an endpoint that has one
 * operation of each kind pending. Then that peer hangs up. Whatever it sent, every operation
 * must complete, and the endpoint must finalize.
 */
#include <stdlib.h>
#include <unistd.h>

#include "core/address.h"
#include "core/ep.h"
#include "transport/tcp/tcp.h"
#include "util/plugin.h"

#define PEER 1
#define LARGE (20 * KC_KIB)
#define BUFFERS 10
#define TURNS_MAX 1000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

static void require(bool holds)
{
	if (!holds)
		abort();
}

/* Returns the peer's end of the link. */
static int admit_peer(struct kcomm_ep *ep)
{
	const struct kc_network_plugin *plugin = kc_plugin_table;
	struct kc_address address = { .ports = { 1, 1 } };
	struct kc_tcp_conn *conn;
	struct kc_tcp_link *link;
	struct kc_peer *peer;
	int fds[2];

	require(!plugin->open(&ep->shm.transport.config, &ep->transports[ep->transport_count++]));
	ep->network.tried = ep->network.open = ep->chores = true;
	kc_address_seal(&address);
	require(kc_peers_add(ep, &address) == PEER && !kc_peer_get(ep, PEER, &peer));
	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds));
	conn = kc_tcp_conn_of(peer->conn);
	link = kc_tcp_link_new(kc_tcp_of(conn), fds[0], KC_TCP_PROVEN);
	link->conn = conn;
	kc_list_append(&conn->links, &link->node);
	conn->met = conn->settled = conn->conn.used = true;
	link->got = conn->in.total = conn->out.total = KC_TCP_BUFFER; /* past the veil */
	return fds[1];
}

static void on_am(struct kcomm_ep *ep, const struct kcomm_am *am, void *buf)
{
	require(am->header_len <= KCOMM_AM_HEADER_LEN);
	if (am->header_len)
		memcpy(buf, am->header, am->header_len);
	if (am->payload)
		memcpy(buf, am->payload, am->len);
}

static void on_event(struct kcomm_ep *ep, const struct kcomm_event *event)
{
}

/* Each has a buffer of its own, so that the sanitizer sees any overrun. */
static void post_all(struct kcomm_ep *ep, char **bufs, struct kcomm_req *reqs)
{
	static const struct kcomm_tile tile = { 8, 1, { LARGE / 16 }, { 16 } };
	struct kcomm_op ops[BUFFERS] = {
		{ .opcode = KCOMM_OP_SEND, .len = LARGE },
		{ .opcode = KCOMM_OP_SEND, .len = 8, .flags = KCOMM_SYNC },
		{ .opcode = KCOMM_OP_PUT, .len = LARGE },
		{ .opcode = KCOMM_OP_GET, .len = LARGE },
		{ .opcode = KCOMM_OP_ATOMIC, .type = KCOMM_U64 },
		{ .opcode = KCOMM_OP_RECV, .tag = 0, .len = LARGE },
		{ .opcode = KCOMM_OP_RECV, .tag = 1, .tile = &tile },
		{ .opcode = KCOMM_OP_RECV,
		  .tag = 2,
		  .len = LARGE,
		  .flags = KCOMM_MULTI,
		  .handler = on_event },
		{ .opcode = KCOMM_OP_PROBE, .tag = 4, .ignore = 3, .flags = KCOMM_CLAIM },
		{ .opcode = KCOMM_OP_FLUSH },
	};

	for (size_t i = 0; i < BUFFERS; i++) {
		ops[i].peer = PEER;
		ops[i].buf = bufs[i] = calloc(1, LARGE);
		require(!kcomm_post(ep, &ops[i], &reqs[i]));
	}
}

static void turn(struct kcomm_ep *ep, int fd)
{
	static char replies[KC_TCP_BUFFER];

	ep->needs_service = true;
	require(kcomm_progress(ep) >= 0);
	while (read(fd, replies, sizeof(replies)) > 0)
		;
}

/* The last byte also says where the frames are split. */
static void feed(struct kcomm_ep *ep, int fd, const uint8_t *data, size_t len)
{
	size_t step = len ? kc_max(1 + 37 * (size_t)data[len - 1], len / 32) : 0;

	for (size_t at = 0; at < len; at += step) {
		send(fd, data + at, kc_min(step, len - at), MSG_NOSIGNAL);
		turn(ep, fd);
	}
	shutdown(fd, SHUT_WR);
	for (unsigned turns = 0; !ep->peers.peers[PEER]->gone; turns++) {
		require(turns < TURNS_MAX);
		turn(ep, fd);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	char *bufs[BUFFERS], *region = calloc(1, LARGE), *landing = malloc(KC_BODY_MAX);
	struct kcomm_req reqs[BUFFERS];
	struct kcomm_ep *ep;
	struct kcomm_mr *mr;
	int fd;

	kcomm_log_set_level(KCOMM_LOG_OFF);
	require(!kcomm_open(NULL, &ep));
	fd = admit_peer(ep);
	require(!kcomm_am_register(ep, 0, on_am, landing));
	require(!kcomm_mr_register_id(ep, region, LARGE, KCOMM_REMOTE_READ | KCOMM_REMOTE_WRITE, 0,
				      &mr));
	post_all(ep, bufs, reqs);
	feed(ep, fd, data, len);
	for (size_t i = 0; i < BUFFERS; i++) {
		require(kcomm_done(&reqs[i]));
		free(bufs[i]);
	}
	require(!kcomm_finalize(ep));
	close(fd);
	free(region);
	free(landing);
	return 0;
}
