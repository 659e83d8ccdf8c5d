/* SPDX-License-Identifier: MIT */
/*
 * Each pair has a connection of the tcp transport beside the library: the side. It proves the
 * secret, brings the library's name for each end and a random ticket without which no message
 * is heard, and alone tells of a close or a death.
 *
 * Packets are frames in a ring, of which the receiver has a mirror. A frame holds its position
 * in the stream, so it may come by either way, in any order and more than once. The sender keeps
 * it until the receiver has taken it, which bounds what is in flight. Frames go by the side until
 * the library's link is open, and again, if they have not been taken, at finalize or after a long
 * silence. So sends complete and outlive their sender just as over tcp.
 *
 * The end with the lower id opens the link: once it has the other's name, it sends a receipt
 * through the library. That is answered, and the answer confirmed.
 *
 * Large data goes as tagged sends between the callers' buffers, each asked for by a signal. No
 * library is given remote access to them.
 */
#ifndef KC_TRANSPORT_CARRIER_PRIVATE_H
#define KC_TRANSPORT_CARRIER_PRIVATE_H

#include "transport/carrier/carrier.h"
#include "util/clock.h"
#include "util/hash.h"

#define KC_STREAM_RING (128 * KC_KIB)
#define KC_RECEIPT_EVERY (KC_STREAM_RING / 4)
#define KC_LETTERS 32 /* messages that the library may hold for one peer */
#define KC_LEGS 8 /* transfers that one end may have begun with a peer */

/* The control of a packet on the side. A name's word is its sender's ticket. */
enum { KC_SIDE_NAME, KC_SIDE_MESSAGE };

/* A message is a run of packets' frames, or one signal. */
enum kc_head_kind {
	KC_HEAD_PACKET,
	KC_HEAD_RECEIPT, /* nothing but its head */
	KC_HEAD_PULL, /* send me word bytes for leg number control */
	KC_HEAD_PUSH, /* receive them */
	KC_HEAD_ANSWER, /* to a push: the receive is posted; and then again: it has completed */
};

struct kc_head {
	/* These three count only at the start of a message. */
	uint64_t ticket; /* the receiver's */
	uint64_t taken; /* how far the sender has read */
	uint8_t open; /* the sender's end of the link is */

	uint8_t kind;
	uint16_t len;
	uint32_t control;
	uint64_t position;
	uint64_t word;
};

struct kc_signal {
	struct kc_head head;
	uint64_t key;
	uint64_t address;
};

/* A frame that begins near the end of a ring runs on past it. */
#define KC_STREAM_ROOM (KC_STREAM_RING + KC_CARRIER_MESSAGE_MAX)

struct kc_letter {
	struct kc_errand errand;
	uint64_t holds; /* the position of its first frame, or UINT64_MAX */
};

struct kc_loan {
	struct kc_memory memory;
	char *buf;
	size_t len;
	bool written;
	bool exposed;
	void *registration;
	unsigned users; /* core, and each leg */
	UT_hash_handle hh;
};

/* One end of a transfer, which moves a chunk at a time. It is free while loan is NULL. */
struct kc_leg {
	struct kc_errand errand;
	struct kc_loan *loan;
	bool must_post;
	bool must_signal;

	/* At the end that began it. */
	struct kc_transfer *transfer;
	size_t moved;
	unsigned answers_due;
	bool withdrawn;

	/* At the other: the next chunk may be asked for before this one's send has completed. */
	struct kc_signal request;
	bool requested;
};

enum kc_link_state {
	KC_LINK_UNNAMED,
	KC_LINK_NAMED, /* it has a route */
	KC_LINK_OPEN,
	KC_LINK_SHUT, /* it could not be opened, has failed, or is closed */
};

struct kc_pair {
	struct kc_conn conn;
	struct kc_hub *hub;
	struct kc_conn *side;
	struct kc_route route;
	enum kc_link_state state;
	uint64_t ticket;
	uint64_t their_ticket;
	bool leads;
	bool introduced; /* our name is on its way */
	bool routed;
	bool heard; /* through the library */
	bool was_open; /* when it failed */
	bool over; /* core has been told of its end, or is about to be */
	bool orderly;

	/* Positions in the outgoing stream. */
	uint64_t tail;
	uint64_t sent; /* to the library, or left to the side */
	uint64_t taken;
	uint64_t limit; /* as far as tail is known to have room */
	uint64_t copied; /* to the side, which is to get all below copy_until */
	uint64_t copy_until;
	uint64_t audited; /* tail, at the last audit */
	unsigned turn; /* in which a packet last went at once */
	bool stalled; /* packets wait for the library */
	bool finishing;

	/* In the incoming one. */
	uint64_t head;
	uint64_t told;
	uint64_t told_aside;
	bool owes_receipt; /* through the library */
	bool owes_side_receipt;

	int64_t refused_ns; /* since when the library has had no room, or 0 */
	int64_t retry_ns;
	int64_t doom_ns; /* when to stop waiting for the side to explain a failure */
	char cause[160];

	struct kc_list all; /* in the hub's pairs, or its relics */
	struct kc_list due;
	struct kc_list unread;
	struct kc_list ending;
	UT_hash_handle hh;

	unsigned busy_legs; /* and requests that wait for one */
	union {
		struct {
			struct kc_leg ours[KC_LEGS];
			struct kc_leg theirs[KC_LEGS];
		};
		struct kc_leg legs[2 * KC_LEGS];
	};
	struct kc_letter letters[KC_LETTERS];

