/* SPDX-License-Identifier: MIT */
/*
 * Revocation against a copy, as in lib/transport/shm/direct.h. The owner deregisters a region,
 * takes back an invitation or detaches, and then reuses the memory. No put may land in it
 * afterwards, and no get may see what the owner has stored there.
 */
#define ACCESSES 2

/* An access is named by the word that ends its right, and has memory of its own. */
#define SERIAL 1
#define EPOCH 2
#define BYTES(right) (2 + right)
#define CLOSED 0
#define ACCESS 5
#define WORDS 6
#include "memory.pml"

#define LENT 0 /* also what a put stores */
#define REUSED 1

bit accessor_is_done;

active proctype accessor()
{
	byte turn, right;
	bit closed, revoked;

	for (turn : 1 .. ACCESSES) {
		select (right : SERIAL .. EPOCH);
		/* kc_direct_begin(): the exchange and these loads are sequentially consistent. */
		exchange(_, ACCESS, right);
		fence(order_in_direct_begin);
		load(closed, CLOSED);
		load(revoked, right);
		if
		:: !closed && !revoked -> store(BYTES(right), LENT)
		:: !closed && !revoked && right == SERIAL -> expect(BYTES(right), LENT)
		:: else
		fi;
		store_with(ACCESS, 0, needed(release_in_direct_end))
	}
	accessor_is_done = true
}

#define ends(right) (ended == CLOSED || ended == right)

active proctype owner()
{
	byte ended, reused;

	select (ended : CLOSED .. EPOCH);
	select (reused : SERIAL .. EPOCH);
	reused = (ended == CLOSED -> reused : ended);
	store(ended, 1);
	/* kc_direct_wait(). Only the accessor stores this word. */
	fence(fence_in_direct_busy);
	memory[ACCESS] == 0 || !ends(memory[ACCESS]) || !needed(wait_for_the_access);
	store(BYTES(reused), REUSED);

	accessor_is_done && ours.count + theirs.count == 0;
	assert(memory[BYTES(reused)] == REUSED)
}
