/* SPDX-License-Identifier: MIT */
/*
 * What the members of a group on one node do through their window. There are two steps, which
 * all of them take in the same order.
 *
 * A meeting is a barrier that carries a word. A member has two seats, which it takes in turn:
 * nobody can be two meetings ahead. Neighbours' seats share a line, which is the quickest way
 * for two cores to trade words.
 *
 * In an exchange, givers copy pieces into their own slots, and takers copy or reduce them
 * straight out of there, round by round.
 *
 *   giver                                    taker
 *     every mark past the slot's last use?     the giver's cell shows this phase and round?
 *     fill the slot                            read the slot
 *     release: the cell                        release: its own mark
 *
 * So a giver is at most KC_CELLS exchanges, or all its slots, ahead of the slowest member.
 */
#ifndef KC_COLL_LOCAL_H
#define KC_COLL_LOCAL_H

#include "coll/op.h"
#include "coll/tree.h"
#include "core/window.h"
#include "mem/distance.h"

#define KC_ALL (-1) /* every member */
#define KC_SEAT_LEN 8
#define KC_CELLS 64
#define KC_SLOTS_MAX 128
#define KC_ROUND_BITS 28
#define KC_PULLED_MIN (256 * KC_KIB)

struct kc_seat {
	uint64_t word;
	uint64_t stamp; /* the meeting's number, and above it the collective's signature */
};

struct kc_mark {
	/* How far a member has read: the phase, and below it the rounds. It wraps. */
	kc_apart uint64_t value;
};

/* What a giver says of one exchange. */
struct kc_cell {
	union {
		char bytes[40]; /* all that it gives, if that fits */
		uint32_t first_slot;
	};
	uint64_t len; /* of each block, or KC_UNEVEN: their lengths follow the first slot */
	uint32_t signature;
	uint32_t rounds; /* so far */
	uint64_t phase; /* stored last */
};

#define KC_UNEVEN UINT64_MAX

enum {
	KC_DEALS = 1 << 0, /* a giver has a block for each taker, not one for all */
	KC_FOLDS = 1 << 1, /* a taker reduces what it gets; else it has a block for each giver */
	KC_MEETS = 1 << 2, /* a meeting does as well */
	KC_SKIPS = 1 << 3, /* of a block of KC_PULLED_MIN or more, only the length is given */
};

/* A meeting uses only the first four. Members are numbered within the node. */
struct kc_exchange {
	const struct kc_reducer *reducer;
	struct kc_buffer in;
	struct kc_buffer out;
	unsigned how;
	struct kc_range givers; /* one or all; in a reduction, any */
	bool giving;
	bool taking;
	size_t piece_len;
	uint32_t given; /* rounds */
	uint32_t taken;
};

struct kc_local {
	struct kc_window window;
	int first; /* the rank in the group of member 0 */
	int cursor; /* the members before this one are dealt with, in this meeting or round */
	bool seated;
	bool must_ring;
	uint32_t meetings;
	struct kc_seat (*seats)[2];
	struct kc_mark *marks;
	char *parts; /* each member's cells, then its slots */
	size_t part_len;
	size_t slot_len; /* for data */
	size_t slot_stride;
	size_t share_len; /* of a slot, for each taker of a deal */
	unsigned slot_mask;

	uint64_t phase; /* counts exchanges */
	uint64_t mark;
	uint64_t floor; /* every other mark has reached this */
	uint64_t wanted; /* the floor that the latest round needed */
	unsigned next_slot;
	uint64_t slot_free_at[KC_SLOTS_MAX];
	struct kc_distance distance; /* to the others, as their marks show it */
	unsigned floors; /* raised so far */

	const char **sources; /* of a reduction: one for each member */
	uint64_t *words; /* from a meeting, likewise */
	const char **word_sources; /* point to those */
};

/* Once its window is described. */
void kc_local_init(struct kc_local *local);
/* These three return 0, KC_BLOCKED with the group's awaited set, or having failed the group. */
int kc_local_open(struct kcomm_group *group);
int kc_meeting_run(struct kcomm_group *group, const struct kc_exchange *meeting);
int kc_exchange_run(struct kcomm_group *group, struct kc_exchange *exchange);
void kc_local_close(struct kc_local *local);

/* Whether a step that is blocked cannot end unless this other member does more. */
bool kc_meeting_needs(const struct kc_local *local, int member);
bool kc_exchange_needs(const struct kc_local *local, const struct kc_exchange *exchange,
		       int member);

kc_inline void kc_local_ring(struct kc_local *local)
{
	if (local->must_ring)
		kc_window_ring(&local->window);
	local->must_ring = false;
}

#endif
