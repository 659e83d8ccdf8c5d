// SPDX-License-Identifier: MIT
/* Operations on an endpoint with many regions, blocks, groups or completion queues. */
#include "scale.h"

#define ROUNDS 2000

/* ---- Regions: a word each, of one block at the other endpoint ---- */

struct regions {
	size_t count;
	uint64_t *words;
	struct kcomm_mr **mrs;
};

static struct regions register_all(struct kcomm_ep *ep, size_t count)
{
	struct regions regions = { count, NULL, zeroed(count, sizeof(void *)) };

	check(kcomm_alloc(ep, count * sizeof(uint64_t), (void **)&regions.words));
	for (size_t i = 0; i < count; i++)
		check(kcomm_mr_register_id(ep, &regions.words[i], sizeof(uint64_t),
					   KCOMM_REMOTE_WRITE, i, &regions.mrs[i]));
	return regions;
}

static void deregister_all(struct kcomm_ep *ep, struct regions regions)
{
	for (size_t i = 0; i < regions.count; i++)
		check(kcomm_mr_deregister(regions.mrs[scrambled(i, regions.count)]));
	check(kcomm_free(ep, regions.words));
	free(regions.mrs);
}

static double register_regions(const struct pair *pair, size_t count)
{
	int64_t start_ns = kc_now_ns();

	deregister_all(pair->there, register_all(pair->there, count));
	return ns_each(start_ns, count);
}

static double put_by_id(const struct pair *pair, size_t count)
{
	struct regions regions = register_all(pair->there, count);
	struct kcomm_op op = { .opcode = KCOMM_OP_PUT,
			       .peer = pair->to_there,
			       .buf = &op.region,
			       .len = sizeof(op.region) };
	int64_t start_ns = kc_now_ns();
	struct kcomm_req req;
	double ns;

	for (size_t i = 0; i < count; i++) {
		op.region = scrambled(i, count);
		check(kcomm_post(pair->here, &op, &req));
		pair_finish(pair, &req, 0);
	}
	ns = ns_each(start_ns, count);
	for (size_t i = 0; i < count; i++)
		if (regions.words[i] != i)
			errx(EXIT_FAILURE, "region %zu got the wrong word", i);
	deregister_all(pair->there, regions);
	return ns;
}

/* ---- Blocks ---- */

static double allocate(const struct pair *pair, size_t count)
{
	void **blocks = zeroed(count, sizeof(*blocks));
	int64_t start_ns = kc_now_ns();
	double ns;

	for (size_t i = 0; i < count; i++)
		check(kcomm_alloc(pair->here, 4 * KC_KIB, &blocks[i]));
	for (size_t i = 0; i < count; i++)
		check(kcomm_free(pair->here, blocks[scrambled(i, count)]));
	ns = ns_each(start_ns, count);
	free(blocks);
	return ns;
}

/* ---- Groups of the pair ---- */

struct group {
	struct kcomm_group *here, *there;
};

static struct group *create_groups(const struct pair *pair, size_t count)
{
	struct group *groups = zeroed(count, sizeof(*groups));

	for (size_t i = 0; i < count; i++) {
		check(kcomm_group_create(pair->here, (int[]){ 0, pair->to_there }, 2,
					 &groups[i].here));
		check(kcomm_group_create(pair->there, (int[]){ pair->to_here, 0 }, 2,
					 &groups[i].there));
	}
	return groups;
}

static void free_groups(struct group *groups, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		check(kcomm_group_free(groups[i].here));
		check(kcomm_group_free(groups[i].there));
	}
	free(groups);
}

static const struct kcomm_coll barrier = { .kind = KCOMM_BARRIER };

static void meet(const struct pair *pair, struct group group)
{
	struct kcomm_req reqs[2];

	check(kcomm_coll_post(group.here, &barrier, &reqs[0]));
	check(kcomm_coll_post(group.there, &barrier, &reqs[1]));
	pair_finish(pair, &reqs[0], 0);
	pair_finish(pair, &reqs[1], 0);
}

static double create(const struct pair *pair, size_t count)
{
	int64_t start_ns = kc_now_ns();
	struct group *groups = create_groups(pair, count);

	for (size_t i = 0; i < count; i++)
		meet(pair, groups[i]);
	free_groups(groups, count);
	return ns_each(start_ns, count);
}

static double meet_in_one(const struct pair *pair, size_t count)
{
	struct group *groups = create_groups(pair, count);
	int64_t start_ns;
	double ns;

	for (size_t i = 0; i < count; i++)
		meet(pair, groups[i]);
	start_ns = kc_now_ns();
	for (size_t i = 0; i < ROUNDS; i++)
		meet(pair, groups[count / 2]);
	ns = ns_each(start_ns, ROUNDS);
	free_groups(groups, count);
	return ns;
}

static double give_up(const struct pair *pair, size_t count)
{
	struct group *groups = create_groups(pair, count);
	struct kcomm_req req;
	int64_t start_ns;
	double ns;

	for (size_t i = 0; i < count; i++)
		meet(pair, groups[i]);
	start_ns = kc_now_ns();
	for (size_t i = 0; i < count; i++) {
		check(kcomm_coll_post(groups[i].here, &barrier, &req));
		check(kcomm_cancel(pair->here, &req));
		pair_finish(pair, &req, -ECANCELED);
		pair_round_trip(pair);
	}
	ns = ns_each(start_ns, count);
	free_groups(groups, count);
	return ns;
}

/* ---- Completion queues ---- */

static double use_queues(const struct pair *pair, size_t count)
{
	struct kcomm_cq **cqs = zeroed(count, sizeof(void *));
	struct kcomm_op op = { .opcode = KCOMM_OP_RECV, .peer = pair->to_there };
	int64_t start_ns = kc_now_ns();
	struct kcomm_event event;
	double ns;

	for (size_t i = 0; i < count; i++)
		check(kcomm_cq_create(pair->here, &cqs[i]));
	for (size_t i = 0; i < count; i++) {
		op.cq = cqs[scrambled(i, count)];
		check(kcomm_post(pair->here, &op, NULL));
		check(kcomm_inject(pair->there, pair->to_here, 0, NULL, 0));
		check(kcomm_cq_wait(op.cq, &event, 1, KCOMM_FOREVER));
		check(kcomm_progress(pair->there));
	}
	for (size_t i = 0; i < count; i++)
		check(kcomm_cq_destroy(cqs[i]));
	ns = ns_each(start_ns, count);
	free(cqs);
	return ns;
}

const struct probe object_probes[] = {
	{ "register", "regions", 1000, register_regions, "registering by id, and deregistering" },
	{ "put-by-id", "regions", 1000, put_by_id, "a put of 8 bytes" },
	{ "alloc", "blocks", 100, allocate, "kcomm_alloc() and kcomm_free()" },
	{ "group", "groups", 100, create, "two members create one, meet in it, and free it" },
	{ "barrier", "groups", 100, meet_in_one, "a barrier in one of them" },
	{ "give-up", "groups", 100, give_up, "one member gives it up, and the other hears so" },
	{ "cq", "queues", 1000, use_queues, "one is created, gets an event, and is destroyed" },
	{ 0 },
};
