// SPDX-License-Identifier: MIT
/* Tries each direct path to a peer, and records why one is closed. The protocol is in direct.h. */
#include "transport/shm/direct.h"

#include <string.h>

#include "transport/shm/private.h"
#include "util/clock.h"
#include "util/log.h"

static void give_up(struct kc_shm_conn *conn, uint8_t *reason, int err, const char *path)
{
	*reason = -err;
	kc_shm_stats(kc_shm_of(conn))->fallbacks++;
	kc_log(KCOMM_LOG_INFO, "no %s for process %d: %s", path, conn->links[0]->pid,
	       strerror(-err));
}

void *kc_direct_map_slow(struct kc_shm_conn *conn, uint64_t offset, size_t len)
{
	uint8_t *reason = &conn->conn.status->map_error;
	int err;

	if (!conn->heap.base)
		kc_shm_read_notes(conn);
	if (!conn->heap.base || *reason)
		return NULL;
	err = kc_view_widen(&conn->heap);
	if (err)
		give_up(conn, reason, err, "mapping of kcomm_alloc() memory");
	return kc_within(offset, len, conn->heap.len) ? conn->heap.base + offset : NULL;
}

bool kc_direct_can_copy(struct kc_shm_conn *conn)
{
	uint8_t *reason = &conn->conn.status->cma_error;
	int err;

	if (!conn->home || *reason)
		return false;
	if (!conn->cma_checked) {
		conn->cma_checked = true;
		err = kc_cma_check(conn->links[0]->pid, &conn->guard);
		if (err)
			give_up(conn, reason, err, "process_vm_readv");
	}
	return !*reason;
}

int kc_direct_copy(struct kc_shm_conn *conn, void *local, uint64_t remote, size_t len, bool write)
{
	struct kc_stats *stats = kc_shm_stats(kc_shm_of(conn));
	int err = kc_cma_copy(conn->links[0]->pid, &conn->guard, local, remote, len, write);

	stats->cma_calls++;
	if (!err)
		stats->cma_bytes += len;
	else if (err != -EFAULT)
		give_up(conn, &conn->conn.status->cma_error, err, "process_vm_readv");
	return err;
}

/* After a fence. */
static bool is_announced(const struct kc_shm_conn *conn, uint64_t what)
{
	uint64_t access;

	if (!conn->tx.ring || conn->hung_up)
		return false;
	access = kc_load_acquire(&conn->tx.ring->access);
	return what == KC_ACCESS_ANY ? access != 0 : access == what;
}

bool kc_direct_busy(struct kc_shm_conn *conn, uint64_t what)
{
	kc_fence(); /* pairs with kc_direct_begin() */
	return is_announced(conn, what);
}

void kc_direct_wait(struct kc_shm_conn *conn, uint64_t what)
{
	for (int64_t turn = 0; kc_direct_busy(conn, what); turn++) {
		if (turn < 1000) {
			kc_cpu_relax();
			continue;
		}
		/* A long copy, or a paused or dead peer: nothing rings when an access ends. */
		kc_shm_read_notes(conn);
		kc_nap((int64_t)kc_min(turn - 999, 200) * 50 * KC_US);
	}
}

void kc_direct_wait_all(struct kc_shm *shm, uint64_t what)
{
	struct kc_shm_conn *conn;

	kc_fence(); /* pairs with kc_direct_begin(); one for all lets the loads overlap */
	kc_list_for_each(conn, &shm->all, all)
		if (is_announced(conn, what))
			kc_direct_wait(conn, what);
}
