// SPDX-License-Identifier: MIT
/* Denies and counts this rank's own system calls, with seccomp, which needs no privilege. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "harness.h"

#define NUMBERS 1024

static _Atomic int listener = -1;
static _Atomic uint64_t calls[NUMBERS], all_calls;

static int install(struct sock_filter *filter, unsigned short len, unsigned flags)
{
	struct sock_fprog program = { .len = len, .filter = filter };
	int result;

	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	result = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
	if (result < 0)
		skip("a seccomp filter cannot be installed");
	return result;
}

void deny_cma(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
	};

	install(filter, COUNT(filter), 0);
}

/* Each call of the watched thread stops here, and goes on once counted. */
static void *count_calls(void *unused)
{
	while (listener < 0)
		sched_yield();
	for (;;) {
		struct seccomp_notif call = { 0 };
		struct seccomp_notif_resp answer = { .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };

		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
			continue;
		calls[call.data.nr % NUMBERS]++;
		all_calls++;
		answer.id = call.id;
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
	return NULL;
}

void syscalls_watch(void)
{
	struct sock_filter filter[] = { BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF) };
	pthread_t counter;

	OK(pthread_create(&counter, NULL, count_calls, NULL));
	listener = install(filter, COUNT(filter), SECCOMP_FILTER_FLAG_NEW_LISTENER);
	descriptors_kept++;
}

uint64_t syscalls_made(int number)
{
	return number < 0 ? all_calls : calls[number];
}

uint64_t syscalls_but_the_clock(void)
{
	return all_calls - calls[SYS_clock_gettime];
}
