// SPDX-License-Identifier: MIT
/* Blocking reads, descriptors, threads and automatic progress. */
#include <unistd.h>

#include "support.h"

#define PATIENCE_MS 60000
#define ROUNDS 2000

/* Threads count their failures here, since CUnit's assertions are for one thread. */
static _Atomic int failures;

static void run_threads(void *(*body)(void *), size_t count)
{
	pthread_t threads[4];

	for (size_t i = 0; i < count; i++)
		OK(pthread_create(&threads[i], NULL, body, (void *)i));
	for (size_t i = 0; i < count; i++)
		OK(pthread_join(threads[i], NULL));
	EQ(failures, 0);
}

static bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

/* So that no later step needs two sides to be driven at once. */
static void introduce(void)
{
	POST(fi_inject(a->ep, NULL, 0, B));
	OK(fi_recv(b->ep, NULL, 0, NULL, A, NULL));
	expect(b->rx, NULL);
	settle();
}

TEST(waiting, on_a_descriptor)
{
	struct fid *fids[2];
	int cq_fd, counter_fd;

	open_sides((struct wishes){ 0 });
	introduce();
	fids[0] = &b->rx->fid;
	fids[1] = &b->received->fid;
	OK(fi_control(fids[0], FI_GETWAIT, &cq_fd));
	OK(fi_control(fids[1], FI_GETWAIT, &counter_fd));
	OK(fi_recv(b->ep, NULL, 0, NULL, A, NULL));
	while (fi_trywait(b->fabric, fids, 2) || is_readable(cq_fd, 20))
		continue;
	OK(fi_inject(a->ep, NULL, 0, B));
	CU_ASSERT(is_readable(cq_fd, PATIENCE_MS) && is_readable(counter_fd, 0));
	while (fi_cntr_read(b->received) < 2)
		continue;
	CU_ASSERT(is_readable(cq_fd, 0));
	EQ(fi_trywait(b->fabric, fids, 1), -FI_EAGAIN);
}

static void *sleep_in_vain(void *index)
{
	struct fi_cq_tagged_entry entry;

	if ((size_t)index < 3)
		failures += fi_cq_sread(index ? b->rx : b->tx, &entry, 1, NULL, 500) != -FI_EAGAIN;
	else
		failures += fi_cntr_wait(b->received, 9, 500) != -FI_ETIMEDOUT;
	return NULL;
}

TEST(waiting, costs_no_processor)
{
	int64_t began_ms, used_ms;

	open_sides((struct wishes){ .progress = FI_PROGRESS_AUTO });
	introduce();
	began_ms = clock_ms(CLOCK_MONOTONIC);
	used_ms = clock_ms(CLOCK_PROCESS_CPUTIME_ID);
	run_threads(sleep_in_vain, 4);
	CU_ASSERT(clock_ms(CLOCK_MONOTONIC) - began_ms >= 500);
	CU_ASSERT(clock_ms(CLOCK_PROCESS_CPUTIME_ID) - used_ms < 100);
}

static void *signal_or_sleep(void *index)
{
	struct fi_cq_tagged_entry entry;

	if (index) {
		usleep(30000);
		failures += fi_cq_signal(b->rx) != 0;
	} else {
		failures += fi_cq_sread(b->rx, &entry, 1, NULL, -1) != -FI_EAGAIN;
	}
	return NULL;
}

TEST(waiting, ends_on_a_signal)
{
	open_sides((struct wishes){ 0 });
	run_threads(signal_or_sleep, 2);
}

static void *count_or_wait(void *index)
{
	for (int i = 0; !index && i < 3; i++) {
		usleep(20000);
		fi_cntr_add(a->sent, 1);
	}
	failures += fi_cntr_wait(a->sent, (size_t)index, -1) != 0;
	return NULL;
}

TEST(waiting, for_different_counts)
{
	open_sides((struct wishes){ .threading = FI_THREAD_SAFE });
	run_threads(count_or_wait, 4);
	OK(fi_recv(a->ep, NULL, 0, NULL, A, NULL));
	POST(fi_inject(a->ep, "x", 1, A));
	EQ(fi_cntr_wait(a->received, 1, PATIENCE_MS), -FI_EAVAIL);
}

/* Two threads on each side. Whichever reads an entry answers for it, until all rounds are done. */
static void *bounce(void *index)
{
	struct side *side = &sides[(size_t)index % 2];
	struct fi_cq_tagged_entry entry;

	for (int i = 0; i < ROUNDS && !failures; i++) {
		failures += fi_trecv(side->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 0, 0, NULL) != 0;
		if (side == b)
			failures += fi_cq_sread(side->rx, &entry, 1, NULL, PATIENCE_MS) != 1;
		while (fi_tinject(side->ep, NULL, 0, side == a ? B : A, 0) == -FI_EAGAIN)
			fi_cq_read(side->tx, NULL, 0);
		if (side == a)
			failures += fi_cq_sread(side->rx, &entry, 1, NULL, PATIENCE_MS) != 1;
		if (i % 100 == 0)
			usleep(500);
	}
	return NULL;
}

TEST(threads, share_an_endpoint)
{
	open_sides((struct wishes){ .threading = FI_THREAD_SAFE });
	run_threads(bounce, 4);
	EQ(fi_cntr_read(a->received) + fi_cntr_read(b->received), 4 * ROUNDS);
}

TEST(threads, progress_needs_no_call)
{
	char *out = pattern(LARGE, 1), *in = zeros(LARGE);
	struct fi_cq_tagged_entry entry;
	struct fid_mr *mr;
	uint64_t word = 7, old;

	open_sides((struct wishes){ .progress = FI_PROGRESS_AUTO });
	OK(fi_mr_reg(b->domain, &word, 8, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 1, 0, &mr, NULL));
	OK(fi_recv(b->ep, in, LARGE, NULL, FI_ADDR_UNSPEC, in));
	OK(fi_send(a->ep, out, LARGE, NULL, B, out));
	EQ(fi_cq_sread(a->tx, &entry, 1, NULL, PATIENCE_MS), 1);
	OK(fi_fetch_atomic(a->ep, out, 1, NULL, &old, NULL, B, 0, 1, FI_UINT64, FI_ATOMIC_READ,
			   NULL));
	EQ(fi_cq_sread(a->tx, &entry, 1, NULL, PATIENCE_MS), 1);
	EQ(old, 7);
	expect(b->rx, in);
	CU_ASSERT(has_pattern(in, LARGE, 1));
	OK(fi_close(&mr->fid));
	for (int i = 0; i < SIDES; i++)
		close_side(&sides[i]);
}
