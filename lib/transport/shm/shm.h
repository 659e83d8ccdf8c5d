/* SPDX-License-Identifier: MIT */
/*
 * The shared-memory transport. Besides its table of ops, it lets core walk the rings that
 * are being polled and write into a peer's ring, as inline code.
 */
#ifndef KC_TRANSPORT_SHM_SHM_H
#define KC_TRANSPORT_SHM_SHM_H

#include "host/cma.h"
#include "host/heap.h"
#include "transport/shm/ring.h"

#define KC_BELLS (64 * 64)
#define KC_LANES 56
#define KC_LANE_LEN (64 * KC_KIB)

/* The segment that an endpoint shows all its local peers: its doorbell and its lanes. */
struct kc_home {
	kc_apart uint32_t asleep;
	kc_apart uint64_t summary; /* a bit for each word of rung that is not zero */
	uint64_t rung[KC_BELLS / 64];
	__attribute__((aligned(4096))) char lanes[KC_LANES * KC_LANE_LEN];
};

struct kc_shm_conn {
	struct kc_ring_tx tx;
	uint32_t streak; /* packets since the receiver last had to be called */
	struct kc_ring_rx rx;
	struct kc_list polled;
	struct kc_conn conn;
	struct kc_view heap; /* the peer's */
	struct kc_home *home; /* the peer's */
	struct kc_lane *lane; /* the one being filled */

	/* Notes go out on the first. There is a second when both sides connect at once. */
	struct kc_link *links[2];
	const struct kc_address *address;
	unsigned notes_wanted; /* bits, by enum kc_note_kind */
	unsigned notes_sent;
	int ring_fd; /* until it has been sent */
	bool gone; /* a link has ended or failed, or nobody listens */
	bool hung_up; /* gone by the peer's own doing, so it touches nothing here any more */
	bool said_bye;
	bool wake_owed;

	struct kc_guard guard; /* the peer's */
	bool cma_checked;
	uint32_t seen; /* rx.next when idle rings were last weeded out */
	unsigned bell;
	struct kc_list same_bell;
	struct kc_list all;
	struct kc_list full;
	struct kc_list unsettled;
};

struct kc_lane {
	struct kc_ring *ring; /* whose receiver reads it; NULL if it is free */
	struct kc_shm_conn *conn; /* NULL if that has detached, and may still be reading */
	uint32_t end; /* its count of lane bytes after the last body here, once it has moved on */
};

enum { KC_HOST_KERNEL, KC_HOST_PORTABLE, KC_HOSTS };

struct kc_shm {
	struct kc_list polled;
	struct kc_home *home;
	const uint32_t *attention; /* never NULL */
	struct kc_transport transport;
	struct kc_host *hosts[KC_HOSTS]; /* the kernel's may be NULL */
	struct kc_host_config host_config;
	int home_fd;
	int heap_fd; /* core's, or -1 */
	struct kc_guard guard;
	bool has_barrier;
	int shortage; /* an error that service() has to report */
	struct kc_list all;
	struct kc_list full; /* conns that refused a reserve() */
	struct kc_list unsettled; /* conns with notes to send, or an end to report */
	struct kc_list strangers; /* links that have not said hello, oldest first */
	struct kc_list gifts;
	struct kc_lane lanes[KC_LANES];
	unsigned next_lane;
	uint64_t lanes_touched;
	unsigned next_bell;
	struct kc_list *bells; /* KC_BELLS lists of conns, each set up on first use */
};

/* shm is the caller's storage, so that its hot words are one load away. */
int kc_shm_open(struct kc_shm *shm, const struct kc_transport_config *config);
/* Offers the heap to every peer that talks to this endpoint, now or later. */
void kc_shm_share_heap(struct kc_shm *shm, int fd);

/* Passes a segment, which stays the caller's, to a connected peer. False: try again later. */
bool kc_shm_give(struct kc_shm_conn *conn, uint64_t name, int segment, size_t len);
/* The mapping of such a segment, now the caller's, or NULL if it has not come. */
void *kc_shm_take(struct kc_shm *shm, uint64_t name, size_t len);
/* Unmaps those that have come and are not wanted; all of them if is_wanted is NULL. */
void kc_shm_sift_gifts(struct kc_shm *shm, bool (*is_wanted)(void *arg, uint64_t name), void *arg);

/* Makes a connected peer's descriptor readable. */
void kc_shm_wake(struct kc_shm_conn *conn);
/* Starts to poll the rings whose senders have rung. */
void kc_shm_answer_bell(struct kc_shm *shm);
/* Stops polling rings that have been silent since the last call, if there are many. */
void kc_shm_weed(struct kc_shm *shm);
void kc_shm_alert(struct kc_shm_conn *conn);
void kc_shm_return_space(struct kc_shm_conn *conn);

kc_inline struct kc_shm_conn *kc_shm_conn_of(struct kc_conn *conn)
{
	return container_of(conn, struct kc_shm_conn, conn);
}

kc_inline struct kc_shm *kc_shm_of(struct kc_shm_conn *conn)
{
	return container_of(conn->conn.transport, struct kc_shm, transport);
}

kc_inline struct kc_stats *kc_shm_stats(struct kc_shm *shm)
{
	return &shm->transport.config.status->stats;
}

kc_inline void kc_shm_commit(struct kc_shm_conn *conn, uint32_t control, uint64_t word, size_t len)
{
	if (unlikely(kc_ring_publish(&conn->tx, control, word, len)))
		kc_shm_alert(conn);
}

kc_inline void kc_shm_advance(struct kc_shm_conn *conn, size_t len)
{
	if (unlikely(kc_ring_advance(&conn->rx, len)))
		kc_shm_return_space(conn);
}

/* Ends a run of reads. Lanes go back now, for other peers; this one waits only for a batch. */
kc_inline void kc_shm_pause(struct kc_shm_conn *conn)
{
	struct kc_ring_rx *rx = &conn->rx;

	if (rx->read[KC_AREA_LANE] != rx->returned[KC_AREA_LANE])
		kc_store_release(&rx->ring->bytes_read[KC_AREA_LANE], rx->read[KC_AREA_LANE]);
}

#endif
