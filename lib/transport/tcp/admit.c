// SPDX-License-Identifier: MIT
/* Listens, and lets in those who prove that they know the secret. */
#include <sys/epoll.h>

#include "transport/tcp/tcp.h"
#include "util/fd.h"

#define SILENCE_NS (5 * KC_SECOND)
#define STRANGERS_MAX 128 /* so that silent callers cannot use up the descriptors */
#define ACCEPTS_MAX 4096 /* at a time: a full backlog, but no endless flood */

static int choose_place(struct kc_tcp *tcp, struct in6_addr *ip)
{
	const struct kc_transport_config *config = &tcp->transport.config;
	bool wide = config->audience == KC_ANY_NODE;
	int err = wide ? kc_interfaces_scan(&tcp->interfaces, config->settings) : 0;

	if (!err && wide)
		err = kc_hosts_publish(config->address, &tcp->interfaces);
	*ip = kc_ip_from_v4(&(uint32_t){ htonl(wide ? INADDR_ANY : INADDR_LOOPBACK) });
	if (wide && config->address->flags & KC_ADDRESS_IPV6)
		*ip = in6addr_any;
	return err;
}

int kc_tcp_listen(struct kc_tcp *tcp)
{
	struct epoll_event event = { EPOLLIN, { .ptr = NULL } };
	union kc_sockaddr place;
	struct in6_addr ip;
	int err = choose_place(tcp, &ip);
	socklen_t len = kc_sockaddr_make(&place, &ip, 0);

	if (err)
		return err;
	tcp->listener = kc_tcp_socket(tcp, place.any.sa_family);
	if (tcp->listener < 0)
		return tcp->listener;
	if ((place.any.sa_family == AF_INET6 &&
	     setsockopt(tcp->listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int))) ||
	    bind(tcp->listener, &place.any, len) || listen(tcp->listener, ACCEPTS_MAX) ||
	    getsockname(tcp->listener, &place.any, &len) ||
	    epoll_ctl(tcp->epoll_fd, EPOLL_CTL_ADD, tcp->listener, &event))
		return kc_fail_errno("listen on a TCP port");
	kc_port_set(tcp->transport.config.address, tcp->transport.id, ntohs(place.v4.sin_port));
	return 0;
}

static void turn_away(struct kc_tcp *tcp, struct kc_tcp_link *link)
{
	kc_tcp_stats(tcp)->refused_links++;
	kc_tcp_link_close(tcp, link);
}

static bool is_genuine(struct kc_tcp *tcp, struct kc_tcp_link *link, struct kc_address *from)
{
	union kc_sockaddr place = { 0 };
	socklen_t len = sizeof(place);
	struct in6_addr dialled;

	getsockname(link->fd, &place.any, &len);
	dialled = kc_sockaddr_ip(&place);
	return kc_hello_check(&link->heard, tcp->transport.config.address, &dialled, from);
}

static void welcome(struct kc_tcp_conn *conn, struct kc_tcp_link *link)
{
	struct kc_tcp *tcp = kc_tcp_of(conn);
	const struct kc_transport_config *config = &tcp->transport.config;
	struct kc_greeting greeting = { .timeout_ns = config->settings->link_timeout_ns };

	tcp->stranger_count--;
	link->conn = conn;
	link->hello = link->heard;
	kc_list_remove(&link->node);
	kc_list_append(&conn->links, &link->node);
	memcpy(greeting.nonce, conn->nonce, KC_NONCE_LEN);
	kc_welcome_sign(&greeting, &link->hello, config->address);
	kc_tcp_link_greet(link, &greeting);
	kc_tcp_link_prove(link);
}

void kc_tcp_admit(struct kc_tcp *tcp, struct kc_tcp_link *link)
{
	int heard = kc_tcp_link_hear(link);
	struct kc_conn *base = NULL;
	struct kc_tcp_conn *conn;
	struct kc_address from;

	if (!heard)
		return;
	if (heard > 0 && is_genuine(tcp, link, &from))
		base = kc_tcp_upcall(tcp, accepted, &tcp->transport, &from);
	if (!base) {
		turn_away(tcp, link);
		return;
	}
	conn = kc_tcp_conn_of(base);
	if (conn->settled || conn->over ||
	    (conn->met && memcmp(conn->their_nonce, link->heard.nonce, KC_NONCE_LEN) != 0))
		kc_tcp_link_close(tcp, link);
	else
		welcome(conn, link);
}

static void take_stranger(struct kc_tcp *tcp, int fd)
{
	struct kc_tcp_link *link = kc_tcp_link_new(tcp, fd, KC_TCP_STRANGER);

	if (!link)
		return;
	kc_list_append(&tcp->strangers, &link->node);
	tcp->stranger_count++;
	kc_tcp_admit(tcp, link);
	if (link->state == KC_TCP_STRANGER)
		kc_transport_schedule(&tcp->transport, link->since_ns + SILENCE_NS);
	if (tcp->stranger_count <= STRANGERS_MAX)
		return;
	link = kc_list_first(&tcp->strangers, struct kc_tcp_link, node);
	kc_tcp_admit(tcp, link);
	if (link->state == KC_TCP_STRANGER)
		turn_away(tcp, link);
}

void kc_tcp_accept(struct kc_tcp *tcp)
{
	for (unsigned i = 0; i < ACCEPTS_MAX && tcp->listener >= 0; i++) {
		int fd;

		kc_fd_begin();
		fd = kc_fd_end(accept4(tcp->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
		if (fd >= 0) {
			take_stranger(tcp, fd);
			continue;
		}
		if (kc_is_shortage(errno))
			tcp->shortage = kc_fail_errno("accept a peer's connection");
		if (errno != ECONNABORTED)
			return;
	}
}

void kc_tcp_sift_strangers(struct kc_tcp *tcp, int64_t now_ns)
{
	struct kc_tcp_link *link;

	kc_list_for_each(link, &tcp->strangers, node) {
		kc_tcp_admit(tcp, link);
		if (link->state != KC_TCP_STRANGER)
			continue;
		if (now_ns >= link->since_ns + SILENCE_NS)
			turn_away(tcp, link);
		else
			kc_transport_schedule(&tcp->transport, link->since_ns + SILENCE_NS);
	}
}
