/* SPDX-License-Identifier: MIT */
/* A forked second rank, and a socket over which the two swap addresses. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../bind.h"
#include "twin.h"

static int channel;
static pid_t child;

static void reap_child(int signal)
{
	int saved = errno, status;

	if (waitpid(child, &status, signal ? WNOHANG : 0) == child && status)
		_exit(EXIT_FAILURE);
	errno = saved;
}

int twin_start(void)
{
	int ends[2], rank;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		err(EXIT_FAILURE, "cannot make a socket pair");
	child = fork();
	if (child < 0)
		err(EXIT_FAILURE, "cannot start the second rank");
	if (child)
		signal(SIGCHLD, reap_child);
	else
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	rank = !child;
	channel = ends[rank];
	close(ends[!rank]);
	bind_to_core(rank);
	return rank;
}

void twin_swap(const void *mine, void *theirs, size_t len)
{
	if (send(channel, mine, len, MSG_NOSIGNAL) != (ssize_t)len ||
	    recv(channel, theirs, len, 0) != (ssize_t)len)
		errx(EXIT_FAILURE, "the other rank has gone");
}

void twin_meet(void)
{
	char token = 0;

	twin_swap(&token, &token, 1);
}

void twin_finish(void)
{
	if (child)
		reap_child(0);
}
