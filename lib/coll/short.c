// SPDX-License-Identifier: MIT
/*
 * The short forms of the collectives. A small one among busy ranks on a node is over before it
 * would pay to plan and queue it, so each first tries its one step in line.
 */
#include "coll/exchange.h"
#include "coll/meeting.h"
#include "core/wait.h"

enum outcome { DONE, UNTOUCHED, BEGUN };

/* A collective on a group of one node, where ranks are members. */
struct step {
	struct kcomm_group *group;
	const char *in;
	char *out;
	size_t len;
	kc_kernel *kernel; /* if it reduces */
	int from; /* or KC_ALL */
	bool gives;
	bool takes;
	bool deals;
};

/* Polls too, since a loop of collectives that never wait must still serve other peers. */
kc_inline bool is_idle(struct kcomm_group *group)
{
	if (unlikely(!group || group->ep->mode | group->ep->in_handler))
		return false;
	kc_poll(group->ep);
	return kc_list_empty(&group->queue) && !(group->error | group->claims);
}

/* False for all that is out of the ordinary, errors included. */
kc_inline bool describe(struct step *step, struct kcomm_group *group, const struct kcomm_coll *coll)
{
	const struct kc_shape *shape = &kc_shapes[coll->kind];
	bool at_root = group->rank == coll->root;

	if ((unsigned)coll->type >= KC_TYPES || (unsigned)coll->reduction >= KC_REDUCTIONS ||
	    (unsigned)coll->root >= (unsigned)group->size || coll->count >= KC_STREAMED_MIN)
		return false;
	step->group = group;
	step->in = coll->in;
	step->out = coll->out;
	step->len = shape->reduces ? coll->count * kc_type_widths[coll->type] : coll->count;
	step->kernel = shape->reduces ? group->kernels->of[coll->type][coll->reduction] : NULL;
	step->from = shape->in & KC_AT_ROOT ? coll->root : KC_ALL;
	step->gives = shape->in & KC_AT_ROOT ? at_root : !(shape->out & KC_AT_ROOT && at_root);
	step->takes = !(shape->out & KC_AT_ROOT) || at_root;
	step->deals = shape->in & KC_BLOCKS;
	/* In place, a single block is not where its pointer says. */
	if (coll->in == coll->out && !shape->reduces && (shape->in ^ shape->out) & KC_BLOCKS)
		return false;
	return step->len < group->short_len && (step->kernel || !shape->reduces) &&
	       (coll->in || !shape->in || (shape->in & KC_AT_ROOT && !at_root)) &&
	       (coll->out || !shape->out || !step->takes);
}

kc_inline bool linger(struct kcomm_group *group, unsigned looks)
{
	/* The fence is left until the end, unless that is a context switch away. */
	if (kc_is_crowded(group->ep))
		kc_local_ring(&group->local);
	return kc_linger(group->ep, looks);
}

kc_inline void fold(const struct step *step, const char *const *terms)
{
	kc_fold(&(struct kc_reducer){ .kernel = step->kernel, .width = 1 }, step->out, terms,
		step->group->size, step->len);
}

kc_inline enum outcome meet(const struct step *step, bool folds)
{
	struct kcomm_group *group = step->group;
	struct kc_local *local = &group->local;

	kc_take_seat(group, step->in, step->len);
	for (unsigned looks = 0; !kc_call_roll(group); looks++)
		if (unlikely(!linger(group, looks)))
			return BEGUN;
	if (folds)
		fold(step, local->word_sources);
	for (int rank = 0; !folds && step->len && rank < group->size; rank++)
		kc_copy_tiny(step->out + rank * step->len, &local->words[rank], step->len);
	return DONE;
}

kc_inline void give(const struct step *step, struct kc_round layout, char *to)
{
	struct kcomm_group *group = step->group;

	if (!step->deals)
		kc_copy(to, step->in, step->len);
	for (int rank = 0; step->deals && rank < group->size; rank++)
		if (rank != group->rank)
			kc_copy(to + kc_piece_offset(layout, group->rank, rank),
				kc_at(step->in, rank * step->len), step->len);
	kc_publish(group, layout, 0, step->len);
}

kc_inline bool take_from(const struct step *step, struct kc_round layout, bool folds, int giver)
{
	struct kcomm_group *group = step->group;
	const struct kc_cell *cell = kc_cell_of(&group->local, giver);
	char *to = kc_at(step->out, step->from == KC_ALL ? giver * step->len : 0);
	const char *piece = kc_at(step->in, step->deals ? giver * step->len : 0);

	if (giver != group->rank) {
		for (unsigned looks = 0; kc_load_acquire(&cell->phase) != group->local.phase;
		     looks++)
			if (unlikely(!linger(group, looks)))
				return false;
		if (unlikely(kc_load(&cell->len) != step->len ||
			     kc_load(&cell->signature) != group->signature))
			return false;
		piece = kc_find_pieces(&group->local, giver, layout, 0) +
			kc_piece_offset(layout, giver, group->rank);
	}
	if (folds)
		group->local.sources[giver] = piece;
	else if (piece != to)
		kc_copy(to, piece, step->len);
	return true;
}

