// SPDX-License-Identifier: MIT
/* What a default container lacks: /dev/shm, one namespace, locked memory and descriptors. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "job.h"

/* The ranks' buffers have the same address, so reading the wrong process would go unnoticed. */
static void get_the_peers_bytes(void)
{
	uint8_t *at = (uint8_t *)0x200000000000, *in;
	struct kcomm_req reqs[2];
	struct kcomm_mr *mr;

	if (mmap(at, LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != at)
		skip("the chosen address is not free");
	join();
	in = buffer(LARGE);
	OK(kcomm_mr_register_id(ep, fill(at, LARGE, rank), LARGE, READ_WRITE, 1, &mr));
	OK(kcomm_isend(ep, next, 0, at, LARGE, &reqs[0]));
	OK(kcomm_irecv(ep, prev, 0, in, LARGE, &reqs[1]));
	if (rank == 0)
		nap(20 * MSEC);
	WAITALL(reqs, 2);
	check_pattern(in, LARGE, prev);
	poison(in, LARGE);
	OK(perform(OP(GET, .peer = next, .region = 1, .buf = in, .len = LARGE)));
	check_pattern(in, LARGE, next);
	OK(kcomm_barrier(kcomm_world(ep)));
	LT(0, counted("portable_links") + counted("module_links"));
}

CASE(user_namespaces, .flags = NO_JOIN | SHM_ONLY | NO_SANITIZER)
{
	enter_namespaces(0);
	get_the_peers_bytes();
}

CASE(equal_pids, .flags = NO_JOIN | SHM_ONLY | NO_SANITIZER | VM, .variants = PLAIN | ALLOC)
{
	enter_namespaces(CLONE_NEWPID);
	become_init();
	get_the_peers_bytes();
}

CASE(one_rank_in_a_pid_namespace, .flags = NO_JOIN | SHM_ONLY | NO_SANITIZER)
{
	if (rank == 1) {
		enter_namespaces(CLONE_NEWPID);
		become_init();
	}
	get_the_peers_bytes();
}

CASE(no_dev_shm, .flags = NO_JOIN | SHM_ONLY | NO_SANITIZER, .variants = PLAIN | ALLOC,
     .env = { "KCOMM_MODULE=auto" })
{
	cover("/dev");
	get_the_peers_bytes();
}

CASE(tiny_dev_shm, .flags = NO_JOIN | SHM_ONLY | NO_SANITIZER, .variants = PLAIN | ALLOC)
{
	cover("/dev/shm");
	get_the_peers_bytes();
}

CASE(full_dev_shm, .flags = NO_JOIN | SHM_ONLY | NO_SANITIZER, .variants = PLAIN | ALLOC)
{
	int fd;

	cover("/dev/shm");
	fd = open("/dev/shm/filler", O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
	while (write(fd, "x", 1) == 1)
		;
	EQ(errno, ENOSPC);
	close(fd);
	get_the_peers_bytes();
}

CASE(not_dumpable, .flags = NO_JOIN | SHM_ONLY | NO_SANITIZER, .variants = PLAIN | ALLOC)
{
	drop_root();
	OK(prctl(PR_SET_DUMPABLE, 0));
	get_the_peers_bytes();
}

static void with_locked_memory(size_t limit)
{
	const size_t len = scaled(12 * MIB, 256 * MIB);
	struct region region;

	set_limit(RLIMIT_MEMLOCK, limit);
	drop_root();
	join();
	region = share_region(1, len, READ_WRITE);
	if (rank == 0) {
		send_pattern(1, 0, len);
		OK(perform(
			OP(PUT, .key = &region.key, .buf = fill(buffer(len), len, 1), .len = len)));
	} else {
		expect_pattern(0, 0, len);
	}
	meet_serving();
	if (rank == 1)
		check_pattern(region.memory, len, 1);
}

CASE(no_locked_memory, .flags = NO_JOIN | NO_FABRIC | VM, .variants = PLAIN | ALLOC)
{
	with_locked_memory(0);
}

/* UCX and libfabric load libibverbs, which prints a warning: DEATHS allows that. */
CASE(no_locked_memory_for_libraries, .flags = NO_JOIN | NO_ADAPTER | DEATHS)
{
	with_locked_memory(0);
}

CASE(little_locked_memory, .flags = NO_JOIN | NO_ADAPTER)
{
	with_locked_memory(64 * KIB);
}

static void need_small_pools(void)
{
	if (prefers("ofi") && over_an_adapter())
		skip("libfabric locks 36 MiB for each endpoint");
}

CASE(usual_locked_memory, .flags = NO_JOIN)
{
	need_small_pools();
	with_locked_memory(8 * MIB);
}

/* Far more descriptors are sent than the user may have in flight. */
CASE(all_to_all_with_1024_descriptors, .ranks = { 64 }, .flags = NO_JOIN | NO_SANITIZER)
{
	need_small_pools();
	set_limit(RLIMIT_NOFILE, 1024);
	drop_root();
	join();
	OK(all_to_all(8));
	OK(all_to_all(20 * KIB));
}

static void limit_descriptors(rlim_t count)
{
	struct rlimit limit;

	OK(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = count;
	OK(setrlimit(RLIMIT_NOFILE, &limit));
}

/* The number after those words. */
static rlim_t limit_named(int error, const char *words)
{
	FAILS(error, -EMFILE, words);
	return strtoul(strstr(kcomm_last_error(), words) + strlen(words), NULL, 10);
}

CASE(open_with_too_few_descriptors, .ranks = { 1 }, .flags = NO_JOIN | NO_FABRIC | NO_SANITIZER)
{
	size_t before = open_descriptors();
	rlim_t usual = sysconf(_SC_OPEN_MAX);
	int error = -1;

	for (rlim_t limit = 3; error; limit++) {
		struct kcomm_ep *opened;

		limit_descriptors(limit);
		error = kcomm_open(NULL, &opened);
		if (error)
			EQ(limit_named(error, "limit of "), limit);
		else
			OK(kcomm_finalize(opened));
		limit_descriptors(usual);
		EQ(open_descriptors(), before);
	}
}

/* Rank 0 alone is short, and must not leave others hanging. The limit that it names will do. */
CASE(job_with_too_few_descriptors, .ranks = { 16 }, .flags = NO_JOIN | SHM_ONLY | NO_SANITIZER,
     .env = { "KCOMM_LOG=off", "KCOMM_MODULE=off" })
{
	struct kcomm_ep *short_of_them;
	int error;

	if (rank == 0)
		limit_descriptors(open_descriptors() + 16);
	error = kcomm_init(NULL, &short_of_them);
	if (rank == 0) {
		limit_descriptors(limit_named(error, "ulimit -n "));
	} else if (!error) {
		EQ(kcomm_recv(short_of_them, 0, 0, NULL, 0, NULL), -ECONNRESET);
		OK(kcomm_finalize(short_of_them));
	}
	join();
	OK(all_to_all(8));
}

CASE(descriptors_run_out_later, .ranks = { 5 }, .flags = NO_JOIN | NO_SANITIZER)
{
	join_unlinked();
	if (rank == 0) {
		rlim_t usual = sysconf(_SC_OPEN_MAX);
		int lowest_free = dup(0), error;

		OK(close(lowest_free));
		limit_descriptors(lowest_free);
		error = kcomm_send(ep, 1, 0, NULL, 0);
		/* A link over verbs needs none. */
		limit_descriptors(prefers("verbs") && !error ? usual :
							       limit_named(error, "ulimit -n "));
	}
	meet_serving();
	OK(all_to_all(LARGE));
	await_links(ranks - 1);
}
