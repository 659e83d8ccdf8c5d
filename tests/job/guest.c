// SPDX-License-Identifier: MIT
/* A polite guest: no handlers, no threads, safe across fork, and nothing left behind. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "job.h"

#define LOW_FDS 256

static void do_a_bit_of_everything(void)
{
	struct region region = share_region(0, LARGE, READ_WRITE);

	OK(all_to_all(8));
	OK(all_to_all(LARGE));
	OK(perform(OP(GET, .key = &region.key, .buf = buffer(LARGE), .len = LARGE)));
	OK(kcomm_barrier(kcomm_world(ep)));
	GE(kcomm_fd(ep), 0);
}

CASE(no_handlers_and_no_threads, .flags = NO_JOIN | NO_SANITIZER, .variants = PLAIN | ALLOC)
{
	struct sigaction before[NSIG] = { 0 }, after = { 0 };

	for (int number = 1; number < NSIG; number++)
		sigaction(number, NULL, &before[number]);
	join();
	do_a_bit_of_everything();
	for (int number = 1; number < NSIG; number++)
		if (!sigaction(number, NULL, &after))
			CHECK(after.sa_handler == before[number].sa_handler);
	EQ(self_status("Threads:"), 1 + prefers("ucx"));
}

static const char *target_of(int fd)
{
	static char target[PATH_MAX];
	char path[32];
	ssize_t len;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	len = readlink(path, target, sizeof(target) - 1);
	target[len > 0 ? len : 0] = '\0';
	return target;
}

static bool dies_with_the_process(int fd)
{
	struct sockaddr_un address = { 0 };
	const char *target = target_of(fd);

	if (!getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }))
		return address.sun_family == AF_UNIX && !address.sun_path[0];
	return strstr(target, "anon_inode:") || strstr(target, " (deleted)") ||
	       !strcmp(target, "/dev/kcomm");
}

/* Which also shows that a job on one node opens no network port. */
CASE(nothing_has_a_name, .flags = NO_JOIN | SHM_ONLY | VM, .variants = ALLOC)
{
	bool inherited[LOW_FDS];

	for (int fd = 0; fd < LOW_FDS; fd++)
		inherited[fd] = fcntl(fd, F_GETFD) >= 0;
	join();
	do_a_bit_of_everything();
	for (int fd = 0; fd < LOW_FDS; fd++) {
		if (inherited[fd] || fcntl(fd, F_GETFD) < 0)
			continue;
		EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
		if (!dies_with_the_process(fd))
			fail("%s would outlive the process", target_of(fd));
	}
	EQ(lines_with("/proc/self/maps", "/dev/shm") + lines_with("/proc/self/maps", "SYSV"), 0);
}

CASE(killed_at_a_random_moment, .ranks = { 4 }, .flags = DEATHS | SHM_ONLY, .variants = ALLOC)
{
	struct sockaddr_un listeners[4];
	uint64_t random = getpid();

	own_listener(&listeners[rank]);
	for (int i = 0; i < ranks; i++)
		share(i, &listeners[i], sizeof(listeners[i]));
	while (rank) {
		uint8_t *buf = memory_get(2 * LARGE);
		struct kcomm_req reqs[2];

		OK(kcomm_isend(ep, rank % 3 + 1, 0, buf, LARGE, &reqs[0]));
		OK(kcomm_irecv(ep, (rank + 1) % 3 + 1, 0, buf + LARGE, LARGE, &reqs[1]));
		kcomm_waitall(ep, reqs, 2, FOREVER);
		memory_put(buf);
	}
	for (int i = 1; i < ranks; i++) {
		LT(0, lines_with("/proc/net/unix", listeners[i].sun_path + 1));
		nap((int64_t)random_below(&random, 10 * MSEC));
		kill_rank(i);
		EQ(lines_with("/proc/net/unix", listeners[i].sun_path + 1), 0);
	}
}

static struct {
	struct kcomm_req req;
	struct kcomm_cq *cq;
	struct kcomm_counter *counter;
	struct kcomm_group *world;
	struct region region;
	uint64_t *allocated;
	size_t descriptors;
} inherited;

