// SPDX-License-Identifier: MIT
/*
 * The host that needs no module. A link is a SOCK_SEQPACKET socket in the abstract
 * namespace, which leaves nothing behind; a wake is a packet of one byte on it.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "host/host.h"
#include "host/segment.h"
#include "util/fd.h"
#include "util/log.h"

#define BATCH 64
#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

struct portable {
	struct kc_host host; /* its fd is an epoll set of the listener and every link */
	struct kc_host_config config;
	int listener;
	/* The batch that service() is working through; disconnect() strikes links from it. */
	struct epoll_event events[BATCH];
	int event_count;
};

struct socket_link {
	struct kc_link link;
	int fd;
};

union one_descriptor {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static struct portable *portable_of(struct kc_host *host)
{
	return container_of(host, struct portable, host);
}

static int fd_of(struct kc_link *link)
{
	return container_of(link, struct socket_link, link)->fd;
}

static socklen_t socket_name(struct sockaddr_un *address, uint64_t id)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "kcomm-%016" PRIx64,
			id);
}

static int new_socket(void)
{
	int fd;

	kc_fd_begin();
	fd = kc_fd_end(socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0));
	return fd < 0 ? kc_fail_errno("create a Unix socket") : fd;
}

static int watch(struct portable *portable, int fd, void *item)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = item };

	if (epoll_ctl(portable->host.fd, EPOLL_CTL_ADD, fd, &event))
		return kc_fail_errno("watch a socket");
	return 0;
}

/* Takes over fd. -ECONNREFUSED if the other side is another user's. */
static int make_link(struct portable *portable, int fd, struct socket_link *link)
{
	struct ucred peer;
	socklen_t len = sizeof(peer);
	int err;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) || peer.uid != geteuid()) {
		portable->config.stats->refused_links++;
		err = -ECONNREFUSED;
	} else {
		*link = (struct socket_link){ { .host = &portable->host, .pid = peer.pid }, fd };
		err = watch(portable, fd, &link->link);
	}
	if (err)
		kc_fd_close(fd);
	return err;
}

static int dial(uint64_t id)
{
	struct sockaddr_un address;
	socklen_t len = socket_name(&address, id);
	int fd = new_socket();
	int err;

	if (fd < 0 || !connect(fd, (struct sockaddr *)&address, len))
		return fd;
	err = errno == EAGAIN || errno == ECONNREFUSED ? -errno : kc_fail_errno("reach a peer");
	kc_fd_close(fd);
	return err;
}

static int portable_connect(struct kc_host *host, const struct kc_host_name *name,
			    struct kc_link **out)
{
	struct socket_link *link = malloc(sizeof(*link));
	int err = link ? dial(name->id) : kc_fail_errno("allocate a link");

	if (err >= 0)
		err = make_link(portable_of(host), err, link);
	if (err) {
		free(link);
		return err;
	}
	*out = &link->link;
	return 0;
}

static int accept_one(struct portable *portable)
{
	struct socket_link *link = malloc(sizeof(*link));
	int fd, err;

	if (!link)
		return kc_fail_errno("allocate a link");
	kc_fd_begin();
	fd = kc_fd_end(accept4(portable->listener, NULL, NULL, SOCKET_FLAGS));
	if (fd < 0)
		err = errno == EAGAIN ? -EAGAIN : kc_fail_errno("accept a peer's connection");
	else
		err = make_link(portable, fd, link);
	if (err) {
		free(link);
		return err == -ECONNREFUSED ? 0 : err;
	}
	portable->config.upcalls->accepted(portable->config.upper, &link->link);
	return 0;
}

static int accept_all(struct portable *portable)
{
	int err;

	do
		err = accept_one(portable);
	while (!err);
	return err == -EAGAIN ? 0 : err;
}

static int portable_service(struct kc_host *host)
{
	struct portable *portable = portable_of(host);
	int count = epoll_wait(host->fd, portable->events, BATCH, 0);
	int err = 0;

	portable->event_count = count;
	for (int i = 0; i < count; i++) {
		void *item = portable->events[i].data.ptr;

		if (item == portable)
			err = accept_all(portable);
		else if (item)
			portable->config.upcalls->readable(portable->config.upper, item);
	}
	portable->event_count = 0;
	/* Links left over stay readable, but a full batch must not hide the listener. */
	if (count == BATCH)
		err = accept_all(portable);
	return err ? err : (count > 0) * count;
}

static int portable_segment(struct kc_host *host, enum kc_segment_kind kind, size_t len)
{
	return kc_segment_create(kind == KC_SEGMENT_RING ? "kcomm-ring" : "kcomm-home", len);
}

