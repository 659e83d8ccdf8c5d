/* SPDX-License-Identifier: MIT */
/* A group, and what the files of this layer offer each other. */
#ifndef KC_COLL_GROUP_H
#define KC_COLL_GROUP_H

#include "coll/plan.h"

#define KC_HISTORY 256 /* more collectives than a rank can be ahead of one that waits for it */

struct kc_member {
	uint64_t id; /* its endpoint's */
	int error; /* why it will do no more, or 0 */
	int culprit;
	uint32_t unanswered; /* messages to it since it was last known to keep up */
	uint64_t told; /* the last claim that it was sent: where this rank is stuck */
	uint64_t claim; /* the same from it, about a collective that has yet to begin here */
};

struct kcomm_group {
	struct kcomm_ep *ep;
	struct kc_op *op; /* the one that is running */
	int rank;
	int size;
	int error;
	int culprit;
	uint32_t number; /* of the running collective, or of the last */
	uint32_t signature; /* of all collectives up to that one */
	uint64_t chain; /* the same, in full */
	int awaited; /* a rank, while the op is blocked */
	int claims;
	size_t short_len; /* a block below this takes one step; 0 if the group needs a plan */
	const struct kc_kernels *kernels;

	/* A node, here, is a run of ranks that share memory. */
	int nodes;
	int node;
	int *starts; /* each node's first rank, and then size */
	struct kc_local local;
	struct kc_plan plan;

	uint64_t id; /* the same on every member */
	int *peers;
	struct kc_member *members;
	bool troubled; /* some member has an error */
	unsigned losses; /* the endpoint's, as of the last look at the members */
	int64_t blocked_ns; /* when the op first was, or 0 */
	bool freed; /* but its last op has yet to end */
	struct kc_list queue;
	UT_hash_handle hh; /* by id, once it is established */
	struct kc_list busy; /* on the endpoint's list while an op is queued */
	uint32_t history[KC_HISTORY]; /* signatures */
};

/* An endpoint's. */
struct kc_groups {
	struct kcomm_group *world;
	struct kcomm_group *by_id;
	struct kc_list busy;
	struct kc_lineage *lineages;
	struct kc_list splits; /* in progress */
};

kc_inline struct kc_groups *kc_groups_of(struct kcomm_ep *ep)
{
	return ep->upper.state;
}

/* Those on this rank's node. */
kc_inline struct kc_range kc_node_ranks(const struct kcomm_group *group)
{
	return (struct kc_range){ group->local.first,
				  group->local.first + group->local.window.count };
}

kc_inline bool kc_is_on_node(const struct kcomm_group *group, int rank)
{
	return kc_range_has(kc_node_ranks(group), rank);
}

kc_inline int kc_await(struct kcomm_group *group, int rank)
{
	group->awaited = rank;
	return KC_BLOCKED;
}

/* Another collective begins. */
kc_inline void kc_group_count(struct kcomm_group *group, uint64_t signature)
{
	group->chain = kc_mix(group->chain, signature);
	group->signature = group->chain >> 32;
	group->history[++group->number % KC_HISTORY] = group->signature;
	group->blocked_ns = 0;
	group->ep->stats->collectives++;
}

/* group.c */
struct kcomm_group *kc_group_find(struct kcomm_ep *ep, uint64_t id);
/* Of a group that is not found: whether it is yet to be made here, rather than freed. */
bool kc_group_may_come(struct kcomm_ep *ep, uint64_t id);
void kc_group_destroy(struct kcomm_group *group);
void kc_groups_release(struct kcomm_ep *ep);

/* run.c */
extern const struct kc_upper_ops kc_coll_ops;
/* Fails it, and as soon as may be, all its ops. A freed group may be gone on return. */
void kc_group_give_up(struct kcomm_group *group);
/* kcomm_coll_run(), once the endpoint is entered. */
int kc_coll_run(struct kcomm_group *group, const struct kcomm_coll *coll);
/* Waits for a short collective that is counted, and has given what it has to give. */
int kc_coll_resume(struct kcomm_group *group, const struct kcomm_coll *coll);

/* message.c */
int kc_message_post(struct kcomm_group *group, struct kc_action *action);
int kc_messages_wait(struct kcomm_group *group);
/* Ends the pending receives, and with them all reading of other members' buffers. */
void kc_messages_refuse(struct kcomm_group *group);
/* After a failure: the group's error once no message uses a buffer, else KC_BLOCKED. */
int kc_messages_withdraw(struct kcomm_group *group);
/* Steps through the messages that are posted and not yet judged, from *index = 0 to NULL. */
struct kc_action *kc_messages_next(struct kc_plan *plan, size_t *index);

/* staging.c */
int kc_staging_make(struct kc_op *op, const struct kcomm_group *group,
		    const struct kcomm_coll *coll);
void kc_staging_free(struct kc_staging *staging);
/* Before the op begins. True once its buffers are on the host, or the group has failed. */
bool kc_staging_fetch(struct kcomm_group *group, struct kc_op *op);
/* After the running op's plan has ended so. Returns how the op ends, or KC_BLOCKED. */
int kc_staging_store(struct kcomm_group *group, int result);

/* trouble.c */
/* Tells all members, and returns error. Only the first counts. */
kc_cold int kc_group_fail(struct kcomm_group *group, int error, int culprit);
/* For a failure of this rank's own, which is the last error. */
kc_cold int kc_group_fail_here(struct kcomm_group *group, int error);
/* Whether the endpoint has removed it. */
bool kc_member_removed(const struct kcomm_group *group, int rank);
/* For an op that is blocked: fails the group if it waits in vain. Else KC_BLOCKED. */
int kc_group_watch(struct kcomm_group *group);
/* Checks what members have said of the collective that has just begun. */
kc_cold void kc_group_check_claims(struct kcomm_group *group);
bool kc_on_notice(struct kcomm_ep *ep, int peer, uint64_t topic, uint64_t word);

#endif
