// SPDX-License-Identifier: MIT
/* Making and freeing groups, and how their collectives are posted and awaited. */
#include <poll.h>
#include <pthread.h>

#include "job.h"

#define WORLD kcomm_world(ep)
#define COLL(name, ...) (&(struct kcomm_coll){ .kind = KCOMM_##name, __VA_ARGS__ })
#define INVALID(call, word) FAILS(call, -EINVAL, word)

static void check_members(struct kcomm_group *group, const int *peers, int count)
{
	int gathered[MAX_RANKS];

	EQ(kcomm_group_size(group), count);
	EQ(peers[kcomm_group_rank(group)], rank);
	OK(kcomm_allgather(group, &rank, gathered, sizeof(rank)));
	for (int i = 0; i < count; i++) {
		EQ(kcomm_group_peer(group, i), peers[i]);
		EQ(gathered[i], peers[i]);
	}
}

CASE(split, .ranks = { 6 }, .flags = VM)
{
	static const int colours[] = { 7, -5, 7, KCOMM_NO_GROUP, 7, -5 };
	static const int keys[] = { INT_MAX, 1, INT_MIN, 0, 3, 1 };
	struct kcomm_group *part, *alone;

	OK(kcomm_group_split(WORLD, colours[rank], keys[rank], &part));
	if (rank == 3) {
		CHECK(!part);
		return;
	}
	check_members(part, rank % 2 ? (int[]){ 1, 5 } : (int[]){ 2, 4, 0 }, rank % 2 ? 2 : 3);
	OK(kcomm_group_split(part, rank, 0, &alone));
	OK(kcomm_group_free(part));
	check_members(alone, &rank, 1);
}

/* Rank 1 stays out of the library throughout. */
CASE(from_a_list, .ranks = { 4 })
{
	static const int peers[] = { 3, 0, 2 };
	struct kcomm_group *group;

	if (rank != 1) {
		OK(kcomm_group_create(ep, peers, COUNT(peers), &group));
		check_members(group, peers, COUNT(peers));
	}
	meet();
}

CASE(of_endpoints_with_no_job, .ranks = { 3 })
{
	uint8_t address[KCOMM_ADDRESS_LEN];
	struct kcomm_group *group;
	struct kcomm_ep *own;
	int peers[3] = { 0 }, sum = rank;

	own = open_to_ranks(NULL);
	for (int i = 0; i < ranks; i++) {
		OK(kcomm_address(own, address));
		share(i, address, sizeof(address));
		peers[i] = kcomm_peer_add(own, address);
	}
	OK(kcomm_group_create(own, peers, ranks, &group));
	EQ(kcomm_group_rank(group), rank);
	OK(kcomm_allreduce(group, &sum, &sum, 1, KCOMM_I32, KCOMM_SUM));
	EQ(sum, 3);
	meet();
	if (rank < 2) {
		OK(kcomm_peer_remove(own, peers[2]));
		EQ(kcomm_barrier(group), -ECONNRESET);
		EQ(kcomm_group_failed(group), 2);
	}
	meet();
	kcomm_finalize(own);
}

CASE(leave_nothing_behind, .ranks = { 3 })
{
	size_t descriptors = 0, mappings = 0;
	struct kcomm_group *part;

	for (int round = 0; round < scaled(60, 3000); round++) {
		OK(kcomm_group_split(WORLD, 0, rank * round % 3, &part));
		OK(kcomm_barrier(part));
		OK(kcomm_group_free(part));
		if (round == 10) {
			descriptors = open_descriptors();
			mappings = counted("window_bytes");
		}
	}
	GE(descriptors + 2 * (size_t)ranks, open_descriptors());
	EQ(counted("window_bytes"), mappings);
	LT(lines_with("/proc/self/maps", "kcomm-window"), 2);
	LT(mappings, ranks * MIB);
}

