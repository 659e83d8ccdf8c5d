// SPDX-License-Identifier: MIT
/* A user's first program, valid as C99 and as C++: each rank passes its number round a ring. */
#include <kcomm.h>
#include <stdio.h>

static int pass_round(struct kcomm_ep *ep)
{
	int rank = kcomm_rank(ep), size = kcomm_size(ep), got = -1;
	int err = kcomm_send(ep, (rank + 1) % size, 0, &rank, sizeof(rank));

	if (!err)
		err = kcomm_recv(ep, KCOMM_ANY_PEER, KCOMM_ANY_TAG, &got, sizeof(got), NULL);
	if (!err)
		printf("%d got %d\n", rank, got);
	return err;
}

int main(void)
{
	struct kcomm_ep *ep;

	if (kcomm_init(NULL, &ep) || pass_round(ep) || kcomm_finalize(ep)) {
		fprintf(stderr, "%s\n", kcomm_last_error());
		return 1;
	}
	return 0;
}
