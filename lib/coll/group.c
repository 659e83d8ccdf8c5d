// SPDX-License-Identifier: MIT
/* Makes and frees groups. Each member works out a group's id alone, so that takes no message. */
#include "coll/group.h"

#include <stdlib.h>

/* Marks the id of a group from a split. Others start too far below it to count up to it. */
#define BY_SPLIT ((uint64_t)1 << 63)
#define FIRST_ID(hash) ((hash) >> 2)
/* Of its collectives: every group wraps at once. */
#define FIRST_NUMBER UINT32_MAX

/* How many groups have been made from one list. Their ids count up from its hash. */
struct kc_lineage {
	uint64_t list;
	uint64_t count;
	UT_hash_handle hh;
};

/* One in progress. */
struct split {
	struct kc_list node;
	struct kcomm_group *whole;
	uint64_t old_chain; /* the whole's, until the split's allgather begins */
	int colour;
};

/* Right from when that allgather has begun here, and no member can end it before that. */
static uint64_t part_id(const struct split *split)
{
	return kc_mix(kc_mix(split->whole->id, split->whole->chain), split->colour) | BY_SPLIT;
}

static int fail_no_memory(void)
{
	return kc_fail(-ENOMEM, "out of memory for a group");
}

static int enter(struct kcomm_ep *ep)
{
	struct kc_groups *groups;
	int err = kc_enter(ep);

	if (err || ep->upper.ops)
		return err;
	groups = calloc(1, sizeof(*groups));
	if (!groups)
		return kc_leave(ep, fail_no_memory());
	kc_list_init(&groups->busy);
	kc_list_init(&groups->splits);
	ep->upper.state = groups;
	ep->upper.ops = &kc_coll_ops;
	return 0;
}

struct kcomm_group *kc_group_find(struct kcomm_ep *ep, uint64_t id)
{
	struct kcomm_group *group;

	HASH_FIND(hh, kc_groups_of(ep)->by_id, &id, sizeof(id), group);
	return group;
}

bool kc_group_may_come(struct kcomm_ep *ep, uint64_t id)
{
	struct kc_groups *groups = kc_groups_of(ep);
	struct split *split;

	kc_list_for_each(split, &groups->splits, node)
		if (split->whole->chain != split->old_chain && part_id(split) == id)
			return true;
	if (id & BY_SPLIT)
		return false;
	for (const struct kc_lineage *line = groups->lineages; line; line = line->hh.next)
		if (id - FIRST_ID(line->list) < line->count)
			return false;
	return true;
}

static bool is_or_may_come(void *ep, uint64_t id)
{
	return kc_group_find(ep, id) || kc_group_may_come(ep, id);
}

void kc_group_destroy(struct kcomm_group *group)
{
	struct split *split;

	kc_list_for_each(split, &kc_groups_of(group->ep)->splits, node)
		if (split->whole == group)
			kc_list_remove(&split->node);
	if (group->hh.tbl)
		HASH_DELETE(hh, kc_groups_of(group->ep)->by_id, group);
	kc_local_close(&group->local);
	/* Its own window, and any that came after its group had been freed. */
	kc_windows_sift(group->ep, is_or_may_come);
	kc_plan_release(&group->plan);
	free(group->members);
	free(group->starts);
	free(group->peers);
	free(group);
}

void kc_groups_release(struct kcomm_ep *ep)
{
	struct kc_groups *groups = kc_groups_of(ep);
	struct kc_lineage *lineage = groups->lineages, *next;
	struct kcomm_group *group, *after;

	HASH_ITER(hh, groups->by_id, group, after)
		kc_group_destroy(group);
	HASH_CLEAR(hh, groups->lineages);
	for (; lineage; lineage = next) {
		next = lineage->hh.next;
		free(lineage);
	}
	free(groups);
}

/* Its peers are still to be filled in. */
static struct kcomm_group *allocate(struct kcomm_ep *ep, int size)
{
	struct kcomm_group *group = calloc(1, sizeof(*group));

	if (!group)
		return NULL;
	group->ep = group->local.window.ep = ep;
	group->size = size;
	group->number = FIRST_NUMBER - 1;
	group->kernels = kc_kernels_best();
	group->losses = ep->peers.losses - 1;
	kc_list_init(&group->queue);
	kc_list_init(&group->busy);
	group->peers = calloc(size, sizeof(*group->peers));
	group->starts = calloc(size + 1, sizeof(*group->starts));
	group->members = calloc(size, sizeof(*group->members));
	if (group->peers && group->starts && group->members)
		return group;
	kc_group_destroy(group);
	return NULL;
}