/* Equal lists make different groups, whose collectives may be posted in any order. */
CASE(a_window_that_comes_too_late_is_not_kept)
{
	struct kcomm_group *group;
	struct kcomm_req req;

	for (int i = 0; i < 20; i++) {
		OK(kcomm_group_create(ep, (int[]){ 0, 1 }, 2, &group));
		if (rank == 1)
			OK(kcomm_group_free(group));
		meet();
		if (rank == 1)
			continue;
		OK(kcomm_coll_post(group, COLL(BARRIER), &req));
		OK(kcomm_group_free(group));
		EQ(kcomm_wait(ep, &req, FOREVER), -ECANCELED);
	}
	OK(kcomm_group_create(ep, (int[]){ 0, 1 }, 2, &group));
	OK(kcomm_barrier(group));
	OK(kcomm_group_free(group));
	EQ(lines_with("/proc/self/maps", "kcomm-window"), 0);
}

CASE(are_independent, .ranks = { 3 })
{
	struct kcomm_group *groups[8];
	struct kcomm_req reqs[COUNT(groups)];
	int64_t sums[COUNT(groups)];

	for (size_t i = 0; i < COUNT(groups); i++)
		OK(kcomm_group_create(ep, (int[]){ 0, 1, 2 }, 3, &groups[i]));
	for (size_t turn = 0; turn < COUNT(groups); turn++) {
		size_t i = (turn + 3 * (size_t)rank) % COUNT(groups);

		sums[i] = (int64_t)i;
		OK(kcomm_coll_post(groups[i],
				   COLL(ALLREDUCE, .in = &sums[i], .out = &sums[i], .count = 1,
					.type = KCOMM_I64),
				   &reqs[i]));
	}
	WAITALL(reqs, COUNT(reqs));
	for (size_t i = 0; i < COUNT(groups); i++)
		EQ(sums[i], 3 * i);
}

static void post_again(struct kcomm_ep *at, const struct kcomm_event *event)
{
	int *left = event->context;

	OK(event->status.error);
	if (--*left)
		OK(kcomm_coll_post(WORLD, COLL(BARRIER, .handler = post_again, .context = left),
				   NULL));
}

CASE(complete_like_any_request, .ranks = { 3 })
{
	struct kcomm_counter *counter = new_counter();
	struct kcomm_cq *cq = new_cq();
	int left = 20;

	OK(kcomm_coll_post(WORLD, COLL(BARRIER, .cq = cq, .counter = counter, .context = &left),
			   NULL));
	OK(kcomm_counter_wait(counter, 1, FOREVER));
	CHECK(next_event(cq).context == &left);
	OK(kcomm_coll_post(WORLD, COLL(BARRIER, .handler = post_again, .context = &left), NULL));
	PROGRESS_UNTIL(!left);
}

/* With no spinning, every wait is a chance to lose a wake-up. */
CASE(wake_sleepers, .ranks = { 2, 5 }, .env = { "KCOMM_SPIN=0" }, .variants = PLAIN | SAFE)
{
	struct pollfd ready = { .fd = kcomm_fd(ep), .events = POLLIN };
	uint8_t *buf = buffer(LARGE);
	uint64_t shared = 1, own = rank;

	for (int round = 0; round < scaled(400, 20000); round++) {
		struct kcomm_coll coll = { .in = buf, .out = buf };
		struct kcomm_req req;

		coll.kind = KCOMM_BARRIER + random_below(&shared, KCOMM_ALLTOALL);
		coll.root = (int)random_below(&shared, ranks);
		coll.count = round % 50 ? random_below(&shared, 100) : LARGE / ranks;
		dawdle((int64_t)random_below(&own, 20 * USEC));
		OK(kcomm_coll_post(WORLD, &coll, &req));
		while (round % 2 && kcomm_progress(ep) >= 0 && !kcomm_done(&req))
			if (!kcomm_arm(ep))
				EQ(poll(&ready, 1, -1), 1);
		WAIT(&req);
	}
}

CASE(a_root_is_held_back, .ranks = { 2 })
{
	static struct kcomm_req reqs[1000];
	static uint8_t bytes[COUNT(reqs)];

	OK(kcomm_barrier(WORLD));
	if (rank)
		serve(0);
	for (size_t i = 0; i < COUNT(reqs); i++) {
		bytes[i] = rank ? 0 : i;
		OK(kcomm_coll_post(WORLD,
				   COLL(BROADCAST, .in = &bytes[i], .out = &bytes[i], .count = 1),
				   &reqs[i]));
	}
	if (!rank) {
		settle();
		CHECK(kcomm_done(&reqs[10]));
		CHECK(!kcomm_done(&reqs[100]));
		nudge(1);
	}
	WAITALL(reqs, COUNT(reqs));
	for (size_t i = 0; i < COUNT(reqs); i++)
		EQ(bytes[i], (uint8_t)i);
}

