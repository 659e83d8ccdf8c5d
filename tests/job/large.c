// SPDX-License-Identifier: MIT
/* The paths for large data: each is taken, falls back, and never goes stale. */
#include <malloc.h>
#include <sys/mman.h>

#include "job.h"

CASE(pipelined_with_cached_stores, .flags = SHM_ONLY,
     .env = { "KCOMM_COPY=cached", "KCOMM_CMA=off" })
{
	exchange(!rank, 4 * MIB);
	EQ(counted("large_sent_bytes"), 4 * MIB);
	EQ(counted("pipelined_bytes"), 4 * MIB);
	EQ(counted("streaming_bytes"), 0);
	EQ(counted("cma_calls"), 0);
}

CASE(pipelined_with_streaming_stores, .flags = SHM_ONLY,
     .env = { "KCOMM_COPY=streaming", "KCOMM_CMA=off" })
{
	exchange(!rank, 4 * MIB);
	EQ(counted("pipelined_bytes"), 4 * MIB);
	LT(3 * MIB, counted("streaming_bytes"));
}

CASE(mapped, .variants = ALLOC, .flags = SHM_ONLY | VM)
{
	uint8_t *buf = buffer(LARGE);

	for (int i = 0; i < 8; i++) {
		if (rank == 0) {
			OK(kcomm_send(ep, 1, 0, fill(buf, LARGE, i), LARGE));
		} else {
			OK(kcomm_recv(ep, 0, 0, buf, LARGE, NULL));
			check_pattern(buf, LARGE, i);
		}
	}
	board[0] += counted("mapped_bytes");
	meet_serving();
	GE(board[0], LARGE);
}

/*
 * Rank 0 posts and then computes. Returns whether the message came within the time, which starts
 * once rank 1 has counted that many fallbacks.
 */
static bool arrives_unaided(size_t len, uint64_t fallbacks, int64_t timeout_ns)
{
	uint8_t *buf = buffer(len);
	struct kcomm_req req;
	bool arrived = false;

	exchange(!rank, 8);
	if (rank == 0) {
		OK(kcomm_isend(ep, 1, 0, fill(buf, len, 0), len, &req));
		meet();
	} else {
		OK(kcomm_irecv(ep, 0, 0, buf, len, &req));
		PROGRESS_UNTIL(counted("fallbacks") >= fallbacks);
		arrived = !kcomm_wait(ep, &req, timeout_ns);
		meet();
	}
	WAIT(&req);
	check_pattern(buf, len, 0);
	share(1, &arrived, sizeof(arrived));
	return arrived;
}

CASE(pulled_from_an_absent_sender, .flags = SHM_ONLY | VM)
{
	need_cma(!rank);
	CHECK(arrives_unaided(LARGE, 0, FOREVER));
	if (rank == 1)
		LT(0, counted("cma_bytes"));
}

CASE(cma_turned_off, .variants = NO_CMA, .flags = SHM_ONLY)
{
	CHECK(!arrives_unaided(4 * MIB, 0, 50 * MSEC));
	EQ(counted("cma_calls"), 0);
}

CASE(cma_denied, .flags = SHM_ONLY | NO_JOIN)
{
	deny_cma();
	join();
	CHECK(!arrives_unaided(4 * MIB, 0, 50 * MSEC));
	EQ(counted("cma_bytes"), 0);
}

CASE(cma_denied_after_it_worked, .flags = SHM_ONLY)
{
	need_cma(!rank);
	CHECK(arrives_unaided(4 * MIB, 0, FOREVER));
	deny_cma();
	CHECK(!arrives_unaided(4 * MIB, 1, 200 * MSEC));
}

/* The sender comes and goes, so that both sides have a hand in each transfer. */
CASE(fitful_sender, .variants = PATHS)
{
	const size_t len = 8 * MIB + 1;
	uint8_t *buf = buffer(len);
	uint64_t random = 1;
	struct kcomm_req req;

	for (int i = 0; i < scaled(12, 500); i++) {
		if (rank == 1) {
			OK(kcomm_recv(ep, 0, 0, buf, len, NULL));
			check_pattern(buf, len, i);
			continue;
		}
		OK(kcomm_isend(ep, 1, 0, fill(buf, len, i), len, &req));
		while (kcomm_wait(ep, &req, (int64_t)random_below(&random, 200) * USEC))
			nap((int64_t)random_below(&random, 2000) * USEC);
		OK(req.status.error);
	}
}

CASE(many_at_once, .ranks = { 2, 12 }, .variants = PATHS)
{
	const size_t len = 600 * KIB;
	struct kcomm_req reqs[24];
	uint8_t *in = buffer(COUNT(reqs) * len);

	for (size_t i = 0; i < COUNT(reqs); i++) {
		int other = 1 + (int)i % (ranks - 1);

		memset(&reqs[i], 0, sizeof(reqs[i]));
		if (rank == 0)
			isend_pattern(other, i, len, &reqs[i]);
		else if (rank == other)
			OK(kcomm_irecv(ep, 0, i, in + i * len, len, &reqs[i]));
	}
	WAITALL(reqs, COUNT(reqs));
	for (size_t i = rank - 1; rank && i < COUNT(reqs); i += ranks - 1)
		check_pattern(in + i * len, len, i);
}

