// SPDX-License-Identifier: MIT
/*
 * A victim's peer sends messages through a carrier, or by its side. The input is a script that
 * also plays the library, which completes errands in any order, fails them or has no room.
 */
#include <unistd.h>

#include "core/ep.h"
#include "fuzz.h"
#include "transport/carrier/private.h"
#include "transport/tcp/tcp.h"
#include "util/plugin.h"

#define CHUNK (8 * KC_KIB)
#define POLLS_MAX 16 /* in one step; more mean that the victim waits for its peer */

/* A step is a byte: one of these, and flags for the first three. */
enum step { NAME, SEND, SIGNAL, COMPLETE, FAIL, CLOG, WAIT, STEP_MASK };
enum { ASIDE = 1 << 4, DAMAGED = 1 << 5, HELD = 1 << 6 /* it shares the next one's message */ };

static struct rig {
	struct victim victim;
	struct kc_pair *pair;

	struct kc_carrier carrier;
	struct kc_errand *errands[KC_LETTERS + 2 * KC_LEGS];
	size_t count;
	unsigned polls;
	bool clogged;

	uint64_t position;
	size_t len;
	char message[2 * KC_CARRIER_MESSAGE_MAX];
} rig;

/* ---- The library ---- */

/* It touches the buffer, so that the sanitizer sees one that is wrong. */
static void complete(size_t index, const char *failure)
{
	static char sink[KC_STREAM_ROOM];
	struct kc_errand *errand = rig.errands[index];

	rig.errands[index] = rig.errands[--rig.count];
	if (errand->kind == KC_ERRAND_RECEIVE)
		memset(errand->buf, 0xff, errand->len);
	else
		memcpy(sink, errand->buf, errand->len);
	kc_carrier_complete(errand, failure);
}

static int library_open(struct kc_carrier *carrier)
{
	carrier->name = "victim";
	carrier->name_len = strlen(carrier->name);
	carrier->send_max = CHUNK;
	return 0;
}

static void library_close(struct kc_carrier *carrier)
{
	require(!rig.count);
}

static const char *library_connect(struct kc_carrier *carrier, struct kc_route *route,
				   const void *name, size_t len)
{
	return len ? "that is no name" : NULL;
}

static void library_disconnect(struct kc_carrier *carrier, struct kc_route *route)
{
	while (rig.count)
		complete(0, "it was stopped");
}

static bool library_post(struct kc_carrier *carrier, struct kc_errand *errand)
{
	if (rig.clogged)
		return false;
	require(rig.count < ARRAY_SIZE(rig.errands));
	rig.errands[rig.count++] = errand;
	return true;
}

static void library_cancel(struct kc_carrier *carrier, struct kc_errand *errand)
{
	require(errand->posted && errand->kind == KC_ERRAND_RECEIVE);
}

static bool library_poll(struct kc_carrier *carrier)
{
	for (size_t i = rig.count; !rig.clogged && i--;)
		if (rig.errands[i]->kind == KC_ERRAND_MESSAGE)
			complete(i, NULL);
	if (++rig.polls == POLLS_MAX)
		shutdown(rig.victim.fd, SHUT_WR);
	return false;
}

static bool library_arm(struct kc_carrier *carrier)
{
	return true;
}

static const struct kc_carrier_ops library = {
	.open = library_open,
	.close = library_close,
	.connect = library_connect,
	.disconnect = library_disconnect,
	.post = library_post,
	.cancel = library_cancel,
	.poll = library_poll,
	.arm = library_arm,
};

/* ---- The peer ---- */

static void send_aside(struct kc_frame frame)
{
	struct iovec parts[] = { { &frame, sizeof(frame) },
				 { rig.message, kc_round_up(frame.len, 8) } };

	sendmsg(rig.victim.fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, MSG_NOSIGNAL);
}

static void send_name(struct input *input, uint8_t step)
{
	struct kc_frame frame = { .control = KC_SIDE_NAME, .word = 1 };

	if (step & DAMAGED) {
		frame.control = take_byte(input);
		frame.len = take_byte(input);
	}
	send_aside(frame);
}

/* A copy of the exact length, so that the sanitizer sees a read past it. */
static void send_by_library(void)
{
	char *copy = malloc(rig.len ?: 1);

	kc_carrier_hear(&rig.carrier, memcpy(copy, rig.message, rig.len), rig.len);
	free(copy);
}

