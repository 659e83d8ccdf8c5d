// SPDX-License-Identifier: MIT
/*
 * Writes frames. A conn's first packet after a flush goes at once, so that it travels while
 * the caller computes, with its long frame if it has one; those that follow share a system call.
 */
#include <linux/sock_diag.h>
#include <stdlib.h>

#include "transport/tcp/tcp.h"

#define HEADER sizeof(struct kc_frame)
#define ROOM (KC_TCP_BUFFER - 2 * HEADER) /* the rest is for a SETTLE and a BYE */
#define BATCH_MAX (KC_TCP_BUFFER - KC_TCP_BODY_MAX - 4 * HEADER)
#define FINISH_POLL_NS (2 * KC_MS)
#define FINISH_DIAL_NS KC_SECOND

static bool is_connected(const struct kc_tcp_link *link)
{
	return link->state != KC_TCP_DIALLING;
}

static bool has_output(const struct kc_tcp_link *link)
{
	return link->sent < link->conn->out.tail || link->conn->out.left;
}

static void end_long_frame(struct kc_tcp_conn *conn)
{
	struct kc_tcp_output *out = &conn->out;

	if (out->transfer)
		kc_tcp_upcall(kc_tcp_of(conn), done, out->transfer);
	out->transfer = NULL;
	free(out->kept);
	out->kept = NULL;
}

static ssize_t write_long(struct kc_tcp_link *link)
{
	struct kc_tcp_output *out = &link->conn->out;
	size_t ahead = out->cut - link->sent, lent;
	struct iovec parts[] = { { out->buf + link->sent, ahead },
				 { (void *)out->from, out->left },
				 { out->buf + out->cut, out->tail - out->cut } };
	ssize_t wrote = sendmsg(
		link->fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) },
		MSG_NOSIGNAL);

	if (wrote < 0)
		return wrote;
	lent = kc_min(wrote - kc_min(wrote, ahead), out->left);
	link->sent += wrote - lent;
	out->from += lent;
	out->left -= lent;
	kc_tcp_stats(kc_tcp_of(link->conn))->tcp_direct_bytes += out->transfer ? lent : 0;
	if (!out->left)
		end_long_frame(link->conn);
	return wrote;
}

static ssize_t write_frames(struct kc_tcp_link *link)
{
	struct kc_tcp_output *out = &link->conn->out;
	ssize_t wrote = send(link->fd, out->buf + link->sent, out->tail - link->sent, MSG_NOSIGNAL);

	link->sent += wrote > 0 ? wrote : 0;
	return wrote;
}

void kc_tcp_write(struct kc_tcp_link *link)
{
	struct kc_tcp_conn *conn = link->conn;
	struct kc_tcp *tcp = kc_tcp_of(conn);

	if (has_output(link) && !link->error) {
		ssize_t wrote = conn->out.left ? write_long(link) : write_frames(link);

		kc_tcp_stats(tcp)->tcp_writes++;
		if (wrote > 0) {
			kc_tcp_stats(tcp)->tcp_sent_bytes += wrote;
			tcp->moved = true;
			tcp->idle_polls = 0;
			kc_tcp_watch(conn);
		} else if (errno != EAGAIN && errno != ENOBUFS && errno != ENOMEM) {
			/* If the fault is this side's, as with a bad buffer, the peer must see an end. */
			link->error = errno;
			shutdown(link->fd, SHUT_WR);
		}
	}
	kc_tcp_link_block(link, has_output(link) && !link->error);
	if (conn->settled && !has_output(link)) {
		link->sent = conn->out.tail = 0;
		conn->conn.can_send = conn->out.total >= KC_TCP_BUFFER;
	}
}

static void write_all(struct kc_tcp_conn *conn)
{
	struct kc_tcp_link *link;

	kc_list_remove(&conn->batched);
	kc_list_for_each(link, &conn->links, node)
		if (is_connected(link) && !link->blocked)
			kc_tcp_write(link);
}

static void batch(struct kc_tcp_conn *conn)
{
	struct kc_tcp *tcp = kc_tcp_of(conn);

	if (!kc_list_empty(&conn->batched))
		return;
	kc_list_append(&tcp->batched, &conn->batched);
	if (!tcp->corked)
		kc_tcp_upcall(tcp, batched);
}

static void write_or_batch(struct kc_tcp_conn *conn)
{
	struct kc_tcp *tcp = kc_tcp_of(conn);
	struct kc_tcp_output *out = &conn->out;

	if (out->tail < BATCH_MAX &&
	    (tcp->corked || out->turn == tcp->turn || conn->conn.send_follows)) {
		batch(conn);
		return;
	}
	out->turn = tcp->turn;
	write_all(conn);
}

/* Ends a frame whose body, of this padded length, is in place. */
static void append(struct kc_tcp_output *out, struct kc_frame frame, size_t padded)
{
	char *start = out->buf + out->tail;

	if (unlikely(out->said_bye))
		return;
	memcpy(start, &frame, HEADER);
	if (unlikely(out->total < KC_TCP_BUFFER))
		kc_veil(&out->veil, out->total, start,
			kc_min(HEADER + padded, KC_TCP_BUFFER - out->total));
	out->tail += HEADER + padded;
	out->total += HEADER + padded;
}

