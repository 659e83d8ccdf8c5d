/* SPDX-License-Identifier: MIT */
/*
 * The ring of lib/transport/shm/ring.h, with two slots, a data area for one body, and numbers that
 * wrap after two laps. The sender sends any mix of packets for ever. Each must arrive once, whole
 * and in order, and neither side may get stuck.
 */
#define HALVES 4
#define BATCH 2
#define NUMBERS 8
#define START 6

/* A whole packet's word and place are left out. An inline body lies over the second head. */
#define HEAD(number) ((number) % HALVES)
#define WORD(number) (HALVES + (number) % HALVES)
#define DATA 8
#define SLOTS_READ 9
#define BYTES_READ 10
#define WORDS 11
#include "memory.pml"

/* A head is a kind and a number. */
#define INLINE 8
#define LONG 16
#define BRIEF 24
#define GAP 32

#define plus(number, n) (((number) + (n)) % NUMBERS)
#define minus(a, b) (((a) + NUMBERS - (b)) % NUMBERS)
#define body(number) (1 + number)
/* The worst inline body: the head that its half will have on the next lap. */
#define lure(number) (BRIEF + plus(number, 1 + HALVES))

bit is_open;
byte sent[HALVES]; /* the kinds under way, which only the checks use */

inline push_brief()
{
	if
	:: needed(clearing_of_the_second_half) -> store(HEAD(next | 1), 0)
	:: else
	fi;
	store(WORD(next), body(next));
	sent[HEAD(next)] = BRIEF;
	store_with(HEAD(next), BRIEF + next, needed(release_of_a_brief_head));
	next = plus(next, 1)
}

inline publish(kind)
{
	if
	:: next % 2 ->
		sent[HEAD(next)] = GAP;
		store_with(HEAD(next), GAP + next, true);
		next = plus(next, 1)
	:: else
	fi;
	sent[HEAD(next)] = kind;
	store_with(HEAD(next), kind + next, needed(release_of_a_whole_head));
	next = plus(next, 2)
}

#define whole plus(next, next % 2)
#define new_limit plus(memory[SLOTS_READ], HALVES)
#define has_slot (minus(limit, next) > 1)

active proctype sender()
{
	byte next = START, limit = START;
	bit written, read;

	d_step {
		memory[SLOTS_READ] = START;
		memory[HEAD(0)] = (needed(spoiling_of_the_zeroed_slot) -> HALVES : 0);
		is_open = true
	}
	do
	:: atomic { next != limit -> push_brief() }
	:: atomic { has_slot -> store(HEAD(whole + 1), lure(whole)); publish(INLINE) }
	:: atomic {
		has_slot && written == read ->
		store(DATA, body(whole));
		written = !written;
		publish(LONG)
	}
	:: d_step { /* kc_ring_refresh(), when it has run out and there is news */
		(!has_slot || written != read) &&
		(limit != new_limit || read != memory[BYTES_READ]);
		limit = new_limit;
		read = memory[BYTES_READ]
	}
	od
}

inline take()
{
	kind = memory[HEAD(next)] - next;
	assert(kind != 0 && kind == sent[HEAD(next)]);
	sent[HEAD(next)] = 0;
	if
	:: kind == BRIEF -> expect(WORD(next), body(next))
	:: kind == LONG -> expect(DATA, body(next)); read = !read
	:: kind == INLINE -> assert(memory[HEAD(next + 1)] == lure(next))
	:: kind == GAP
	fi;
	next = plus(next, (kind >= BRIEF -> 1 : 2));
	if
	:: kind == LONG || minus(next, due) < HALVES -> /* kc_ring_return() */
		store_with(BYTES_READ, read, needed(release_of_bytes_read));
		store_with(SLOTS_READ, next - next % 2, needed(release_of_slots_read));
		due = plus(next, BATCH);
		ours.count == 0 /* its fence, which wake.pml needs */
	:: else
	fi;
	kind = 0
}

active proctype receiver()
{
	byte next = START, due = plus(START, BATCH), kind;
	bit read;

	is_open;
	do
	:: atomic { memory[HEAD(next)] % NUMBERS == next -> take() }
	od
}
