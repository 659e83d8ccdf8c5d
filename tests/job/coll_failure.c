// SPDX-License-Identifier: MIT
/* Collectives whose members die, leave, give up or disagree. */
#include "job.h"

#define VICTIM 1
#define EARLY_MAX (16384 + 64 * 2) /* failures of groups that one of two ranks has yet to make */

static struct kcomm_group *group_without(int missing)
{
	struct kcomm_group *group;
	int peers[MAX_RANKS], count = 0;

	for (int i = 0; i < ranks; i++)
		if (i != missing)
			peers[count++] = i;
	OK(kcomm_group_create(ep, peers, count, &group));
	return group;
}

static void check_usable(struct kcomm_group *group)
{
	int64_t one = 1;

	OK(kcomm_allreduce(group, &one, &one, 1, KCOMM_I64, KCOMM_SUM));
	EQ(one, kcomm_group_size(group));
}

/* A group of everyone, with its window open. */
static struct kcomm_group *fresh_group(void)
{
	struct kcomm_group *group = group_without(-1);

	check_usable(group);
	return group;
}

static bool depends_on_victim(enum kcomm_collective kind)
{
	return rank == 0 || (kind != KCOMM_REDUCE && kind != KCOMM_GATHER);
}

/* It dies once the others wait. They have a group for each kind, and all must end. */
static void die_in_every_kind(void)
{
	static struct kcomm_group *groups[2 * KCOMM_ALLTOALL];
	static struct kcomm_req reqs[COUNT(groups)];

	for (size_t i = 0; i < COUNT(groups); i++)
		groups[i] = fresh_group();
	meet_serving();
	if (rank == VICTIM) {
		await_asleep(0);
		kill_rank(VICTIM);
	}
	for (size_t i = 0; i < COUNT(groups); i++) {
		struct kcomm_coll coll = { .kind = 1 + i / 2, .count = i % 2 ? 300 * KIB : 16 };

		coll.in = buffer(ranks * coll.count);
		coll.out = buffer(ranks * coll.count);
		coll.root = coll.kind == KCOMM_BROADCAST || coll.kind == KCOMM_SCATTER ? VICTIM : 0;
		OK(kcomm_coll_post(groups[i], &coll, &reqs[i]));
	}
	nudge(VICTIM);
	for (size_t i = 0; i < COUNT(groups); i++) {
		if (!kcomm_wait(ep, &reqs[i], FOREVER) && !depends_on_victim(1 + i / 2))
			continue;
		EQ(reqs[i].status.error, -ECONNRESET);
		EQ(reqs[i].status.peer, VICTIM);
		EQ(kcomm_group_failed(groups[i]), VICTIM);
	}
	check_usable(group_without(VICTIM));
}

CASE(death_in_every_kind, .ranks = { 4, 2, 7 }, .flags = DEATHS | VM)
{
	die_in_every_kind();
}

CASE(death_in_every_kind_across_nodes, .ranks = { 7 }, .flags = DEATHS | NO_JOIN)
{
	join_mixed();
	die_in_every_kind();
}

/* Survivors leave as soon as they fail, and must not be blamed by those who come later. */
CASE(death_before_first_contact, .ranks = { 5 }, .flags = DEATHS | NO_JOIN)
{
	join_unlinked();
	meet();
	if (rank == VICTIM)
		vanish();
	await_exit(VICTIM);
	if (rank == 3)
		nap(50 * MSEC);
	FAILS(kcomm_barrier(kcomm_world(ep)), -ECONNRESET, "rank 1 ");
	leave();
}

static void die_at_random(int victim)
{
	struct kcomm_group *world = kcomm_world(ep);
	uint8_t *buf = buffer(MIB);
	uint64_t random = 7;
	int err = 0;

	check_usable(world);
	for (int64_t end = now() + 20 * MSEC; !err;) {
		size_t len = random_below(&random, 2) ? 8 : random_below(&random, MIB);
		struct kcomm_coll coll = { KCOMM_ALLREDUCE, .in = buf, .out = buf, .count = len };
		struct kcomm_req req;

		OK(kcomm_coll_post(world, &coll, &req));
		if (rank == victim && now() > end)
			vanish();
		err = kcomm_wait(ep, &req, FOREVER);
	}
	EQ(err, -ECONNRESET);
	EQ(kcomm_group_failed(world), victim);
	check_usable(group_without(victim));
}

