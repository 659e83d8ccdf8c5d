/* SPDX-License-Identifier: MIT */
/* Collectives of two ranks, for libraries that have only messages. */
#ifndef BENCH_BACKEND_PAIRWISE_H
#define BENCH_BACKEND_PAIRWISE_H

#include "../data.h"

/* From here up, halving the additions is worth a second exchange. */
#define SPLIT_SUM_COUNT 2048

kc_inline void exchange(struct net *net, const void *out, size_t out_len, void *in, size_t in_len)
{
	net_req reqs[2];

	net_isend(net, TAG_DATA, out, out_len, &reqs[0]);
	net_irecv(net, TAG_DATA, in, in_len, &reqs[1]);
	net_waitall(net, reqs, 2);
}

kc_inline void net_barrier(struct net *net)
{
	char nothing = 0;

	exchange(net, &nothing, 0, &nothing, 0);
}

kc_inline void net_broadcast(struct net *net, void *buf, size_t len)
{
	if (net->rank == 0)
		net_send(net, TAG_CONTROL, buf, len);
	else
		net_recv(net, TAG_CONTROL, buf, len);
}

kc_inline void net_sum(struct net *net, const double *in, double *out, size_t count)
{
	const size_t start[2] = { 0, count / 2 }, part[2] = { count / 2, count - count / 2 };
	size_t mine = start[net->rank], mine_len = part[net->rank] * sizeof(double);
	size_t theirs = start[!net->rank], theirs_len = part[!net->rank] * sizeof(double);

	if (count < SPLIT_SUM_COUNT) {
		exchange(net, in, count * sizeof(double), out, count * sizeof(double));
		data_add(out, in, count);
		return;
	}
	exchange(net, in + theirs, theirs_len, out + mine, mine_len);
	data_add(out + mine, in + mine, part[net->rank]);
	exchange(net, out + mine, mine_len, out + theirs, theirs_len);
}

#endif