static void use_inherited_endpoint(void)
{
	struct kcomm_event event;
	struct kcomm_req req;
	void *memory;

	if (!over_a_library())
		GE(inherited.descriptors, open_descriptors());
	FAILS(kcomm_send(ep, next, 1, NULL, 0), -ECHILD, "fork");
	EQ(kcomm_isend(ep, next, 1, NULL, 0, &req), -ECHILD);
	EQ(kcomm_inject(ep, next, 1, NULL, 0), -ECHILD);
	EQ(kcomm_irecv(ep, prev, 1, NULL, 0, &req), -ECHILD);
	EQ(kcomm_am_inject(ep, next, 1, NULL, 0), -ECHILD);
	EQ(kcomm_put(ep, &inherited.region.key, 0, &event, 8, &req), -ECHILD);
	EQ(kcomm_fetch_add(ep, &inherited.region.key, 0, 1, NULL, &req), -ECHILD);
	EQ(kcomm_post(ep, OP(FLUSH, .peer = next), &req), -ECHILD);
	EQ(kcomm_wait(ep, &inherited.req, FOREVER), -ECHILD);
	EQ(kcomm_cancel(ep, &inherited.req), -ECHILD);
	EQ(kcomm_cq_wait(inherited.cq, &event, 1, FOREVER), -ECHILD);
	EQ(kcomm_counter_wait(inherited.counter, 1, FOREVER), -ECHILD);
	EQ(kcomm_progress(ep), -ECHILD);
	EQ(kcomm_wake(ep), -ECHILD);
	EQ(kcomm_fd(ep), -ECHILD);
	EQ(kcomm_arm(ep), -ECHILD);
	EQ(kcomm_alloc(ep, 8, &memory), -ECHILD);
	EQ(kcomm_barrier(inherited.world), -ECHILD);
	if (inherited.region.mr)
		EQ(kcomm_mr_deregister(inherited.region.mr), -ECHILD);
	EQ(kcomm_finalize(ep), -ECHILD);
	*inherited.allocated = 42;

	/* An endpoint of its own is another matter. */
	OK(kcomm_open(NULL, &ep));
	send_word(0, 0, 1);
	EQ(recv_word(0, 0), 1);
	OK(leave());
}

CASE(inherited_endpoint, .flags = NO_JOIN | VM, .variants = PLAIN | ALLOC | BACKGROUND)
{
	inherited.descriptors = open_descriptors();
	join();
	inherited.world = kcomm_world(ep);
	inherited.cq = new_cq();
	inherited.counter = new_counter();
	inherited.region = share_region(0, 8, READ_WRITE);
	OK(kcomm_alloc(ep, 8, (void **)&inherited.allocated));
	exchange(!rank, 8);
	OK(perform(OP(ATOMIC, .key = &inherited.region.key, .type = KCOMM_U64)));
	OK(kcomm_irecv(ep, prev, 1, NULL, 0, &inherited.req));
	meet_serving();

	in_child(use_inherited_endpoint);
	EQ(*inherited.allocated, 42);

	OK(kcomm_barrier(kcomm_world(ep)));
	CHECK(!kcomm_done(&inherited.req));
	OK(perform(OP(ATOMIC, .key = &inherited.region.key, .type = KCOMM_U64)));
	meet_serving();
	OK(kcomm_send(ep, next, 1, NULL, 0));
	WAIT(&inherited.req);
}

static void exit_normally(void)
{
	exit(0);
}

CASE(fork_during_a_transfer, .variants = PATHS, .flags = NO_SANITIZER)
{
	const size_t len = 8 * MIB;
	uint8_t *in = buffer(len);
	struct kcomm_req reqs[2];

	isend_pattern(next, 1, len, &reqs[0]);
	OK(kcomm_irecv(ep, prev, 1, in, len, &reqs[1]));
	for (int turn = 0; turn < 6; turn++) {
		GE(kcomm_progress(ep), 0);
		if (turn % 2)
			in_child(exit_normally);
		else
			OK(system("true")); /* NOLINT(cert-env33-c) */
	}
	WAITALL(reqs, 2);
	check_pattern(in, len, 1);
	exchange(!rank, LARGE);
}

CASE(child_does_not_hide_a_death, .flags = DEATHS | VM)
{
	exchange(!rank, LARGE);
	if (rank == 0) {
		EQ(kcomm_recv(ep, 1, 0, NULL, 0, NULL), -ECONNRESET);
		nudge(1);
		return;
	}
	if (fork())
		vanish();
	alarm(600);
	await(0);
	_exit(0);
}

CASE(jemalloc, .env = { "LD_PRELOAD=libjemalloc.so.2" }, .flags = NO_SANITIZER)
{
	if (!dlsym(RTLD_DEFAULT, "mallctl"))
		skip("jemalloc is not installed");
	do_a_bit_of_everything();
	for (int i = 0; i < 20; i++)
		exchange(!rank, 2 * MIB);
}
