// SPDX-License-Identifier: MIT
/* The TCP transport's life, its polling and timers, and its table of ops. */
#include "transport/tcp/tcp.h"

#include <stdlib.h>
#include <sys/epoll.h>

#include "util/fd.h"
#include "util/plugin.h"
#include "util/random.h"

#define EVENTS_MAX 64
#define HOT_STREAK 16 /* events in a row, after which a link is polled */
#define HOT_POLLS 8 /* of it, for each look at the others */
#define IDLE_POLLS 1024 /* after which the sockets must not slow the peers on this node */
#define IDLE_LOOK_NS (5 * KC_US)
#define RETRY_NS (10 * KC_MS)

static struct kc_tcp *tcp_of(struct kc_transport *transport)
{
	return container_of(transport, struct kc_tcp, transport);
}

/* ---- Conns ---- */

static void free_conn(struct kc_tcp_conn *conn)
{
	free(conn->in.buf);
	free(conn->out.buf);
	free(conn->out.kept);
	free(conn);
}

static struct kc_conn *tcp_attach(struct kc_transport *transport, const struct kc_address *address)
{
	struct kc_tcp_conn *conn = calloc(1, sizeof(*conn));

	if (!conn)
		return NULL;
	conn->in.buf = malloc(KC_TCP_BUFFER);
	conn->out.buf = malloc(KC_TCP_BUFFER);
	if (!conn->in.buf || !conn->out.buf || kc_random(conn->nonce, KC_NONCE_LEN)) {
		free_conn(conn);
		return NULL;
	}
	conn->conn.transport = transport;
	conn->address = address;
	conn->leads = transport->config.address->name.id < address->name.id;
	conn->timeout_ns = transport->config.settings->link_timeout_ns;
	conn->out.turn = tcp_of(transport)->turn - 1;
	kc_veil_init(&conn->out.veil, address, conn->nonce);
	kc_list_init(&conn->links);
	kc_list_init(&conn->batched);
	kc_list_append(&tcp_of(transport)->conns, &conn->all);
	return &conn->conn;
}

static void tcp_detach(struct kc_conn *base)
{
	struct kc_tcp_conn *conn = kc_tcp_conn_of(base);
	struct kc_tcp_link *link;

	if (conn->out.transfer)
		kc_tcp_withdraw(base, conn->out.transfer);
	if (!conn->over)
		kc_tcp_say(conn, KC_FRAME_BYE, 0);
	kc_list_for_each(link, &conn->links, node) {
		/* With input unread, closing would reset the link and drop the BYE. */
		recv(link->fd, conn->in.buf, KC_TCP_BUFFER, 0);
		kc_tcp_link_close(kc_tcp_of(conn), link);
	}
	kc_list_remove(&conn->batched);
	kc_list_remove(&conn->all);
	free_conn(conn);
}

/* ---- Events ---- */

static void free_closed_links(struct kc_tcp *tcp)
{
	struct kc_tcp_link *link;

	kc_list_for_each(link, &tcp->closed, node)
		free(link);
	kc_list_init(&tcp->closed);
}

static void cool(struct kc_tcp *tcp)
{
	if (tcp->hot)
		kc_tcp_link_poll(tcp->hot, false);
	tcp->streak = 0;
}

/* Reading a link that has all the traffic saves a system call here, and a wake-up at its sender. */
static void warm(struct kc_tcp *tcp, struct kc_tcp_link *link)
{
	if (link != tcp->hot)
		cool(tcp);
	tcp->hot = link;
	if (++tcp->streak != HOT_STREAK)
		return;
	kc_tcp_link_poll(link, true);
	kc_tcp_upcall(tcp, stirred);
}

static void attend(struct kc_tcp *tcp, struct kc_tcp_link *link, uint32_t events)
{
	if (link->state == KC_TCP_PROVEN)
		warm(tcp, link);
	if (events & EPOLLOUT && (link->state == KC_TCP_HAILED || link->state == KC_TCP_PROVEN))
		kc_tcp_write(link);
	if (link->state == KC_TCP_STRANGER)
		kc_tcp_admit(tcp, link);
	else if (link->state == KC_TCP_DIALLING || link->state == KC_TCP_HAILED)
		kc_tcp_hail(link);
	else if (link->state == KC_TCP_PROVEN && events != EPOLLOUT)
		kc_tcp_read(link);
}

static void look(struct kc_tcp *tcp)
{
	struct epoll_event events[EVENTS_MAX];
	int count = epoll_wait(tcp->epoll_fd, events, EVENTS_MAX, 0);

	for (int i = 0; i < count; i++) {
		if (events[i].data.ptr)
			attend(tcp, events[i].data.ptr, events[i].events);
		else
			kc_tcp_accept(tcp);
	}
	free_closed_links(tcp);
}

static bool may_rest(struct kc_tcp *tcp)
{
	int64_t now;

	if (tcp->idle_polls < IDLE_POLLS) {
		tcp->idle_polls++;
		return false;
	}
	cool(tcp);
	now = kc_now_ns();
	if (now - tcp->looked_ns < IDLE_LOOK_NS)
		return true;
	tcp->looked_ns = now;
	return false;
}

