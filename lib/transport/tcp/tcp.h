/* SPDX-License-Identifier: MIT */
/*
 * The TCP transport. A conn is a stream of frames each way; a link is one socket.
 *
 * A sender does not wait for its peer to accept: its stream follows its HELLO at once, so a
 * send completes, and outlives a finalize, while the receiver is still computing. But it
 * cannot know yet whether the right process has answered, or whether that has dialled too.
 * So until a conn has settled on one link, every link carries the stream from its first
 * byte, the sender keeps those bytes, and the receiver skips what it has had.
 *
 * The side with the lower id leads. It settles on the first link on which the peer proves
 * itself, closes the others, and says which in a SETTLE frame. The other side settles when
 * it reads that, or sooner if a proven link is the only one that it has.
 */
#ifndef KC_TRANSPORT_TCP_TCP_H
#define KC_TRANSPORT_TCP_TCP_H

#include "transport/net/interfaces.h"
#include "transport/net/proof.h"
#include "util/clock.h"
#include "util/log.h"

/* Of each buffer; so also all that can be sent unsettled, and all that is veiled. */
#define KC_TCP_BUFFER (64 * KC_KIB)
#define KC_TCP_LONG_MAX (256 * KC_KIB) /* under BBR, a write of 1 MiB takes half as long again */

enum kc_frame_kind {
	KC_FRAME_PACKET, /* its body is padded to 8 bytes */
	KC_FRAME_LONG, /* bytes that stand for a run of packets, with no padding */
	KC_FRAME_SETTLE, /* word is the link's number */
	KC_FRAME_BYE,
};

struct kc_frame {
	uint32_t control;
	uint32_t len : 24;
	uint32_t kind : 8;
	uint64_t word;
};

enum kc_tcp_state {
	KC_TCP_STRANGER, /* accepted, and yet to say hello */
	KC_TCP_DIALLING,
	KC_TCP_HAILED, /* it has said hello, and waits for a welcome */
	KC_TCP_PROVEN,
	KC_TCP_CLOSED,
};

struct kc_tcp_link {
	int fd;
	enum kc_tcp_state state;
	struct kc_tcp_conn *conn; /* NULL for a stranger */
	struct kc_list node;
	size_t sent; /* an index into the conn's output */
	uint64_t got; /* of the peer's stream */
	bool blocked; /* it waits for EPOLLOUT */
	bool polled; /* it is read at every poll, and epoll does not watch its input */
	int error; /* of a write; its end comes only after all has been read */

	int64_t since_ns;
	unsigned host; /* if it was dialled: which of the conn's */
	struct kc_greeting hello;
	struct kc_greeting heard;
	size_t heard_len;

	uint32_t segments; /* that had come in at the last check */
	int64_t silent_ns;
};

struct kc_tcp_output {
	char *buf;
	size_t tail;
	uint64_t total; /* bytes of frames so far */
	struct chacha_ctx veil;
	unsigned turn; /* in which a packet last went at once */
	bool has_packets;
	bool said_bye;

	/* A long frame's bytes, which belong at buf[cut]. */
	const char *from;
	size_t left;
	size_t cut;
	struct kc_transfer *transfer; /* NULL once withdrawn */
	char *kept; /* what was left of them then */
};

struct kc_tcp_input {
	char *buf;
	size_t head;
	size_t tail;
	size_t step; /* the length of what peek() gave */
	uint64_t total;
	struct chacha_ctx veil;
	bool closed; /* by a BYE or a malformed frame */

	struct kc_frame run; /* a long frame, with len counting down */
	bool expects_long;
	struct kc_transfer *transfer;
	size_t placed;
};

struct kc_tcp_conn {
	struct kc_conn conn;
	const struct kc_address *address;
	struct kc_list links;
	struct kc_tcp_output out;
	struct kc_tcp_input in;
	bool leads;
	bool met; /* some link has been proven */
	bool settled;
	bool over; /* core has been told of its end */
	uint8_t nonce[KC_NONCE_LEN];
	uint8_t their_nonce[KC_NONCE_LEN];
	int64_t timeout_ns;

	bool dialled;
	struct in6_addr hosts[KC_HOSTS_MAX];
	uint8_t tries[KC_HOSTS_MAX]; /* that are left */
	unsigned host_count;
	unsigned dials;

	/* Each is 0 when there is nothing to wait for. */
	int64_t dial_ns; /* when the next host gets its turn */
	int64_t check_ns; /* when to see whether the peer's kernel still answers */
	int64_t doom_ns; /* when to stop waiting for another link to be proven */

	struct kc_list all;
	struct kc_list batched;
	char cause[320];
};

struct kc_tcp {
	struct kc_transport transport;
	int epoll_fd;
	int listener;
	struct kc_interfaces interfaces;
	struct kc_list conns;
	struct kc_list batched; /* conns */
	struct kc_list strangers; /* links, oldest first */
	unsigned stranger_count;
	struct kc_list closed; /* links that a batch of events may still name */
	int shortage;

