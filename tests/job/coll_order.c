// SPDX-License-Identifier: MIT
/* Floats that nearly cancel combine in the documented order, wherever the ranks are. */
#include "../net/topology.h"

#define PERIOD 509 /* of the terms */
#define COUNT_MAX 140000 /* more than a segment */

enum way { SUM, PRODUCT, OWN_SUM, WAYS };

static double terms[PERIOD], results[WAYS][PERIOD];

static void add(void *acc, const void *later, size_t count, void *context)
{
	for (size_t i = 0; i < count; i++)
		((double *)acc)[i] += ((const double *)later)[i];
}

/* Terms of one magnitude would be multiples of one unit, and add up exactly in any order. */
static void draw_terms(double *of, int size, uint64_t seed)
{
	of[size - 1] = 1;
	for (int i = 0; i < size - 1; i++) {
		of[i] = (double)(random_next(&seed) >> 11) / (1 << random_below(&seed, 8));
		of[i] *= random_below(&seed, 2) ? 1 : -1;
		of[size - 1] -= of[i];
	}
}

/* The manual's rule, word for word. */
static double in_order(const double *of, int count, enum way way)
{
	double row[MAX_RANKS] = { 0 };

	memcpy(row, of, count * sizeof(*of));
	while (count > 1) {
		int power = 1, pairs;

		while (2 * power < count)
			power *= 2;
		pairs = count - power;
		for (int i = 0; i < power; i++)
			row[i] = i >= pairs	? row[i + pairs] :
				 way == PRODUCT ? row[2 * i] * row[2 * i + 1] :
						  row[2 * i] + row[2 * i + 1];
		count = power;
	}
	return row[0];
}

static void predict(int self, int size)
{
	size_t sensitive = 0;

	for (size_t i = 0; i < PERIOD; i++) {
		double of[MAX_RANKS], backwards = 0;

		draw_terms(of, size, i);
		terms[i] = of[self];
		for (enum way way = 0; way < WAYS; way++)
			results[way][i] = in_order(of, size, way);
		for (int member = size; member--;)
			backwards += of[member];
		sensitive += backwards != results[SUM][i];
	}
	LT(PERIOD / 20, sensitive);
}

/* In a short form, or else posted. */
static void run(struct kcomm_group *group, const struct kcomm_coll *c, bool posted)
{
	struct kcomm_req req;

	if (posted || c->combine) {
		OK(kcomm_coll_post(group, c, &req));
		WAIT(&req);
	} else if (c->kind == KCOMM_REDUCE) {
		OK(kcomm_reduce(group, c->in, c->out, c->count, c->type, c->reduction, c->root));
	} else {
		OK((c->kind == KCOMM_ALLREDUCE ? kcomm_allreduce : kcomm_reduce_scatter)(
			group, c->in, c->out, c->count, c->type, c->reduction));
	}
}

/* All members draw the same from random. */
static void try(struct kcomm_group *group, enum kcomm_collective kind, size_t total,
		uint64_t *random)
{
	static double in[COUNT_MAX + MAX_RANKS], apart[COUNT_MAX];
	int self = kcomm_group_rank(group), size = kcomm_group_size(group);
	int blocks = kind == KCOMM_REDUCE_SCATTER ? size : 1;
	enum way way = random_below(random, WAYS);
	uint64_t own = random_next(random) + self;
	double *out = random_below(&own, 2) ? in : apart;
	struct kcomm_coll coll = { .kind = kind,
				   .in = in,
				   .out = out,
				   .count = (total + blocks - 1) / blocks,
				   .root = (int)random_below(random, size),
				   .type = KCOMM_F64,
				   .reduction = way == PRODUCT ? KCOMM_PROD : KCOMM_SUM,
				   .combine = way == OWN_SUM ? add : NULL };
	size_t first = random_below(random, PERIOD);

	for (size_t i = 0; i < blocks * coll.count; i++)
		in[i] = terms[(first + i) % PERIOD];
	if (!random_below(&own, size))
		nap((int64_t)random_below(&own, 300 * USEC));
	run(group, &coll, random_below(&own, 2));
	first += blocks > 1 ? self * coll.count : 0;
	for (size_t i = 0; i < coll.count && (kind != KCOMM_REDUCE || self == coll.root); i++)
		if (out[i] != results[way][(first + i) % PERIOD])
			fail("kind %d, way %d, on %d ranks: element %zu of %zu is %a, not %a", kind,
			     way, size, i, coll.count, out[i], results[way][(first + i) % PERIOD]);
}

