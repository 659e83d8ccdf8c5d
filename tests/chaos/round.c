// SPDX-License-Identifier: MIT
/* Turns the seed into a plan, and gives each rank its part. */
#include "chaos.h"

struct plan plan;
uint64_t dice;

uint64_t roll(uint64_t limit)
{
	return random_below(&dice, limit);
}

bool one_in(uint64_t odds)
{
	return !roll(odds);
}

uint64_t agreed(uint64_t a, uint64_t b)
{
	uint64_t state = plan.seed;

	state = random_next(&state) ^ a;
	state = random_next(&state) ^ b;
	return random_next(&state);
}

size_t size_for(uint64_t id, size_t limit)
{
	uint64_t odds = random_below(&id, 32);
	size_t classes = odds < 20 ? 16 : odds < 30 ? 25 : COUNT(sizes);
	size_t len = sizes[random_below(&id, classes)];

	if (!random_below(&id, 4))
		len = random_below(&id, len + 1);
	return len < limit ? len : limit;
}

static void make_plan(void)
{
	plan.seed = strtoull(getenv("TEST_SEED") ?: "0", NULL, 10);
	dice = agreed(0, 0);
	plan.theme = plan.seed % THEMES;
	plan.players = 4 + (int)roll(PLAYERS_MAX - 3);
	plan.nodes = plan.theme == ONE_NODE ? 1 : 2 + (int)roll(2);
	for (int i = 0; i < plan.players; i++)
		plan.tcp_only |= (unsigned)one_in(8) << i;
	dice = agreed(1, rank);
}

CASE(chaos, .ranks = { PLAYERS_MAX + 1 }, .flags = NET | DEATHS)
{
	make_plan();
	ledger_open();
	lay_network();
	if (rank == CONDUCTOR)
		conduct();
	else if (rank < plan.players)
		play();
	meet(); /* the switch has to outlast every endpoint */
	if (rank == CONDUCTOR)
		audit();
	ledger_close();
}
