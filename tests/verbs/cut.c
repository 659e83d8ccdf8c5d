// SPDX-License-Identifier: MIT
/* A wire between two adapters that stops carrying anything. Only root can arrange that. */
#include <stdio.h>

#include "verbs.h"

/* While the rule stands, this rank's end drops in silence all that comes from the other. */
static void black_hole(const char *verb)
{
	char command[80];

	snprintf(command, sizeof(command), "/sbin/ip rule %s priority 5 iif roce%d blackhole", verb,
		 rank);
	OK(system(command)); /* NOLINT(cert-env33-c) */
}

/* Rank 0 is sending, and rank 1 only waits. */
CASE(fails_both_sides, .flags = NO_JOIN | DEATHS, .env = { SHORT_TIMEOUT })
{
	struct kcomm_req req;
	int error;

	if (geteuid())
		skip("only root can cut the link");
	join_and_link();
	black_hole("add");
	meet();
	if (rank)
		OK(kcomm_irecv(ep, 0, 0, NULL, 0, &req));
	else
		isend_pattern(1, 0, BIG, &req);
	error = kcomm_wait(ep, &req, 12 * SEC); /* the default timeout would take longer */
	meet();
	black_hole("delete");
	FAILS(error, -ECONNRESET, "KCOMM_LINK_TIMEOUT");
}
