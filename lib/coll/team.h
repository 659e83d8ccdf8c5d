/* SPDX-License-Identifier: MIT */
/*
 * A group on several nodes. Each node has a leader, which deals with its own members through
 * the window and with the other leaders by messages.
 */
#ifndef KC_COLL_TEAM_H
#define KC_COLL_TEAM_H

#include "coll/group.h"

/* From here on bytes cost more than messages. */
#define KC_LONG_LEN (64 * KC_KIB)

struct kc_team {
	struct kcomm_group *group;
	int count; /* nodes */
	int self;
	int root; /* a rank, which leads its node; any other node is led by its first */
	int root_node;
};

static inline int kc_leader(const struct kc_team *team, int node)
{
	return node == team->root_node ? team->root : team->group->starts[node];
}

static inline bool kc_leads(const struct kc_team *team)
{
	return kc_leader(team, team->self) == team->group->rank;
}

/* Whether a tree is better, though each of its steps carries all the bytes. */
static inline bool kc_suits_tree(const struct kc_team *team, size_t len)
{
	return len < KC_LONG_LEN || team->count <= 4;
}

static inline void kc_team_send(const struct kc_team *team, int node, struct kc_buffer buffer)
{
	kc_plan_message(team->group, KC_DO_SEND, kc_leader(team, node), buffer);
}

static inline void kc_team_receive(const struct kc_team *team, int node, struct kc_buffer buffer)
{
	kc_plan_message(team->group, KC_DO_RECV, kc_leader(team, node), buffer);
}

static inline void kc_team_wait(const struct kc_team *team)
{
	kc_plan_add(&team->group->plan, KC_DO_WAIT);
}

/* From the leader to all on its node. */
static inline void kc_team_spread(const struct kc_team *team, const char *from, struct kc_buffer to)
{
	kc_plan_exchange(team->group, kc_leader(team, team->self), KC_ALL,
			 kc_buffer_of(from, to.len), to, 0);
}

/* partials.c. A barrier too, which reduces nothing. */
void kc_team_reduce(const struct kc_team *team, const struct kc_op *op);

#endif