static void try_group(struct kcomm_group *group, uint64_t random)
{
	/* A seat, a slot, and past each switch between algorithms. */
	static const size_t counts[] = { 1, 1, 60, 200, 3001, 9001, COUNT_MAX };

	predict(kcomm_group_rank(group), kcomm_group_size(group));
	for (size_t i = 0; i < COUNT(counts); i++)
		for (int kind = KCOMM_REDUCE; kind <= KCOMM_REDUCE_SCATTER; kind++)
			if (counts[i] < COUNT_MAX || !random_below(&random, scaled(3, 1)))
				try(group, kind, counts[i], &random);
}

CASE(world, .ranks = { 5, 3, 6, 7, 8, 19 })
{
	for (int round = 0; round < scaled(2, 50); round++)
		try_group(kcomm_world(ep), round);
}

CASE(world_both_ways, .ranks = { 5, 3, 8 }, .flags = NO_JOIN)
{
	join_both_ways();
	try_group(kcomm_world(ep), 0);
}

/* On 2, 4 and 8 nodes, a long reduce-scatter takes a way of its own. */
CASE(long_reduce_scatter, .ranks = { 4, 8 }, .env = { "KCOMM_TRANSPORTS=tcp" })
{
	uint64_t random = 0;

	predict(rank, ranks);
	for (int round = 0; round < 6; round++)
		try(kcomm_world(ep), KCOMM_REDUCE_SCATTER, round % 2 ? 9001 : COUNT_MAX, &random);
	LT(counted("tcp_sent_bytes"), sizeof(double) * 3 * (9001 + COUNT_MAX));
}

/* Member i is an odd rank if that bit of the pattern is set, and else an even one. */
static void try_pattern(int size, uint64_t pattern)
{
	int peers[MAX_RANKS], unused[] = { 0, 1 };
	struct kcomm_group *group;

	for (int i = 0; i < size; i++) {
		peers[i] = unused[pattern >> i & 1];
		unused[pattern >> i & 1] += 2;
	}
	if (rank >= unused[rank % 2])
		return;
	OK(kcomm_group_create(ep, peers, size, &group));
	try_group(group, pattern * MAX_RANKS + size);
	OK(kcomm_group_free(group));
}

/* All of either sort, the two in turn, runs of two and of three, and uneven ones. */
static void try_patterns(void)
{
	static const uint8_t usual[] = { 0x00, 0xff, 0xaa, 0xcc, 0x38, 0x01, 0x42 };

	for (int size = 3; size <= ranks / 2; size++)
		for (size_t i = 0; i < COUNT(usual); i++)
			try_pattern(size, usual[i]);
	for (int pattern = 0; pattern < scaled(0, 1 << 6); pattern++)
		try_pattern(6, pattern);
	/* Long runs, which cut across several subtrees. */
	try_pattern(13, 0x1f80);
	try_pattern(14, 0x3e03);
}

CASE(odd_ranks_apart, .ranks = { 16 }, .flags = NO_JOIN | SHM_ONLY)
{
	OK(setenv("KCOMM_TRANSPORTS", rank % 2 ? "tcp" : "shm,tcp", 1));
	join();
	try_patterns();
}

CASE(odd_ranks_on_another_node, .ranks = { 16 }, .flags = NET)
{
	join_two_nodes();
	try_patterns();
}
