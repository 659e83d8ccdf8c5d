// SPDX-License-Identifier: MIT
/* Steps that the cases share. */
#include "verbs.h"

void join_over_verbs(void)
{
	if (access("/sys/class/infiniband/rxe1", F_OK))
		skip("it needs the adapters of ./dev vm --rdma");
	OK(setenv("KCOMM_VERBS_DEVICES", rank % 2 ? "rxe1" : "rxe0", false));
	join_unlinked();
}

void join_and_link(void)
{
	join_over_verbs();
	if (rank < 2)
		exchange(!rank, 8);
	meet_serving();
	settle();
	meet();
}

uint64_t gained(const char *stat)
{
	static struct {
		const char *stat;
		uint64_t value;
	} seen[16];
	uint64_t before;
	size_t i = 0;

	while (seen[i].stat && strcmp(seen[i].stat, stat) != 0)
		LT(++i, COUNT(seen));
	before = seen[i].value;
	seen[i].stat = stat;
	seen[i].value = counted(stat);
	return seen[i].value - before;
}
