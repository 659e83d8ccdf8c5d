/* SPDX-License-Identifier: MIT */
/*
 * Sleeping and waking, as in lib/transport/shm/bell.c and arm() in lib/core/sleep.c, over a ring
 * that holds one packet. The receiver sleeps for packets and the sender for room, whenever they
 * like. A lost wake leaves one of them asleep at the end.
 */
#define PACKETS 3

#define PUBLISHED 0
#define SLOTS_READ 1
#define ATTENTION 2
#define WANTS_ROOM 3
#define RUNG 4
#define SUMMARY 5
#define ASLEEP(side) (6 + side)
#define WORDS 8
#include "memory.pml"

#define FENCED 0
#define POLLED 1
#define IGNORED 2

#define SENDER 0
#define RECEIVER 1

bit readable[2]; /* each side's descriptor */

inline wake(side)
{
	load(seen, ASLEEP(side));
	d_step { readable[side] = readable[side] | seen; seen = 0 }
}

inline sleep(side)
{
	d_step { readable[side]; readable[side] = false }
}

inline ring_bell()
{
	exchange(_, RUNG, 1);
	exchange(_, SUMMARY, 1);
	fence(fence_in_ring_bell);
	wake(RECEIVER)
}

inline alert()
{
	fence(fence_in_alert);
	load(seen, ATTENTION);
	if
	:: seen == IGNORED -> exchange(_, ATTENTION, FENCED); ring_bell()
	:: seen != IGNORED -> update(_, ATTENTION, found == FENCED, POLLED, true)
	:: seen != IGNORED /* the streak is still short */
	fi
}

inline await_room()
{
	store(ASLEEP(SENDER), 1);
	update(_, WANTS_ROOM, true, 1, needed(order_of_asleep_and_wants_room));
	fence(senders_fence_in_arm);
	load(read, SLOTS_READ);
	if
	:: read != sent -> sleep(SENDER)
	:: else
	fi;
	store(ASLEEP(SENDER), 0)
}

active proctype sender()
{
	byte sent, read, seen;

	do
	:: sent == PACKETS -> break
	:: sent < PACKETS && read == sent ->
		sent++;
		store_with(PUBLISHED, sent, true);
		load(seen, ATTENTION);
		if
		:: seen != POLLED -> alert()
		:: else
		fi;
		seen = 0
	:: sent < PACKETS && read != sent ->
		load(read, SLOTS_READ);
		if
		:: read != sent -> await_room()
		:: else
		fi
	od
}

inline return_space()
{
	store_with(SLOTS_READ, taken, true);
	fence(fence_in_return);
	load(seen, WANTS_ROOM);
	if
	:: seen -> exchange(seen, WANTS_ROOM, 0)
	:: else
	fi;
	if
	:: seen -> wake(SENDER)
	:: else
	fi
}

inline poll()
{
	if
	:: polled && memory[PUBLISHED] != taken -> taken++; stirred = true; return_space()
	:: else
	fi;
	load(seen, SUMMARY);
	if
	:: seen ->
		exchange(_, SUMMARY, 0);
		exchange(seen, RUNG, 0);
		d_step { polled = polled | seen; stirred = true; seen = 0 }
	:: else
	fi
}

inline stop_polling()
{
	exchange(seen, ATTENTION, IGNORED);
	fence(fence_in_stop_polling);
	seen != POLLED || membarrier(membarrier_in_stop_polling);
	d_step { polled = memory[PUBLISHED] != taken; seen = 0 }
}

inline await_packet()
{
	if
	:: polled -> stop_polling()
	:: else
	fi;
	exchange(_, ASLEEP(RECEIVER), 1);
	fence(receivers_fence_in_arm);
	poll();
	if
	:: !stirred && !polled -> sleep(RECEIVER); polled = true /* kc_shm_read_notes() */
	:: else
	fi;
	store(ASLEEP(RECEIVER), 0)
}

active proctype receiver()
{
	byte taken, seen;
	bit polled = true, stirred;

	do
	:: taken == PACKETS -> break
	:: taken < PACKETS -> poll(); stirred = false
	:: taken < PACKETS && polled -> stop_polling() /* kc_shm_weed() */
	:: taken < PACKETS -> await_packet(); stirred = false
	od
}