static void *sum_repeatedly(void *group)
{
	for (int64_t round = 0; round < scaled(200, 5000); round++) {
		int64_t values[2] = { round, 1 };

		OK(kcomm_allreduce(group, values, values, 1 + round % 2, KCOMM_I64, KCOMM_SUM));
		EQ(values[0], round * ranks);
	}
	return NULL;
}

CASE(one_for_each_thread, .variants = SAFE | BACKGROUND, .flags = THREADS)
{
	struct kcomm_group *groups[3];
	pthread_t threads[COUNT(groups)];

	for (size_t i = 0; i < COUNT(groups); i++) {
		OK(kcomm_group_split(WORLD, 0, 0, &groups[i]));
		OK(pthread_create(&threads[i], NULL, sum_repeatedly, groups[i]));
	}
	for (size_t i = 0; i < COUNT(groups); i++)
		OK(pthread_join(threads[i], NULL));
}

CASE(advance_in_the_background, .variants = BACKGROUND, .flags = THREADS)
{
	uint8_t *buf = buffer(LARGE);
	struct kcomm_req req;

	OK(kcomm_coll_post(WORLD,
			   COLL(BROADCAST, .in = rank ? NULL : fill(buf, LARGE, 1), .out = buf,
				.count = LARGE),
			   &req));
	while (!kcomm_done(&req))
		nap(MSEC);
	WAIT(&req);
	check_pattern(buf, LARGE, 1);
}

CASE(bad_arguments)
{
	size_t counts[] = { 1, 1 }, huge[] = { SIZE_MAX, 1 }, other[] = { 2, 2 };
	struct kcomm_group *group;
	char in[8], out[8];

	INVALID(kcomm_group_create(ep, &next, 1, &group), "lacks this endpoint");
	INVALID(kcomm_group_create(ep, (int[]){ rank, rank }, 2, &group), "twice");
	INVALID(kcomm_group_create(ep, (int[]){ rank, 2 }, 2, &group), "no such peer");
	INVALID(kcomm_group_create(ep, &rank, 0, &group), "count");
	INVALID(kcomm_group_split(WORLD, 0, 0, NULL), "part");
	INVALID(kcomm_group_free(WORLD), "world");
	INVALID(kcomm_group_peer(WORLD, 2), "rank");
	INVALID(kcomm_coll_run(WORLD, &(struct kcomm_coll){ 0 }), "kind");
	INVALID(kcomm_coll_post(WORLD, COLL(BARRIER), NULL), "req");
	INVALID(kcomm_coll_run(WORLD, COLL(BARRIER, .handler = post_again)), "posted");
	INVALID(kcomm_coll_run(WORLD, COLL(BARRIER, .reserved = { 1 })), "reserved");
	INVALID(kcomm_coll_run(WORLD, COLL(ALLREDUCE, .element_size = 3)), "combine");
	INVALID(kcomm_coll_run(WORLD, COLL(ALLGATHER, .element_size = 5000)), "element_size");
	INVALID(kcomm_coll_run(WORLD, COLL(ALLGATHER, .in_blocks.counts = counts)), "out_blocks");
	INVALID(kcomm_coll_run(WORLD, COLL(REDUCE_SCATTER, .in_blocks.offsets = counts)),
		"offsets");
	INVALID(kcomm_coll_run(WORLD, COLL(ALLGATHER, .out_blocks.counts = huge)), "count");
	INVALID(kcomm_coll_run(WORLD, COLL(ALLTOALL, .in = in, .out = out,
					   .in_blocks.counts = counts, .out_blocks.counts = other)),
		"own block");
	OK(kcomm_group_free(NULL));
	OK(kcomm_barrier(WORLD));
}
