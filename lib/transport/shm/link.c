// SPDX-License-Identifier: MIT
/*
 * How two endpoints on a node meet and part, by notes over a host's link.
 *
 * Whoever first needs the other connects and says HELLO, which is enough to learn of a
 * death. A sender adds its HOME and a RING, and may write at once. A receiver answers with
 * its own HOME. An endpoint that has a heap adds a RING and the HEAP. BYE marks a close.
 * A GIFT, a segment of core's, may come at any time.
 */
#include <string.h>

#include "host/segment.h"
#include "transport/shm/private.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/log.h"

#define RETRY_NS KC_MS

static void unsettle(struct kc_shm_conn *conn, int64_t delay_ns)
{
	kc_list_include(&kc_shm_of(conn)->unsettled, &conn->unsettled);
	kc_shm_recall(kc_shm_of(conn), delay_ns);
}

void kc_shm_retry(struct kc_shm_conn *conn)
{
	unsettle(conn, RETRY_NS);
}

static void mark_gone(struct kc_shm_conn *conn)
{
	conn->gone = true;
	unsettle(conn, 0);
}

static void add_link(struct kc_shm_conn *conn, struct kc_link *link)
{
	struct kc_shm *shm = kc_shm_of(conn);
	bool kernel = link->host == shm->hosts[KC_HOST_KERNEL];

	link->owner = &conn->conn;
	if (kernel)
		kc_shm_stats(shm)->module_links++;
	else
		kc_shm_stats(shm)->portable_links++;
	if (!conn->links[0])
		conn->conn.status->host = kernel ? KC_STATUS_MODULE : KC_STATUS_PORTABLE;
	conn->links[conn->links[0] != NULL] = link;
}

/* ---- Sending notes ---- */

static int send_note(struct kc_shm *shm, struct kc_link *link, unsigned kind,
		     const struct kc_address *to, int segment)
{
	union kc_note note = { .bytes = { 0 } };

	note.kind = kind;
	note.version = KC_WIRE_VERSION;
	if (kind == KC_NOTE_HELLO) {
		memcpy(note.secret, to->name.secret, KC_SECRET_LEN);
		note.from = *shm->transport.config.address;
	} else if (kind == KC_NOTE_HOME) {
		note.guard = shm->guard;
	}
	return link->host->ops->send(link, note.bytes, segment);
}

static int dial(struct kc_shm_conn *conn, struct kc_link **link)
{
	struct kc_shm *shm = kc_shm_of(conn);
	struct kc_host *host = shm->hosts[KC_HOST_KERNEL];
	int err;

	if (host && conn->address->name.context) {
		err = host->ops->connect(host, &conn->address->name, link);
		if (!err || err == -EAGAIN)
			return err;
		conn->conn.status->module_error = -err;
		kc_shm_stats(shm)->fallbacks += err != -ECONNREFUSED;
	}
	host = shm->hosts[KC_HOST_PORTABLE];
	return host->ops->connect(host, &conn->address->name, link);
}

static int introduce(struct kc_shm_conn *conn)
{
	struct kc_link *link;
	int err = dial(conn, &link);

	if (err)
		return err;
	if (send_note(kc_shm_of(conn), link, KC_NOTE_HELLO, conn->address, -1)) {
		/* Perhaps dropped for silence during a pause. The next dial will tell. */
		link->host->ops->disconnect(link);
		return -EAGAIN;
	}
	add_link(conn, link);
	if (conn->address->name.id == kc_shm_of(conn)->transport.config.address->name.id)
		kc_shm_recall(kc_shm_of(conn), 0);
	return 0;
}

static int create_ring(struct kc_shm_conn *conn)
{
	struct kc_shm *shm = kc_shm_of(conn);
	struct kc_host *host = conn->links[0]->host, *portable = shm->hosts[KC_HOST_PORTABLE];
	int fd = host->ops->segment_create(host, KC_SEGMENT_RING, KC_RING_LEN);
	void *ring;
	int err;

	if (fd < 0 && host != portable) {
		kc_shm_stats(shm)->fallbacks++;
		fd = portable->ops->segment_create(portable, KC_SEGMENT_RING, KC_RING_LEN);
	}
	err = fd < 0 ? fd : kc_segment_map(fd, KC_RING_LEN, &ring);
	if (err) {
		kc_fd_close(fd);
		return err;
	}
	kc_ring_tx_init(&conn->tx, ring, KC_RING_START);
	conn->ring_fd = fd;
	shm->transport.config.status->queues++;
	return 0;
}

