/* SPDX-License-Identifier: MIT */
/*
 * Core's packets. A packet's control is its kind, flags above that, and 16 bits on top
 * that depend on the kind. An id names a work at the side that chose it.
 *
 *   kind      top      word       body
 *   MESSAGE   channel  tag        the envelope's optional parts, then the payload
 *   AM        id       immediate  the same
 *   PUT, GET           id         kc_rma_wire, a tile if TILED, a small put's payload
 *   ATOMIC    op,type  id         kc_rma_wire
 *   READY              id         kc_ready: send these bytes of a large transfer
 *   DATA               id         the next bytes of one
 *   EARLY              sender's   some or all of them, sent right behind the offer: see stream.c
 *   WROTE              id         those bytes were written directly instead
 *   ACK                id         kc_ack: that work is over, or the sender's device has failed it
 *   CANCEL             id         withdraw that message, if it is still unmatched
 *   CREDIT             bytes
 *   STARVED            all the credit that the sender has been given
 *   PING, PONG         a mark, echoed
 *   TALLY              the price of all that reached an endpoint which is now closing
 */
#ifndef KC_CORE_WIRE_H
#define KC_CORE_WIRE_H

#include <kcomm_uapi.h>

#include "mem/device.h"
#include "transport/transport.h"

enum kc_kind {
	KC_MESSAGE, /* so that a bare one on channel 0 has no control */
	KC_AM,
	KC_PUT,
	KC_GET,
	KC_ATOMIC,
	KC_READY,
	KC_DATA,
	KC_WROTE,
	KC_ACK,
	KC_CANCEL,
	KC_CREDIT,
	KC_STARVED,
	KC_PING,
	KC_PONG,
	KC_TALLY,
	KC_EARLY,
};

#define KC_KIND_MASK 0xf
#define KC_TOP_SHIFT 16

/* An envelope's optional parts come in the order of these flags. */
enum {
	KC_HAS_DATA = 1 << 4, /* a word */
	KC_HAS_ID = 1 << 5, /* a word: the sender waits for an ACK or a READY */
	KC_LARGE = 1 << 6, /* a kc_offer, in place of the payload */
	KC_HAS_HEADER = 1 << 7, /* its length in a word, and itself, padded to a word */
	KC_SYNC = 1 << 8,
	KC_DELIVERY = 1 << 9,
	KC_NOTIFY = 1 << 10,
	KC_NO_CREDIT = 1 << 11,
	KC_BY_ID = 1 << 12,
	KC_SHARES = 1 << 13, /* on a LARGE message: a kc_share comes last */
	KC_TILED = 1 << 14,
	KC_LEASED = 1 << 15, /* on a LARGE message: a kc_lease comes last */
};

#define KC_EAGER_MAX (16 * KC_KIB)

/* Bytes that wait at their sender. */
struct kc_offer {
	uint64_t len;
	uint64_t address; /* if they are contiguous, or 0 */
	uint64_t offset; /* in the sender's heap, or KC_NOT_MAPPED */
	uint64_t repeats; /* a hint that they are the very bytes that were offered last */
};

/* Offered bytes that are pinned. The first head and the last tail of them follow this. */
struct kc_lease {
	struct kcdev_grant grant;
	uint64_t offset; /* in the region */
	uint32_t head;
	uint32_t tail;
};

/* Offered bytes that are on a device. */
struct kc_share {
	char kind[KC_KIND_LEN];
	uint8_t handle[KCOMM_SHARE_LEN];
};

struct kc_ready {
	uint64_t id; /* the receiver's */
	uint64_t start; /* it fetches the bytes before this itself */
	uint64_t end;
	uint64_t address; /* of its buffer, if it invites a direct write; or 0 */
	uint64_t offset; /* of that in its heap, or KC_NOT_MAPPED */
	uint32_t epoch; /* for that write */
	uint16_t will_ack;
	uint16_t takes_early; /* so it needs only the bytes after those */
};

struct kc_ack {
	int64_t error;
	uint64_t value; /* what an atomic found */
};

#define KC_NO_CARD UINT64_MAX

struct kc_card_ref {
	uint64_t serial;
	uint64_t offset; /* in the owner's heap; or KC_NO_CARD, and then the region is pinned */
	struct kcdev_grant grant;
};

struct kc_rma_wire {
	uint64_t region; /* its serial, or with KC_BY_ID its id */
	uint64_t offset;
	union {
		struct kc_offer offer; /* only len, unless KC_LARGE */
		struct {
			uint64_t operand;
			uint64_t compare;
		};
	};
};

/* A message or an active message, unpacked. */
struct kc_envelope {
	uint32_t control;
	uint16_t header_len;
	uint16_t lease_len; /* with its edges */
	uint64_t word;
	uint64_t data;
	uint64_t id;
	struct kc_offer offer; /* len is always the payload's */
	const void *header;
	const void *payload;
	const struct kc_lease *lease;
	const struct kc_share *share;
};

kc_inline enum kc_kind kc_kind_of(uint32_t control)
{
	return control & KC_KIND_MASK;
}

kc_inline unsigned kc_top_of(uint32_t control)
{
	return control >> KC_TOP_SHIFT;
}

/* Whether the body is the payload and nothing else. */
kc_inline bool kc_is_bare(uint32_t control, enum kc_kind kind)
{
	return (uint16_t)control == kind;
}

/* Whether it is a message with at most an immediate word, which is its front, before the payload. */
kc_inline bool kc_is_whole(uint32_t control)
{
	return kc_is_bare(control & ~KC_HAS_DATA, KC_MESSAGE);
}

kc_inline size_t kc_front_of(const struct kc_packet *whole)
{
	return whole->control & KC_HAS_DATA ? sizeof(uint64_t) : 0;
}

/* The bytes ahead of the payload. */
size_t kc_envelope_len(const struct kc_envelope *envelope);
void kc_envelope_write(const struct kc_envelope *envelope, void *body);
/* -EPROTO if the packet is malformed. The envelope's pointers are into its body. */
int kc_envelope_read(struct kc_envelope *envelope, const struct kc_packet *packet);

/* Copies len bytes from the front of what is left of a packet, if it has them. */
bool kc_packet_take(struct kc_packet *packet, void *to, size_t len);

#endif
