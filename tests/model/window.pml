/* SPDX-License-Identifier: MIT */
/*
 * Sleeping on a window, as in lib/core/window.h. Two members meet again and again: each writes,
 * rings, and waits for the other's write. A lost wake leaves one of them asleep at the end.
 */
#define MEETINGS 3

#define WRITTEN(member) (member)
#define AWAITS(member) (2 + member)
#define SLEEPERS 4
#define WORDS 5
#include "memory.pml"

#define SELF (_pid - 1)
#define OTHER (2 - _pid)

bit readable[2]; /* each member's descriptor */

inline ring()
{
	fence(fence_in_ring);
	load(seen, SLEEPERS);
	if
	:: seen -> load(seen, AWAITS(OTHER))
	:: else
	fi;
	if
	:: seen ->
		exchange(_, AWAITS(OTHER), 0);
		/* The system call comes after every store. */
		d_step { ours.count == 0; readable[OTHER] = true; seen = 0 }
	:: else
	fi
}

inline await()
{
	store(AWAITS(SELF), 1);
	update(_, SLEEPERS, true, found + 1, true);
	fence(fence_in_arm);
	load(seen, WRITTEN(OTHER));
	if
	:: seen < met -> d_step { readable[SELF]; readable[SELF] = false }
	:: else
	fi;
	store(AWAITS(SELF), 0);
	update(_, SLEEPERS, true, found - 1, false)
}

active [2] proctype member()
{
	byte met, seen;

	do
	:: met == MEETINGS -> break
	:: met < MEETINGS ->
		met++;
		store_with(WRITTEN(SELF), met, true);
		ring();
		do
		:: memory[WRITTEN(OTHER)] >= met -> break
		:: else -> await(); seen = 0
		od
	od
}