CASE(death_of_the_first_in_mid_flight, .ranks = { 2, 6 }, .flags = DEATHS)
{
	die_at_random(0);
}

CASE(death_of_the_last_in_mid_flight, .ranks = { 3 }, .flags = DEATHS)
{
	die_at_random(ranks - 1);
}

CASE(death_in_mid_flight_across_nodes, .ranks = { 7 }, .flags = DEATHS | NO_JOIN)
{
	join_mixed();
	die_at_random(3);
}

/* The window is rank 0's, and outlasts it. */
CASE(finalizing_at_once_fails_nobody, .ranks = { 4 }, .flags = VM)
{
	uint8_t *buf = buffer(1000);

	check_usable(kcomm_world(ep));
	if (rank)
		nap(rank * 20 * MSEC);
	for (uint64_t round = 0; round < 3; round++) {
		OK(kcomm_broadcast(kcomm_world(ep), rank ? buf : fill(buf, 1000, round), 1000, 0));
		check_pattern(buf, 1000, round);
	}
	OK(leave());
}

CASE(leaving_early_fails_the_rest, .ranks = { 3 })
{
	check_usable(kcomm_world(ep));
	if (rank == VICTIM)
		leave();
	else
		FAILS(kcomm_barrier(kcomm_world(ep)), -ECONNRESET, "rank 1 ");
}

CASE(freeing_early_fails_the_rest, .ranks = { 3 })
{
	/* Rank 1 is asked while it waits in the next split, then before that, then once it is used. */
	for (int round = 0; round < 3; round++) {
		struct kcomm_group *part;

		OK(kcomm_group_split(kcomm_world(ep), 0, 0, &part));
		if (round == 2)
			check_usable(part);
		if (rank != VICTIM)
			FAILS(kcomm_barrier(part), -ECONNRESET, "rank 1 ");
		OK(kcomm_group_free(part));
		if (rank == VICTIM && round == 1)
			nap(300 * MSEC);
	}
	check_usable(kcomm_world(ep));
}

static void free_group(struct kcomm_ep *from, const struct kcomm_am *am, void *group)
{
	OK(kcomm_group_free(group));
}

CASE(freeing_under_a_split)
{
	struct kcomm_group *group = fresh_group(), *part;

	if (rank == 0) {
		OK(kcomm_am_register(ep, 0, free_group, group));
		nudge(1);
		EQ(kcomm_group_split(group, 0, 0, &part), -ECANCELED);
	} else {
		await(0);
		OK(kcomm_am_inject(ep, 0, 0, NULL, 0));
	}
	check_usable(kcomm_world(ep));
}

CASE(timeout_and_cancel, .ranks = { 3 })
{
	struct kcomm_coll barrier = { .kind = KCOMM_BARRIER };
	struct kcomm_group *group = fresh_group();
	struct kcomm_req reqs[2];

	if (rank == VICTIM) {
		OK(kcomm_coll_post(group, &barrier, &reqs[0]));
		OK(kcomm_coll_post(group, &barrier, &reqs[1]));
		EQ(kcomm_wait(ep, &reqs[0], 10 * MSEC), -ETIMEDOUT);
		OK(kcomm_cancel(ep, &reqs[1]));
		EQ(kcomm_wait(ep, &reqs[0], FOREVER), -ECANCELED);
		EQ(kcomm_wait(ep, &reqs[1], FOREVER), -ECANCELED);
		EQ(kcomm_cancel(ep, &reqs[1]), -ENOENT);
	}
	meet_serving();
	/* It had arrived at the first, so that one may pass. */
	if (rank != VICTIM)
		EQ(kcomm_barrier(group) ?: kcomm_barrier(group), -ECONNRESET);
	EQ(kcomm_group_failed(group), VICTIM);
	check_usable(kcomm_world(ep));
}