	bool moved;
	bool corked; /* between poll() and flush(), when all packets are batched */
	unsigned turn;
	struct kc_tcp_link *hot; /* the last to have had an event */
	unsigned streak; /* how many in a row */
	unsigned polls;
	unsigned idle_polls;
	int64_t looked_ns;
};

kc_inline struct kc_tcp_conn *kc_tcp_conn_of(struct kc_conn *conn)
{
	return container_of(conn, struct kc_tcp_conn, conn);
}

kc_inline struct kc_tcp *kc_tcp_of(struct kc_tcp_conn *conn)
{
	return container_of(conn->conn.transport, struct kc_tcp, transport);
}

kc_inline struct kc_stats *kc_tcp_stats(struct kc_tcp *tcp)
{
	return &tcp->transport.config.status->stats;
}

#define kc_tcp_upcall(tcp, name, ...) \
	(tcp)->transport.config.upcalls->name((tcp)->transport.config.core, ##__VA_ARGS__)

/* link.c */
/* Returns a descriptor, with the options that every link needs. */
int kc_tcp_socket(struct kc_tcp *tcp, int family);
/* Takes over fd. NULL, with a message, if something is short. */
struct kc_tcp_link *kc_tcp_link_new(struct kc_tcp *tcp, int fd, enum kc_tcp_state state);
void kc_tcp_link_close(struct kc_tcp *tcp, struct kc_tcp_link *link);
void kc_tcp_link_block(struct kc_tcp_link *link, bool blocked);
void kc_tcp_link_poll(struct kc_tcp_link *link, bool polled);
/* 1 once link->heard is whole, 0 until then, or a negative errno. */
int kc_tcp_link_hear(struct kc_tcp_link *link);
/* Sends a greeting, which an empty socket always has room for. */
void kc_tcp_link_greet(struct kc_tcp_link *link, const struct kc_greeting *greeting);
/* The peer has proved itself in link->heard. */
void kc_tcp_link_prove(struct kc_tcp_link *link);
/* Closes a link that has failed with this errno, or with 0 at the end of its input. */
void kc_tcp_link_lose(struct kc_tcp_link *link, int error);
void kc_tcp_settle(struct kc_tcp_conn *conn, struct kc_tcp_link *link);
/* Adds to what went wrong. */
kc_printf(2) void kc_tcp_blame(struct kc_tcp_conn *conn, const char *format, ...);
void kc_tcp_end(struct kc_tcp_conn *conn, bool orderly);
/* Bytes that the peer's kernel has yet to acknowledge. */
int kc_tcp_link_backlog(const struct kc_tcp_link *link);
/* Starts, and then makes, the checks on links that have such bytes. */
void kc_tcp_watch(struct kc_tcp_conn *conn);
void kc_tcp_check(struct kc_tcp_conn *conn);

/* dial.c */
int kc_tcp_connect(struct kc_conn *conn, bool sending);
/* Dials the next host that will take a call, if any is left. */
int kc_tcp_dial(struct kc_tcp_conn *conn);
/* For an event on a link that was dialled and is not proven. */
void kc_tcp_hail(struct kc_tcp_link *link);
void kc_tcp_dial_failed(struct kc_tcp_link *link, const char *why, bool try_again);

/* admit.c */
int kc_tcp_listen(struct kc_tcp *tcp);
void kc_tcp_accept(struct kc_tcp *tcp);
void kc_tcp_admit(struct kc_tcp *tcp, struct kc_tcp_link *link);
/* Admits those that have spoken by now, and drops those that have been silent too long. */
void kc_tcp_sift_strangers(struct kc_tcp *tcp, int64_t now_ns);

/* output.c */
void *kc_tcp_reserve(struct kc_conn *conn, size_t len);
void kc_tcp_commit(struct kc_conn *conn, uint32_t control, uint64_t word, size_t len);
bool kc_tcp_send(struct kc_conn *conn, struct kc_transfer *transfer);
bool kc_tcp_has_room(struct kc_conn *conn, size_t len);
void kc_tcp_withdraw(struct kc_conn *conn, struct kc_transfer *transfer);
bool kc_tcp_flush(struct kc_transport *transport);
bool kc_tcp_finish(struct kc_conn *conn);
/* Sends a SETTLE or a BYE. Each has room kept for it. */
void kc_tcp_say(struct kc_tcp_conn *conn, enum kc_frame_kind kind, uint64_t word);
void kc_tcp_write(struct kc_tcp_link *link);

/* input.c */
void kc_tcp_read(struct kc_tcp_link *link);
bool kc_tcp_peek(struct kc_conn *conn, struct kc_packet *packet);
void kc_tcp_advance(struct kc_conn *conn);
void kc_tcp_receive(struct kc_conn *conn, struct kc_transfer *transfer);

#endif