	void *registration; /* of out */
	struct {
		struct kc_signal signals[KC_LETTERS];
		char ring[KC_STREAM_ROOM];
	} out;
	char mirror[KC_STREAM_ROOM];
};

struct kc_hub {
	struct kc_transport transport;
	struct kc_carrier *carrier;
	struct kc_transport *side;
	struct kc_list pairs;
	struct kc_list relics; /* pairs that are detached, but whose errands are still posted */
	struct kc_list due; /* pairs with something to send */
	struct kc_list unread; /* pairs with packets on the side */
	struct kc_list ending;
	struct kc_pair *by_ticket;
	struct kc_pair *last_heard; /* or NULL */
	struct kc_loan *by_key;
	uint64_t keys;

	unsigned unopened; /* pairs whose packets go by the side */
	unsigned side_polls; /* that are left, after it last had a packet */
	int64_t audit_ns;
	unsigned turn;
	bool corked; /* between poll() and flush(), when all packets are batched */
	bool side_batched; /* its flush() is due */
	bool moved;
	bool armed;
	bool watched; /* the library's descriptor is in the endpoint's set */
	unsigned busy_turns; /* since the last arm() */
};

kc_inline struct kc_hub *kc_hub_of(struct kc_transport *transport)
{
	return container_of(transport, struct kc_hub, transport);
}

kc_inline struct kc_pair *kc_pair_of(struct kc_conn *conn)
{
	return container_of(conn, struct kc_pair, conn);
}

kc_inline size_t kc_frame_size(size_t len)
{
	return sizeof(struct kc_head) + kc_round_up(len, 8);
}

kc_inline void kc_pair_mark_due(struct kc_pair *pair)
{
	kc_list_include(&pair->hub->due, &pair->due);
}

#define kc_hub_upcall(hub, name, ...) \
	(hub)->transport.config.upcalls->name((hub)->transport.config.core, ##__VA_ARGS__)
#define kc_library(hub, op, ...) (hub)->carrier->ops->op((hub)->carrier, ##__VA_ARGS__)

/* carrier.c */
/* Starts the clock for kc_pair_audit(), if it is not running. */
void kc_hub_plan_audit(struct kc_hub *hub);
/* One turn of progress without core, and a nap if nothing moved. */
void kc_hub_step(struct kc_hub *hub);
int kc_hub_enrol(struct kc_hub *hub, void *buf, size_t len, bool written, void **registration);
void kc_hub_release(struct kc_hub *hub, void *registration);

/* contact.c */
extern const struct kc_transport_upcalls kc_side_upcalls;
struct kc_conn *kc_pair_attach(struct kc_transport *transport, const struct kc_address *address);
int kc_pair_connect(struct kc_conn *conn, bool sending);
void kc_pair_detach(struct kc_conn *conn);
/* Takes the packets that have come by the side, and tells core of the pairs that have ended. */
void kc_hub_read_side(struct kc_hub *hub);
/* False until the side has taken our name. */
bool kc_pair_introduce(struct kc_pair *pair);
/* After a message through the library. */
void kc_pair_greet(struct kc_pair *pair, bool their_end_is_open);
/* The link failed a while ago, and the peer has neither closed nor died. */
void kc_pair_condemn(struct kc_pair *pair);
/* Takes every caller's buffer back from the library, and ends the route. */
void kc_pair_sever(struct kc_pair *pair);
void kc_pair_end(struct kc_pair *pair, bool orderly);
kc_cold void kc_pair_reject(struct kc_pair *pair, const char *what);
/* Frees those that the library has let go of, or all. */
void kc_hub_free_relics(struct kc_hub *hub, bool all);

/* output.c */
void *kc_pair_reserve(struct kc_conn *conn, size_t len);
void kc_pair_commit(struct kc_conn *conn, uint32_t control, uint64_t word, size_t len);
bool kc_pair_finish(struct kc_conn *conn);
/* Like reserve() and commit() of an empty packet, but it sends nothing yet. */
bool kc_pair_append(struct kc_pair *pair, uint32_t control, uint64_t word);
/* Each is false for no room now. */
bool kc_pair_post(struct kc_pair *pair, struct kc_errand *errand);
bool kc_pair_signal(struct kc_pair *pair, const struct kc_signal *signal);
/* Sends what it can. The pair stays due while anything is left. */
void kc_pair_pump(struct kc_pair *pair);
/* Repeats by the side what was sent before the last audit and may be lost. True if more may be. */
bool kc_pair_audit(struct kc_pair *pair);

/* input.c */
void kc_pair_hear(struct kc_pair *pair, const char *bytes, size_t len);
bool kc_pair_peek(struct kc_conn *conn, struct kc_packet *packet);
void kc_pair_advance(struct kc_conn *conn);

/* bulk.c */
struct kc_memory *kc_bulk_register(struct kc_conn *conn, void *buf, size_t len, bool written,
				   bool exposed);
void kc_bulk_deregister(struct kc_memory *memory);
bool kc_bulk_read(struct kc_conn *conn, struct kc_transfer *transfer);
bool kc_bulk_write(struct kc_conn *conn, struct kc_transfer *transfer);
void kc_bulk_withdraw(struct kc_conn *conn, struct kc_transfer *transfer);
/* False if the signal makes no sense. */
bool kc_bulk_hear(struct kc_pair *pair, const struct kc_signal *signal);
/* False if something has to wait for room. */
bool kc_bulk_pump(struct kc_pair *pair);
void kc_bulk_cancel(struct kc_pair *pair);
bool kc_bulk_is_posted(const struct kc_pair *pair);
/* Forgets every transfer, with no done(). */
void kc_bulk_drop(struct kc_pair *pair);

#endif
