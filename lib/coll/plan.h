/* SPDX-License-Identifier: MIT */
/*
 * An algorithm is ordinary code that writes down a list of actions, which run.c carries out as
 * far as it can without waiting. A long reduction is planned a segment at a time, so that the
 * list and the scratch memory stay small.
 */
#ifndef KC_COLL_PLAN_H
#define KC_COLL_PLAN_H

#include "coll/local.h"

#define KC_SEGMENT_LEN KC_MIB
/* From this many bytes of all members together, each reduces a part of an allreduce for all. */
#define KC_SHARED_MIN (32 * KC_KIB)

enum kc_action_kind {
	KC_DO_OPEN,
	KC_DO_MEET,
	KC_DO_EXCHANGE,
	KC_DO_COPY,
	KC_DO_FOLD,
	KC_DO_SEND,
	KC_DO_RECV,
	KC_DO_WAIT, /* for all the messages before it */
};

struct kc_action {
	enum kc_action_kind kind;
	union {
		struct kc_exchange exchange;
		struct {
			struct kc_buffer to;
			const char *from[2];
		} data;
		struct {
			struct kc_buffer buffer;
			int rank;
			struct kcomm_req req;
		} message;
	};
};

struct kc_plan {
	struct kc_action *actions;
	size_t count;
	size_t size;
	size_t next; /* to carry out */
	size_t settled; /* no message before this is pending */
	size_t offset; /* of the segment to plan next; 0 once the last is planned */
	bool short_of_memory;
	char **scratch; /* segments, each from its first use on */
	int scratches;
	char *copy; /* of all the blocks, for the few ops that need one */
	struct kc_span *spans; /* one for each rank, from their first use on */
	struct kc_action spare; /* takes the writes once memory has run out */
};

/* Plans the running op, or its next segment. */
int kc_plan_next(struct kcomm_group *group);
void kc_plan_release(struct kc_plan *plan);

/* For the algorithms. Nothing fails: a shortage is noted, and the plan is then not run. */
struct kc_action *kc_plan_add(struct kc_plan *plan, enum kc_action_kind kind);
void kc_plan_copy(struct kcomm_group *group, struct kc_buffer to, const char *from);
void kc_plan_fold(struct kcomm_group *group, struct kc_buffer to, const char *lower,
		  const char *upper);
void kc_plan_message(struct kcomm_group *group, enum kc_action_kind kind, int rank,
		     struct kc_buffer buffer);
char *kc_plan_scratch(struct kcomm_group *group, int which);
char *kc_plan_allocate_copy(struct kcomm_group *group, size_t len);
struct kc_span *kc_plan_spans(struct kcomm_group *group);
/* Cuts it into nearly equal blocks of whole elements. */
struct kc_buffer kc_plan_cut(struct kcomm_group *group, struct kc_buffer whole, int blocks);
/* The next part of total bytes, of up to most, in whole elements. */
struct kc_span kc_plan_segment(struct kcomm_group *group, size_t total, size_t most);

/* on_node.c: within this rank's node. from and to are ranks of the group, or KC_ALL. */
void kc_plan_on_node(struct kcomm_group *group, const struct kc_op *op);
void kc_plan_exchange(struct kcomm_group *group, int from, int to, struct kc_buffer in,
		      struct kc_buffer out, unsigned how);
/* Of those ranks' terms. A rank that gets no result may use scratch segment 1. */
void kc_plan_node_reduce(struct kcomm_group *group, struct kc_range from, int to,
			 struct kc_buffer in, char *out);
/* Of a scatter, the blocks for the root's own node. Its messages are left to wait for. */
void kc_plan_node_scatter(struct kcomm_group *group, const struct kc_op *op);

/* nodes.c */
void kc_plan_across_nodes(struct kcomm_group *group, const struct kc_op *op);

#endif
