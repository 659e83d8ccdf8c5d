// SPDX-License-Identifier: MIT
/* What a rank asks of its kernel: the module, pages and namespaces. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "../job.h"

bool module_is_usable(void)
{
	return !access("/dev/kcomm", R_OK | W_OK);
}

void need_module(void)
{
	if (!module_is_usable() && strcasecmp(getenv("KCOMM_MODULE") ?: "", "require") != 0)
		skip("the module is not loaded");
}

void join_with_module(void)
{
	need_module();
	OK(setenv("KCOMM_MODULE", "require", 1));
	join();
}

void *map_pages(void *at, int flags)
{
	at = mmap(at, PAGES_LEN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1,
		  0);
	CHECK(at != MAP_FAILED);
	return at;
}

void replace_pages(void *at, int how)
{
	switch (how) {
	case 0:
		OK(munmap(at, PAGES_LEN));
		map_pages(at, MAP_FIXED_NOREPLACE);
		break;
	case 1:
		map_pages(at, MAP_FIXED);
		break;
	case 2:
		CHECK(mremap(map_pages(NULL, 0), PAGES_LEN, PAGES_LEN,
			     MREMAP_MAYMOVE | MREMAP_FIXED, at) == at);
		break;
	default:
		OK(madvise(at, PAGES_LEN, MADV_DONTNEED));
	}
}

static void write_map(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (dprintf(fd, "%s\n", text) < 0)
		skip("a user namespace cannot be set up here");
	close(fd);
}

static void map_to_itself(const char *path, unsigned id)
{
	char text[32];

	snprintf(text, sizeof(text), "%u %u 1", id, id);
	write_map(path, text);
}

void enter_namespaces(int namespaces)
{
	unsigned uid = geteuid(), gid = getegid();

	if (unshare(CLONE_NEWUSER | namespaces))
		skip("namespaces cannot be made here");
	map_to_itself("/proc/self/uid_map", uid);
	write_map("/proc/self/setgroups", "deny");
	map_to_itself("/proc/self/gid_map", gid);
}

void cover(const char *folder)
{
	enter_namespaces(CLONE_NEWNS);
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("none", folder, "tmpfs", 0, "size=4k"))
		skip("a folder cannot be covered here");
}

void become_init(void)
{
	int status;
	pid_t child = fork();

	GE(child, 0);
	if (child) {
		EQ(waitpid(child, &status, 0), child);
		_exit(status != 0);
	}
	OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	EQ(getpid(), 1);
}
