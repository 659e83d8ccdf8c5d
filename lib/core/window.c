// SPDX-License-Identifier: MIT
/* Makes a window, hands it round, and wakes those who sleep on it. */
#include "core/window.h"

#include "core/progress.h"
#include "host/segment.h"
#include "util/clock.h"
#include "util/fd.h"

#define RETRY_NS KC_MS

/* NULL once it is gone. */
static struct kc_shm_conn *conn_of(const struct kc_window *window, int member)
{
	struct kc_peer *peer = window->ep->peers.peers[window->peers[member]];

	return peer ? peer->local : NULL;
}

static int watch_members(struct kc_window *window)
{
	for (; window->watched < window->count; window->watched++) {
		int index = window->peers[window->watched];
		struct kc_peer *peer;
		int err;

		if (window->watched == window->self || !window->ep->peers.contacts[index])
			continue;
		err = kc_peer_get(window->ep, index, &peer);
		if (!err)
			err = kc_peer_connect(peer, false);
		if (err)
			return err;
	}
	return 0;
}

static int create(struct kc_window *window)
{
	int fd = kc_segment_create("kcomm-window", window->mapped_len);
	int err = fd < 0 ? fd : kc_segment_map(fd, window->mapped_len, (void **)&window->head);

	if (err) {
		kc_fd_close(fd);
		return err;
	}
	window->fd = fd;
	window->given = 1;
	return 0;
}

static int hand_round(struct kc_window *window)
{
	int err = window->head ? 0 : create(window);

	if (err)
		return err;
	for (; window->given < window->count; window->given++) {
		struct kc_shm_conn *conn = conn_of(window, window->given);

		if (conn && !kc_shm_give(conn, window->name, window->fd, window->mapped_len)) {
			window->ep->upper.due_ns = kc_now_ns() + RETRY_NS;
			return -EAGAIN;
		}
	}
	kc_fd_close(window->fd);
	return 0;
}

static int take(struct kc_window *window)
{
	window->head = kc_shm_take(&window->ep->shm, window->name, window->mapped_len);
	return window->head ? 0 : -EAGAIN;
}

int kc_window_open(struct kc_window *window, size_t len)
{
	size_t head_len = kc_round_up(sizeof(*window->head) + window->count * sizeof(uint32_t),
				      KC_WINDOW_PAGE);
	int err;

	if (!window->watched && window->self)
		kc_request_service(window->ep);
	window->mapped_len = head_len + len;
	err = watch_members(window);
	if (!err)
		err = window->self ? take(window) : hand_round(window);
	if (err)
		return err;
	window->base = (char *)window->head + head_len;
	window->ep->stats->window_bytes += window->mapped_len;
	return 0;
}

void kc_window_close(struct kc_window *window)
{
	kc_window_disarm(window);
	if (window->base)
		window->ep->stats->window_bytes -= window->mapped_len;
	else if (window->head)
		kc_fd_close(window->fd);
	kc_segment_unmap(window->head, window->mapped_len);
}

void kc_windows_sift(struct kcomm_ep *ep, bool (*is_wanted)(void *ep, uint64_t name))
{
	kc_shm_sift_gifts(&ep->shm, is_wanted, ep);
}

void kc_window_arm(struct kc_window *window, int member)
{
	kc_store(&window->head->awaits[window->self], member + 1);
	if (!window->awaited)
		__atomic_fetch_add(&window->head->sleepers, 1, __ATOMIC_RELEASE);
	window->awaited = member + 1;
	kc_fence(); /* pairs with the one in kc_window_ring() */
}

void kc_window_disarm(struct kc_window *window)
{
	if (!window->awaited)
		return;
	window->awaited = 0;
	kc_store(&window->head->awaits[window->self], 0);
	__atomic_fetch_sub(&window->head->sleepers, 1, __ATOMIC_RELAXED);
}

void kc_window_wake(struct kc_window *window)
{
	uint32_t *awaits = window->head->awaits, self = window->self + 1;

	for (int member = 0; member < window->count; member++) {
		struct kc_shm_conn *conn;

		if (kc_load(&awaits[member]) != self)
			continue;
		kc_exchange(&awaits[member], 0);
		conn = conn_of(window, member);
		if (conn)
			kc_shm_wake(conn);
	}
}
