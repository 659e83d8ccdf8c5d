/* SPDX-License-Identifier: MIT */
/*
 * A transport carries ordered, reliable packets between endpoints and reports deaths.
 * Every protocol above that is core's. No call waits for a peer, except as noted.
 *
 * Core reads shm's rings inline. Every other transport is a network: a plug-in whose table
 * is a struct kc_network_plugin. Each turn of progress goes: poll(), done transfers, peek()
 * and advance() on each readable conn, waiting work, flush().
 */
#ifndef KC_TRANSPORT_TRANSPORT_H
#define KC_TRANSPORT_TRANSPORT_H

#include <string.h>

#include "host/host.h"
#include "util/clock.h"
#include "util/list.h"
#include "util/settings.h"

/* Covers addresses, notes, rings and packets: two endpoints must have the same. */
#define KC_WIRE_VERSION 1
#define KC_ADDRESS_MAGIC 0x636b

/* Every transport takes a body of this many bytes in one packet. */
#define KC_BODY_MAX (16 * KC_KIB + 512)
/* tcp takes more, so that another network can wrap its packets in tcp's. */
#define KC_TCP_BODY_MAX (KC_BODY_MAX + KC_LINE)

enum {
	KC_ADDRESS_SHM = 1 << 0, /* others on its node reach it through shared memory */
	KC_ADDRESS_IPV6 = 1 << 1,
	KC_ADDRESS_NARROWING = 3 << 2, /* core's: a number, which sets its senders' first credit */
};

/* Beside tcp an endpoint has at most one network, its fabric. The upper flags hold its id. */
#define KC_ADDRESS_FABRIC_SHIFT 4

/* Enough to dial an endpoint. All else is exchanged on connection. */
struct kc_address {
	uint16_t magic;
	uint8_t version;
	uint8_t flags;
	uint16_t fabric_port;
	uint16_t tcp_port;
	struct kc_host_name name;
	uint8_t hosts[16]; /* IPv4 addresses, best first, and then zeros; or one IPv6 address */
	uint8_t node[6]; /* a digest of the running kernel and the network namespace */
	uint16_t check; /* of all the rest, to catch a damaged copy */
};

/* In host order; 0 if it does not listen on that network. */
kc_inline uint16_t kc_port(const struct kc_address *address, enum kc_transport_id id)
{
	if (id == KC_TRANSPORT_TCP)
		return address->tcp_port;
	return address->flags >> KC_ADDRESS_FABRIC_SHIFT == id ? address->fabric_port : 0;
}

kc_inline void kc_port_set(struct kc_address *address, enum kc_transport_id id, uint16_t port)
{
	if (id == KC_TRANSPORT_TCP) {
		address->tcp_port = port;
		return;
	}
	address->flags |= id << KC_ADDRESS_FABRIC_SHIFT;
	address->fabric_port = port;
}

kc_inline bool kc_same_node(const struct kc_address *a, const struct kc_address *b)
{
	return !memcmp(a->node, b->node, sizeof(a->node));
}

/* control and word are core's, and travel apart so that the body stays aligned. */
struct kc_packet {
	uint32_t control;
	uint32_t len;
	uint64_t word;
	const void *body; /* 8-byte aligned; a faulty peer may change it at any time */
};

struct kc_transport;

/* One peer, in both directions. */
struct kc_conn {
	struct kc_transport *transport;
	void *owner; /* core's */
	struct kc_status_peer *status; /* core's; the transport fills in its paths */
	bool send_follows; /* core's: the packet being committed had better go with the next send() */

	/* A network keeps these. */
	bool used; /* it has given room or met the peer, so no other transport can take over */
	bool can_send; /* send() is worth calling */
	bool packets_only; /* for now, no memory is to be registered for this peer */
	size_t following; /* after peek(): bytes that continue the packet, for receive() */
	const char *cause; /* at its end: what went wrong, in words, or NULL */
};

/* A range that an adapter may reach. */
struct kc_memory {
	struct kc_transport *transport;
	uint64_t key; /* with which a peer reaches it, at its own virtual addresses */
	unsigned sharers; /* core's; zero at the start */
};

/* Large data that moves with no copy. It and its buffer are the transport's until done(). */
struct kc_transfer {
	char *buf;
	size_t len; /* never 0 */
	uint32_t control; /* send(), write(): of the packets that the peer gets */
	uint64_t word;
	struct kc_memory *memory; /* read(), write(): holds buf */
	uint64_t their_address;
	uint64_t their_key;
	struct kc_list node; /* the transport's until done(), and then core's */
	bool done; /* core's */
	uint64_t scratch[2]; /* the transport's; zero at the start */
};

/* These may come from any call on the transport, and never call back into one's ops. */
struct kc_transport_upcalls {
	/*
	 * Someone has shown the secret. Returns its conn, made by attach() now or earlier, or
	 * NULL to refuse.
	 */
	struct kc_conn *(*accepted)(void *core, struct kc_transport *transport,
				    const struct kc_address *address);
	/*
	 * The peer is gone. Packets that it left can still be read, until detach(). If the conn
	 * was never used, the peer is only out of this transport's reach, and the next is tried.
	 */
	void (*ended)(void *core, struct kc_conn *conn, bool orderly);
	/* Asks for service(), at once if delay_ns is 0. Each service() must ask anew. */
	void (*recall)(void *core, int64_t delay_ns);
	/* Undoes arm(): something was taken off a descriptor that a sleeper may be watching. */
	void (*stirred)(void *core);
	/* peek() has packets. */
	void (*readable)(void *core, struct kc_conn *conn);
	/* Asks for flush(), which comes before any wait, progress, arm or blocking call returns. */
	void (*batched)(void *core);
	/* A transfer has succeeded. One that fails ends its conn instead. */
	void (*done)(void *core, struct kc_transfer *transfer);
};

