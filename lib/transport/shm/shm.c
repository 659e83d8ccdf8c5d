// SPDX-License-Identifier: MIT
/* The shared-memory transport's life and its table of ops. */
#include <stdlib.h>
#include <sys/epoll.h>

#include "host/segment.h"
#include "transport/shm/direct.h"
#include "transport/shm/private.h"
#include "util/fd.h"
#include "util/log.h"

static struct kc_conn *shm_attach(struct kc_transport *transport, const struct kc_address *address)
{
	struct kc_shm *shm = container_of(transport, struct kc_shm, transport);
	struct kc_shm_conn *conn = calloc(1, sizeof(*conn));

	if (!conn)
		return NULL;
	conn->conn.transport = transport;
	conn->address = address;
	conn->ring_fd = -1;
	kc_list_init(&conn->polled);
	kc_list_init(&conn->same_bell);
	kc_list_init(&conn->full);
	kc_list_init(&conn->unsettled);
	kc_list_append(&shm->all, &conn->all);
	return &conn->conn;
}

static void unmap_ring(struct kc_shm *shm, struct kc_ring *ring)
{
	shm->transport.config.status->queues -= ring != NULL;
	kc_segment_unmap(ring, KC_RING_LEN);
}

static void shm_detach(struct kc_conn *base)
{
	struct kc_shm_conn *conn = kc_shm_conn_of(base);
	struct kc_shm *shm = kc_shm_of(conn);

	if (conn->tx.ring) {
		kc_store(&conn->tx.ring->closed, 1);
		kc_direct_wait(conn, KC_ACCESS_ANY);
	}
	kc_shm_hang_up(conn);
	if (kc_shm_leave_lanes(conn))
		shm->transport.config.status->queues--;
	else
		unmap_ring(shm, conn->tx.ring);
	unmap_ring(shm, conn->rx.ring);
	kc_segment_unmap(conn->home, sizeof(*conn->home));
	kc_view_close(&conn->heap);
	kc_fd_close(conn->ring_fd);
	kc_list_remove(&conn->polled);
	kc_list_remove(&conn->same_bell);
	kc_list_remove(&conn->full);
	kc_list_remove(&conn->unsettled);
	kc_list_remove(&conn->all);
	free(conn);
}

static void *try_reserve(struct kc_shm_conn *conn, size_t len)
{
	const struct kc_area *lane = &conn->tx.areas[KC_AREA_LANE];
	size_t size = kc_round_up(len, KC_LINE);

	if (kc_ring_has_slot(&conn->tx) && len >= KC_LANE_MIN && size > lane->last - lane->offset &&
	    !kc_shm_next_lane(conn))
		return kc_ring_reserve_in(&conn->tx, KC_AREA_DATA, len);
	return kc_ring_reserve(&conn->tx, len);
}

static void note_full(struct kc_shm_conn *conn)
{
	struct kc_shm *shm = kc_shm_of(conn);

	kc_list_include(&shm->full, &conn->full);
	/* Found full only after arming, so the receiver has not been asked to wake this side. */
	if (kc_load(&shm->home->asleep) && !kc_load(&conn->tx.ring->wants_room))
		shm->transport.config.upcalls->stirred(shm->transport.config.core);
}

static void *shm_reserve(struct kc_conn *base, size_t len)
{
	struct kc_shm_conn *conn = kc_shm_conn_of(base);
	void *body = try_reserve(conn, len);

	if (likely(body) || !kc_shm_ring_sent(conn) || conn->gone)
		return body;
	kc_ring_refresh(&conn->tx);
	conn->tx.stores = kc_distance_stores(&conn->tx.distance, base->transport->config.settings);
	base->status->streaming = conn->tx.stores == KC_STREAMING;
	body = try_reserve(conn, len);
	if (!body)
		note_full(conn);
	return body;
}

static void shm_commit(struct kc_conn *conn, uint32_t control, uint64_t word, size_t len)
{
	kc_shm_commit(kc_shm_conn_of(conn), control, word, len);
}

