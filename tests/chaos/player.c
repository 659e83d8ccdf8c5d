// SPDX-License-Identifier: MIT
/* A player's round: joining with settings of its own, random moves, and settling its accounts. */
#include "chaos.h"

#define SILENT_CHANNEL STREAMS /* nothing is sent on it */
#define TEXT(x) QUOTE(x)

static bool lost[PLAYERS_MAX];

/* ---- Joining ---- */

static int gather(const void *mine, void *all, size_t len, void *context)
{
	struct player *players = ledger->players;

	EQ(len, sizeof(players->address));
	/* Once to have written, and once to have read. */
	for (int step = 0; step < 2; step++) {
		if (!step)
			memcpy(players[rank].address, mine, len);
		players[rank].gathers++;
		for (int i = 0; i < plan.players; i++) {
			while (players[i].gathers < players[rank].gathers)
				nap(MSEC);
			if (!step)
				memcpy((char *)all + i * len, players[i].address, len);
		}
	}
	return 0;
}

static void on_log(enum kcomm_log_level level, const char *line, void *context)
{
	if (level == KCOMM_LOG_ERROR)
		fail("the library says: %s", line);
}

static void on_peer(struct kcomm_ep *at, int peer, enum kcomm_peer_event event, void *context)
{
	CHECK(event != KCOMM_PEER_JOINED);
	check_loss(peer);
}

static void join_somehow(void)
{
	static const char *const paths[] = { "auto", "mapped", "pipelined", "cma" };
	static const unsigned threading[] = { 0, 0, 0, KCOMM_THREAD_SAFE, KCOMM_PROGRESS_THREAD };
	struct kcomm_attr *attr = ATTR(.allgather = gather, .rank = rank, .ranks = plan.players,
				       .linger_ns = FOREVER);

	attr->flags = threading[roll(COUNT(threading))];
	attr->unexpected_max = one_in(2) ? 256 * KIB : 0;
	attr->on_peer = one_in(2) ? on_peer : NULL;
	variant = one_in(3) ? ALLOC : PLAIN;
	setenv("KCOMM_TRANSPORTS", plan.tcp_only & 1U << rank ? "tcp" : "shm,tcp", 1);
	setenv("KCOMM_LARGE", paths[roll(COUNT(paths))], 1);
	setenv("KCOMM_CMA", one_in(4) ? "off" : "on", 1);
	setenv("KCOMM_SPIN", one_in(2) ? "0" : "50us", 1);
	setenv("KCOMM_LINK_TIMEOUT", TEXT(LINK_TIMEOUT_S) "s", 1);
	kcomm_log_set_hook(on_log, NULL);
	OK(kcomm_init(attr, &ep));
	ops_open(attr->flags);
	messages_open();
	access_open();
	ledger->players[rank].ready = true;
	for (int i = 0; i < plan.players; i++)
		while (!ledger->players[i].ready)
			nap(MSEC);
}

/* ---- Playing ---- */

static void finish_flush(struct op *op)
{
	ledger->tally.flushes += !op->status.error;
	if (op->word && !op->status.error)
		ledger->pairs[rank][op->peer].flushed = true;
}

static bool flush(int peer, bool last)
{
	struct op *op = op_new(peer, "flush", peer, finish_flush);

	if (!op)
		return false;
	op->word = last;
	op->cancellable = !last;
	return op_post(op, OP(FLUSH));
}

/* Receives that nothing matches must not keep out those that something would. */
static void keep_receiving(void)
{
	receive_something();
	if (ops_pending(INCOMING) > DEPTH * 3 / 4 || one_in(16))
		ops_cancel_one(INCOMING);
}

static void move(void)
{
	int peer = (int)roll(plan.players);
	uint64_t choice = roll(32);

	/* Otherwise most of the round would go on operations that fail at once. */
	if (is_gone(peer) && ledger->tally.failures > 100 && !one_in(16))
		return;
	if (choice < 9)
		send_something(peer);
	else if (choice < 22)
		keep_receiving();
	else if (choice < 27)
		access_something(peer);
	else if (choice < 30)
		collect_something();
	else if (one_in(8))
		flush(peer, false);
	else
		ops_cancel_one(peer);
}

/* ---- Settling ---- */

static void finish_vigil(struct op *op)
{
	CHECK(op->status.error);
	lost[op->peer] = op->status.error == -ECONNRESET;
}

/* A receive that only the peer's end can complete, and then only after its last message. */
static void keep_vigil(int peer)
{
	struct op *op = op_new(VIGILS, "vigil", peer, finish_vigil);

	op->cancellable = true;
	CHECK(op_post(op, OP(RECV, .channel = SILENT_CHANNEL)));
}

static bool has_heard_all(void)
{
	for (int i = 0; i < plan.players; i++)
		if (!lost[i] && !ledger->pairs[i][rank].flushed)
			return false;
	return true;
}

static void drain(int pool)
{
	while (ops_pending(pool))
		ops_advance();
}

static void settle_accounts(void)
{
	unsigned unflushed = (1U << plan.players) - 1;

	for (int i = 0; i < plan.players; i++)
		keep_vigil(i);
	while (collect_something() | unflushed | !has_heard_all()) {
		for (int i = 0; i < plan.players; i++)
			if (unflushed & 1U << i && flush(i, true))
				unflushed &= ~(1U << i);
		for (int i = 0; i < 8; i++)
			keep_receiving();
		ops_advance();
	}
	ops_cancel_all(INCOMING);
	ops_cancel_all(VIGILS);
	for (int pool = 0; pool < POOLS; pool++)
		drain(pool);
	for (int i = 0; i < plan.players; i++)
		while (sweep(i))
			drain(NAMED);
	ops_check_idle();
	access_close();
}

static bool is_leaving(void)
{
	return ledger->players[rank].fate == LEAVING;
}

/* With everything in flight. */
static void part(void)
{
	ops_disown();
	HERE;
	if (!leave())
		ledger->players[rank].fate = LEFT;
	else if (!ledger->cut)
		fail("kcomm_finalize: %s", kcomm_last_error());
}

void play(void)
{
	join_somehow();
	while (!ledger->closing && !is_leaving()) {
		for (uint64_t burst = 1 + roll(12); burst; burst--)
			move();
		ops_advance();
	}
	if (is_leaving()) {
		part();
		ledger->players[rank].finished = true;
		return;
	}
	settle_accounts();
	ledger->players[rank].finished = true;
	while (!ledger->over) {
		GE(kcomm_progress(ep), 0);
		nap(MSEC);
	}
	HERE;
	CHECK(!leave() || ledger->cut);
}
