/* SPDX-License-Identifier: MIT */
/*
 * The ring of lib/transport/shm/ring.h, with one line, a data area for one body, and numbers that
 * wrap after two laps. The sender sends any mix of packets for ever. Each must arrive once, whole
 * and in order, and neither side may get stuck.
 */
#define LINE 4
#define HALVES 4
#define BATCH 4
#define NUMBERS 8
#define START 0

/* A whole packet's word and place are left out. A body that it holds lies over the later heads. */
#define HEAD(number) ((number) % HALVES)
#define WORD(number) (HALVES + (number) % HALVES)
#define DATA (2 * HALVES)
#define SLOTS_READ (DATA + 1)
#define BYTES_READ (DATA + 2)
#define WORDS (DATA + 3)
#include "memory.pml"

/* A head is a kind and a number. */
#define INLINE (1 * NUMBERS)
#define LONG (2 * NUMBERS)
#define WIDE (3 * NUMBERS)
#define BRIEF (4 * NUMBERS)
#define GAP (5 * NUMBERS)

#define plus(number, n) (((number) + (n)) % NUMBERS)
#define minus(a, b) (((a) + NUMBERS - (b)) % NUMBERS)
#define span(kind) (kind >= BRIEF -> 1 : (kind == WIDE -> LINE : 2))
#define body(number) (1 + number)
/* The worst body: the head that its half will have on the next lap. */
#define lure(number) (BRIEF + plus(number, HALVES))
#define hold(number) store(HEAD(number), lure(number))
#define is_held(number) (memory[HEAD(number)] == lure(number))

bit is_open;
byte sent[HALVES]; /* the kinds under way, which only the checks use */

inline push_brief()
{
	if
	:: (next + 1) % LINE && needed(clearing_after_a_brief_packet) -> store(HEAD(next + 1), 0)
	:: else
	fi;
	store(WORD(next), body(next));
	sent[HEAD(next)] = BRIEF;
	store_with(HEAD(next), BRIEF + next, needed(release_of_a_brief_head));
	next = plus(next, 1)
}

#define whole plus(next, next % 2)

inline publish(kind)
{
	if
	:: (whole + span(kind)) % LINE && needed(clearing_after_a_whole_packet) ->
		store(HEAD(whole + 2), 0)
	:: else
	fi;
	sent[HEAD(whole)] = kind;
	store_with(HEAD(whole), kind + whole, needed(release_of_a_whole_head));
	if
	:: next % 2 ->
		sent[HEAD(next)] = GAP;
		store_with(HEAD(next), GAP + next, needed(release_of_a_gap))
	:: else
	fi;
	next = plus(whole, span(kind))
}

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
	:: atomic { has_slot -> hold(whole + 1); publish(INLINE) }
	:: atomic {
		has_slot && whole % LINE == 0 ->
		hold(whole + 1); hold(whole + 2); hold(whole + 3);
		publish(WIDE)
	}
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
	:: kind == INLINE -> assert(is_held(next + 1))
	:: kind == WIDE -> assert(is_held(next + 1) && is_held(next + 2) && is_held(next + 3))
	:: kind == GAP
	fi;
	next = plus(next, span(kind));
	if
	:: kind == LONG || minus(next, due) < HALVES -> /* kc_ring_return() */
		store_with(BYTES_READ, read, needed(release_of_bytes_read));
		store_with(SLOTS_READ, next - next % LINE, needed(release_of_slots_read));
		due = plus(next - next % LINE, BATCH);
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