static int portable_send(struct kc_link *link, const uint8_t note[KC_NOTE_LEN], int segment)
{
	struct iovec iov = { (void *)note, KC_NOTE_LEN };
	struct msghdr message = { .msg_iov = &iov, .msg_iovlen = 1 };
	union one_descriptor control = { .space = { 0 } };

	if (segment >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(segment));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &segment, sizeof(segment));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	if (sendmsg(fd_of(link), &message, MSG_NOSIGNAL) >= 0)
		return 0;
	/* Descriptors in flight count against the user's limit, until peers take them. */
	if (errno == EAGAIN || errno == ETOOMANYREFS || errno == ENOBUFS || errno == ENOMEM)
		return -EAGAIN;
	return -ECONNRESET;
}

/* Only peeks, since the kernel drops a descriptor that it cannot deliver. */
static ssize_t peek(int fd, uint8_t note[KC_NOTE_LEN], int *segment)
{
	struct iovec iov = { note, KC_NOTE_LEN };
	union one_descriptor control;
	struct msghdr message = { .msg_iov = &iov,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_LEN(sizeof(*segment)) };
	ssize_t len;
	bool passed;

	*segment = -1;
	kc_fd_begin();
	len = recvmsg(fd, &message, MSG_PEEK | MSG_TRUNC | MSG_CMSG_CLOEXEC);
	passed = len >= 0 && message.msg_controllen;
	if (passed)
		memcpy(segment, CMSG_DATA(&control.header), sizeof(*segment));
	*segment = kc_fd_end(*segment);
	if (len < 0)
		return -errno;
	if (*segment < 0 && (passed || message.msg_flags & MSG_CTRUNC)) {
		errno = EMFILE;
		return kc_fail_errno("take a peer's queue");
	}
	return len;
}

static int portable_recv(struct kc_link *link, uint8_t note[KC_NOTE_LEN], int *segment)
{
	for (;;) {
		ssize_t len = peek(fd_of(link), note, segment);

		/* A close with unread input is reported once, ahead of the notes still queued. */
		if (len == -ECONNRESET)
			continue;
		if (len == -EAGAIN || len == -EMFILE)
			return len == -EAGAIN ? 0 : -EMFILE;
		while (len > 0 && recv(fd_of(link), NULL, 0, 0) < 0 && errno == ECONNRESET)
			;
		if (len == KC_NOTE_LEN)
			return 1;
		kc_fd_close(*segment);
		if (len != 1)
			return -ECONNRESET;
	}
}

static bool portable_wake(struct kc_link *link)
{
	/* If the socket is full, the other side is readable already. */
	return send(fd_of(link), "", 1, MSG_NOSIGNAL) > 0 || !kc_is_shortage(errno);
}

static void portable_disconnect(struct kc_link *link)
{
	struct portable *portable = portable_of(link->host);

	for (int i = 0; i < portable->event_count; i++)
		if (portable->events[i].data.ptr == link)
			portable->events[i].data.ptr = NULL;
	/* A child between vfork() and exec() may hold the socket open, and so in the set. */
	epoll_ctl(portable->host.fd, EPOLL_CTL_DEL, fd_of(link), NULL);
	kc_fd_close(fd_of(link));
	free(container_of(link, struct socket_link, link));
}

static void portable_close(struct kc_host *host)
{
	struct portable *portable = portable_of(host);

	kc_fd_close(portable->listener);
	kc_fd_close(host->fd);
	free(portable);
}

static const struct kc_host_ops portable_ops = {
	.close = portable_close,
	.connect = portable_connect,
	.service = portable_service,
	.segment_create = portable_segment,
	.send = portable_send,
	.recv = portable_recv,
	.wake = portable_wake,
	.disconnect = portable_disconnect,
};

static int start_listening(struct portable *portable, uint64_t id)
{
	struct sockaddr_un address;
	socklen_t len = socket_name(&address, id);

	kc_fd_begin();
	portable->host.fd = kc_fd_end(epoll_create1(EPOLL_CLOEXEC));
	if (portable->host.fd < 0)
		return kc_fail_errno("create an epoll set");
	portable->listener = new_socket();
	if (portable->listener < 0)
		return portable->listener;
	if (bind(portable->listener, (struct sockaddr *)&address, len) ||
	    listen(portable->listener, INT_MAX))
		return kc_fail_errno("listen on a Unix socket");
	return watch(portable, portable->listener, portable);
}

int kc_portable_open(const struct kc_host_config *config, const struct kc_host_name *name,
		     struct kc_host **host)
{
	struct portable *portable = calloc(1, sizeof(*portable));
	int err;

	if (!portable)
		return kc_fail_errno("allocate an endpoint");
	portable->host.ops = &portable_ops;
	portable->config = *config;
	portable->listener = -1;
	err = start_listening(portable, name->id);
	if (err) {
		portable_close(&portable->host);
		return err;
	}
	*host = &portable->host;
	return 0;
}
