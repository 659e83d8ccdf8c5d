// SPDX-License-Identifier: MIT
/* The life of a link: its socket, its part in a conn, and whether the other end still answers. */
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "transport/tcp/tcp.h"
#include "util/fd.h"

#define CHECKS 4 /* in each timeout */
#define KEEPALIVE_MAX_S 32767

static void set_option(int fd, int level, int name, int64_t value)
{
	setsockopt(fd, level, name, &(int){ (int)value }, sizeof(int));
}

int kc_tcp_socket(struct kc_tcp *tcp, int family)
{
	int64_t timeout_s = tcp->transport.config.settings->link_timeout_ns / KC_SECOND;
	int64_t interval_s = (int64_t)kc_min(kc_max(timeout_s / CHECKS, 1), KEEPALIVE_MAX_S);
	int fd;

	kc_fd_begin();
	fd = kc_fd_end(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	if (fd < 0)
		return kc_fail_errno("create a TCP socket");
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, interval_s < KEEPALIVE_MAX_S);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, interval_s);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, interval_s);
	set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, (timeout_s - 1) / interval_s);
	return fd;
}

static int watch(struct kc_tcp *tcp, struct kc_tcp_link *link, int how)
{
	struct epoll_event event = { (link->polled ? 0 : EPOLLIN) | (link->blocked ? EPOLLOUT : 0),
				     { .ptr = link } };

	return epoll_ctl(tcp->epoll_fd, how, link->fd, &event);
}

struct kc_tcp_link *kc_tcp_link_new(struct kc_tcp *tcp, int fd, enum kc_tcp_state state)
{
	struct kc_tcp_link *link = malloc(sizeof(*link));

	if (link)
		*link = (struct kc_tcp_link){ .fd = fd,
					      .state = state,
					      .blocked = state == KC_TCP_DIALLING,
					      .since_ns = kc_now_ns() };
	if (link && !watch(tcp, link, EPOLL_CTL_ADD))
		return link;
	tcp->shortage = kc_fail_errno("keep a TCP connection");
	kc_fd_close(fd);
	free(link);
	return NULL;
}

void kc_tcp_link_close(struct kc_tcp *tcp, struct kc_tcp_link *link)
{
	/* A child that is yet to exec has a copy, which would keep it in the set. */
	watch(tcp, link, EPOLL_CTL_DEL);
	kc_fd_close(link->fd);
	tcp->stranger_count -= link->state == KC_TCP_STRANGER;
	link->state = KC_TCP_CLOSED;
	kc_list_remove(&link->node);
	kc_list_append(&tcp->closed, &link->node);
	if (tcp->hot == link)
		tcp->hot = NULL;
}

void kc_tcp_link_block(struct kc_tcp_link *link, bool blocked)
{
	if (link->blocked == blocked)
		return;
	link->blocked = blocked;
	watch(kc_tcp_of(link->conn), link, EPOLL_CTL_MOD);
}

void kc_tcp_link_poll(struct kc_tcp_link *link, bool polled)
{
	if (link->polled == polled)
		return;
	link->polled = polled;
	watch(kc_tcp_of(link->conn), link, EPOLL_CTL_MOD);
}

int kc_tcp_link_hear(struct kc_tcp_link *link)
{
	ssize_t got = recv(link->fd, (char *)&link->heard + link->heard_len,
			   sizeof(link->heard) - link->heard_len, 0);

	if (got <= 0)
		return !got ? -ECONNRESET : errno == EAGAIN ? 0 : -errno;
	link->heard_len += got;
	if (link->heard_len >= sizeof(link->heard.magic) && link->heard.magic != KC_ADDRESS_MAGIC)
		return -EPROTO;
	return link->heard_len == sizeof(link->heard);
}

void kc_tcp_link_greet(struct kc_tcp_link *link, const struct kc_greeting *greeting)
{
	if (send(link->fd, greeting, sizeof(*greeting), MSG_NOSIGNAL) != sizeof(*greeting)) {
		link->error = errno;
		shutdown(link->fd, SHUT_WR);
	}
	link->conn->conn.used = true;
	kc_tcp_of(link->conn)->moved = true;
	kc_tcp_stats(kc_tcp_of(link->conn))->tcp_links++;
	kc_tcp_watch(link->conn);
}

/* ---- Settling ---- */

void kc_tcp_settle(struct kc_tcp_conn *conn, struct kc_tcp_link *link)
{
	struct kc_tcp_link *other;

	kc_list_for_each(other, &conn->links, node)
		if (other != link)
			kc_tcp_link_close(kc_tcp_of(conn), other);
	conn->settled = true;
	conn->doom_ns = 0;
}

/* For the side that follows, whenever its links have changed. */
static void take_stock(struct kc_tcp_conn *conn)
{
	struct kc_tcp_link *link, *proven = NULL;
	unsigned count = 0;

	kc_list_for_each(link, &conn->links, node) {
		count++;
		if (link->state == KC_TCP_PROVEN)
			proven = link;
	}
	if (proven && count == 1)
		kc_tcp_settle(conn, proven);
	else if (proven)
		conn->doom_ns = 0;
	else if (count && !conn->doom_ns && conn->timeout_ns != KCOMM_FOREVER)
		conn->doom_ns = kc_transport_schedule(
			&kc_tcp_of(conn)->transport,
			kc_now_ns() + (int64_t)kc_min(conn->timeout_ns, INT64_MAX / 2));
}

