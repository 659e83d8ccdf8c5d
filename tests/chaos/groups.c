// SPDX-License-Identifier: MIT
/*
 * A series of groups, each with a few collectives. The first player to reach a place in the
 * series chooses that group from among the survivors, and its members all go through it.
 */
#include "chaos.h"

#define LAST (1U << PLAYERS_MAX) /* in place of members: the series ends here */
#define COLLECTIVES 6
#define AT_ONCE 2
#define BLOCK_MAX (600 * KIB)

static unsigned place;
static struct kcomm_group *group;
static unsigned posted;
static bool broken;

static unsigned choose_members(void)
{
	unsigned members = 1U << rank;

	if (ledger->closing || place == GROUPS_MAX - 1)
		return LAST;
	for (int i = 0; i < plan.players; i++)
		if (!is_gone(i) && !one_in(may_be_cut(rank, i) ? 2 : 5))
			members |= 1U << i;
	return members;
}

/* Mostly node by node, which lets neighbours share a window. */
static void make_group(unsigned members)
{
	int stride = agreed(1000, place) % 4 ? plan.nodes : 1;
	int peers[PLAYERS_MAX], count = 0;

	for (int first = 0; first < stride; first++)
		for (int i = first; i < plan.players; i += stride)
			if (members & 1U << i)
				peers[count++] = i;
	OK(kcomm_group_create(ep, peers, count, &group));
	posted = 0;
	broken = false;
}

/* ---- One collective. Element i of a member's input block is its base plus i. ---- */

static struct kcomm_coll describe(uint64_t id)
{
	return (struct kcomm_coll){ .kind = KCOMM_BARRIER + id % KCOMM_ALLTOALL,
				    .root = (int)(id >> 32 & 0xffff) % kcomm_group_size(group),
				    .count = size_for(id, BLOCK_MAX) / sizeof(uint64_t),
				    .type = KCOMM_U64 };
}

static uint64_t base_of(uint64_t id, int member, int block)
{
	return agreed(id, (uint64_t)member * PLAYERS_MAX + block);
}

static int blocks_in(const struct kcomm_coll *coll)
{
	bool many = coll->kind == KCOMM_REDUCE_SCATTER || coll->kind == KCOMM_SCATTER ||
		    coll->kind == KCOMM_ALLTOALL;

	return many ? kcomm_group_size(group) : 1;
}

static int blocks_out(const struct kcomm_coll *coll)
{
	bool rooted = coll->kind == KCOMM_REDUCE || coll->kind == KCOMM_GATHER;

	if (coll->kind == KCOMM_BARRIER || (rooted && coll->root != kcomm_group_rank(group)))
		return 0;
	return coll->kind == KCOMM_GATHER || coll->kind >= KCOMM_ALLGATHER ?
		       kcomm_group_size(group) :
		       1;
}

static void check_block(uint64_t id, const struct kcomm_coll *coll, int block, const uint64_t *got)
{
	int mine = blocks_in(coll) > 1 ? kcomm_group_rank(group) : 0;
	bool sums = coll->kind >= KCOMM_REDUCE && coll->kind <= KCOMM_REDUCE_SCATTER;
	bool spreads = coll->kind == KCOMM_BROADCAST || coll->kind == KCOMM_SCATTER;
	int first = sums ? 0 : spreads ? coll->root : block;
	int terms = sums ? kcomm_group_size(group) : 1;
	uint64_t base = 0;

	for (int member = first; member < first + terms; member++)
		base += base_of(id, member, mine);
	for (size_t i = 0; i < coll->count; i++)
		if (got[i] != base + i * terms)
			fail("collective %d has a wrong element %zu of %zu in block %d", coll->kind,
			     i, coll->count, block);
}

static void check_culprit(int culprit)
{
	unsigned members = ledger->groups[place].members;

	CHECK(culprit >= 0 && culprit < plan.players && members & 1U << culprit);
	if (is_gone(culprit) || ledger->groups[place].quitters & 1U << culprit)
		return;
	for (int i = 0; i < plan.players; i++)
		if (members & 1U << i && may_be_cut(i, culprit))
			return;
	fail("a collective blames rank %d, which is alive and in reach", culprit);
}

/* The area has the input, and then the output. */
static uint64_t *output_of(const struct op *op, const struct kcomm_coll *coll)
{
	return (uint64_t *)op->layout.area + blocks_in(coll) * coll->count;
}

static void finish_collective(struct op *op)
{
	struct kcomm_coll coll = describe(op->word);

	broken |= op->status.error != 0;
	if (op->status.error == -ECONNRESET)
		check_culprit(op->status.peer);
	if (op->status.error)
		return;
	for (int block = 0; block < blocks_out(&coll); block++)
		check_block(op->word, &coll, block, output_of(op, &coll) + block * coll.count);
	ledger->tally.collectives++;
}

static void post_collective(void)
{
	struct op *op = op_new(COLLECTIVE, "collective", KCOMM_ANY_PEER, finish_collective);
	uint64_t id = agreed(1001 + posted, place), *in;
	struct kcomm_coll coll = describe(id);

	op->word = id;
	op->number = place * COLLECTIVES + posted++;
	op->cancellable = true;
	op->cancelled = ledger->groups[place].quitters & 1U << rank; /* with the whole group */
	op->layout.area_len = (blocks_in(&coll) + blocks_out(&coll)) * coll.count * sizeof(*in);
	op->layout.area = memory_get(op->layout.area_len);
	in = (uint64_t *)op->layout.area;
	for (int block = 0; block < blocks_in(&coll); block++) {
		uint64_t base = base_of(id, kcomm_group_rank(group), block);

		for (size_t i = 0; i < coll.count; i++)
			in[block * coll.count + i] = base + i;
	}
	coll.in = in;
	coll.out = output_of(op, &coll);
	op_post_collective(op, group, &coll);
	if (one_in(100)) {
		ledger->groups[place].quitters |= 1U << rank;
		ops_cancel_all(COLLECTIVE);
	}
}

bool collect_something(void)
{
	while (!group) {
		unsigned members = 0;

		atomic_compare_exchange_strong(&ledger->groups[place].members, &members,
					       choose_members());
		members = ledger->groups[place].members;
		if (members == LAST)
			return false;
		if (members & 1U << rank)
			make_group(members);
		else
			place++;
	}
	if (!broken && posted < COLLECTIVES) {
		if (ops_pending(COLLECTIVE) < AT_ONCE)
			post_collective();
	} else if (!ops_pending(COLLECTIVE)) {
		OK(kcomm_group_free(group));
		group = NULL;
		place++;
	}
	return true;
}
