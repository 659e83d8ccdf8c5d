/* SPDX-License-Identifier: MIT */
/*
 * Memory that two threads share. Each has a store buffer, which drains in any order, except that
 * stores to one word keep theirs, and a release waits for all that came before it. Loads keep
 * their order, as if each had acquire order.
 *
 * A model defines WORDS, includes this, and then starts its two threads.
 */

/* Marks a barrier, at most one on a line. A run that is told to do without that line must fail. */
#define needed(name) (without != __LINE__)

/* Chosen at run time, since compiling costs more than a search that fails. */
c_code {
	static int chosen;
	__attribute__((constructor)) static void choose(void) { chosen = atoi(getenv("WITHOUT")); }
}
hidden int without = c_expr { chosen };

#define DEPTH 4 /* is_in_first() and drain() spell out each place */

typedef Access {
	byte where;
	byte what;
	bit is_release;
	bit is_read
}

typedef Buffer {
	Access queue[DEPTH];
	byte count
}

byte memory[WORDS];
Buffer buffers[2];
hidden byte i, found;

#define ours buffers[_pid - 1]
#define theirs buffers[2 - _pid]

#define is_at(buffer, n, at) (n < buffer.count && buffer.queue[n].where == at)
#define is_in_first(buffer, n, at)                                               \
	((n > 0 && is_at(buffer, 0, at)) || (n > 1 && is_at(buffer, 1, at)) ||   \
	 (n > 2 && is_at(buffer, 2, at)) || (n > 3 && is_at(buffer, 3, at)))

inline append(at, value, release, reads)
{
	ours.queue[ours.count].where = at;
	ours.queue[ours.count].what = value;
	ours.queue[ours.count].is_release = release;
	ours.queue[ours.count].is_read = reads;
	ours.count++
}

inline store_with(at, value, release)
{
	d_step { ours.count < DEPTH; append(at, value, release, false) }
}

#define store(at, value) store_with(at, value, false)

/*
 * A load that decides nothing, so later stores may pass it. It must find this value. It leaves
 * zero behind, since old values would multiply the states.
 */
inline expect(at, value)
{
	d_step { ours.count < DEPTH; append(at, value, false, true) }
}

inline look_up(at)
{
	found = memory[at];
	for (i : 0 .. DEPTH - 1) {
		found = (is_at(ours, i, at) && !ours.queue[i].is_read -> ours.queue[i].what : found)
	}
}

inline load(into, at)
{
	d_step { look_up(at); into = found }
}

/*
 * If the word meets the condition, which may use `found`, replaces it atomically. As on aarch64,
 * that is no fence: later loads may pass its store.
 */
inline update(into, at, condition, value, release)
{
	d_step {
		ours.count < DEPTH && !is_in_first(theirs, DEPTH, at);
		look_up(at);
		into = found;
		if
		:: condition -> append(at, value, release, false)
		:: else
		fi
	}
}

#define exchange(into, at, value) update(into, at, true, value, true)
#define fence(name) (ours.count == 0 || !needed(name))
#define membarrier(name) (ours.count + theirs.count == 0 || !needed(name))

inline retire(buffer, n)
{
	d_step {
		n < buffer.count && (n == 0 || !buffer.queue[n].is_release) &&
		!is_in_first(buffer, n, buffer.queue[n].where);
		i = buffer.queue[n].where;
		assert(!buffer.queue[n].is_read || memory[i] == buffer.queue[n].what);
		memory[i] = (buffer.queue[n].is_read -> 0 : buffer.queue[n].what);
		for (i : n .. DEPTH - 1) {
			found = (i + 1) % DEPTH;
			buffer.queue[i].where = (found -> buffer.queue[found].where : 0);
			buffer.queue[i].what = (found -> buffer.queue[found].what : 0);
			buffer.queue[i].is_release = found && buffer.queue[found].is_release;
			buffer.queue[i].is_read = found && buffer.queue[found].is_read
		}
		buffer.count--
	}
}

active proctype drain()
{
end:	do
	:: retire(buffers[0], 0)
	:: retire(buffers[0], 1)
	:: retire(buffers[0], 2)
	:: retire(buffers[0], 3)
	:: retire(buffers[1], 0)
	:: retire(buffers[1], 1)
	:: retire(buffers[1], 2)
	:: retire(buffers[1], 3)
	od
}