/* A packet that a full socket would leave here could outstay the call that sent it. */
static bool is_flowing(struct kc_tcp_conn *conn)
{
	struct kc_tcp_link *link;

	kc_list_for_each(link, &conn->links, node)
		if (is_connected(link) && (!link->blocked || conn->out.left))
			return true;
	return false;
}

void *kc_tcp_reserve(struct kc_conn *base, size_t len)
{
	struct kc_tcp_conn *conn = kc_tcp_conn_of(base);
	struct kc_tcp_output *out = &conn->out;
	size_t need = HEADER + kc_round_up(len, 8);

	if (out->tail + need > ROOM)
		write_all(conn);
	if (out->tail + need > ROOM || !is_flowing(conn))
		return NULL;
	/* The padding must not give away what the heap held. */
	memset(out->buf + out->tail + need - 8, 0, 8);
	return out->buf + out->tail + HEADER;
}

void kc_tcp_commit(struct kc_conn *base, uint32_t control, uint64_t word, size_t len)
{
	struct kc_tcp_conn *conn = kc_tcp_conn_of(base);
	struct kc_tcp_output *out = &conn->out;

	append(out, (struct kc_frame){ control, len, KC_FRAME_PACKET, word }, kc_round_up(len, 8));
	out->has_packets = true;
	write_or_batch(conn);
}

void kc_tcp_say(struct kc_tcp_conn *conn, enum kc_frame_kind kind, uint64_t word)
{
	append(&conn->out, (struct kc_frame){ .kind = kind, .word = word }, 0);
	conn->out.said_bye |= kind == KC_FRAME_BYE;
	write_all(conn);
}

bool kc_tcp_send(struct kc_conn *base, struct kc_transfer *transfer)
{
	struct kc_tcp_conn *conn = kc_tcp_conn_of(base);
	struct kc_tcp_output *out = &conn->out;

	if (out->left || out->said_bye || out->tail + HEADER > ROOM)
		return false;
	append(out,
	       (struct kc_frame){ transfer->control, transfer->len, KC_FRAME_LONG, transfer->word },
	       0);
	out->cut = out->tail;
	out->from = transfer->buf;
	out->left = transfer->len;
	out->transfer = transfer;
	write_or_batch(conn);
	return true;
}

/* The kernel charges a socket for its own records too. */
bool kc_tcp_has_room(struct kc_conn *base, size_t len)
{
	struct kc_tcp_conn *conn = kc_tcp_conn_of(base);
	uint32_t memory[SK_MEMINFO_VARS] = { 0 };

	if (conn->out.left || kc_list_empty(&conn->links))
		return false;
	getsockopt(kc_list_first(&conn->links, struct kc_tcp_link, node)->fd, SOL_SOCKET,
		   SO_MEMINFO, memory, &(socklen_t){ sizeof(memory) });
	return memory[SK_MEMINFO_WMEM_QUEUED] + (conn->out.tail + len) * 5 / 4 <
	       memory[SK_MEMINFO_SNDBUF];
}

void kc_tcp_withdraw(struct kc_conn *base, struct kc_transfer *transfer)
{
	struct kc_tcp_conn *conn = kc_tcp_conn_of(base);
	struct kc_tcp_output *out = &conn->out;

	if (transfer == conn->in.transfer) {
		conn->in.transfer = NULL;
		return;
	}
	out->transfer = NULL;
	out->kept = malloc(out->left);
	if (out->kept) {
		out->from = memcpy(out->kept, out->from, out->left);
		return;
	}
	while (!kc_list_empty(&conn->links))
		kc_tcp_link_lose(kc_list_first(&conn->links, struct kc_tcp_link, node), ENOMEM);
}

bool kc_tcp_flush(struct kc_transport *transport)
{
	struct kc_tcp *tcp = container_of(transport, struct kc_tcp, transport);
	bool moved;

	while (!kc_list_empty(&tcp->batched))
		write_all(kc_list_first(&tcp->batched, struct kc_tcp_conn, batched));
	tcp->corked = false;
	tcp->turn++;
	moved = tcp->moved;
	tcp->moved = false;
	return moved;
}

/* Until the peer has answered, any of its hosts may be the right one. */
static bool is_delivered(struct kc_tcp_conn *conn, int64_t now_ns)
{
	struct kc_tcp_link *link;
	bool any = false;

	if (conn->dial_ns)
		kc_tcp_dial(conn);
	kc_list_for_each(link, &conn->links, node) {
		if (is_connected(link) ? has_output(link) || kc_tcp_link_backlog(link) :
					 now_ns < link->since_ns + FINISH_DIAL_NS)
			return false;
		any |= is_connected(link);
	}
	return any && !conn->dial_ns;
}

/*
 * A socket that is closed is reset by the next byte to arrive, and what it still held is lost.
 * What the peer's kernel has acknowledged stays there to be read, reset or not.
 */
bool kc_tcp_finish(struct kc_conn *base)
{
	struct kc_tcp_conn *conn = kc_tcp_conn_of(base);
	int64_t now = kc_now_ns();

	if (conn->over || !conn->out.has_packets)
		return true;
	kc_tcp_say(conn, KC_FRAME_BYE, 0);
	if (is_delivered(conn, now))
		return true;
	kc_transport_schedule(&kc_tcp_of(conn)->transport, now + FINISH_POLL_NS);
	return false;
}