/* Copies that are left half done can be made again. */
kc_inline bool take(const struct step *step, struct kc_round layout, bool folds)
{
	struct kcomm_group *group = step->group;

	if (step->from != KC_ALL)
		return take_from(step, layout, folds, step->from);
	take_from(step, layout, folds, group->rank);
	for (int giver = 0; giver < group->size; giver++)
		if (giver != group->rank && !take_from(step, layout, folds, giver))
			return false;
	if (folds)
		fold(step, group->local.sources);
	return true;
}

kc_inline enum outcome exchange(const struct step *step, bool folds, uint64_t signature)
{
	struct kcomm_group *group = step->group;
	struct kc_local *local = &group->local;
	struct kc_round layout = kc_lay_out(local, step->len, step->deals);
	char *to = step->gives ? kc_find_room(group, layout, 0) : NULL;

	if (unlikely(step->gives && !to))
		return UNTOUCHED;
	kc_group_count(group, signature);
	if (step->gives)
		give(step, layout, to);
	if (step->takes && !take(step, layout, folds))
		return BEGUN;
	kc_show_mark(local, kc_mark_of(++local->phase, 0));
	return DONE;
}

kc_inline enum outcome try_in_line(struct kcomm_group *group, const struct kcomm_coll *coll)
{
	bool folds = kc_shapes[coll->kind].reduces;
	enum outcome outcome;
	struct step step;

	if (unlikely(!is_idle(group) || !describe(&step, group, coll)))
		return UNTOUCHED;
	if (kc_is_meeting(coll->kind, step.len)) {
		kc_group_count(group, kc_sign(coll, 0, step.len));
		outcome = meet(&step, folds);
	} else {
		outcome = exchange(&step, folds, kc_sign(coll, coll->root, step.len));
	}
	kc_local_ring(&group->local);
	return outcome;
}

static kc_noinline int go_on(struct kcomm_group *group, enum outcome outcome,
			     const struct kcomm_coll *coll)
{
	return outcome == BEGUN ? kc_coll_resume(group, coll) : kcomm_coll_run(group, coll);
}

/* The first description never escapes, so it is never built. */
#define RUN(group, ...)                                                                         \
	({                                                                                      \
		enum outcome outcome = try_in_line(group, &(struct kcomm_coll){ __VA_ARGS__ }); \
		likely(outcome == DONE) ?                                                       \
			0 :                                                                     \
			go_on(group, outcome, &(struct kcomm_coll){ __VA_ARGS__ });             \
	})

int kcomm_barrier(struct kcomm_group *group)
{
	return RUN(group, .kind = KCOMM_BARRIER);
}

int kcomm_broadcast(struct kcomm_group *group, void *buf, size_t len, int root)
{
	if (len && !buf)
		return kc_fail_null("buf");
	return RUN(group, .kind = KCOMM_BROADCAST, .in = buf, .out = buf, .count = len,
		   .root = root);
}

int kcomm_reduce(struct kcomm_group *group, const void *in, void *out, size_t count,
		 enum kcomm_type type, enum kcomm_reduction reduction, int root)
{
	return RUN(group, .kind = KCOMM_REDUCE, .in = in, .out = out, .count = count, .type = type,
		   .reduction = reduction, .root = root);
}

int kcomm_allreduce(struct kcomm_group *group, const void *in, void *out, size_t count,
		    enum kcomm_type type, enum kcomm_reduction reduction)
{
	return RUN(group, .kind = KCOMM_ALLREDUCE, .in = in, .out = out, .count = count,
		   .type = type, .reduction = reduction);
}

int kcomm_reduce_scatter(struct kcomm_group *group, const void *in, void *out, size_t count,
			 enum kcomm_type type, enum kcomm_reduction reduction)
{
	return RUN(group, .kind = KCOMM_REDUCE_SCATTER, .in = in, .out = out, .count = count,
		   .type = type, .reduction = reduction);
}

int kcomm_gather(struct kcomm_group *group, const void *in, void *out, size_t len, int root)
{
	return RUN(group, .kind = KCOMM_GATHER, .in = in, .out = out, .count = len, .root = root);
}

int kcomm_scatter(struct kcomm_group *group, const void *in, void *out, size_t len, int root)
{
	return RUN(group, .kind = KCOMM_SCATTER, .in = in, .out = out, .count = len, .root = root);
}

int kcomm_allgather(struct kcomm_group *group, const void *in, void *out, size_t len)
{
	return RUN(group, .kind = KCOMM_ALLGATHER, .in = in, .out = out, .count = len);
}

int kcomm_alltoall(struct kcomm_group *group, const void *in, void *out, size_t len)
{
	return RUN(group, .kind = KCOMM_ALLTOALL, .in = in, .out = out, .count = len);
}
