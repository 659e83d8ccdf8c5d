// SPDX-License-Identifier: MIT
/* Kills, pauses and looks at the job's own processes. */
#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "harness.h"

#define NOBODY 65534

/* The rest of the first line that begins with field. */
static const char *status_field(const char *path, const char *field, char line[256])
{
	FILE *file = fopen(path, "re");

	CHECK(file);
	while (fgets(line, 256, file) && strncmp(line, field, strlen(field)))
		;
	fclose(file);
	CHECK(!strncmp(line, field, strlen(field)));
	line += strlen(field);
	return line + strspn(line, " \t");
}

size_t self_status(const char *field)
{
	char line[256];

	return strtoul(status_field("/proc/self/status", field, line), NULL, 10);
}

static void await_state(int other, char state)
{
	char path[64], line[256];

	snprintf(path, sizeof(path), "/proc/%d/status", page->members[other].pid);
	while (*status_field(path, "State:", line) != state)
		nap(100 * USEC);
}

static void signal_rank(int victim, int number)
{
	pid_t pid = page->members[victim].pid;

	LT(0, pid);
	OK(kill(pid, number));
}

void await_asleep(int other)
{
	await(other);
	await_state(other, 'S');
}

void await_exit(int other)
{
	struct pollfd end = { .events = POLLIN };

	while (page->members[other].state < STATE_PASSED)
		nap(100 * USEC);
	end.fd = (int)syscall(SYS_pidfd_open, page->members[other].pid, 0);
	if (end.fd < 0)
		return; /* reaped already */
	EQ(poll(&end, 1, -1), 1);
	close(end.fd);
}

void kill_rank(int victim)
{
	if (victim == rank)
		set_state(rank, STATE_KILLED);
	signal_rank(victim, SIGKILL);
	set_state(victim, STATE_KILLED);
	await_exit(victim);
}

void vanish(void)
{
	set_state(rank, STATE_KILLED);
	_exit(0);
}

void pause_rank(int victim)
{
	signal_rank(victim, SIGSTOP);
	await_state(victim, 'T');
}

void resume_rank(int victim)
{
	signal_rank(victim, SIGCONT);
}

void in_child(void (*function)(void))
{
	pid_t child = fork();
	int status;

	GE(child, 0);
	if (!child) {
		function();
		_exit(0);
	}
	EQ(waitpid(child, &status, 0), child);
	EQ(status, 0);
}

void enter_node(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	OK(setns(fd, CLONE_NEWNET));
	close(fd);
}

void drop_root(void)
{
	if (geteuid())
		return;
	if (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY))
		skip("root cannot become another user here");
	/* A change of user clears both. */
	OK(prctl(PR_SET_DUMPABLE, 1));
	OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
}

void set_limit(int resource, uint64_t value)
{
	if (setrlimit(resource, &(struct rlimit){ value, value }))
		skip("a hard resource limit is too low");
}

void need_cma(int other)
{
	char byte;
	struct iovec here = { &byte, 1 }, there = { page->members[other].self, 1 };

	if (process_vm_readv(page->members[other].pid, &here, 1, &there, 1, 0) != 1)
		skip("process_vm_readv is denied here");
}

/* A bit for the RDMA adapter that the descriptor is open on, or 0. */
static uint64_t adapter_of(DIR *dir, const char *fd)
{
	static const char prefix[] = "/dev/infiniband/uverbs";
	char path[64] = "";

	if (readlinkat(dirfd(dir), fd, path, sizeof(path) - 1) < 0 ||
	    strncmp(path, prefix, strlen(prefix)) != 0)
		return 0;
	return UINT64_C(1) << strtoul(path + strlen(prefix), NULL, 10) % 64;
}

/* Less the two that librdmacm keeps, for the life of the process, on each adapter that it meets. */
size_t open_descriptors(void)
{
	DIR *dir = opendir("/proc/self/fd");
	uint64_t adapters = 0;
	size_t count = 0;

	CHECK(dir);
	for (struct dirent *entry; (entry = readdir(dir));) {
		count += entry->d_name[0] != '.';
		adapters |= adapter_of(dir, entry->d_name);
	}
	closedir(dir);
	return count - 1 - 2 * (size_t)__builtin_popcountll(adapters);
}

size_t lines_with(const char *path, const char *text)
{
	FILE *file = fopen(path, "re");
	char line[PATH_MAX];
	size_t count = 0;

	CHECK(file);
	while (fgets(line, sizeof(line), file))
		count += !!strstr(line, text);
	fclose(file);
	return count;
}

unsigned own_listener(struct sockaddr_un *address)
{
	for (int fd = 0; fd < 1024; fd++) {
		socklen_t len = sizeof(*address);

		memset(address, 0, sizeof(*address));
		if (!getsockname(fd, (struct sockaddr *)address, &len) &&
		    address->sun_family == AF_UNIX && !memcmp(address->sun_path, "\0kcomm-", 7)) {
			int listening = 0;

			OK(getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening,
				      &(socklen_t){ sizeof(listening) }));
			if (listening)
				return len;
		}
	}
	fail("the endpoint has no listener");
}