/* More receivers than there are bulk buffers accept a transfer, and then stop. */
CASE(stalled_receivers_block_nobody, .ranks = { 11 }, .variants = NO_CMA)
{
	struct kcomm_req reqs[11] = { 0 };
	uint8_t *buf = fill(buffer(4 * MIB), 4 * MIB, rank);

	if (rank == 0) {
		for (int i = 2; i < ranks; i++) {
			OK(kcomm_isend(ep, i, 0, buf, 4 * MIB, &reqs[i]));
			await(i);
			settle();
		}
	} else if (rank > 1) {
		OK(perform(OP(PROBE, .peer = 0)));
		OK(kcomm_irecv(ep, 0, 0, buf, 4 * MIB, &reqs[0]));
		settle();
		nudge(0);
	}
	if (rank < 2)
		exchange(!rank, 4 * MIB);
	meet();
	WAITALL(reqs, COUNT(reqs));
	check_pattern(buf, 4 * MIB, rank == 1);
}

CASE(huge, .variants = PATHS | STREAMING)
{
	const size_t len = scaled(24 * MIB, 2 * KIB * MIB + 4 * MIB) + 5;
	struct region region = share_region(1, len, READ_WRITE);
	uint8_t *buf = rank ? region.memory : buffer(len);
	struct kcomm_status status;
	struct kcomm_req req;

	if (rank == 0) {
		OK(kcomm_isend(ep, 1, 0, fill(buf, len, 1), len, &req));
		if (variant == PLAIN)
			nap(scaled(20 * MSEC, 10 * SEC)); /* so that the receiver pulls it */
		WAIT(&req);
		serve(1);
		EQ(complete(OP(PUT, .key = &region.key, .buf = fill(buf, len, 2), .len = len)).len,
		   len);
		poison(buf, len);
		OK(perform(OP(GET, .key = &region.key, .buf = buf, .len = len)));
	} else {
		OK(kcomm_recv(ep, 0, 0, buf, len, &status));
		EQ(status.len, len);
		check_pattern(buf, len, 1);
		nudge(0);
	}
	meet_serving();
	check_pattern(buf, len, 2);
}

/* Two of these are past 2 GiB. */
static size_t half_of_huge(void)
{
	return scaled(4 * MIB, KIB * MIB + 2 * MIB) + 8;
}

static void fetch_am(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	struct kcomm_op *receive = context;

	EQ(am->len, 2 * half_of_huge());
	receive->message = am->message;
}

/* From an iovec into a tile, and as an active message from a tile into an iovec. */
CASE(huge_in_pieces, .variants = PATHS)
{
	const size_t half = half_of_huge(), gap = 64;
	uint8_t *buf = buffer(2 * half + gap);
	struct iovec iov[] = { { buf, half }, { buf + half + gap, half } };
	struct kcomm_tile tile = { half, 1, { 2 }, { (ptrdiff_t)(half + gap) } };
	struct kcomm_op *by_iovec = OP(RECV, .peer = next, .iov = iov, .len = 2);
	struct kcomm_op *by_tile = OP(RECV, .peer = next, .buf = buf, .tile = &tile);

	OK(kcomm_am_register(ep, 0, fetch_am, by_iovec));
	for (int round = 0; round < 2; round++) {
		struct kcomm_op *op = round == rank ? by_iovec : by_tile;

		for (int i = 0; rank == 0 && i < 2; i++)
			fill(iov[i].iov_base, half, 2 * round + i);
		if (rank == 0)
			op->opcode = round ? KCOMM_OP_AM : KCOMM_OP_SEND;
		else if (round)
			PROGRESS_UNTIL(op->message);
		EQ(complete(op).len, 2 * half);
		for (int i = 0; i < 2; i++)
			check_pattern(iov[i].iov_base, half, 2 * round + i);
		check_poison(buf + half, gap);
	}
}

CASE(huge_collectives)
{
	const size_t half = half_of_huge(), len = 2 * half;
	struct kcomm_group *world = kcomm_world(ep);
	uint8_t *buf = buffer(len);

	if (rank == 0)
		fill(buf, len, 0);
	OK(kcomm_broadcast(world, buf, len, 0));
	check_pattern(buf, len, 0);

	/* Each rank adds the half that the other lacks, in more elements than an int can count. */
	memset(buf + rank * half, 0, half);
	OK(kcomm_allreduce(world, buf, buf, len, KCOMM_U8, KCOMM_SUM));
	check_pattern(buf, len, 0);

	poison(buf + next * half, half);
	OK(kcomm_allgather(world, buf, buf, half));
	check_pattern(buf, len, 0);
}

/* Often enough for any cache to take an interest in the buffer. */
static void send_repeatedly(uint8_t *buf, uint64_t seed)
{
	for (uint64_t i = 3 * seed; i < 3 * seed + 3; i++) {
		if (rank == 0) {
			OK(kcomm_send(ep, 1, 0, fill(buf, LARGE, i), LARGE));
		} else {
			OK(kcomm_recv(ep, 0, 0, buf, LARGE, NULL));
			check_pattern(buf, LARGE, i);
		}
	}
}

CASE(replaced_pages, .flags = VM)
{
	uint8_t *buf = map_pages(NULL, 0);

	send_repeatedly(buf, 9);
	for (int how = 0; how < 4; how++) {
		replace_pages(buf, how);
		send_repeatedly(buf, how);
	}
	OK(munmap(buf, 2 * MIB));
}

/* The heap is trimmed, or kcomm_alloc() gives the same address for other pages. */
CASE(freed_and_allocated_again, .variants = PLAIN | ALLOC)
{
	mallopt(M_MMAP_THRESHOLD, 16 * MIB);
	for (int i = 0; i < 10; i++) {
		uint8_t *buf = memory_get(LARGE);

		send_repeatedly(buf, i);
		memory_put(buf);
		malloc_trim(0);
	}
}
