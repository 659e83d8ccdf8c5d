// SPDX-License-Identifier: MIT
/* Moves PMI-1 lines over the descriptor that the launcher left open. */
#include "boot/pmi_wire.h"

#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "boot/boot.h"
#include "util/clock.h"
#include "util/log.h"

/* One that survived exec, and that another process made. */
static bool is_inherited_socket(int fd)
{
	struct ucred maker;
	socklen_t len = sizeof(maker);
	int domain;

	if (fcntl(fd, F_GETFD) != 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &len))
		return false;
	len = sizeof(domain);
	return !getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &len) && domain == AF_UNIX &&
	       maker.pid != getpid() && maker.uid != (uid_t)-1;
}

int kc_pmi_wire_adopt(struct kc_pmi_wire *wire, int fd)
{
	struct stat info;

	if (!is_inherited_socket(fd) || fstat(fd, &info) || fcntl(fd, F_SETFD, FD_CLOEXEC))
		return kc_fail(
			-EBADF,
			"PMI_FD is %d, but that descriptor is not the launcher's socket: a wrapper must leave it open, and a program meant to run alone needs PMI_FD unset",
			fd);
	wire->fd = fd;
	wire->device = info.st_dev;
	wire->inode = info.st_ino;
	wire->start = wire->end = 0;
	return 0;
}

bool kc_pmi_wire_intact(const struct kc_pmi_wire *wire)
{
	struct stat info;

	return !fstat(wire->fd, &info) && info.st_dev == wire->device && info.st_ino == wire->inode;
}

/* After a send or receive that moved nothing: 0 to try again. The socket may be non-blocking. */
static int stalled(const struct kc_pmi_wire *wire, ssize_t result, short events)
{
	if (!result || errno == EPIPE || errno == ECONNRESET)
		return kc_fail(-ECONNRESET,
			       "the launcher closed its connection: the job is ending");
	if (errno == EAGAIN)
		poll(&(struct pollfd){ .fd = wire->fd, .events = events }, 1, -1);
	else if (errno != EINTR)
		return kc_fail_errno("talk to the launcher");
	return 0;
}

static int send_all(const struct kc_pmi_wire *wire, const char *text, size_t len)
{
	int err = 0;

	if (wire->out_of_step)
		return kc_fail(-ECONNRESET, "an earlier kcomm_init() has timed out");
	while (len && !err) {
		ssize_t sent = send(wire->fd, text, len, MSG_NOSIGNAL);

		if (sent > 0) {
			text += sent;
			len -= sent;
		} else {
			err = stalled(wire, sent, POLLOUT);
		}
	}
	return err;
}

static int refill(struct kc_pmi_wire *wire)
{
	ssize_t got;

	wire->end -= wire->start;
	memmove(wire->input, wire->input + wire->start, wire->end);
	wire->start = 0;
	if (wire->end == sizeof(wire->input))
		return kc_fail(-EPROTO, "the launcher sent a PMI-1 line of over %zu bytes",
			       sizeof(wire->input));
	got = recv(wire->fd, wire->input + wire->end, sizeof(wire->input) - wire->end, 0);
	if (got <= 0)
		return stalled(wire, got, POLLIN);
	wire->end += got;
	return 0;
}

int kc_pmi_wire_read(struct kc_pmi_wire *wire)
{
	char *newline;

	while (!(newline = memchr(wire->input + wire->start, '\n', wire->end - wire->start))) {
		int err = refill(wire);

		if (err)
			return err;
	}
	*newline = '\0';
	wire->line = wire->input + wire->start;
	wire->start = newline + 1 - wire->input;
	return 0;
}

static int check_reply(const char *line, const char *expected)
{
	char value[16];

	if (kc_pmi_field(line, "lost", value, sizeof(value)))
		return kc_fail(-ECONNRESET, "rank %s ended before every rank had joined the job",
			       value);
	if (!kc_pmi_field_is(line, "cmd", expected) ||
	    (kc_pmi_field(line, "rc", value, sizeof(value)) && strcmp(value, "0") != 0))
		return kc_fail(-EPROTO,
			       "expected a successful %s from the launcher, not \"%.200s\"",
			       expected, line);
	return 0;
}

int kc_pmi_wire_call(struct kc_pmi_wire *wire, const char *expected, const char *format, ...)
{
	char request[KC_PMI_LINE_LEN];
	va_list args;
	size_t len;
	int err;

	va_start(args, format);
	len = vsnprintf(request, sizeof(request), format, args);
	va_end(args);
	if (len + 1 >= sizeof(request))
		return kc_fail(-EMSGSIZE, "a PMI-1 request has %zu bytes, and must have under %zu",
			       len + 1, sizeof(request));
	request[len++] = '\n';

	err = send_all(wire, request, len);
	if (!err)
		err = kc_pmi_wire_read(wire);
	return err ? err : check_reply(wire->line, expected);
}

static bool answers_within(const struct kc_pmi_wire *wire, int64_t timeout_ns)
{
	int64_t start_ns = kc_now_ns(), left_ns = timeout_ns;

	if (wire->start != wire->end)
		return true;
	do {
		struct timespec left = kc_timespec(left_ns);

		if (ppoll(&(struct pollfd){ .fd = wire->fd, .events = POLLIN }, 1, &left, NULL) > 0)
			return true;
		left_ns = timeout_ns - (kc_now_ns() - start_ns);
	} while (left_ns > 0);
	return false;
}

int kc_pmi_wire_barrier(struct kc_pmi_wire *wire, int64_t timeout_ns)
{
	static const char request[] = "cmd=barrier_in\n";
	int err = send_all(wire, request, strlen(request));

	if (!err && !answers_within(wire, timeout_ns)) {
		wire->out_of_step = true;
		return kc_boot_fail_timeout(timeout_ns);
	}
	if (!err)
		err = kc_pmi_wire_read(wire);
	return err ? err : check_reply(wire->line, "barrier_out");
}