void kc_tcp_link_prove(struct kc_tcp_link *link)
{
	struct kc_tcp_conn *conn = link->conn;
	struct kc_tcp *tcp = kc_tcp_of(conn);
	struct kc_tcp_link *other;

	link->state = KC_TCP_PROVEN;
	tcp->moved = true;
	if (!conn->met) {
		conn->met = true;
		conn->dial_ns = 0;
		conn->cause[0] = '\0';
		if (link->heard.timeout_ns > conn->timeout_ns)
			conn->timeout_ns = link->heard.timeout_ns;
		memcpy(conn->their_nonce, link->heard.nonce, KC_NONCE_LEN);
		kc_veil_init(&conn->in.veil, tcp->transport.config.address, conn->their_nonce);
	}
	kc_list_for_each(other, &conn->links, node)
		if (other->state == KC_TCP_DIALLING)
			kc_tcp_link_close(tcp, other);
	if (conn->leads) {
		kc_tcp_settle(conn, link);
		kc_tcp_say(conn, KC_FRAME_SETTLE, link->hello.link);
	} else {
		take_stock(conn);
	}
	kc_tcp_write(link);
	kc_tcp_read(link);
}

/* ---- Ends ---- */

void kc_tcp_blame(struct kc_tcp_conn *conn, const char *format, ...)
{
	size_t used = strlen(conn->cause);
	va_list args;

	if (used && used + sizeof(", ") < sizeof(conn->cause))
		used = stpcpy(conn->cause + used, ", ") - conn->cause;
	va_start(args, format);
	vsnprintf(conn->cause + used, sizeof(conn->cause) - used, format, args);
	va_end(args);
}

void kc_tcp_end(struct kc_tcp_conn *conn, bool orderly)
{
	conn->over = true;
	conn->conn.cause = orderly || !conn->cause[0] ? NULL : conn->cause;
	kc_tcp_upcall(kc_tcp_of(conn), ended, &conn->conn, orderly);
}

void kc_tcp_link_lose(struct kc_tcp_link *link, int error)
{
	struct kc_tcp_conn *conn = link->conn;
	struct kc_tcp *tcp = kc_tcp_of(conn);
	char timeout[32];

	error = error ? error : link->error;
	snprintf(timeout, sizeof(timeout), "%g", (double)conn->timeout_ns / KC_SECOND);
	if (conn->settled && (error == ETIMEDOUT || error == EHOSTUNREACH || error == ENETUNREACH))
		kc_tcp_blame(conn, "its node has not answered for %s s (KCOMM_LINK_TIMEOUT)",
			     timeout);
	else if (conn->settled)
		kc_tcp_blame(conn, "its connection ended");
	kc_tcp_link_close(tcp, link);
	tcp->moved = true;
	if (conn->met && !conn->settled)
		take_stock(conn);
	/* service() tells core, after a look for links that the peer left on its way out. */
	if (kc_list_empty(&conn->links))
		kc_transport_schedule(&tcp->transport, kc_now_ns());
}

/* ---- Whether the peer's kernel answers ---- */

int kc_tcp_link_backlog(const struct kc_tcp_link *link)
{
	int bytes = 0;

	ioctl(link->fd, SIOCOUTQ, &bytes);
	return bytes;
}

void kc_tcp_watch(struct kc_tcp_conn *conn)
{
	if (!conn->check_ns && conn->timeout_ns != KCOMM_FOREVER)
		conn->check_ns = kc_transport_schedule(&kc_tcp_of(conn)->transport,
						       kc_now_ns() + conn->timeout_ns / CHECKS);
}

/*
 * Keepalive covers only a link with nothing to send, and TCP_USER_TIMEOUT would end one whose
 * reader is merely paused. But that reader's kernel goes on sending keepalives of its own, so
 * any segment at all is a sign of life. Their pace is known only once it has greeted.
 */
static bool is_silent(struct kc_tcp_link *link)
{
	struct tcp_info info = { 0 };
	socklen_t len = sizeof(info);
	bool heard;

	getsockopt(link->fd, IPPROTO_TCP, TCP_INFO, &info, &len);
	heard = info.tcpi_segs_in != link->segments;
	link->segments = info.tcpi_segs_in;
	/* Checks are counted, and not the clock, since this process may have been paused too. */
	link->silent_ns = heard ? 0 : link->silent_ns + link->conn->timeout_ns / CHECKS + 1;
	return link->silent_ns >= link->conn->timeout_ns &&
	       (link->state != KC_TCP_HAILED || info.tcpi_retransmits || info.tcpi_probes > 1);
}

void kc_tcp_check(struct kc_tcp_conn *conn)
{
	struct kc_tcp_link *link;

	conn->check_ns = 0;
	kc_list_for_each(link, &conn->links, node) {
		if (link->state != KC_TCP_DIALLING && !kc_tcp_link_backlog(link))
			continue;
		kc_tcp_watch(conn);
		if (!is_silent(link))
			continue;
		if (link->state == KC_TCP_PROVEN)
			kc_tcp_link_lose(link, ETIMEDOUT);
		else
			kc_tcp_dial_failed(link, "no answer within KCOMM_LINK_TIMEOUT", false);
		return; /* that may have changed the list */
	}
}