static int send_segment(struct kc_shm_conn *conn, unsigned kind)
{
	struct kc_shm *shm = kc_shm_of(conn);
	int err;

	if (kind != KC_NOTE_RING)
		return send_note(shm, conn->links[0], kind, NULL,
				 kind == KC_NOTE_HOME ? shm->home_fd : shm->heap_fd);
	err = conn->tx.ring ? 0 : create_ring(conn);
	if (!err)
		err = send_note(shm, conn->links[0], kind, NULL, conn->ring_fd);
	if (!err) {
		kc_fd_close(conn->ring_fd);
		conn->ring_fd = -1;
	}
	return err;
}

/* Sends what is wanted, and arranges for the rest. Only a local shortage is an error. */
static int send_notes(struct kc_shm_conn *conn, unsigned wanted)
{
	int err = 0;

	conn->notes_wanted |= wanted;
	if (conn->gone)
		return 0;
	if (conn->notes_wanted && kc_shm_of(conn)->heap_fd >= 0)
		conn->notes_wanted |= 1 << KC_NOTE_RING | 1 << KC_NOTE_HEAP;
	if (!conn->links[0])
		err = introduce(conn);
	for (unsigned kind = KC_NOTE_HOME; kind <= KC_NOTE_HEAP && !err; kind++) {
		if (!(conn->notes_wanted & ~conn->notes_sent & 1 << kind))
			continue;
		err = send_segment(conn, kind);
		conn->notes_sent |= !err << kind;
	}
	if (err == -ECONNREFUSED || err == -ECONNRESET) {
		mark_gone(conn);
		return 0;
	}
	if (err)
		kc_shm_retry(conn);
	return err == -EAGAIN ? 0 : err;
}

int kc_shm_connect(struct kc_conn *conn, bool sending)
{
	return send_notes(kc_shm_conn_of(conn),
			  sending ? 1 << KC_NOTE_HOME | 1 << KC_NOTE_RING : 0);
}

bool kc_shm_ring_sent(const struct kc_shm_conn *conn)
{
	return conn->notes_sent & 1 << KC_NOTE_RING;
}

void kc_shm_share_heap(struct kc_shm *shm, int fd)
{
	struct kc_shm_conn *conn;

	shm->heap_fd = fd;
	kc_list_for_each(conn, &shm->all, all)
		if (conn->notes_wanted)
			send_notes(conn, 0);
}

bool kc_shm_give(struct kc_shm_conn *conn, uint64_t name, int segment, size_t len)
{
	struct kc_link *link = conn->links[0];
	union kc_note note = { .bytes = { 0 } };

	note.kind = KC_NOTE_GIFT;
	note.name = name;
	note.len = len;
	return conn->gone || (link && link->host->ops->send(link, note.bytes, segment) != -EAGAIN);
}

void kc_shm_hang_up(struct kc_shm_conn *conn)
{
	/* Even a peer that was never spoken to must be able to tell this from a death. */
	if (!conn->gone && !conn->links[0])
		introduce(conn);
	for (unsigned i = 0; i < ARRAY_SIZE(conn->links) && conn->links[i]; i++) {
		struct kc_link *link = conn->links[i];

		if (!conn->gone)
			send_note(kc_shm_of(conn), link, KC_NOTE_BYE, NULL, -1);
		link->host->ops->disconnect(link);
	}
}

/* ---- Receiving notes ---- */

static int take_ring(struct kc_shm_conn *conn, int segment)
{
	void *ring;
	int err = kc_segment_map(segment, KC_RING_LEN, &ring);

	if (err)
		return err;
	kc_ring_rx_init(&conn->rx, ring, KC_RING_START);
	conn->rx.base[KC_AREA_LANE] = conn->home->lanes;
	conn->rx.size[KC_AREA_LANE] = sizeof(conn->home->lanes);
	kc_shm_of(conn)->transport.config.status->queues++;
	kc_shm_add_ring(conn);
	send_notes(conn, 1 << KC_NOTE_HOME);
	return 0;
}

