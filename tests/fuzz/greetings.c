// SPDX-License-Identifier: MIT
/*
 * What an endpoint reads before it has admitted a peer: TCP's greetings, and the notes on a local
 * link. The first byte says whether the sender knows the secret. If not, it must stay outside.
 */
#include <unistd.h>

#include "core/address.h"
#include "core/ep.h"
#include "fuzz.h"
#include "host/segment.h"
#include "transport/tcp/tcp.h"
#include "util/fd.h"

#define TURNS 3 /* for a peer's end to be seen and reported */
#define NOTES_MAX 16

/* Where link.c has them in a HELLO. */
#define NOTE_SECRET 8
#define NOTE_FROM (NOTE_SECRET + KC_SECRET_LEN)

/* With no port, nothing will ever dial it. */
static void make_plausible(struct kc_address *address)
{
	address->fabric_port = address->tcp_port = 0;
	kc_address_seal(address);
}

static void hang_up(struct kcomm_ep *ep)
{
	for (int i = 0; i < TURNS; i++)
		turn(ep);
	require(!kcomm_finalize(ep));
}

/* The greeting comes in two parts, and the rest of the input follows it. */
static void greet(struct kcomm_ep *ep, int fd, const struct kc_greeting *greeting,
		  struct input *input)
{
	size_t first = take_byte(input) % sizeof(*greeting);

	send(fd, greeting, first, MSG_NOSIGNAL);
	turn(ep);
	send(fd, (const char *)greeting + first, sizeof(*greeting) - first, MSG_NOSIGNAL);
	send(fd, input->data, input->len, MSG_NOSIGNAL);
	turn(ep);
}

TARGET(hello)
{
	bool genuine = take_byte(input) & 1;
	struct kc_tcp_link *link;
	struct kc_greeting hello;
	struct kcomm_ep *ep;
	struct kc_tcp *tcp;
	int fds[2];

	require(!kcomm_open(NULL, &ep));
	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds));
	tcp = open_tcp(ep);
	link = kc_tcp_link_new(tcp, fds[0], KC_TCP_STRANGER);
	kc_list_append(&tcp->strangers, &link->node);
	tcp->stranger_count++;
	take(input, &hello, sizeof(hello));
	make_plausible(&hello.from);
	/* To the listener, a socket pair was dialled at an address of zeros. */
	if (genuine)
		kc_hello_sign(&hello, &ep->address, &in6addr_any);
	greet(ep, fds[1], &hello, input);
	require(ep->peers.count == 1U + genuine);
	close(fds[1]);
	hang_up(ep);
}

TARGET(welcome)
{
	bool genuine = take_byte(input) & 1;
	struct kc_greeting welcome;
	struct kc_tcp_conn *conn;
	struct kc_tcp_link *link;
	struct kcomm_ep *ep;
	struct kc_tcp *tcp;
	int fds[2];

	require(!kcomm_open(NULL, &ep));
	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds));
	tcp = open_tcp(ep);
	conn = kc_tcp_conn_of(add_remote_peer(ep, KC_TRANSPORT_TCP));
	conn->dialled = true;
	conn->leads = take_byte(input) & 1;
	link = kc_tcp_link_new(tcp, fds[0], KC_TCP_DIALLING);
	link->conn = conn;
	kc_list_append(&conn->links, &link->node);
	turn(ep);
	require(link->state == KC_TCP_HAILED);
	take(input, &welcome, sizeof(welcome));
	if (genuine)
		kc_welcome_sign(&welcome, &link->hello, conn->address);
	greet(ep, fds[1], &welcome, input);
	require(!!ep->stats->tcp_received_bytes == (genuine && input->len));
	close(fds[1]);
	hang_up(ep);
}

/* A byte chooses the segment that goes with it: none, a short one, or one long enough for all. */
static void send_note(struct kc_link *link, struct input *input, const struct kc_address *to)
{
	static const size_t lens[] = { 0, 4 * KC_KIB, KC_RING_LEN, sizeof(struct kc_home) };
	size_t len = lens[take_byte(input) % ARRAY_SIZE(lens)];
	int segment = len ? kc_segment_create("fuzz", len) : -1;
	_Alignas(struct kc_address) uint8_t note[KC_NOTE_LEN];

	take(input, note, sizeof(note));
	if (to) {
		memcpy(note + NOTE_SECRET, to->name.secret, KC_SECRET_LEN);
		make_plausible((struct kc_address *)(note + NOTE_FROM));
	}
	link->host->ops->send(link, note, segment);
	kc_fd_close(segment);
}

TARGET(notes)
{
	bool genuine = take_byte(input) & 1;
	struct kcomm_ep *ep, *caller;
	struct kc_host *host;
	struct kc_link *link;

	require(!kcomm_open(NULL, &ep) && !kcomm_open(NULL, &caller));
	host = caller->shm.hosts[KC_HOST_PORTABLE];
	require(!host->ops->connect(host, &ep->address.name, &link));
	for (int i = 0; i < NOTES_MAX && input->len; i++) {
		send_note(link, input, genuine && !i ? &ep->address : NULL);
		turn(ep);
	}
	require(genuine || ep->peers.count == 1);
	host->ops->disconnect(link);
	hang_up(ep);
	require(!kcomm_finalize(caller));
}