/* Puts the head before the size bytes that were added to the message, and sends that. */
static void send_part(struct input *input, uint8_t step, struct kc_head head, size_t size)
{
	head.ticket = rig.pair->ticket;
	head.taken = rig.pair->sent;
	head.open = true;
	if (step & DAMAGED) {
		damage(input, &head, sizeof(head));
		size -= take_byte(input) % size;
	}
	memcpy(rig.message + rig.len, &head, sizeof(head));
	rig.len += size;
	if (step & HELD && rig.len < KC_CARRIER_MESSAGE_MAX)
		return;
	if (step & ASIDE)
		send_aside((struct kc_frame){ .control = KC_SIDE_MESSAGE, .len = rig.len });
	else
		send_by_library();
	rig.len = 0;
}

/* It is written as a frame of TCP's, so that all three targets share their seeds. */
static void send_packet(struct input *input, uint8_t step)
{
	struct kc_head head = { .kind = KC_HEAD_PACKET, .position = rig.position };
	struct kc_frame frame;

	take(input, &frame, sizeof(frame));
	head.control = frame.control;
	head.word = frame.word;
	head.len = kc_min(frame.len, KC_BODY_MAX);
	take(input, rig.message + rig.len + sizeof(head), kc_round_up(head.len, 8));
	rig.position += kc_frame_size(head.len);
	send_part(input, step, head, kc_frame_size(head.len));
}

/* Its address counts from the memory that has its key, if any does. */
static void send_signal(struct input *input, uint8_t step)
{
	struct __attribute__((packed)) {
		uint8_t kind, leg, key;
		int16_t offset, len;
	} wish;
	struct kc_signal signal;
	struct kc_loan *loan;

	take(input, &wish, sizeof(wish));
	signal = (struct kc_signal){
		.head = { .kind = wish.kind, .control = wish.leg, .word = wish.len },
		.key = wish.key,
	};
	HASH_FIND(hh, rig.carrier.hub->by_key, &signal.key, sizeof(signal.key), loan);
	signal.address = (loan ? (uintptr_t)loan->buf : 0) + wish.offset;
	memcpy(rig.message + rig.len, &signal, sizeof(signal));
	send_part(input, step, signal.head, sizeof(signal));
}

/* ---- The script ---- */

static void run_out_timers(void)
{
	rig.carrier.hub->transport.due_ns = rig.carrier.hub->audit_ns = 1;
	rig.pair->doom_ns = !!rig.pair->doom_ns;
}

static void play(struct input *input)
{
	uint8_t step = take_byte(input), index;

	switch (step & STEP_MASK) {
	case NAME:
		send_name(input, step);
		break;
	case SEND:
		send_packet(input, step);
		break;
	case SIGNAL:
		send_signal(input, step);
		break;
	case COMPLETE:
	case FAIL:
		index = take_byte(input);
		if (rig.count)
			complete(index % rig.count, (step & STEP_MASK) == FAIL ? "it broke" : NULL);
		break;
	case CLOG:
		rig.clogged = !rig.clogged;
		break;
	default:
		run_out_timers();
	}
}

/* The second turn gives the library what the first has made due. */
static void play_all(struct input *input)
{
	while (input->len && !victim_is_alone(&rig.victim)) {
		rig.polls = 0;
		play(input);
		victim_turn(&rig.victim);
		victim_turn(&rig.victim);
	}
}

static void open_victim(void)
{
	struct kc_transport_config config;
	struct kc_transport **transport;
	struct kcomm_ep *ep;

	require(!kcomm_open(NULL, &ep));
	rig = (struct rig){ .victim.ep = ep,
			    .carrier = { .ops = &library,
					 .id = KC_TRANSPORT_OFI,
					 .counters = KC_CARRIER_COUNTERS(*ep->stats, ofi),
					 .fd = -1 } };
	config = ep->shm.transport.config;
	config.tcp = kc_plugin_table;
	transport = add_network(ep);
	require(!kc_carrier_open(&rig.carrier, &config, transport));
	(*transport)->transfer_min = CHUNK;
	rig.pair = kc_pair_of(add_remote_peer(ep, KC_TRANSPORT_OFI));
	rig.victim.fd = admit_peer(rig.pair->side);
}

/* The first byte says whether the link is open before the victim posts, and whether it leads. */
TARGET(carrier)
{
	static const uint8_t opening[] = { NAME, SIGNAL, KC_HEAD_RECEIPT };
	uint8_t how = take_byte(input);

	open_victim();
	rig.pair->leads = how & 2;
	if (how & 1) {
		play_all(&(struct input){ opening, sizeof(opening) });
		require(rig.pair->state == KC_LINK_OPEN);
	}
	victim_begin(&rig.victim);
	victim_turn(&rig.victim);
	play_all(input);
	shutdown(rig.victim.fd, SHUT_WR);
	victim_end(&rig.victim);
	close(rig.victim.fd);
}