static int take_note(struct kc_shm_conn *conn, const union kc_note *note, int segment)
{
	if (note->kind == KC_NOTE_HOME && !conn->home) {
		conn->guard = note->guard;
		return kc_segment_map(segment, sizeof(*conn->home), (void **)&conn->home);
	}
	if (note->kind == KC_NOTE_RING && conn->home && !conn->rx.ring)
		return take_ring(conn, segment);
	if (note->kind == KC_NOTE_HEAP && conn->rx.ring && !conn->heap.base) {
		conn->conn.status->map_error = -kc_view_open(&conn->heap, segment);
		return 0;
	}
	if (note->kind == KC_NOTE_GIFT)
		return kc_shm_keep_gift(kc_shm_of(conn), note->name, segment, note->len);
	if (note->kind != KC_NOTE_BYE)
		return kc_fail(-EPROTO, "a note of kind %u came out of turn", note->kind);
	conn->said_bye = conn->hung_up = true;
	mark_gone(conn);
	return 0;
}

/* False if a note had to stay where it was. */
static bool read_link(struct kc_shm_conn *conn, struct kc_link *link)
{
	union kc_note note;
	int segment, got;

	while ((got = link->host->ops->recv(link, note.bytes, &segment)) > 0) {
		got = take_note(conn, &note, segment);
		kc_fd_close(segment);
		if (got) {
			kc_log(KCOMM_LOG_ERROR, "dropping process %d: %s", link->pid,
			       kcomm_last_error());
			if (got == -ENOMEM)
				conn->conn.cause =
					"its memory could not be mapped here; check ulimit -v and vm.max_map_count";
			break;
		}
	}
	if (got == -EMFILE) {
		kc_shm_of(conn)->shortage = got;
		kc_shm_retry(conn);
		return false;
	}
	conn->hung_up |= got == -ECONNRESET;
	if (got)
		mark_gone(conn);
	return true;
}

bool kc_shm_read_notes(struct kc_shm_conn *conn)
{
	struct kc_shm *shm = kc_shm_of(conn);
	bool all = true;

	for (unsigned i = 0; i < ARRAY_SIZE(conn->links) && conn->links[i]; i++)
		all &= read_link(conn, conn->links[i]);
	/* That may have swallowed a wake. */
	if (conn->rx.ring)
		kc_list_include(&shm->polled, &conn->polled);
	shm->transport.config.upcalls->stirred(shm->transport.config.core);
	return all;
}

void kc_shm_adopt_link(struct kc_shm_conn *conn, struct kc_link *link)
{
	add_link(conn, link);
	kc_shm_read_notes(conn);
}

/* ---- Service ---- */

/* Afterwards, every link that had said hello before the call belongs to its conn. */
static void service_hosts(struct kc_shm *shm)
{
	for (unsigned i = 0; i < KC_HOSTS; i++) {
		int err = shm->hosts[i] ? shm->hosts[i]->ops->service(shm->hosts[i]) : 0;

		if (err < 0)
			shm->shortage = err;
	}
	kc_shm_hear_strangers(shm);
}

static void settle(struct kc_shm_conn *conn)
{
	struct kc_shm *shm = kc_shm_of(conn);
	const struct kc_transport_config *config = &shm->transport.config;
	bool was_gone = conn->gone;
	int err;

	kc_list_remove(&conn->unsettled);
	if (!kc_shm_read_notes(conn))
		return;
	if (!was_gone) {
		err = send_notes(conn, 0);
		shm->shortage = err ? err : shm->shortage;
		if (conn->wake_owed)
			kc_shm_wake(conn);
	} else if (shm->shortage) {
		kc_shm_retry(conn); /* its last link may be among those not accepted */
	} else {
		kc_list_remove(&conn->unsettled);
		config->upcalls->ended(config->core, &conn->conn, conn->said_bye);
	}
}

int kc_shm_service(struct kc_transport *transport)
{
	struct kc_shm *shm = container_of(transport, struct kc_shm, transport);
	struct kc_list batch;

	shm->shortage = 0;
	service_hosts(shm);
	kc_list_take(&batch, &shm->unsettled);
	/* A peer's end is reported only after a look for links that it left on its way out. */
	if (!kc_list_empty(&batch))
		service_hosts(shm);
	while (!kc_list_empty(&batch))
		settle(kc_list_first(&batch, struct kc_shm_conn, unsettled));
	if (!kc_list_empty(&shm->strangers))
		kc_shm_drop_strangers(shm, kc_now_ns() - KC_HELLO_NS);
	return shm->shortage;
}