static bool tcp_poll(struct kc_transport *transport)
{
	struct kc_tcp *tcp = tcp_of(transport);
	struct kc_tcp_link *hot = tcp->hot;

	tcp->corked = true;
	if (may_rest(tcp))
		return tcp->moved;
	if (hot && hot->polled)
		kc_tcp_read(hot);
	if (!hot || !hot->polled || hot->blocked || ++tcp->polls % HOT_POLLS == 0)
		look(tcp);
	if (tcp->moved)
		tcp->idle_polls = 0;
	return tcp->moved;
}

static void tcp_arm(struct kc_transport *transport)
{
	cool(tcp_of(transport));
}

/* ---- Timers ---- */

static bool is_due(struct kc_tcp *tcp, int64_t when_ns, int64_t now_ns)
{
	if (when_ns > now_ns)
		kc_transport_schedule(&tcp->transport, when_ns);
	return when_ns && when_ns <= now_ns;
}

static bool is_lost(struct kc_tcp_conn *conn)
{
	return (conn->dialled || conn->met) && kc_list_empty(&conn->links) && !conn->dial_ns;
}

static void run_timers(struct kc_tcp *tcp, int64_t now)
{
	struct kc_tcp_conn *conn;

	kc_tcp_accept(tcp);
	kc_tcp_sift_strangers(tcp, now);
	kc_list_for_each(conn, &tcp->conns, all) {
		if (conn->over)
			continue;
		if (is_lost(conn) && !conn->settled && tcp->shortage)
			kc_transport_schedule(&tcp->transport,
					      now + RETRY_NS); /* a link of its may be unaccepted */
		else if (is_lost(conn) || is_due(tcp, conn->doom_ns, now))
			kc_tcp_end(conn, false);
		else if (is_due(tcp, conn->dial_ns, now))
			tcp->shortage = kc_tcp_dial(conn) ?: tcp->shortage;
		if (!conn->over && is_due(tcp, conn->check_ns, now))
			kc_tcp_check(conn);
	}
}

static int tcp_service(struct kc_transport *transport)
{
	struct kc_tcp *tcp = tcp_of(transport);
	int64_t due_ns, now;

	tcp->shortage = 0;
	look(tcp);
	due_ns = transport->due_ns;
	transport->due_ns = 0;
	now = kc_now_ns();
	if (is_due(tcp, due_ns, now))
		run_timers(tcp, now);
	return tcp->shortage;
}

/* ---- Opening and closing ---- */

static void tcp_close(struct kc_transport *transport)
{
	struct kc_tcp *tcp = tcp_of(transport);

	while (!kc_list_empty(&tcp->strangers))
		kc_tcp_link_close(tcp, kc_list_first(&tcp->strangers, struct kc_tcp_link, node));
	free_closed_links(tcp);
	kc_fd_close(tcp->listener);
	kc_fd_close(tcp->epoll_fd);
	kc_interfaces_release(&tcp->interfaces);
	free(tcp);
}

static const struct kc_transport_ops tcp_ops = {
	.close = tcp_close,
	.attach = tcp_attach,
	.service = tcp_service,
	.arm = tcp_arm,
	.connect = kc_tcp_connect,
	.reserve = kc_tcp_reserve,
	.commit = kc_tcp_commit,
	.detach = tcp_detach,
	.poll = tcp_poll,
	.peek = kc_tcp_peek,
	.advance = kc_tcp_advance,
	.flush = kc_tcp_flush,
	.finish = kc_tcp_finish,
	.send = kc_tcp_send,
	.has_room = kc_tcp_has_room,
	.receive = kc_tcp_receive,
	.withdraw = kc_tcp_withdraw,
};

static int start(struct kc_tcp *tcp)
{
	const struct kc_transport_config *config = &tcp->transport.config;
	struct epoll_event event = { .events = EPOLLIN, .data.fd = -1 };

	kc_fd_begin();
	tcp->epoll_fd = kc_fd_end(epoll_create1(EPOLL_CLOEXEC));
	if (tcp->epoll_fd < 0 || epoll_ctl(config->epoll_fd, EPOLL_CTL_ADD, tcp->epoll_fd, &event))
		return kc_fail_errno("watch for TCP connections");
	return config->audience == KC_NOBODY ? 0 : kc_tcp_listen(tcp);
}

static int tcp_open(const struct kc_transport_config *config, struct kc_transport **transport)
{
	struct kc_tcp *tcp = calloc(1, sizeof(*tcp));
	int err;

	if (!tcp)
		return kc_fail_errno("allocate the TCP transport");
	tcp->transport = (struct kc_transport){ .ops = &tcp_ops,
						.config = *config,
						.id = config->serves ?: KC_TRANSPORT_TCP,
						.window = 4 * KC_MIB,
						.transfer_min = 16 * KC_KIB,
						.send_max = KC_TCP_LONG_MAX };
	tcp->listener = -1;
	kc_list_init(&tcp->conns);
	kc_list_init(&tcp->batched);
	kc_list_init(&tcp->strangers);
	kc_list_init(&tcp->closed);
	err = start(tcp);
	if (err)
		tcp_close(&tcp->transport);
	else
		*transport = &tcp->transport;
	return err;
}

const void *const kc_plugin_table = &(const struct kc_network_plugin){ tcp_open };
