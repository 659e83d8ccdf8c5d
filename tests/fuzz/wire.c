// SPDX-License-Identifier: MIT
/*
 * All that decodes packets: TCP's frames, the ring's slots, and core's protocols behind both.
 *
 * The input is what an admitted peer sends to an endpoint that has one operation of each kind
 * pending. Then that peer hangs up. Whatever it sent, every operation must complete, and the
 * endpoint must finalize.
 */
#include <unistd.h>

#include "core/protocols.h"
#include "fuzz.h"
#include "transport/tcp/tcp.h"

#define LARGE (20 * KC_KIB)
#define BUFFERS 10
#define TURNS_MAX 1000

struct victim {
	struct kcomm_ep *ep;
	char *bufs[BUFFERS], *region, *landing;
	struct kcomm_req reqs[BUFFERS];
};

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

static void begin(struct victim *victim)
{
	struct kcomm_mr *mr;

	victim->region = calloc(1, LARGE);
	victim->landing = malloc(KC_BODY_MAX);
	require(!kcomm_am_register(victim->ep, 0, on_am, victim->landing));
	require(!kcomm_mr_register_id(victim->ep, victim->region, LARGE,
				      KCOMM_REMOTE_READ | KCOMM_REMOTE_WRITE, 0, &mr));
	post_all(victim->ep, victim->bufs, victim->reqs);
}

static bool is_gone(const struct victim *victim)
{
	return victim->ep->peers.peers[PEER]->gone;
}

static void end(struct victim *victim)
{
	for (size_t i = 0; i < BUFFERS; i++) {
		require(kcomm_done(&victim->reqs[i]));
		free(victim->bufs[i]);
	}
	require(!kcomm_finalize(victim->ep));
	free(victim->region);
	free(victim->landing);
}

/* ---- Over TCP ---- */

/* Returns the peer's end of the link. */
static int admit_peer(struct kcomm_ep *ep)
{
	struct kc_tcp *tcp = open_tcp(ep);
	struct kc_tcp_conn *conn = add_tcp_peer(ep);
	struct kc_tcp_link *link;
	int fds[2];

	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds));
	link = kc_tcp_link_new(tcp, fds[0], KC_TCP_PROVEN);
	link->conn = conn;
	kc_list_append(&conn->links, &link->node);
	conn->met = conn->settled = conn->conn.used = true;
	link->got = conn->in.total = conn->out.total = KC_TCP_BUFFER; /* past the veil */
	return fds[1];
}

static void turn_and_listen(struct kcomm_ep *ep, int fd)
{
	static char replies[KC_TCP_BUFFER];

	turn(ep);
	while (read(fd, replies, sizeof(replies)) > 0)
		;
}

/* The last byte also says where the frames are split. */
TARGET(frames)
{
	size_t len = input->len;
	size_t step = len ? kc_max(1 + 37 * (size_t)input->data[len - 1], len / 32) : 0;
	struct victim victim;
	int fd;

	require(!kcomm_open(NULL, &victim.ep));
	fd = admit_peer(victim.ep);
	begin(&victim);
	for (size_t at = 0; at < len; at += step) {
		send(fd, input->data + at, kc_min(step, len - at), MSG_NOSIGNAL);
		turn_and_listen(victim.ep, fd);
	}
	shutdown(fd, SHUT_WR);
	for (unsigned turns = 0; !is_gone(&victim); turns++) {
		require(turns < TURNS_MAX);
		turn_and_listen(victim.ep, fd);
	}
	end(&victim);
	close(fd);
}

/* ---- Through shared memory ---- */

/* A frame stands for a packet. Those of other kinds then damage its slot, but not its number. */
static bool publish(struct input *input, struct kc_peer *peer)
{
	struct kc_ring_tx *tx = &peer->local->tx;
	struct kc_slot *slot = kc_ring_slot(tx->ring, kc_ring_whole(tx));
	struct kc_frame frame;
	size_t len;
	void *body;

	take(input, &frame, sizeof(frame));
	len = kc_min(frame.len, KC_BODY_MAX);
	body = kc_reserve(peer, len);
	if (!body)
		return false;
	take(input, body, frame.kind == KC_FRAME_PACKET ? kc_round_up(len, 8) : len);
	kc_commit(peer, frame.control, frame.word, len);
	if (frame.kind > KC_FRAME_LONG)
		damage(input, (char *)slot + sizeof(uint16_t), sizeof(*slot) - sizeof(uint16_t));
	return true;
}

/* The peer has a heap, so that its offers and invitations may name real memory. */
TARGET(ring)
{
	struct kcomm_ep *pair[2];
	struct victim victim;
	void *block;

	open_pair(pair);
	require(!kcomm_alloc(pair[1], LARGE, &block));
	victim.ep = pair[0];
	begin(&victim);
	while (input->len && publish(input, pair[1]->peers.peers[PEER]))
		turn(victim.ep);
	kc_ep_destroy(pair[1]);
	for (unsigned turns = 0; !is_gone(&victim); turns++) {
		require(turns < TURNS_MAX);
		turn(victim.ep);
	}
	end(&victim);
}
