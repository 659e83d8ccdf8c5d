// SPDX-License-Identifier: MIT
/* Every collective in every form, drawn at random and checked against a serial reference. */
#include "job.h"

#define GAP 2 /* elements around blocks that have offsets */

/* x -> scale * x + shift. Composing these is associative, but depends on the order. */
struct __attribute__((packed, may_alias)) map {
	uint32_t scale;
	uint32_t shift;
	uint32_t sum;
};

static void compose(void *acc, const void *later, size_t count, void *context)
{
	const struct map *b = later;
	struct map *a = acc;

	for (size_t i = 0; i < count; i++)
		a[i] = (struct map){ (a[i].scale | 1) * (b[i].scale | 1),
				     a[i].shift * (b[i].scale | 1) + b[i].shift,
				     a[i].sum + b[i].sum };
}

struct trial {
	struct kcomm_group *group;
	int self;
	int size;
	uint64_t seed;
	size_t width;
	size_t most; /* elements in a block */
	bool uneven;
	bool in_place;
	struct kcomm_coll coll;
	size_t counts[2][MAX_RANKS];
	size_t offsets[2][MAX_RANKS];
	uint8_t *memory[2];
	uint8_t *want;
	size_t out_len;
};

enum { IN, OUT };

static bool is_kind(const struct trial *trial, unsigned kinds)
{
	return kinds >> trial->coll.kind & 1;
}

#define KIND(name) (1U << KCOMM_##name)
#define REDUCES (KIND(REDUCE) | KIND(ALLREDUCE) | KIND(REDUCE_SCATTER))
#define DEALS (KIND(SCATTER) | KIND(REDUCE_SCATTER) | KIND(ALLTOALL))
#define COLLECTS (KIND(GATHER) | KIND(ALLGATHER) | KIND(ALLTOALL))
#define HAS_BLOCKS (DEALS | KIND(GATHER) | KIND(ALLGATHER))

static bool gives(const struct trial *trial, int member)
{
	return member == trial->coll.root || !is_kind(trial, KIND(BROADCAST) | KIND(SCATTER));
}

static bool takes(const struct trial *trial, int member)
{
	return member == trial->coll.root || !is_kind(trial, KIND(REDUCE) | KIND(GATHER));
}

static size_t count_between(const struct trial *trial, int from, int to)
{
	uint64_t a = is_kind(trial, COLLECTS) ? from : 0, b = is_kind(trial, DEALS) ? to : 0;
	uint64_t random = trial->seed + (trial->in_place ? (a + 1) * (b + 1) : a * MAX_RANKS + b);

	if (!trial->uneven)
		return trial->most;
	return random_below(&random, 4) ? random_below(&random, trial->most + 1) : 0;
}

static void fill_block(const struct trial *trial, uint8_t *at, int from, int to)
{
	fill(at, count_between(trial, from, to) * trial->width,
	     trial->seed + from * MAX_RANKS + (is_kind(trial, DEALS) ? to : 0));
}

/* Returns the buffer's length. Offsets are each rank's own affair. */
static size_t lay_out(struct trial *trial, int side, bool blocks, bool scattered)
{
	struct kcomm_blocks *given = side == IN ? &trial->coll.in_blocks : &trial->coll.out_blocks;
	size_t end = scattered ? GAP : 0;

	if (!blocks)
		return count_between(trial, trial->self, trial->self) * trial->width;
	for (int i = 0; i < trial->size; i++) {
		int member = scattered ? trial->size - 1 - i : i;

		trial->counts[side][member] = side == IN ?
						      count_between(trial, trial->self, member) :
						      count_between(trial, member, trial->self);
		trial->offsets[side][member] = end;
		end += trial->counts[side][member] + (scattered ? GAP : 0);
	}
	given->counts = trial->uneven ? trial->counts[side] : NULL;
	given->offsets = scattered ? trial->offsets[side] : NULL;
	return end * trial->width;
}

static void reduce_serially(const struct trial *trial, uint8_t *total)
{
	size_t len = count_between(trial, 0, trial->self) * trial->width;
	uint8_t *term = malloc(len + 1);

	fill_block(trial, total, 0, trial->self);
	for (int from = 1; from < trial->size; from++) {
		fill_block(trial, term, from, trial->self);
		if (trial->coll.combine)
			compose(total, term, len / sizeof(struct map), NULL);
		for (size_t i = 0; !trial->coll.combine && i < len; i++)
			total[i] = trial->width == 1 ? total[i] + term[i] : total[i] ^ term[i];
	}
	free(term);
}

