// SPDX-License-Identifier: MIT
/*
 * Dials a peer's hosts, best first. One that does not answer may be a busy peer or a wrong
 * address, so it is kept open while the next gets its turn.
 */
#include <poll.h>

#include "transport/tcp/tcp.h"
#include "util/fd.h"

#define HEAD_START_NS (250 * KC_MS)
#define RETRY_NS (10 * KC_MS)
#define TRIES 3 /* a listener drops a caller that was paused before it could say hello */

static uint16_t port_of(const struct kc_tcp_conn *conn)
{
	return kc_port(conn->address, conn->conn.transport->id);
}

static void blame_host(struct kc_tcp_conn *conn, unsigned host, const char *why)
{
	char place[KC_PLACE_LEN];

	kc_tcp_blame(conn, "tried %s (%s)",
		     kc_place_format(&conn->hosts[host], port_of(conn), place), why);
}

static bool is_being_dialled(struct kc_tcp_conn *conn, unsigned host)
{
	struct kc_tcp_link *link;

	kc_list_for_each(link, &conn->links, node)
		if (link->host == host)
			return true;
	return false;
}

/* Returns host_count if none is left. */
static unsigned next_host(struct kc_tcp_conn *conn)
{
	unsigned host = 0;

	while (host < conn->host_count && (!conn->tries[host] || is_being_dialled(conn, host)))
		host++;
	return host;
}

/* An error is a local shortage. If the host is out of reach, *link is left NULL. */
static int call(struct kc_tcp_conn *conn, unsigned host, struct kc_tcp_link **link)
{
	struct kc_tcp *tcp = kc_tcp_of(conn);
	union kc_sockaddr to;
	socklen_t len = kc_sockaddr_make(&to, &conn->hosts[host], port_of(conn));
	int fd = kc_tcp_socket(tcp, to.any.sa_family);

	if (fd < 0 && fd != -EAFNOSUPPORT)
		return fd;
	if (fd < 0 || (connect(fd, &to.any, len) && errno != EINPROGRESS)) {
		blame_host(conn, host, strerror(fd < 0 ? -fd : errno));
		conn->tries[host] = 0;
		kc_fd_close(fd);
		return 0;
	}
	*link = kc_tcp_link_new(tcp, fd, KC_TCP_DIALLING);
	if (!*link)
		return tcp->shortage;
	(*link)->conn = conn;
	(*link)->host = host;
	kc_list_append(&conn->links, &(*link)->node);
	conn->tries[host]--;
	return 0;
}

int kc_tcp_dial(struct kc_tcp_conn *conn)
{
	struct kc_tcp *tcp = kc_tcp_of(conn);
	struct kc_tcp_link *link = NULL;
	int64_t now = kc_now_ns();
	int err = 0;

	conn->dial_ns = 0;
	while (!conn->met && !link && !err && next_host(conn) < conn->host_count)
		err = call(conn, next_host(conn), &link);
	if (err || (link && next_host(conn) < conn->host_count))
		conn->dial_ns = kc_transport_schedule(&tcp->transport,
						      now + (err ? RETRY_NS : HEAD_START_NS));
	else if (kc_list_empty(&conn->links))
		kc_transport_schedule(&tcp->transport, now);
	if (!link)
		return err;
	kc_tcp_watch(conn);
	/* On this node the kernel has answered already, and the first send need not wait. */
	if (poll(&(struct pollfd){ .fd = link->fd, .events = POLLOUT }, 1, 0) == 1)
		kc_tcp_hail(link);
	return 0;
}

static void list_hosts(struct kc_tcp_conn *conn)
{
	struct kc_tcp *tcp = kc_tcp_of(conn);
	const struct kc_transport_config *config = &tcp->transport.config;

	if (kc_same_node(conn->address, config->address)) {
		conn->hosts[0] = kc_ip_from_v4(&(uint32_t){ htonl(INADDR_LOOPBACK) });
		conn->host_count = 1;
	} else if (!tcp->interfaces.list &&
		   kc_interfaces_scan(&tcp->interfaces, config->settings)) {
		kc_tcp_blame(conn, "%s", kcomm_last_error());
	} else {
		conn->host_count = kc_hosts_to_try(conn->address, &tcp->interfaces, conn->hosts);
		if (!conn->host_count)
			kc_tcp_blame(conn,
				     "it gave no IP address but those that this node has too");
	}
	memset(conn->tries, TRIES, sizeof(conn->tries));
}

int kc_tcp_connect(struct kc_conn *base, bool sending)
{
	struct kc_tcp_conn *conn = kc_tcp_conn_of(base);

	if (conn->met || !kc_list_empty(&conn->links))
		return 0;
	if (!conn->dialled)
		list_hosts(conn);
	conn->dialled = true;
	return conn->over ? 0 : kc_tcp_dial(conn);
}

void kc_tcp_dial_failed(struct kc_tcp_link *link, const char *why, bool try_again)
{
	struct kc_tcp_conn *conn = link->conn;

	if (!try_again)
		conn->tries[link->host] = 0;
	if (!conn->tries[link->host] && !conn->met)
		blame_host(conn, link->host, why);
	kc_tcp_link_lose(link, 0);
	kc_tcp_dial(conn); /* which retries after a shortage */
}

static void say_hello(struct kc_tcp_link *link)
{
	struct kc_tcp_conn *conn = link->conn;
	const struct kc_transport_config *config = &kc_tcp_of(conn)->transport.config;
	socklen_t len = sizeof(int);
	int error = 0;

	getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &error, &len);
	if (error) {
		kc_tcp_dial_failed(link, strerror(error), error == ECONNRESET || error == EPIPE);
		return;
	}
	link->hello = (struct kc_greeting){ .link = 2 * conn->dials++ + conn->leads,
					    .timeout_ns = config->settings->link_timeout_ns,
					    .from = *config->address };
	memcpy(link->hello.nonce, conn->nonce, KC_NONCE_LEN);
	kc_hello_sign(&link->hello, conn->address, &conn->hosts[link->host]);
	link->state = KC_TCP_HAILED;
	kc_tcp_link_greet(link, &link->hello);
	kc_tcp_write(link);
}

static bool is_welcome(const struct kc_tcp_link *link)
{
	const struct kc_tcp_conn *conn = link->conn;

	return kc_welcome_check(&link->heard, &link->hello, conn->address) &&
	       (!conn->met || !memcmp(conn->their_nonce, link->heard.nonce, KC_NONCE_LEN));
}

void kc_tcp_hail(struct kc_tcp_link *link)
{
	int heard;

	if (link->state == KC_TCP_DIALLING) {
		say_hello(link);
		return;
	}
	heard = kc_tcp_link_hear(link);
	if (heard > 0 && is_welcome(link))
		kc_tcp_link_prove(link);
	else if (heard > 0 || heard == -EPROTO)
		kc_tcp_dial_failed(link, "something else answered", false);
	else if (heard == -ECONNRESET)
		kc_tcp_dial_failed(link, "it hung up", true);
	else if (heard)
		kc_tcp_dial_failed(link, strerror(-heard), false);
}
