/* SPDX-License-Identifier: MIT */
/*
 * A transport carries ordered, reliable packets between endpoints and reports deaths.
 * Every protocol above that is core's. No call waits for a peer, except as noted.
 */
#ifndef KC_TRANSPORT_TRANSPORT_H
#define KC_TRANSPORT_TRANSPORT_H

#include "host/host.h"
#include "util/settings.h"

/* Covers addresses, notes, rings and packets: two endpoints must have the same. */
#define KC_WIRE_VERSION 1
#define KC_ADDRESS_MAGIC 0x636b

/* Every transport takes a body of this many bytes in one packet. */
#define KC_BODY_MAX (16 * KC_KIB + 512)

struct kc_address {
	uint16_t magic;
	uint16_t version;
	uint32_t check; /* of all that follows, to catch a damaged copy */
	struct kc_host_name name;
	uint64_t node; /* equal where two endpoints can share memory */
	uint8_t unused[16];
};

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
};

/* These may come from any call on the transport, and never call back into one's ops. */
struct kc_transport_upcalls {
	/* Someone has shown the secret. Returns its conn, made by attach(), or NULL to refuse. */
	struct kc_conn *(*accepted)(void *core, struct kc_transport *transport,
				    const struct kc_address *address);
	/* The peer is gone. Packets that it left can still be read, until detach(). */
	void (*ended)(void *core, struct kc_conn *conn, bool orderly);
	/* Asks for service(), at once if delay_ns is 0. */
	void (*recall)(void *core, int64_t delay_ns);
	/* Undoes arm(): something was taken off a descriptor that a sleeper may be watching. */
	void (*stirred)(void *core);
};

/* What a transport is opened with. All of it outlives the transport. */
struct kc_transport_config {
	const struct kc_transport_upcalls *upcalls;
	void *core;
	const struct kc_settings *settings;
	struct kc_address *address; /* this endpoint's; the transport adds its part at open */
	struct kc_status_page *status;
	int epoll_fd; /* takes descriptors that are readable while service() has work */
};

struct kc_transport_ops {
	/* Its conns are detached first. */
	void (*close)(struct kc_transport *transport);
	/* Makes a conn, and no contact yet. address outlives it. */
	struct kc_conn *(*attach)(struct kc_transport *transport, const struct kc_address *address);
	/* Accepts, retries and notices deaths. An error is a shortage that may pass. */
	int (*service)(struct kc_transport *transport);
	/*
	 * Has a descriptor become readable for the next packet, and for room on each conn that
	 * has refused a reserve(). The caller polls once more before it sleeps.
	 */
	void (*arm)(struct kc_transport *transport);
	void (*disarm)(struct kc_transport *transport);

	/* Starts to watch for the peer's death, and if sending, to make room for packets. */
	int (*connect)(struct kc_conn *conn, bool sending);
	/* Room for a body, or NULL for now. Nothing is taken unless the next call commits that len. */
	void *(*reserve)(struct kc_conn *conn, size_t len);
	/* The same for a piece of a long transfer, which may be kept apart from other packets. */
	void *(*reserve_bulk)(struct kc_conn *conn, size_t len);
	void (*commit)(struct kc_conn *conn, uint32_t control, uint64_t word, size_t len);
	/*
	 * Tells a living peer that this is a close and no death, and frees the conn. It waits
	 * for that peer's direct accesses to end.
	 */
	void (*detach)(struct kc_conn *conn);
};

struct kc_transport {
	const struct kc_transport_ops *ops;
	struct kc_transport_config config;
};

#endif