static void predict(struct trial *trial, bool out_blocks)
{
	uint8_t *want =
		memcpy(malloc(trial->out_len + 8), trial->memory[OUT] + 1, trial->out_len + 8);
	bool stays =
		trial->in_place && trial->coll.kind == KCOMM_SCATTER && gives(trial, trial->self);

	trial->want = want;
	if (!takes(trial, trial->self) || stays)
		return;
	if (is_kind(trial, REDUCES))
		reduce_serially(trial, want);
	else if (!out_blocks)
		fill_block(trial, want, trial->coll.root, trial->self);
	for (int from = 0; out_blocks && from < trial->size; from++)
		fill_block(trial, want + trial->offsets[OUT][from] * trial->width, from,
			   trial->self);
}

static void make_buffers(struct trial *trial, bool scattered)
{
	int self = trial->self;
	bool in_blocks = is_kind(trial, DEALS) && gives(trial, self);
	bool out_blocks = is_kind(trial, COLLECTS) && takes(trial, self);
	size_t in_len = lay_out(trial, IN, in_blocks, scattered && !is_kind(trial, REDUCES));
	uint8_t *in;

	trial->out_len = lay_out(trial, OUT, out_blocks, scattered);
	if (trial->in_place && in_len > trial->out_len)
		trial->out_len = in_len;
	trial->memory[OUT] = memory_get(trial->out_len + 9);
	trial->memory[IN] = trial->in_place ? NULL : memory_get(in_len + 3);
	trial->coll.out = trial->memory[OUT] + 1;
	trial->coll.in = in = trial->in_place ? trial->coll.out : trial->memory[IN] + 3;
	trial->coll.count = count_between(trial, self, self);
	for (int to = 0; in_blocks && to < trial->size; to++)
		fill_block(trial, in + trial->offsets[IN][to] * trial->width, self, to);
	if (trial->in_place && out_blocks)
		in += trial->offsets[OUT][self] * trial->width;
	if (!in_blocks && gives(trial, self))
		fill_block(trial, in, self, self);
	predict(trial, out_blocks);
}

/* All members draw the same from random. */
static void draw(struct trial *trial, struct kcomm_group *group, enum kcomm_collective kind,
		 size_t len, uint64_t *random)
{
	static const struct kcomm_coll elements[] = {
		{ .type = KCOMM_I8, .reduction = KCOMM_SUM },
		{ .type = KCOMM_I64, .reduction = KCOMM_XOR },
		{ .element_size = sizeof(struct map), .combine = compose },
	};
	size_t element = random_below(random, COUNT(elements));

	*trial = (struct trial){ .group = group, .coll = elements[element] };
	trial->self = kcomm_group_rank(group);
	trial->size = kcomm_group_size(group);
	trial->coll.kind = kind;
	trial->coll.root = (int)random_below(random, trial->size);
	trial->seed = random_next(random);
	trial->width = element == 2 ? sizeof(struct map) : element ? 8 : 1;
	trial->most = (is_kind(trial, HAS_BLOCKS) && len > 4 * KIB ? len / trial->size : len) /
		      trial->width;
	trial->uneven = !random_below(random, 3) && is_kind(trial, HAS_BLOCKS);
	trial->in_place = !random_below(random, 3);
	make_buffers(trial, (random_next(random) >> trial->self & 3) == 0);
}

static void judge(struct trial *trial)
{
	const struct kcomm_coll *coll = &trial->coll;

	if (memcmp(coll->out, trial->want, trial->out_len + 8))
		fail("kind %d is wrong: root %d of %d, up to %zu of %zu bytes, uneven %d, in place %d",
		     coll->kind, coll->root, trial->size, trial->most, trial->width, trial->uneven,
		     trial->in_place);
	free(trial->want);
	memory_put(trial->memory[OUT]);
	if (trial->memory[IN])
		memory_put(trial->memory[IN]);
}

