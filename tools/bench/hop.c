/* SPDX-License-Identifier: MIT */
/*
 * A ping-pong of one word. Each side writes only its own lines and polls the other's, as
 * with a queue for each direction. A line's latency depends on its address, so successive
 * round trips take different lines, as a queue's do.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hop.h"
#include "median.h"
#include "team.h"

#define LINES 64
#define BATCHES 9 /* the median one ignores interrupts and the other side's late start */
#define SPINS_BEFORE_YIELD 256

struct hop_board {
	struct {
		uint64_t count;
	} __attribute__((aligned(2 * KC_LINE))) lines[2][LINES]; /* lines are fetched in pairs */
};

/* Where rank 1 finds the board. On another node that path has another name behind it. */
struct invitation {
	char path[64];
	char name[64];
};

static int create_board(struct invitation *invitation)
{
	int fd;

	snprintf(invitation->name, sizeof(invitation->name), "kcomm-bench-%" PRId64, clock_ns());
	fd = memfd_create(invitation->name, MFD_CLOEXEC);
	if (fd < 0 || ftruncate(fd, sizeof(struct hop_board)))
		err(EXIT_FAILURE, "cannot make shared memory for timing the hop");
	snprintf(invitation->path, sizeof(invitation->path), "/proc/%d/fd/%d", getpid(), fd);
	return fd;
}

static int find_board(const struct invitation *invitation)
{
	char target[128] = "";

	if (readlink(invitation->path, target, sizeof(target) - 1) < 0 ||
	    !strstr(target, invitation->name))
		return -1;
	return open(invitation->path, O_RDWR | O_CLOEXEC);
}

void hop_open(struct hop *hop, struct net *net)
{
	struct invitation invitation = { 0 };
	bool mapped, other_mapped;
	void *board;
	int fd = -1;

	*hop = (struct hop){ 0 };
	if (net->ranks != 2)
		return;
	if (net->rank == 0)
		fd = create_board(&invitation);
	team_share(net, &invitation, sizeof(invitation));
	if (net->rank == 1)
		fd = find_board(&invitation);
	board = mmap(NULL, sizeof(*hop->board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
		     fd, 0);
	mapped = board != MAP_FAILED;
	hop->board = mapped ? board : NULL;
	net_swap(net, &mapped, &other_mapped, sizeof(mapped));
	if (!other_mapped)
		hop_close(hop);
	if (fd >= 0)
		close(fd);
}

void hop_close(struct hop *hop)
{
	if (hop->board)
		munmap(hop->board, sizeof(*hop->board));
	hop->board = NULL;
}

/* A hop is faster with the pause than without. Yielding lets two sides share a core. */
kc_inline void await(const uint64_t *word, uint64_t count)
{
	for (unsigned spins = 1; kc_load_acquire(word) != count; spins++) {
		if (unlikely(spins % SPINS_BEFORE_YIELD == 0))
			sched_yield();
		kc_cpu_relax();
	}
}

static void bounce(struct hop *hop, int rank)
{
	for (int i = 0; i < LINES; i++) {
		uint64_t *mine = &hop->board->lines[rank][i].count;
		uint64_t count = ++hop->count;

		if (rank == 0)
			kc_store_release(mine, count);
		await(&hop->board->lines[!rank][i].count, count);
		if (rank == 1)
			kc_store_release(mine, count);
	}
}

double hop_time(struct hop *hop, struct net *net)
{
	double times_ns[BATCHES];

	if (!hop->board)
		return 0;
	team_meet(net);
	for (int i = 0; i < BATCHES; i++) {
		int64_t start_ns = net->rank == 0 ? clock_ns() : 0;

		bounce(hop, net->rank);
		times_ns[i] = net->rank == 0 ? (double)(clock_ns() - start_ns) / (2 * LINES) : 0;
	}
	return median(times_ns, BATCHES);
}