static void find_nodes(struct kcomm_group *group)
{
	struct kcomm_ep *ep = group->ep;
	const int *peers = group->peers;

	for (int rank = 0; rank < group->size; rank++) {
		group->members[rank].id = ep->peers.contacts[peers[rank]]->address.name.id;
		if (!rank || kc_peer_node(ep, peers[rank]) != kc_peer_node(ep, peers[rank - 1]))
			group->starts[group->nodes++] = rank;
		if (peers[rank] == ep->rank) {
			group->rank = rank;
			group->node = group->nodes - 1;
		}
	}
	group->starts[group->nodes] = group->size;
}

/* On failure the group is destroyed. */
static int establish(struct kcomm_group *group, uint64_t id, struct kcomm_group **out)
{
	struct kc_window *window = &group->local.window;

	find_nodes(group);
	group->id = id;
	group->local.first = group->starts[group->node];
	window->peers = group->peers + group->local.first;
	window->count = group->starts[group->node + 1] - group->local.first;
	window->self = group->rank - group->local.first;
	window->name = id;
	kc_local_init(&group->local);
	HASH_ADD(hh, kc_groups_of(group->ep)->by_id, id, sizeof(id), group);
	if (!group->hh.tbl) {
		kc_group_destroy(group);
		return fail_no_memory();
	}
	kc_notices_replay(group->ep, id, UINT64_MAX);
	*out = group;
	return 0;
}

static int make_world(struct kcomm_ep *ep)
{
	struct kcomm_group *world = allocate(ep, ep->ranks);

	if (!world)
		return fail_no_memory();
	for (int rank = 0; rank < ep->ranks; rank++)
		world->peers[rank] = rank;
	return establish(world, FIRST_ID(ep->peers.contacts[0]->address.name.id),
			 &kc_groups_of(ep)->world);
}

struct kcomm_group *kcomm_world(struct kcomm_ep *ep)
{
	struct kcomm_group *world;

	if (enter(ep))
		return NULL;
	if (!kc_groups_of(ep)->world)
		make_world(ep);
	world = kc_groups_of(ep)->world;
	kc_leave(ep, 0);
	return world;
}

/* ---- From a list ---- */

/* Marks the contacts meanwhile, so that it costs nothing for the peers that are not listed. */
static int check_list(struct kcomm_ep *ep, const int *peers, int count)
{
	struct kc_contact **contacts = ep->peers.contacts;
	int marked = 0, err = 0;

	while (marked < count && !err) {
		int peer = peers[marked];

		if ((unsigned)peer >= ep->peers.count || !contacts[peer])
			err = kc_fail(-EINVAL, "peers[%d] is %d, and there is no such peer", marked,
				      peer);
		else if (contacts[peer]->marked)
			err = kc_fail(-EINVAL, "peer %d is listed twice", peer);
		else
			contacts[peers[marked++]]->marked = true;
	}
	if (!err && !contacts[ep->rank]->marked)
		err = kc_fail(-EINVAL, "the list lacks this endpoint, which is peer %d", ep->rank);
	while (marked--)
		contacts[peers[marked]]->marked = false;
	return err;
}

static struct kc_lineage *find_lineage(struct kcomm_ep *ep, const int *peers, int count)
{
	struct kc_groups *groups = kc_groups_of(ep);
	struct kc_lineage *lineage;
	uint64_t list = 0;

	for (int i = 0; i < count; i++)
		list = kc_mix(list, ep->peers.contacts[peers[i]]->address.name.id);
	HASH_FIND(hh, groups->lineages, &list, sizeof(list), lineage);
	if (lineage || !(lineage = calloc(1, sizeof(*lineage))))
		return lineage;
	lineage->list = list;
	HASH_ADD(hh, groups->lineages, list, sizeof(list), lineage);
	if (lineage->hh.tbl)
		return lineage;
	free(lineage);
	return NULL;
}

static int create(struct kcomm_ep *ep, const int *peers, int count, struct kcomm_group **out)
{
	struct kc_lineage *lineage;
	struct kcomm_group *group;
	int err = check_list(ep, peers, count);

	if (err)
		return err;
	lineage = find_lineage(ep, peers, count);
	group = lineage ? allocate(ep, count) : NULL;
	if (!group)
		return fail_no_memory();
	memcpy(group->peers, peers, count * sizeof(*peers));
	err = establish(group, FIRST_ID(lineage->list) + lineage->count, out);
	lineage->count += !err;
	return err;
}

