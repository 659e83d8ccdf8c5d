// SPDX-License-Identifier: MIT
/* Finds descendants through /proc, whatever wrappers, groups or sessions they hide behind. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run.h"
#include "util/parse.h"

struct process {
	pid_t pid;
	pid_t parent;
};

/* A /proc from another PID namespace would name the wrong processes. */
static bool proc_is_ours(void)
{
	char link[16] = "";
	int pid;

	return readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	       !kc_parse_int(link, 1, INT_MAX, &pid) && pid == getpid();
}

/* The line reads "PID (NAME) STATE PARENT ...", and NAME may hold anything. */
static pid_t parent_of(pid_t pid)
{
	char path[32], line[256] = "";
	const char *name_end;
	ssize_t got;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	got = read(fd, line, sizeof(line) - 1);
	close(fd);
	name_end = got > 0 ? strrchr(line, ')') : NULL;
	return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

static size_t list_processes(DIR *proc, struct process **list)
{
	size_t count = 0, room = 0;

	for (struct dirent *entry; (entry = readdir(proc));) {
		int pid;

		if (kc_parse_int(entry->d_name, 1, INT_MAX, &pid))
			continue;
		if (count == room) {
			room = kc_max(2 * room, 256);
			*list = must(reallocarray(*list, room, sizeof(**list)));
		}
		(*list)[count++] = (struct process){ pid, parent_of(pid) };
	}
	return count;
}

/* Moves the children of parent to the end of the first found entries, and counts them in. */
static size_t collect_children(struct process *list, size_t count, size_t found, pid_t parent)
{
	for (size_t i = found; i < count; i++)
		if (list[i].parent == parent) {
			struct process child = list[i];

			list[i] = list[found];
			list[found++] = child;
		}
	return found;
}

/* Returns how many of this process's own children took the signal, or -1 without /proc. */
static int signal_descendants(int signal)
{
	DIR *proc = proc_is_ours() ? opendir("/proc") : NULL;
	struct process *list = NULL;
	size_t count, children, found;
	int reached = 0;

	if (!proc)
		return -1;
	count = list_processes(proc, &list);
	closedir(proc);

	found = children = collect_children(list, count, 0, getpid());
	for (size_t i = 0; i < found; i++) {
		found = collect_children(list, count, found, list[i].pid);
		reached += !kill(list[i].pid, signal) && i < children;
	}
	free(list);
	return reached;
}

bool tree_signal(int signal)
{
	return signal_descendants(signal) >= 0;
}

/* What one pass misses, having just been forked, is orphaned to this process for the next. */
void tree_kill_and_reap(void)
{
	int dying;

	while (waitpid(-1, NULL, WNOHANG) >= 0 && (dying = signal_descendants(SIGKILL)) > 0)
		while (dying--)
			wait(NULL);
}
