// SPDX-License-Identifier: MIT
/* A victim's peer sends TCP's frames or the ring's slots, and core's protocols are behind both. */
#include <unistd.h>

#include "core/protocols.h"
#include "fuzz.h"
#include "transport/tcp/tcp.h"

/* ---- Over TCP ---- */

/* The last byte also says where the frames are split. */
TARGET(frames)
{
	size_t len = input->len;
	size_t step = len ? kc_max(1 + 37 * (size_t)input->data[len - 1], len / 32) : 0;
	struct victim victim;

	require(!kcomm_open(NULL, &victim.ep));
	open_tcp(victim.ep);
	victim.fd = admit_peer(add_remote_peer(victim.ep, KC_TRANSPORT_TCP));
	victim_begin(&victim);
	for (size_t at = 0; at < len; at += step) {
		send(victim.fd, input->data + at, kc_min(step, len - at), MSG_NOSIGNAL);
		victim_turn(&victim);
	}
	shutdown(victim.fd, SHUT_WR);
	victim_end(&victim);
	close(victim.fd);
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
	struct victim victim = { .fd = -1 };
	void *block;

	open_pair(pair);
	require(!kcomm_alloc(pair[1], LARGE, &block));
	victim.ep = pair[0];
	victim_begin(&victim);
	while (input->len && publish(input, pair[1]->peers.peers[PEER]))
		turn(victim.ep);
	kc_ep_destroy(pair[1]);
	victim_end(&victim);
}