int kcomm_group_create(struct kcomm_ep *ep, const int *peers, int count, struct kcomm_group **group)
{
	int err;

	if (count < 1)
		return kc_fail(-EINVAL, "count is %d, but a group has at least this endpoint",
			       count);
	err = peers && group ? enter(ep) : kc_fail_null(peers ? "group" : "peers");
	return err ? err : kc_leave(ep, create(ep, peers, count, group));
}

/* ---- By a split ---- */

struct wish {
	int colour;
	int key;
	int rank;
};

static int compare_wishes(const void *left, const void *right)
{
	const struct wish *a = left, *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	return a->rank - b->rank;
}

static int grant(const struct split *split, struct wish *wishes, struct kcomm_group **out)
{
	struct kcomm_group *whole = split->whole, *part;
	int colour = split->colour, count = 0;

	for (int rank = 0; rank < whole->size; rank++) {
		if (wishes[rank].colour != colour)
			continue;
		if (kc_member_removed(whole, rank))
			return kc_fail(-ECONNRESET, "peer %d was removed", whole->peers[rank]);
		wishes[count++] = (struct wish){ colour, wishes[rank].key, rank };
	}
	if (!count)
		return kc_fail(-EPROTO, "this rank's own colour came back changed");
	qsort(wishes, count, sizeof(*wishes), compare_wishes);
	part = allocate(whole->ep, count);
	if (!part)
		return fail_no_memory();
	for (int rank = 0; rank < count; rank++)
		part->peers[rank] = whole->peers[wishes[rank].rank];
	return establish(part, part_id(split), out);
}

/* Lets go of the endpoint's lock while it waits. */
static int run_split(struct kcomm_group *whole, struct wish mine, struct kcomm_group **part)
{
	struct split split = { .whole = whole, .old_chain = whole->chain, .colour = mine.colour };
	struct kcomm_ep *ep = whole->ep;
	struct wish *wishes = calloc(whole->size, sizeof(*wishes));
	int err;

	if (!wishes)
		return kc_group_fail_here(whole, fail_no_memory());
	kc_list_append(&kc_groups_of(ep)->splits, &split.node);
	err = kc_coll_run(whole, &(struct kcomm_coll){ KCOMM_ALLGATHER, .in = &mine, .out = wishes,
						       .count = sizeof(mine) });
	if (!err && kc_list_empty(&split.node))
		err = kc_fail(-ECANCELED, "the group was freed while it was being split");
	if (!err && mine.colour != KCOMM_NO_GROUP)
		err = grant(&split, wishes, part);
	kc_list_remove(&split.node);
	kc_notices_replay(ep, BY_SPLIT, BY_SPLIT);
	free(wishes);
	return err;
}

int kcomm_group_split(struct kcomm_group *group, int colour, int key, struct kcomm_group **part)
{
	struct kcomm_ep *ep = group ? group->ep : NULL;
	int err;

	if (!group || !part)
		return kc_fail_null(group ? "part" : "group");
	*part = NULL;
	err = kc_enter_to_wait(ep);
	return err ? err : kc_leave(ep, run_split(group, (struct wish){ colour, key, 0 }, part));
}

/* ---- The rest ---- */

int kcomm_group_free(struct kcomm_group *group)
{
	struct kcomm_ep *ep = group ? group->ep : NULL;
	int err = group ? kc_enter(ep) : 0;

	if (err || !group)
		return err;
	if (group == kc_groups_of(ep)->world)
		return kc_leave(ep, kc_fail(-EINVAL, "the world belongs to its endpoint"));
	group->freed = true;
	if (kc_list_empty(&group->queue))
		kc_group_destroy(group);
	else
		kc_group_give_up(group);
	return kc_leave(ep, 0);
}

int kcomm_group_rank(const struct kcomm_group *group)
{
	return group ? group->rank : kc_fail_null("group");
}

int kcomm_group_size(const struct kcomm_group *group)
{
	return group ? group->size : kc_fail_null("group");
}

int kcomm_group_peer(const struct kcomm_group *group, int rank)
{
	if (!group)
		return kc_fail_null("group");
	if ((unsigned)rank >= (unsigned)group->size)
		return kc_fail(-EINVAL, "rank is %d, but the group's last is %d", rank,
			       group->size - 1);
	return group->peers[rank];
}

int kcomm_group_failed(const struct kcomm_group *group)
{
	int err = group ? kc_enter(group->ep) : kc_fail_null("group");

	return err ? err : kc_leave(group->ep, group->error ? group->culprit : -ENOENT);
}