CASE(freeing_and_finalizing_cancel, .ranks = { 3 })
{
	struct kcomm_coll coll = { KCOMM_ALLREDUCE, .count = LARGE };
	struct kcomm_group *groups[] = { fresh_group(), fresh_group() };
	struct kcomm_req reqs[2];

	coll.in = coll.out = malloc(LARGE);
	poison(coll.out, LARGE);
	if (rank == VICTIM) {
		OK(kcomm_coll_post(groups[0], &coll, &reqs[0]));
		OK(kcomm_coll_post(groups[1], &coll, &reqs[1]));
		OK(kcomm_group_free(groups[0]));
		EQ(kcomm_wait(ep, &reqs[0], FOREVER), -ECANCELED);
		leave();
		CHECK(kcomm_done(&reqs[1]));
		EQ(reqs[1].status.error, -ECANCELED);
	}
	if (rank != VICTIM)
		meet_serving();
	else
		meet();
	for (size_t i = 0; rank != VICTIM && i < COUNT(groups); i++)
		FAILS(kcomm_coll_run(groups[i], &coll), -ECONNRESET, "rank 1 ");
	free(coll.out);
}

/* The victim gives it up, having sent nothing but the news of that. */
static void give_up(struct kcomm_group *group)
{
	struct kcomm_req req;
	char byte;

	OK(kcomm_coll_post(group, &(struct kcomm_coll){ KCOMM_BROADCAST, .out = &byte, .count = 1 },
			   &req));
	OK(kcomm_group_free(group));
	EQ(kcomm_wait(ep, &req, FOREVER), -ECANCELED);
}

/* Rank 0 hears of all these failures before it has made any of the groups. */
CASE(failures_ahead_of_their_groups)
{
	for (int i = 0; rank == VICTIM && i < 3000; i++)
		give_up(group_without(-1));
	exchange(next, 1);
	for (int i = 0; rank != VICTIM && i < 3000; i++) {
		struct kcomm_group *group = group_without(-1);

		if (i % 500 == 0)
			FAILS(kcomm_barrier(group), -ECONNRESET, "rank 1 ");
		OK(kcomm_group_free(group));
	}
	check_usable(group_without(-1));
}

/* Rank 0 has freed each by then, so it must keep none of the news. */
CASE(failures_after_their_groups, .flags = NO_SANITIZER)
{
	static struct kcomm_group *groups[1000];

	for (int round = 0; round < 2 * (EARLY_MAX / (int)COUNT(groups) + 1); round++) {
		for (size_t i = 0; i < COUNT(groups); i++) {
			if (round % 2)
				OK(kcomm_group_split(kcomm_world(ep), 0, 0, &groups[i]));
			else
				groups[i] = group_without(-1);
			if (rank != VICTIM)
				OK(kcomm_group_free(groups[i]));
		}
		exchange(next, 1);
		for (size_t i = 0; rank == VICTIM && i < COUNT(groups); i++)
			give_up(groups[i]);
	}
	check_usable(kcomm_world(ep));
}

static void note_limit(enum kcomm_log_level level, const char *line, void *named)
{
	*(bool *)named |= level == KCOMM_LOG_ERROR && strstr(line, "limit of 16512 reports");
}

CASE(too_many_failures_ahead, .flags = DEATHS | NO_SANITIZER)
{
	static bool named;
	struct kcomm_req req;

	if (rank == VICTIM) {
		for (int i = 0; i <= EARLY_MAX; i++)
			give_up(group_without(-1));
		serve(0);
		return;
	}
	kcomm_log_set_hook(note_limit, &named);
	kcomm_log_set_level(KCOMM_LOG_ERROR);
	OK(kcomm_irecv(ep, VICTIM, 0, NULL, 0, &req));
	EQ(kcomm_wait(ep, &req, FOREVER), -ECONNRESET);
	CHECK(named);
	FAILS(kcomm_barrier(group_without(-1)), -ECONNRESET, "rank 1 ");
	nudge(VICTIM);
}