/* Ranks may meet in different forms of one collective. */
static int run_shortest(const struct trial *trial)
{
	const struct kcomm_coll *c = &trial->coll;
	struct kcomm_group *group = trial->group;

	if (trial->uneven || c->in_blocks.offsets || c->out_blocks.offsets || c->combine)
		return kcomm_coll_run(group, c);
	if (c->kind == KCOMM_REDUCE)
		return kcomm_reduce(group, c->in, c->out, c->count, c->type, c->reduction, c->root);
	if (c->kind == KCOMM_ALLREDUCE)
		return kcomm_allreduce(group, c->in, c->out, c->count, c->type, c->reduction);
	if (c->kind == KCOMM_REDUCE_SCATTER)
		return kcomm_reduce_scatter(group, c->in, c->out, c->count, c->type, c->reduction);
	if (c->type != KCOMM_I8 || (c->kind == KCOMM_BROADCAST && !trial->in_place))
		return kcomm_coll_run(group, c);
	if (c->kind == KCOMM_BROADCAST)
		return kcomm_broadcast(group, c->out, c->count, c->root);
	if (c->kind == KCOMM_GATHER || c->kind == KCOMM_SCATTER)
		return (c->kind == KCOMM_GATHER ? kcomm_gather : kcomm_scatter)(
			group, c->in, c->out, c->count, c->root);
	return (c->kind == KCOMM_ALLGATHER ? kcomm_allgather : kcomm_alltoall)(group, c->in, c->out,
									       c->count);
}

/* Either side of a seat, a cell, a slot and the switches between algorithms. */
static const size_t lengths[] = { 0, 1, 8, 12, 40, 41, 300, 4 * KIB, 40000, 300000 };

static void try_all(struct kcomm_group *group, size_t len, uint64_t *random)
{
	static struct trial trials[KCOMM_ALLTOALL - KCOMM_BARRIER];
	struct kcomm_req reqs[COUNT(trials)] = { 0 };
	bool posting = random_next(random) >> rank & 1;

	for (size_t i = 0; i < COUNT(trials); i++) {
		draw(&trials[i], group, KCOMM_BROADCAST + i, len, random);
		if (random_next(random) >> rank & 1 || !posting)
			OK(run_shortest(&trials[i]));
		else
			OK(kcomm_coll_post(group, &trials[i].coll, &reqs[i]));
	}
	OK(kcomm_barrier(group));
	for (size_t i = 0; i < COUNT(trials); i++) {
		CHECK(kcomm_done(&reqs[i]));
		WAIT(&reqs[i]);
		judge(&trials[i]);
	}
}

static void try_group(struct kcomm_group *group, uint64_t random)
{
	int size = kcomm_group_size(group);

	for (int round = 0; round < scaled(size > 5 ? 1 : 2, size > 9 ? 2 : 8); round++)
		for (size_t i = 0; i < COUNT(lengths); i++)
			for (int turn = size <= 5 && lengths[i] <= 4 * KIB ? 10 : 1; turn; turn--)
				try_all(group, lengths[i], &random);
	/* Several segments, and more than all the slots hold. */
	if (size <= scaled(5, 9))
		try_all(group, 2 * MIB + 600 * KIB, &random);
}

CASE(world, .ranks = { 3, 1, 2, 4, 5, 6, 7, 8, 9, 32 }, .flags = VM)
{
	try_group(kcomm_world(ep), ranks);
}

CASE(mixed, .ranks = { 3, 4, 5, 6, 7, 8, 9, 32 }, .flags = NO_JOIN)
{
	join_mixed();
	try_group(kcomm_world(ep), ranks);
}

CASE(over_tcp, .ranks = { 2, 3, 4, 5, 6, 7, 8, 9 }, .env = { "KCOMM_TRANSPORTS=tcp" })
{
	try_group(kcomm_world(ep), ranks);
}

CASE(modes, .ranks = { 3 }, .variants = STREAMING | SAFE | BACKGROUND, .flags = THREADS)
{
	try_group(kcomm_world(ep), variant);
}

/* Uneven ones fall on both sides of the length at which a rank reads its own from the root. */
static void try_long_scatters(void)
{
	uint64_t random = variant;
	struct trial trial;

	for (int round = 0; round < scaled(16, 200); round++) {
		size_t len = round % 2 ? 256 * KIB : 600 * KIB;

		draw(&trial, kcomm_world(ep), KCOMM_SCATTER, ranks * len, &random);
		OK(run_shortest(&trial));
		judge(&trial);
	}
	LT(0, counted("large_received"));
}

CASE(long_scatters, .ranks = { 5 }, .variants = PATHS)
{
	try_long_scatters();
}

CASE(long_scatters_with_one_apart, .ranks = { 6 }, .flags = NO_JOIN | SHM_ONLY)
{
	OK(setenv("KCOMM_TRANSPORTS", rank ? "shm,tcp" : "tcp", 1));
	join();
	try_long_scatters();
}

CASE(split, .ranks = { 7 })
{
	struct kcomm_group *part;

	OK(kcomm_group_split(kcomm_world(ep), rank % 2, -rank, &part));
	try_group(part, rank % 2);
}
