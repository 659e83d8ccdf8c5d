// SPDX-License-Identifier: MIT
/* Reads frames: into the conn's buffer, or the bulk of a long one straight into the caller's. */
#include "transport/tcp/tcp.h"

#define HEADER sizeof(struct kc_frame)
#define PIECE (16 * KC_KIB) /* of a long frame, as a packet */
#define GLIMPSE 512 /* enough to see a header, where the bytes after it are better not buffered */

static void compact(struct kc_tcp_input *in)
{
	memmove(in->buf, in->buf + in->head, in->tail - in->head);
	in->tail -= in->head;
	in->head = 0;
}

static void take_in(struct kc_tcp_conn *conn, size_t len)
{
	struct kc_tcp_input *in = &conn->in;

	if (unlikely(in->total < KC_TCP_BUFFER))
		kc_veil(&in->veil, in->total, in->buf + in->tail,
			kc_min(len, KC_TCP_BUFFER - in->total));
	in->tail += len;
	in->total += len;
	kc_tcp_upcall(kc_tcp_of(conn), readable, &conn->conn);
}

static ssize_t read_direct(struct kc_tcp_link *link)
{
	struct kc_tcp_conn *conn = link->conn;
	struct kc_tcp_input *in = &conn->in;
	struct iovec parts[] = { { in->transfer->buf + in->placed, in->run.len },
				 { in->buf, GLIMPSE } };
	ssize_t got = recvmsg(
		link->fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) }, 0);
	size_t placed = kc_min(got, in->run.len);

	if (got <= 0)
		return got;
	in->placed += placed;
	in->total += placed;
	in->run.len -= placed;
	kc_tcp_stats(kc_tcp_of(conn))->tcp_direct_bytes += placed;
	if (in->run.len)
		return got;
	kc_tcp_upcall(kc_tcp_of(conn), done, in->transfer);
	in->transfer = NULL;
	in->expects_long = true;
	take_in(conn, got - placed);
	return got;
}

static ssize_t read_buffered(struct kc_tcp_link *link, size_t room)
{
	struct kc_tcp_input *in = &link->conn->in;
	uint64_t had = in->total - link->got; /* by another link */
	size_t wanted = had ? had : in->expects_long ? GLIMPSE : room;
	ssize_t got = recv(link->fd, in->buf + in->tail, kc_min(wanted, room), 0);

	if (got > 0 && !had) {
		in->expects_long = false;
		take_in(link->conn, got);
	}
	return got;
}

void kc_tcp_read(struct kc_tcp_link *link)
{
	struct kc_tcp_input *in = &link->conn->in;
	struct kc_tcp *tcp = kc_tcp_of(link->conn);
	ssize_t got;

	if (in->head)
		compact(in);
	if (in->tail == KC_TCP_BUFFER)
		return;
	if (in->transfer && link->got == in->total)
		got = read_direct(link);
	else
		got = read_buffered(link, KC_TCP_BUFFER - in->tail);
	if (got > 0) {
		link->got += got;
		kc_tcp_stats(tcp)->tcp_received_bytes += got;
		tcp->moved = true;
	} else if (!got || errno != EAGAIN) {
		kc_tcp_link_lose(link, got ? errno : 0);
	}
}

/* ---- Frames ---- */

static kc_cold void reject(struct kc_tcp_conn *conn, const struct kc_frame *frame)
{
	kc_tcp_blame(conn, "it sent a malformed frame, of kind %u and length %u", frame->kind,
		     frame->len);
	kc_log(KCOMM_LOG_ERROR, "dropping a peer: %s", conn->cause);
	conn->in.closed = true;
	kc_tcp_end(conn, false);
}

static void settle_as_told(struct kc_tcp_conn *conn, uint64_t number)
{
	struct kc_tcp_link *link;

	kc_list_for_each(link, &conn->links, node) {
		if (link->state == KC_TCP_PROVEN && link->hello.link == number) {
			kc_tcp_settle(conn, link);
			kc_tcp_write(link);
			return;
		}
	}
}

/* Takes a frame that is no packet. */
static void obey(struct kc_tcp_conn *conn, const struct kc_frame *frame)
{
	struct kc_tcp_input *in = &conn->in;

	in->head += HEADER;
	if (frame->kind == KC_FRAME_LONG && frame->len <= KC_TCP_LONG_MAX &&
	    in->total >= KC_TCP_BUFFER) {
		in->run = *frame;
		in->expects_long = in->head == in->tail;
	} else if (frame->kind == KC_FRAME_SETTLE && !frame->len && !conn->leads) {
		settle_as_told(conn, frame->word);
	} else if (frame->kind == KC_FRAME_BYE && !frame->len) {
		in->closed = true;
		kc_tcp_end(conn, true);
	} else {
		reject(conn, frame);
	}
}

static bool peek_run(struct kc_tcp_conn *conn, struct kc_packet *packet)
{
	struct kc_tcp_input *in = &conn->in;
	size_t have = in->tail - in->head;

	in->step = kc_min(kc_min(have, in->run.len), PIECE);
	*packet = (struct kc_packet){ in->run.control, in->step, in->run.word, in->buf + in->head };
	conn->conn.following = in->step == have ? in->run.len - in->step : 0;
	return have;
}

bool kc_tcp_peek(struct kc_conn *base, struct kc_packet *packet)
{
	struct kc_tcp_conn *conn = kc_tcp_conn_of(base);
	struct kc_tcp_input *in = &conn->in;
	struct kc_frame frame;

	base->following = 0;
	while (!in->closed) {
		if (in->run.len)
			return peek_run(conn, packet);
		if (in->tail - in->head < HEADER)
			return false;
		memcpy(&frame, in->buf + in->head, HEADER);
		if (unlikely(frame.kind != KC_FRAME_PACKET || frame.len > KC_TCP_BODY_MAX)) {
			obey(conn, &frame);
			continue;
		}
		in->step = HEADER + kc_round_up(frame.len, 8);
		*packet = (struct kc_packet){ frame.control, frame.len, frame.word,
					      in->buf + in->head + HEADER };
		return in->step <= in->tail - in->head;
	}
	return false;
}

void kc_tcp_advance(struct kc_conn *base)
{
	struct kc_tcp_input *in = &kc_tcp_conn_of(base)->in;

	in->head += in->step;
	if (likely(!in->run.len))
		return;
	in->run.len -= in->step;
	if (in->head % 8)
		compact(in); /* a long frame has no padding */
}

void kc_tcp_receive(struct kc_conn *base, struct kc_transfer *transfer)
{
	struct kc_tcp_input *in = &kc_tcp_conn_of(base)->in;

	in->transfer = transfer;
	in->placed = 0;
}
