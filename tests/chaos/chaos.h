/* SPDX-License-Identifier: MIT */
/*
 * One round of the chaos test is one job. Its last rank conducts: it stays out of the library,
 * owns the switch between the nodes, and causes the faults. The others play: they post
 * operations at random and note each outcome in a ledger, which outlives them and is audited
 * at the end. A fault is noted before it is caused, and an error that none excuses is a failure.
 */
#ifndef CHAOS_H
#define CHAOS_H

#include <inttypes.h>

#include "../net/topology.h"

#define PLAYERS_MAX 7
#define CONDUCTOR PLAYERS_MAX
#define LINK_TIMEOUT_S 3
#define LETTERS 4096 /* in one stream of one pair */
#define LANES 3 /* stretches of each region that belong to one origin */
#define ADDS_MAX (1 << 18)
#define GROUPS_MAX 4096

/* ---- The plan, which each rank works out from the seed ---- */

/* What a round has besides kills and short stops. Consecutive seeds take each in turn. */
enum theme { ONE_NODE, BRIEF_CUT, LONG_STOP, PARTINGS, LASTING_CUT, MENDED_CUT, THEMES };

extern struct plan {
	uint64_t seed;
	enum theme theme;
	int players;
	int nodes; /* player p is on node p % nodes */
	unsigned tcp_only; /* a bit for each player that shares no memory */
} plan;

/* This rank's own random numbers, for its main thread. */
extern uint64_t dice;
uint64_t roll(uint64_t limit);
bool one_in(uint64_t odds);
/* A number on which all ranks agree. */
uint64_t agreed(uint64_t a, uint64_t b);
/* On or near a threshold, mostly small, and at most limit. */
size_t size_for(uint64_t id, size_t limit);

/* ---- The ledger ---- */

/* Each but the last is a channel. A message's tag is its number in its pair's stream. */
enum stream { EXACT, WILD, NOTIFIED, ACTIVE, STREAMS };
enum sending { UNSENT, POSTED, SENT, WITHDRAWN, FAILED };
enum fate { ALIVE, KILLED, LEAVING, LEFT };

struct letter {
	_Atomic uint8_t sending;
	_Atomic bool arrived;
	bool awaited; /* an exact receive is posted for it, or has failed */
	uint32_t turn; /* of the receive that took it, among its rank's receives */
};

/* What the latest put left in a lane. */
struct lane {
	uint64_t id;
	size_t offset;
	size_t len;
	size_t piece; /* if not 0, the bytes lie in pieces this long, with as much between them */
};

struct pair {
	_Atomic uint32_t posted[STREAMS];
	_Atomic bool flushed; /* the sender has finished, and all of it has reached the receiver */
	struct lane lanes[LANES];
	struct letter letters[STREAMS][LETTERS];
};

struct player {
	uint8_t address[KCOMM_ADDRESS_LEN];
	struct kcomm_key key;
	_Atomic uint32_t gathers;
	_Atomic enum fate fate;
	_Atomic bool ready, finished;
	_Atomic uint32_t adds_tried, adds_done; /* by anyone, on this player's word */
	uint64_t word; /* its value at the end */
	_Atomic bool fetched[ADDS_MAX];
};

/* clang-format off */
#define TALLIES(X) \
	X(operations) X(sends) X(injects) X(receives) X(wildcards) X(multi_parts) X(truncations) \
	X(probes) X(claims) X(active_messages) X(puts) X(notifications) X(gets) X(atomics) \
	X(flushes) X(collectives) X(tiles) X(iovecs) X(by_request) X(by_queue) X(by_handler) \
	X(by_counter) X(cancellations) X(cancelled_sends) X(failures) X(failures_by_cut) \
	X(kills) X(partings) X(stops) X(long_stops) X(cuts)
#define AS_FIELD(name) _Atomic uint64_t name;
/* clang-format on */

extern struct ledger {
	_Atomic bool cut; /* nodes 0 and 1 may have lost each other */
	_Atomic bool closing; /* start nothing more */
	_Atomic bool overdue; /* say what is still pending */
	_Atomic bool over; /* all have finished, and may finalize */
	struct {
		TALLIES(AS_FIELD)
	} tally;
	struct {
		_Atomic unsigned members, quitters; /* a bit for each player */
	} groups[GROUPS_MAX];
	struct player players[PLAYERS_MAX];
	struct pair pairs[PLAYERS_MAX][PLAYERS_MAX]; /* from, to */
} * ledger;

void ledger_open(void);
void ledger_close(void);
bool is_gone(int player);
bool may_be_cut(int a, int b);
/* Fails unless this rank has cause to think that the peer has ended. */
void check_loss(int peer);
void audit(void);

/* ---- Operations in flight ---- */

enum telling { BY_REQUEST, BY_QUEUE, BY_HANDLER, BY_COUNTER, TELLINGS };

struct op {
	const char *what; /* NULL while the slot is free */
	void (*finish)(struct op *op); /* on the main thread, once it is complete */
	void (*part)(struct op *op, const struct kcomm_status *status); /* with KCOMM_MORE */
	int peer;
	enum stream stream;
	uint32_t number;
	uint32_t turn;
	uint64_t word;
	struct layout layout;
	bool cancellable, cancelled, collective;
	enum telling telling;
	struct kcomm_req *req;
	_Atomic bool complete;
	struct kcomm_status status;
};

/* A peer that is stuck holds up only the pool with its number. */
enum { INCOMING = PLAYERS_MAX, NAMED, VIGILS, COLLECTIVE, POOLS };
#define DEPTH 16 /* of each */

/* flags are the endpoint's. */
void ops_open(unsigned flags);
/* A free slot, or NULL. */
struct op *op_new(int pool, const char *what, int peer, void (*finish)(struct op *op));
/* Gives both a poisoned buffer of some shape. */
void op_buffer(struct op *op, struct kcomm_op *post, size_t len);
/* Each chooses how the completion is told. False, with the slot freed, if the post is refused. */
bool op_post(struct op *op, struct kcomm_op *post);
void op_post_collective(struct op *op, struct kcomm_group *group, struct kcomm_coll *coll);
void op_cancel(struct op *op);
/* Waits for it with no timeout if it has a request, so that a lost wake-up is a hang. */
void op_block(struct op *op);
size_t ops_pending(int pool);
void ops_cancel_one(int pool);
void ops_cancel_all(int pool);
/* Progresses or briefly waits, in one of all the ways, and finishes what is complete. */
void ops_advance(void);
void ops_check_idle(void);
/* Ahead of a finalize with operations in flight: their completions are ignored. */
void ops_disown(void);

/* ---- The moves. Each does nothing if it cannot be made now. ---- */

void messages_open(void);
/* The pair's next letter, marked as posted; NULL if the stream is full. */
struct letter *letter_begin(struct op *op, enum stream stream);
void letter_post(struct op *op, struct kcomm_op *post);
void letter_finish(struct op *op);
void send_something(int to);
void receive_something(void);
/* Starts to receive one message that is here from that player. False if there is none. */
bool sweep(int from);

void access_open(void);
void access_something(int owner);
void check_notified(int from, uint64_t lane);
void access_close(void);

/* False once this rank has been through the last group. */
bool collect_something(void);

void play(void);
void lay_network(void);
void conduct(void);

#endif
