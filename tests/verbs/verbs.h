/* SPDX-License-Identifier: MIT */
/* What the cases of the verbs transport share. They need the guest of ./dev vm --rdma. */
#ifndef VERBS_H
#define VERBS_H

#include <infiniband/verbs.h>

#include "../job/job.h"

#define SHORT_TIMEOUT "KCOMM_LINK_TIMEOUT=2s"
#define BIG (256 * KIB + 3) /* goes by RDMA, and the cache has room for several */

/* Joins over verbs alone, unless the case says otherwise, with the ranks on two adapters. */
void join_over_verbs(void);
/* The same, and then ranks 0 and 1 have a link on which nothing is in flight. */
void join_and_link(void);
/* What a counter has gained since it was last asked about here. */
uint64_t gained(const char *stat);

/* From now on the adapter has these limits, and a request that breaks one fails the case. */
struct limits {
	int send_depth;
	int receive_depth;
	int completions;
	uint32_t inline_len;
	uint32_t message_len;
};

void limit_adapter(const struct limits *limits);
/* The queue pair that the library last posted to, once limit_adapter() has been called. */
extern struct ibv_qp *last_qp;

#endif
