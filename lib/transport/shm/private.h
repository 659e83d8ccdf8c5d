/* SPDX-License-Identifier: MIT */
/* What the files of the shared-memory transport offer each other. */
#ifndef KC_TRANSPORT_SHM_PRIVATE_H
#define KC_TRANSPORT_SHM_PRIVATE_H

#include "transport/shm/shm.h"

#define KC_HELLO_NS (5 * KC_SECOND) /* how long a new link has to say hello */

/* In the order in which they are sent. */
enum kc_note_kind {
	KC_NOTE_HELLO,
	KC_NOTE_HOME,
	KC_NOTE_RING,
	KC_NOTE_HEAP,
	KC_NOTE_BYE,
	KC_NOTE_GIFT
};

union kc_note {
	struct {
		uint32_t kind;
		uint32_t version;
		uint8_t secret[KC_SECRET_LEN]; /* HELLO: the listener's */
		struct kc_address from; /* HELLO */
		struct kc_guard guard; /* HOME */
		uint64_t name; /* GIFT */
		uint64_t len; /* GIFT */
	};
	uint8_t bytes[KC_NOTE_LEN];
};

_Static_assert(sizeof(union kc_note) == KC_NOTE_LEN, "a note fits");

kc_inline void kc_shm_recall(struct kc_shm *shm, int64_t delay_ns)
{
	shm->transport.config.upcalls->recall(shm->transport.config.core, delay_ns);
}

/* link.c */
int kc_shm_connect(struct kc_conn *conn, bool sending);
int kc_shm_service(struct kc_transport *transport);
/* Has service() try again what there was no room or memory for. */
void kc_shm_retry(struct kc_shm_conn *conn);
/* Takes in the notes that have come from this peer. False if some have to wait. */
bool kc_shm_read_notes(struct kc_shm_conn *conn);
/* Whether the peer has been sent the ring, so that packets in it cannot be lost. */
bool kc_shm_ring_sent(const struct kc_shm_conn *conn);
void kc_shm_hang_up(struct kc_shm_conn *conn);
/* Adds a link that the peer has opened, and reads it. */
void kc_shm_adopt_link(struct kc_shm_conn *conn, struct kc_link *link);

/* admit.c */
extern const struct kc_host_upcalls kc_shm_host_upcalls;
/* Admits those that have spoken by now. */
void kc_shm_hear_strangers(struct kc_shm *shm);
void kc_shm_drop_strangers(struct kc_shm *shm, int64_t until_ns);

/* bell.c */
bool kc_shm_enable_barrier(void);
/* Gives a new incoming ring its place on the doorbell, and polls it. */
void kc_shm_add_ring(struct kc_shm_conn *conn);
void kc_shm_arm(struct kc_transport *transport);
void kc_shm_disarm(struct kc_transport *transport);

/* gift.c */
int kc_shm_keep_gift(struct kc_shm *shm, uint64_t name, int segment, size_t len);

/* lane.c */
/* Moves conn on to an empty lane. False if none was found. */
bool kc_shm_next_lane(struct kc_shm_conn *conn);
/* True if lanes keep conn's outgoing ring mapped, to learn when they are free. */
bool kc_shm_leave_lanes(struct kc_shm_conn *conn);
void kc_shm_free_lanes(struct kc_shm *shm);

#endif