/* Who may dial an endpoint. */
enum kc_audience { KC_NOBODY, KC_THIS_NODE, KC_ANY_NODE };

/* What a transport is opened with. All of it outlives the transport. */
struct kc_transport_config {
	const struct kc_transport_upcalls *upcalls;
	void *core;
	const struct kc_settings *settings;
	/* This endpoint's. The transport adds its part at open, unless nobody may dial it. */
	struct kc_address *address;
	struct kc_status_page *status;
	/* Takes descriptors, with data.fd -1, that are readable while service() has work. */
	int epoll_fd;
	enum kc_audience audience;
	/* For a network that makes contact over TCP: that plug-in. */
	const struct kc_network_plugin *tcp;
	/* For tcp, when such a network opens it: in whose name it listens and dials. Else 0. */
	enum kc_transport_id serves;
};

struct kc_transport_ops {
	/* Its conns are detached first, and its memory deregistered. */
	void (*close)(struct kc_transport *transport);
	/* Makes a conn, and no contact yet. address outlives it. */
	struct kc_conn *(*attach)(struct kc_transport *transport, const struct kc_address *address);
	/* Accepts, retries and notices deaths. An error is a shortage that may pass. */
	int (*service)(struct kc_transport *transport);
	/*
	 * Has a descriptor become readable for the next packet, and for room on each conn that
	 * has refused a reserve(). The caller polls once more before it sleeps. Both may be NULL.
	 */
	void (*arm)(struct kc_transport *transport);
	void (*disarm)(struct kc_transport *transport);

	/* Starts to watch for the peer's death, and if sending, to make room for packets. */
	int (*connect)(struct kc_conn *conn, bool sending);
	/* Room for a body, or NULL for now. Nothing is taken unless the next call commits that len. */
	void *(*reserve)(struct kc_conn *conn, size_t len);
	void (*commit)(struct kc_conn *conn, uint32_t control, uint64_t word, size_t len);
	/*
	 * Tells a living peer that this is a close and no death, and frees the conn. It waits
	 * for that peer's direct accesses to end. Its transfers stop, with no done().
	 */
	void (*detach)(struct kc_conn *conn);

	/* ---- Networks only ---- */

	/* Takes in what has come. This and flush() return whether anything moved. */
	bool (*poll)(struct kc_transport *transport);
	/* The oldest packet, if any. It lasts until advance(); other ops may come in between. */
	bool (*peek)(struct kc_conn *conn, struct kc_packet *packet);
	void (*advance)(struct kc_conn *conn);
	/* Starts on their way the packets that commit() has held back. */
	bool (*flush)(struct kc_transport *transport);
	/*
	 * At finalize, called until it is true: all that was committed will reach the peer even
	 * if this process exits now. Until then the transport sees to it that a sleeper wakes.
	 * Packets committed after the first call may be dropped.
	 */
	bool (*finish)(struct kc_conn *conn);

	/* ---- Optional: large data. Those that return bool say false for no room now. ---- */

	/* A byte stream's three. send() is like committing the bytes as packets of any lengths. */
	bool (*send)(struct kc_conn *conn, struct kc_transfer *transfer);
	/* Whether a send() of this many bytes would leave whole, and so hold nothing up. */
	bool (*has_room)(struct kc_conn *conn, size_t len);
	/* Between peek() and advance(): takes all the following bytes. */
	void (*receive)(struct kc_conn *conn, struct kc_transfer *transfer);

	/*
	 * An adapter's four. written says that the adapter will write to the range; exposed,
	 * that a peer will use the key. After NULL the bytes go as packets. Registering may come
	 * between reserve() and commit().
	 */
	struct kc_memory *(*register_memory)(struct kc_conn *conn, void *buf, size_t len,
					     bool written, bool exposed);
	void (*deregister_memory)(struct kc_memory *memory);
	bool (*read)(struct kc_conn *conn, struct kc_transfer *transfer);
	/* Once the bytes are in place the peer gets an empty packet, in order with commit()'s. */
	bool (*write)(struct kc_conn *conn, struct kc_transfer *transfer);

	/*
	 * Comes with either set. Once it returns the buffer is touched no more and no done()
	 * follows; it may wait for the adapter. Bytes given to send() still arrive, those meant
	 * for receive() come as packets, and a write() that is cut short notifies nobody.
	 */
	void (*withdraw)(struct kc_conn *conn, struct kc_transfer *transfer);
};

struct kc_transport {
	const struct kc_transport_ops *ops;
	struct kc_transport_config config;
	/* A network sets these. */
	enum kc_transport_id id;
	size_t window; /* how far a receiver may widen a sender's credit; the same everywhere */
	size_t transfer_min; /* less than this goes as packets */
	size_t send_max; /* for one send() */
	int64_t due_ns; /* when its service() next has timers to run, or 0 */
};

/* Has service() called by then, unless that is 0. Returns when_ns. */
kc_inline int64_t kc_transport_schedule(struct kc_transport *transport, int64_t when_ns)
{
	if (when_ns && (!transport->due_ns || when_ns < transport->due_ns)) {
		int64_t delay_ns = when_ns - kc_now_ns();

		transport->due_ns = when_ns;
		transport->config.upcalls->recall(transport->config.core,
						  delay_ns > 0 ? delay_ns : 0);
	}
	return when_ns;
}

struct kc_network_plugin {
	/* -ENODEV, with a message, if this machine has nothing for it: the next one is tried. */
	int (*open)(const struct kc_transport_config *config, struct kc_transport **transport);
};

#endif
