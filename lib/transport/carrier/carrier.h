/* SPDX-License-Identifier: MIT */
/*
 * A carrier is another library that moves messages between endpoints. This makes a transport of
 * one. The library need not keep order, notice deaths, keep strangers out, or deliver what a
 * process sent before it closed: see private.h.
 */
#ifndef KC_TRANSPORT_CARRIER_CARRIER_H
#define KC_TRANSPORT_CARRIER_CARRIER_H

#include "transport/transport.h"
#include "util/log.h"

/* The longest KC_ERRAND_MESSAGE. */
#define KC_CARRIER_MESSAGE_MAX KC_TCP_BODY_MAX
#define KC_CARRIER_NAME_MAX (16 * KC_KIB)

/* The library's own way to one peer. */
struct kc_route {
	union {
		uint64_t number;
		void *handle;
	};
	void *pending;
};

enum kc_errand_kind {
	KC_ERRAND_MESSAGE, /* the peer gets it unasked, in kc_carrier_hear() */
	KC_ERRAND_SEND, /* to a receive with the same tag and length */
	KC_ERRAND_RECEIVE,
};

/* It and its buffer are the library's from post() until kc_carrier_complete(). */
struct kc_errand {
	void *scratch[8]; /* the library's */
	enum kc_errand_kind kind;
	void *buf;
	size_t len;
	void *registration;
	uint64_t tag; /* random in all its bits, so a library may drop the upper ones */
	struct kc_route *route;
	bool posted;
};

struct kc_carrier;

/* Those that return a string give NULL, or else what went wrong. */
struct kc_carrier_ops {
	/* Sets the carrier's name and fd. close() follows even if it fails. */
	int (*open)(struct kc_carrier *carrier);
	/* Frees the carrier. Errands that are still posted never complete. */
	void (*close)(struct kc_carrier *carrier);
	const char *(*connect)(struct kc_carrier *carrier, struct kc_route *route, const void *name,
			       size_t len);
	/* Stops the route's errands as far as it can. They may complete later, or never. */
	void (*disconnect)(struct kc_carrier *carrier, struct kc_route *route);
	/* False for no room now. It may complete the errand before it returns. */
	bool (*post)(struct kc_carrier *carrier, struct kc_errand *errand);
	/* For a receive, which completes in either case. */
	void (*cancel)(struct kc_carrier *carrier, struct kc_errand *errand);
	/* Whether anything moved. */
	bool (*poll)(struct kc_carrier *carrier);
	/* Has fd become readable when poll() next has work. False if it has some now. */
	bool (*arm)(struct kc_carrier *carrier);
	/* Optional: for a library that takes only registered buffers. Returns a negative errno. */
	int (*enrol)(struct kc_carrier *carrier, void *buf, size_t len, bool written,
		     void **registration);
	void (*release)(void *registration);
};

struct kc_carrier {
	const struct kc_carrier_ops *ops;
	enum kc_transport_id id;
	const struct kc_transport_config *config;
	struct {
		uint64_t *links, *sent_bytes, *received_bytes, *direct_bytes;
	} counters;
	struct kc_hub *hub;

	const void *name; /* what a peer's connect() needs */
	size_t name_len;
	int fd; /* -1 if there is none, and a sleeper has to poll */
	size_t send_max; /* for a KC_ERRAND_SEND */
};

#define KC_CARRIER_COUNTERS(stats, prefix)                                               \
	{                                                                                \
		&(stats).prefix##_links, &(stats).prefix##_sent_bytes,                   \
			&(stats).prefix##_received_bytes, &(stats).prefix##_direct_bytes \
	}

/* Takes over a carrier that has its ops, id and counters. */
int kc_carrier_open(struct kc_carrier *carrier, const struct kc_transport_config *config,
		    struct kc_transport **transport);

/* For the library's ops to call. None of these calls one back. */
/* A message has come, from anybody. It need not be aligned. */
void kc_carrier_hear(struct kc_carrier *carrier, const void *bytes, size_t len);
/* failure is NULL, or what went wrong. */
void kc_carrier_complete(struct kc_errand *errand, const char *failure);
void kc_carrier_lose(struct kc_route *route, const char *failure);

#endif
