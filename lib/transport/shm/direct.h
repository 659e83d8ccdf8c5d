/* SPDX-License-Identifier: MIT */
/*
 * Direct access to a local peer's memory, by a mapping of its heap or by the kernel.
 *
 *   accessor                             owner
 *     access = what                        make `what` invalid
 *     barrier                              barrier
 *     still valid? then copy               wait while access == what, and the peer lives
 *     access = 0
 *
 * The words are in the ring that the owner sends on, which it maps until it detaches.
 * A read of a send buffer can harm only the reader, so it needs no announcement: it is
 * judged afterwards, by kc_direct_closed().
 */
#ifndef KC_TRANSPORT_SHM_DIRECT_H
#define KC_TRANSPORT_SHM_DIRECT_H

#include "transport/shm/shm.h"

#define KC_ACCESS_TRANSFER 1 /* a write that the owner invited; other values are core's */
#define KC_ACCESS_ANY UINT64_MAX

void *kc_direct_map_slow(struct kc_shm_conn *conn, uint64_t offset, size_t len);

/* A range of the peer's heap, or NULL. The pointer lasts until the next such call. */
kc_inline void *kc_direct_map(struct kc_shm_conn *conn, uint64_t offset, size_t len)
{
	if (likely(offset < conn->heap.len && len <= conn->heap.len - offset))
		return conn->heap.base + offset;
	return kc_direct_map_slow(conn, offset, len);
}

/* Whether process_vm_readv() reaches this peer, as far as is known. */
bool kc_direct_can_copy(struct kc_shm_conn *conn);
/* After a failure, other than -EFAULT, kc_direct_can_copy() is false. */
int kc_direct_copy(struct kc_shm_conn *conn, void *local, uint64_t remote, size_t len, bool write);

/* True if the peer has let go of its buffers, so that what was just read may be junk. */
kc_inline bool kc_direct_closed(const struct kc_shm_conn *conn)
{
	kc_fence();
	return kc_load(&conn->rx.ring->closed);
}

/* Whether the peer is known to have ended or detached, even one that never sent here. */
kc_inline bool kc_direct_left(const struct kc_shm_conn *conn)
{
	return conn->gone || (conn->rx.ring && kc_load(&conn->rx.ring->closed));
}

kc_inline void kc_direct_end(struct kc_shm_conn *conn)
{
	kc_store_release(&conn->rx.ring->access, 0);
}

/* Needs a mapped heap. False if the peer has detached; end the access either way. */
kc_inline bool kc_direct_begin(struct kc_shm_conn *conn, uint64_t what)
{
	struct kc_ring *ring = conn->rx.ring;

	/* Pairs with the fence in kc_direct_busy(). */
	kc_exchange(&ring->access, what);
	return !__atomic_load_n(&ring->closed, __ATOMIC_SEQ_CST);
}

/* An invitation to write holds for as long as the inviter's epoch stays the same. */
kc_inline uint32_t kc_direct_our_epoch(const struct kc_shm_conn *conn)
{
	return kc_load(&conn->tx.ring->epoch);
}

kc_inline uint32_t kc_direct_their_epoch(const struct kc_shm_conn *conn)
{
	return __atomic_load_n(&conn->rx.ring->epoch, __ATOMIC_SEQ_CST);
}

kc_inline void kc_direct_uninvite(struct kc_shm_conn *conn)
{
	kc_store(&conn->tx.ring->epoch, kc_direct_our_epoch(conn) + 1);
}

/* For the owner, after it has made `what` invalid. */
bool kc_direct_busy(struct kc_shm_conn *conn, uint64_t what);
void kc_direct_wait(struct kc_shm_conn *conn, uint64_t what);
void kc_direct_wait_all(struct kc_shm *shm, uint64_t what);

#endif