static void shm_close(struct kc_transport *transport)
{
	struct kc_shm *shm = container_of(transport, struct kc_shm, transport);

	kc_shm_drop_strangers(shm, INT64_MAX);
	kc_shm_free_lanes(shm);
	kc_shm_sift_gifts(shm, NULL, NULL);
	kc_segment_unmap(shm->home, sizeof(*shm->home));
	kc_fd_close(shm->home_fd);
	for (unsigned i = 0; i < KC_HOSTS; i++)
		if (shm->hosts[i])
			shm->hosts[i]->ops->close(shm->hosts[i]);
	kc_guard_destroy(&shm->guard);
	free(shm->bells);
}

static const struct kc_transport_ops shm_ops = {
	.close = shm_close,
	.attach = shm_attach,
	.service = kc_shm_service,
	.arm = kc_shm_arm,
	.disarm = kc_shm_disarm,
	.connect = kc_shm_connect,
	.reserve = shm_reserve,
	.commit = shm_commit,
	.detach = shm_detach,
};

static int open_kernel_host(struct kc_shm *shm)
{
	const struct kc_transport_config *config = &shm->transport.config;
	struct kc_host **host = &shm->hosts[KC_HOST_KERNEL];
	int err = -ENOTSUP;

	if (config->settings->module != KC_MODULE_OFF)
		err = kc_kernel_open(&shm->host_config, &config->address->name, host);
	config->status->module_error = -err;
	config->status->context = config->address->name.context;
	if (!err)
		shm->attention = (*host)->attention;
	else if (config->settings->module == KC_MODULE_REQUIRE)
		return kc_fail(err, "KCOMM_MODULE=require, but %s", kcomm_last_error());
	else if (err != -ENOTSUP)
		kc_log(KCOMM_LOG_INFO, "going without the module: %s", kcomm_last_error());
	return 0;
}

static int open_hosts(struct kc_shm *shm)
{
	const struct kc_transport_config *config = &shm->transport.config;
	int err = open_kernel_host(shm);

	if (!err)
		err = kc_portable_open(&shm->host_config, &config->address->name,
				       &shm->hosts[KC_HOST_PORTABLE]);
	for (unsigned i = 0; i < KC_HOSTS && !err; i++) {
		struct epoll_event event = { .events = EPOLLIN, .data.fd = -1 };

		if (shm->hosts[i] &&
		    epoll_ctl(config->epoll_fd, EPOLL_CTL_ADD, shm->hosts[i]->fd, &event))
			err = kc_fail_errno("watch for local peers");
	}
	return err;
}

static int create_home(struct kc_shm *shm)
{
	for (unsigned i = 0; i < KC_HOSTS && shm->home_fd < 0; i++)
		if (shm->hosts[i])
			shm->home_fd = shm->hosts[i]->ops->segment_create(
				shm->hosts[i], KC_SEGMENT_HOME, sizeof(*shm->home));
	if (shm->home_fd < 0)
		return shm->home_fd;
	return kc_segment_map(shm->home_fd, sizeof(*shm->home), (void **)&shm->home);
}

int kc_shm_open(struct kc_shm *shm, const struct kc_transport_config *config)
{
	static const uint32_t never;
	int err;

	*shm = (struct kc_shm){
		.transport = { &shm_ops, *config },
		.host_config = { &kc_shm_host_upcalls, shm, &config->status->stats },
		.attention = &never,
		.home_fd = -1,
		.heap_fd = -1,
		.has_barrier = kc_shm_enable_barrier(),
		.bells = calloc(KC_BELLS, sizeof(*shm->bells)),
	};
	kc_list_init(&shm->polled);
	kc_list_init(&shm->all);
	kc_list_init(&shm->full);
	kc_list_init(&shm->unsettled);
	kc_list_init(&shm->strangers);
	kc_list_init(&shm->gifts);

	err = shm->bells ? open_hosts(shm) : kc_fail_errno("allocate an endpoint");
	if (!err)
		err = create_home(shm);
	if (!err)
		err = kc_guard_create(&shm->guard);
	if (err)
		shm_close(&shm->transport);
	return err;
}
