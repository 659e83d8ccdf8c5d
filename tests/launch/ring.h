/* SPDX-License-Identifier: MIT */
/* Proof that an endpoint's ranks have found each other, for the programs that launchers start. */
#ifndef KC_TESTS_LAUNCH_RING_H
#define KC_TESTS_LAUNCH_RING_H

#include <err.h>
#include <kcomm.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", kcomm_last_error());
}

/* Each rank sends its number to the next, and prints what it got. */
static inline void pass_round(struct kcomm_ep *ep)
{
	int rank = kcomm_rank(ep), size = kcomm_size(ep), got;

	check(kcomm_send(ep, (rank + 1) % size, 0, &rank, sizeof(rank)));
	check(kcomm_recv(ep, (rank + size - 1) % size, 0, &got, sizeof(got), NULL));
	printf("%d/%d got %d\n", rank, size, got);
	fflush(stdout);
}

#endif
