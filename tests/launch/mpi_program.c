// SPDX-License-Identifier: MIT
/* Starts kcomm inside an MPI program: on all ranks, then on the even and the odd ones apart. */
#include <mpi.h>

#include "ring.h"

static int allgather(const void *mine, void *all, size_t len, void *comm)
{
	return MPI_Allgather(mine, (int)len, MPI_BYTE, all, (int)len, MPI_BYTE, *(MPI_Comm *)comm);
}

static void use_kcomm(MPI_Comm comm)
{
	struct kcomm_attr attr = { .size = sizeof(attr), .allgather = allgather, .context = &comm };
	struct kcomm_ep *ep;

	MPI_Comm_rank(comm, &attr.rank);
	MPI_Comm_size(comm, &attr.ranks);
	check(kcomm_init(&attr, &ep));
	pass_round(ep);
	MPI_Barrier(comm);
	check(kcomm_finalize(ep));
}

int main(int argc, char **argv)
{
	MPI_Comm half;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	use_kcomm(MPI_COMM_WORLD);
	MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
	use_kcomm(half);
	MPI_Comm_free(&half);
	return MPI_Finalize();
}