/* A rank that takes nothing may not notice at once; but then it does in the next. */
static void disagree(struct kcomm_coll usual, struct kcomm_coll odd, bool all_notice)
{
	struct kcomm_group *group = fresh_group();
	struct kcomm_coll *coll = rank == VICTIM ? &odd : &usual;
	size_t len = ranks * 8 * (coll->count + 1);
	void *in = memory_get(len), *out = memory_get(len);
	int err;

	coll->in = in;
	coll->out = out;
	err = kcomm_coll_run(group, coll);
	if (all_notice)
		EQ(err, -EPROTO);
	FAILS(err ?: kcomm_barrier(group), -EPROTO, "disagrees");
	OK(kcomm_group_free(group));
	memory_put(in);
	memory_put(out);
}

#define COLL(name, ...) ((struct kcomm_coll){ .kind = KCOMM_##name, __VA_ARGS__ })

static void disagree_every_way(void)
{
	disagree(COLL(ALLREDUCE, .count = 3), COLL(ALLREDUCE, .count = 4), true);
	disagree(COLL(ALLREDUCE, .count = 0), COLL(ALLREDUCE, .count = 1), true);
	disagree(COLL(ALLREDUCE, .count = 1), COLL(ALLREDUCE, .count = 200000), true);
	disagree(COLL(ALLREDUCE, .count = 99, .type = KCOMM_F32),
		 COLL(ALLREDUCE, .count = 99, .type = KCOMM_I32), true);
	disagree(COLL(ALLREDUCE, .count = 99), COLL(ALLREDUCE, .count = 99, .reduction = KCOMM_MAX),
		 true);
	disagree(COLL(ALLGATHER, .count = 50), COLL(ALLGATHER, .count = 51), true);
	disagree(COLL(ALLTOALL, .count = 50000), COLL(ALLTOALL, .count = 50), true);
	disagree(COLL(REDUCE_SCATTER, .count = 50), COLL(REDUCE_SCATTER, .count = 49), true);
	disagree(COLL(BROADCAST, .count = 50), COLL(BROADCAST, .count = 50000), false);
	disagree(COLL(BROADCAST, .count = 50, .root = VICTIM), COLL(BROADCAST, .count = 50), false);
	disagree(COLL(GATHER, .count = 50), COLL(GATHER, .count = 0), false);
	disagree(COLL(SCATTER, .count = 50), COLL(SCATTER, .count = 51), false);
	disagree(COLL(SCATTER, .count = 256 * KIB), COLL(SCATTER, .count = 0), false);
	disagree(COLL(SCATTER, .count = 50), COLL(SCATTER, .count = 256 * KIB), false);
	disagree(COLL(BARRIER, .count = 0), COLL(SCATTER, .count = 1), true);
	check_usable(kcomm_world(ep));
}

CASE(disagreement, .ranks = { 3, 2, 6 })
{
	disagree_every_way();
}

CASE(disagreement_across_nodes, .ranks = { 7 }, .flags = NO_JOIN)
{
	join_mixed();
	disagree_every_way();
}

/* Each waits for the other, in one of a group's first collectives: there its counts wrap. */
CASE(disagreement_as_counts_wrap)
{
	char byte;

	for (int barriers = 0; barriers < 3; barriers++) {
		struct kcomm_group *group = group_without(-1);

		for (int i = 0; i < barriers; i++)
			OK(kcomm_barrier(group));
		meet_serving();
		FAILS(kcomm_broadcast(group, &byte, 1, !rank), -EPROTO, "disagrees");
		OK(kcomm_group_free(group));
	}
}

CASE(disagreement_on_one_block, .ranks = { 3 })
{
	size_t counts[] = { 1, 2, 3 };
	uint8_t in[6] = { 0 }, out[8];
	struct kcomm_coll scatter = COLL(SCATTER, .in = in, .out = out, .in_blocks.counts = counts);

	scatter.count = rank == VICTIM ? 3 : counts[rank];
	check_usable(kcomm_world(ep));
	EQ(kcomm_coll_run(kcomm_world(ep), &scatter), rank == VICTIM ? -EPROTO : 0);
}
