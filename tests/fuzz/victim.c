// SPDX-License-Identifier: MIT
/*
 * An endpoint that has one operation of each kind pending on an admitted peer. Whatever that peer
 * sends before it hangs up, every operation must complete, what was to be sent must be unchanged,
 * and the endpoint must finalize.
 */
#include <unistd.h>

#include "core/protocols.h"
#include "fuzz.h"

#define SOURCES 3 /* the first buffers, which are only read */
#define TURNS_MAX 1000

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

void victim_begin(struct victim *victim)
{
	struct kcomm_mr *mr;

	victim->region = calloc(1, LARGE);
	victim->landing = malloc(KC_BODY_MAX);
	require(!kcomm_am_register(victim->ep, 0, on_am, victim->landing));
	require(!kcomm_mr_register_id(victim->ep, victim->region, LARGE,
				      KCOMM_REMOTE_READ | KCOMM_REMOTE_WRITE, 0, &mr));
	post_all(victim->ep, victim->bufs, victim->reqs);
}

void victim_turn(struct victim *victim)
{
	static char replies[64 * KC_KIB];

	turn(victim->ep);
	while (victim->fd >= 0 && read(victim->fd, replies, sizeof(replies)) > 0)
		;
}

bool victim_is_alone(const struct victim *victim)
{
	return victim->ep->peers.peers[PEER]->gone;
}

void victim_end(struct victim *victim)
{
	static const char zeros[LARGE];

	for (unsigned turns = 0; !victim_is_alone(victim); turns++) {
		require(turns < TURNS_MAX);
		victim_turn(victim);
	}
	for (size_t i = 0; i < BUFFERS; i++) {
		require(kcomm_done(&victim->reqs[i]));
		require(i >= SOURCES || !memcmp(victim->bufs[i], zeros, LARGE));
		free(victim->bufs[i]);
	}
	require(!kcomm_finalize(victim->ep));
	free(victim->region);
	free(victim->landing);
}
