// SPDX-License-Identifier: MIT
/*
 * The doorbell: which rings an endpoint polls, and how it sleeps without missing a packet.
 *
 *   receiver                             sender
 *     attention = IGNORED                  publish
 *     barrier                              barrier
 *     ring not empty? keep polling it      attention IGNORED? set the ring's bit
 *     asleep = 1                           barrier
 *     barrier                              asleep? wake it over the link
 *     a bit set? stay awake
 *
 * No sender clears `asleep`, so one that is paused halfway holds up nobody else.
 */
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "transport/shm/private.h"

#define TRUSTED_STREAK 1024 /* packets in a row before the sender drops its fence */
#define FEW_RINGS 4 /* cheaper to keep polling than to call back */

static bool membarrier(int command)
{
	return syscall(SYS_membarrier, command, 0, 0) == 0;
}

bool kc_shm_enable_barrier(void)
{
	return membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
}

void kc_shm_wake(struct kc_shm_conn *conn)
{
	struct kc_link *link = conn->links[0];

	/* A link that is still to be made will wake it by arriving. */
	if (!link)
		return;
	kc_shm_stats(kc_shm_of(conn))->wakes_sent++;
	conn->wake_owed = !link->host->ops->wake(link);
	if (unlikely(conn->wake_owed))
		kc_shm_retry(conn);
}

static void wake(struct kc_shm_conn *conn)
{
	if (!conn->home || kc_load(&conn->home->asleep))
		kc_shm_wake(conn);
}

static void ring_bell(struct kc_shm_conn *conn)
{
	unsigned bell = kc_load(&conn->tx.ring->bell) % KC_BELLS;

	if (!conn->home)
		kc_shm_read_notes(conn);
	/* With no doorbell yet, the wake alone makes the receiver poll this ring again. */
	if (conn->home) {
		__atomic_fetch_or(&conn->home->rung[bell / 64], 1ULL << bell % 64,
				  __ATOMIC_SEQ_CST);
		__atomic_fetch_or(&conn->home->summary, 1ULL << bell / 64, __ATOMIC_SEQ_CST);
		kc_fence(); /* pairs with the last one in kc_shm_arm() */
	}
	wake(conn);
}

void kc_shm_alert(struct kc_shm_conn *conn)
{
	struct kc_ring *ring = conn->tx.ring;
	uint32_t fenced = KC_RING_FENCED;

	kc_fence(); /* pairs with the one in stop_polling() */
	if (kc_load(&ring->attention) == KC_RING_IGNORED) {
		kc_exchange(&ring->attention, KC_RING_FENCED);
		conn->streak = 0;
		ring_bell(conn);
	} else if (++conn->streak >= TRUSTED_STREAK && kc_shm_of(conn)->has_barrier &&
		   kc_load(&ring->can_barrier)) {
		__atomic_compare_exchange_n(&ring->attention, &fenced, KC_RING_POLLED, false,
					    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
	}
}

void kc_shm_return_space(struct kc_shm_conn *conn)
{
	if (kc_ring_return(&conn->rx))
		wake(conn);
}

void kc_shm_add_ring(struct kc_shm_conn *conn)
{
	struct kc_shm *shm = kc_shm_of(conn);
	struct kc_list *bell;

	conn->bell = shm->next_bell++ % KC_BELLS;
	bell = &shm->bells[conn->bell];
	if (!bell->next)
		kc_list_init(bell);
	kc_list_append(bell, &conn->same_bell);
	kc_store(&conn->rx.ring->bell, conn->bell);
	kc_store(&conn->rx.ring->can_barrier, shm->has_barrier);
	kc_list_append(&shm->polled, &conn->polled);
}

static void answer_word(struct kc_shm *shm, unsigned word)
{
	struct kc_shm_conn *conn;

	for (uint64_t bits = kc_exchange(&shm->home->rung[word], 0); bits; bits &= bits - 1) {
		struct kc_list *bell = &shm->bells[word * 64 + __builtin_ctzll(bits)];

		if (!bell->next)
			continue;
		kc_list_for_each(conn, bell, same_bell)
			kc_list_include(&shm->polled, &conn->polled);
	}
}

void kc_shm_answer_bell(struct kc_shm *shm)
{
	for (uint64_t words = kc_exchange(&shm->home->summary, 0); words; words &= words - 1)
		answer_word(shm, __builtin_ctzll(words));
}

/* Stops polling the rings on a list, except those that turn out to hold a packet. */
static void stop_polling(struct kc_shm *shm, struct kc_list *rings)
{
	struct kc_shm_conn *conn;
	bool unfenced = false, sure = true;

	kc_list_for_each(conn, rings, polled)
		if (kc_exchange(&conn->rx.ring->attention, KC_RING_IGNORED) == KC_RING_POLLED)
			unfenced = true;
	kc_fence(); /* pairs with the one in kc_shm_alert() */
	/* If a sandbox has since forbidden the call, take another turn, and trust no more. */
	if (unfenced)
		sure = membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED);
	kc_list_for_each(conn, rings, polled) {
		kc_list_remove(&conn->polled);
		if (!sure)
			kc_store(&conn->rx.ring->can_barrier, false);
		if (!sure || !kc_ring_empty(&conn->rx))
			kc_list_append(&shm->polled, &conn->polled);
	}
}

void kc_shm_weed(struct kc_shm *shm)
{
	struct kc_shm_conn *conn;
	struct kc_list silent;
	unsigned count = 0;

	kc_list_init(&silent);
	kc_list_for_each(conn, &shm->polled, polled) {
		if (++count > FEW_RINGS && conn->seen == conn->rx.next) {
			kc_list_remove(&conn->polled);
			kc_list_append(&silent, &conn->polled);
		}
		conn->seen = conn->rx.next;
	}
	stop_polling(shm, &silent);
}

static bool has_gained_room(struct kc_ring_tx *tx)
{
	uint32_t slots = tx->limit, data = tx->areas[KC_AREA_DATA].limit;
	uint32_t lane = tx->areas[KC_AREA_LANE].limit;

	kc_ring_refresh(tx);
	return tx->limit != slots || tx->areas[KC_AREA_DATA].limit != data ||
	       tx->areas[KC_AREA_LANE].limit != lane;
}

void kc_shm_arm(struct kc_transport *transport)
{
	struct kc_shm *shm = container_of(transport, struct kc_shm, transport);
	struct kc_shm_conn *conn;
	struct kc_list rings;

	kc_list_take(&rings, &shm->polled);
	stop_polling(shm, &rings);
	kc_exchange(&shm->home->asleep, 1);
	kc_list_for_each(conn, &shm->full, full)
		kc_exchange(&conn->tx.ring->wants_room, 1);
	kc_fence(); /* pairs with those in ring_bell() and kc_ring_return() */
	kc_list_for_each(conn, &shm->full, full) {
		kc_list_remove(&conn->full);
		/* Only the caller can retry a refused KCOMM_NOWAIT post, so it must stay awake. */
		if (has_gained_room(&conn->tx))
			transport->config.upcalls->stirred(transport->config.core);
	}
}

void kc_shm_disarm(struct kc_transport *transport)
{
	kc_store(&container_of(transport, struct kc_shm, transport)->home->asleep, 0);
}
