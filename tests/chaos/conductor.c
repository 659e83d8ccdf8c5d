// SPDX-License-Identifier: MIT
/* Builds the network, causes a round's faults, and waits for the survivors to finish. */
#include <sched.h>

#include "chaos.h"

#define LINK_TIMEOUT (LINK_TIMEOUT_S * SEC)
#define HARMLESS_CUT (400 * MSEC) /* it can swallow one keepalive, or two retransmissions */
#define STRETCH 2000 /* operations */
#define TICK (5 * MSEC)
#define PATIENCE_TICKS (60 * SEC / TICK) /* not by the clock: the whole test may be suspended */

static unsigned stopped; /* a bit for each player */
static uint64_t goal;

/* Wire N leads from node N to a bridge on the conductor's own node. */
void lay_network(void)
{
	make_nodes(plan.nodes);
	if (plan.nodes == 1)
		return;
	if (rank == CONDUCTOR) {
		OK(unshare(CLONE_NEWNET));
		shell("ip link add name switch up type bridge");
	}
	for (int node = 0; node < plan.nodes; node++) {
		lay_wire(node, CONDUCTOR, node);
		if (rank == CONDUCTOR)
			shell("ip link set wire%d master switch", node);
		if (rank == node)
			shell("ip route add 10.0.0.0/16 dev wire%d", node);
		/* So that a stopped rank's window fills. A container may forbid it. */
		if (rank == node && (plan.theme == LONG_STOP || one_in(4)))
			shell("echo 4096 32768 32768 >/proc/sys/net/ipv4/tcp_rmem || true");
	}
	/* A port forwards only once the kernel has got round to its carrier. */
	if (rank == CONDUCTOR)
		shell("while bridge link | grep -qv forwarding; do sleep 0.02; done");
	meet();
}

static void drop_packets(int from, int to)
{
	shell("nft 'add table netdev cut; "
	      "add chain netdev cut from%d { type filter hook ingress device wire%d priority 0; }; "
	      "add rule netdev cut from%d ip daddr 10.0.%d.2 drop'",
	      from, from, from, to);
}

/* Nodes 0 and 1 lose each other, in one direction or both. A third still reaches them. */
static void cut(void)
{
	int first = (int)roll(2);

	ledger->cut = true;
	ledger->tally.cuts++;
	drop_packets(first, !first);
	if (!one_in(3))
		drop_packets(!first, first);
}

static void cut_briefly(void)
{
	int64_t start = now();

	cut();
	nap((int64_t)roll(HARMLESS_CUT / 2));
	mend_wires();
	ledger->cut = now() - start > HARMLESS_CUT;
}

/* Players 0 and 1 are spared, so that a cut always has someone on each side. */
static int choose_victim(void)
{
	int victim = 2 + (int)roll(plan.players - 2);

	while (victim < plan.players && is_gone(victim))
		victim++;
	return victim < plan.players ? victim : -1;
}

static void kill_one(void)
{
	int victim = choose_victim();

	if (victim < 0)
		return;
	ledger->players[victim].fate = KILLED;
	ledger->tally.kills++;
	kill_rank(victim);
	stopped &= ~(1U << victim);
}

static void dismiss_one(void)
{
	int victim = choose_victim();

	if (victim < 0)
		return;
	ledger->players[victim].fate = LEAVING;
	ledger->tally.partings++;
}

static void stop(int victim)
{
	if (is_gone(victim) || stopped & 1U << victim)
		return;
	pause_rank(victim);
	stopped |= 1U << victim;
	ledger->tally.stops++;
}

static void resume_all(void)
{
	for (int i = 0; i < plan.players; i++)
		if (stopped & 1U << i)
			resume_rank(i);
	stopped = 0;
}

/* Lets about this long pass, in short stops. If deadly, one more player is likely to end. */
static void stir(int64_t ns, bool deadly)
{
	int64_t steps = ns / (20 * MSEC);

	for (int64_t step = 0; step < steps; step++) {
		nap((int64_t)roll(40 * MSEC));
		if (one_in(3))
			stop((int)roll(plan.players));
		else if (one_in(2))
			resume_all();
		if (deadly && one_in(steps))
			(one_in(4) ? dismiss_one : kill_one)();
	}
	resume_all();
}

static void run_theme(void)
{
	switch (plan.theme) {
	case ONE_NODE:
		kill_one();
		break;
	case BRIEF_CUT:
		cut_briefly();
		break;
	case LONG_STOP:
		stop((int)roll(2));
		nap(LINK_TIMEOUT * 3 / 2 + 200 * MSEC);
		ledger->tally.long_stops++;
		break;
	case PARTINGS:
		dismiss_one();
		stir(100 * MSEC, false);
		dismiss_one();
		break;
	case LASTING_CUT:
		cut();
		break;
	default:
		cut();
		stir((int64_t)roll(LINK_TIMEOUT * 4 / 3), true);
		mend_wires();
	}
}

static bool all_are_ready(void)
{
	for (int i = 0; i < plan.players; i++)
		if (!ledger->players[i].ready)
			return false;
	return true;
}

static bool has_reached_goal(void)
{
	return ledger->tally.operations >= goal;
}

static bool all_have_finished(void)
{
	for (int i = 0; i < plan.players; i++)
		if (!ledger->players[i].finished && ledger->players[i].fate != KILLED)
			return false;
	return true;
}

static void wait_until(bool (*condition)(void))
{
	for (int64_t ticks = 0; !condition(); ticks++) {
		ledger->overdue = ticks > PATIENCE_TICKS;
		nap(TICK);
	}
}

/* However slow the machine, a round has this much traffic. */
static void let_play(void)
{
	goal = ledger->tally.operations + STRETCH;
	wait_until(has_reached_goal);
}

void conduct(void)
{
	wait_until(all_are_ready);
	/* The first faults of some rounds meet connections that are still opening. */
	if (plan.theme == ONE_NODE || plan.theme == PARTINGS || one_in(2)) {
		let_play();
		stir(300 * MSEC, false);
	}
	run_theme();
	stir(600 * MSEC, true);
	let_play();
	ledger->closing = true;
	wait_until(all_have_finished);
	ledger->over = true;
}
