// SPDX-License-Identifier: MIT
/* A kcomm program that plays the parts which the tools' tests need. */
#include <err.h>
#include <kcomm.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/base.h"
#include "util/status_page.h"

static struct kcomm_ep *ep;
static int rank, size;

static void check(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", kcomm_last_error());
}

static void join(const char *name)
{
	check(kcomm_init(&(struct kcomm_attr){ .size = sizeof(struct kcomm_attr), .name = name },
			 &ep));
	rank = kcomm_rank(ep);
	size = kcomm_size(ep);
	check(kcomm_barrier(kcomm_world(ep)));
}

static void announce(void)
{
	printf("%d %d\n", rank, getpid());
	fflush(stdout);
}

/* Joins twice over. */
static void play_member(char **args)
{
	for (int i = 0; i < 2; i++) {
		join(NULL);
		check(kcomm_finalize(ep));
	}
	printf("%d of %d\n", rank, size);
}

/* Runs a program between two joins. */
static void play_parent(char **args)
{
	pid_t child;
	int status;

	join(NULL);
	check(kcomm_finalize(ep));
	if (posix_spawnp(&child, args[0], NULL, NULL, args, environ) ||
	    waitpid(child, &status, 0) < 0 || status)
		errx(EXIT_FAILURE, "%s failed", args[0]);
	play_member(NULL);
}

/* The last rank ends in the given way, and the others fail for want of it. */
static void play_victim(char **args)
{
	join(NULL);
	if (rank != size - 1)
		check(kcomm_recv(ep, size - 1, 0, NULL, 0, NULL));
	if (!strcmp(args[0], "kill"))
		raise(SIGKILL);
	if (!strcmp(args[0], "vanish"))
		_exit(3);
	if (!strcmp(args[0], "linger")) {
		check(kcomm_finalize(ep));
		usleep(300000);
	}
	exit(3);
}

/* Each rank sends tag 7 to the next, but waits for tag 42 from it. args: a name, and "pin". */
static void play_deadlock(char **args)
{
	static char region[64 * KC_KIB] __attribute__((aligned(4096)));
	struct kcomm_mr *mr;
	void *memory;

	join(args[0]);
	check(kcomm_alloc(ep, KC_MIB, &memory));
	check(kcomm_mr_register(ep, region, sizeof(region),
				KCOMM_REMOTE_READ | (args[1] ? KCOMM_PIN : 0), &mr));
	check(kcomm_send(ep, (rank + 1) % size, 7, "secret", 6));
	check(kcomm_flush(ep, (rank + 1) % size, KCOMM_FOREVER));
	check(kcomm_barrier(kcomm_world(ep)));
	announce();
	check(kcomm_recv(ep, (rank + 1) % size, 42, NULL, 0, NULL));
}

/* Rank 0 sends to rank 1 about a hundred times a second. args: the length, or else 1,000. */
static void play_talker(char **args)
{
	static char message[KC_MIB];
	size_t len = args[0] ? kc_min(strtoul(args[0], NULL, 10), sizeof(message)) : 1000;

	join(NULL);
	announce();
	while (rank)
		check(kcomm_recv(ep, 0, 0, message, len, NULL));
	for (;; usleep(10000))
		check(kcomm_send(ep, 1, 0, message, len));
}

/* Runs a program that may not use process_vm_readv. args: "kill" or "refuse", and the program. */
static void play_confined(char **args)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, strcmp(args[0], "kill") ? SECCOMP_RET_ERRNO | EPERM :
								    SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	    !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		execvp(args[1], args + 1);
	err(EXIT_FAILURE, "cannot confine %s", args[1]);
}

static void publish(const struct kc_status_page *page, size_t len)
{
	if (write(memfd_create(KC_STATUS_NAME, 0), page, len) < 0)
		err(EXIT_FAILURE, "memfd");
}

/* Status pages of noise: one whole, one cut short, one empty and one from the future. */
static void play_forger(char **args)
{
	static struct kc_status_page page;

	for (size_t i = 0; i < sizeof(page); i++)
		((uint8_t *)&page)[i] = 1 + lrand48() % 255;
	page.magic = KC_STATUS_MAGIC;
	page.version = KC_STATUS_VERSION;
	page.size = sizeof(page);
	page.notes_seq = 0;
	publish(&page, sizeof(page));
	publish(&page, sizeof(page) / 2);
	publish(&page, 0);
	page.version++;
	publish(&page, sizeof(page));
	announce();
	pause();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(char **args);
		int args;
	} parts[] = {
		{ "member", play_member, 0 },	  { "parent", play_parent, 1 },
		{ "victim", play_victim, 1 },	  { "deadlock", play_deadlock, 1 },
		{ "talker", play_talker, 0 },	  { "forger", play_forger, 0 },
		{ "confined", play_confined, 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (argc >= 2 + parts[i].args && !strcmp(argv[1], parts[i].name)) {
			parts[i].play(argv + 2);
			return EXIT_SUCCESS;
		}
	errx(2, "usage: actor PART [ARGUMENT]...");
}
