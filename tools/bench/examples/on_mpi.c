// SPDX-License-Identifier: MIT
/* The calls that the stencil makes, each as its MPI call. MPI's own errors end the job. */
#include <err.h>
#include <kcomm.h>
#include <mpi.h>
#include <stdlib.h>

#define WAITS_MAX 8

static MPI_Request *handle_of(struct kcomm_req *req)
{
	return (MPI_Request *)req->opaque;
}

static int rank_of(int peer)
{
	return peer == KCOMM_NO_PEER ? MPI_PROC_NULL : peer;
}

int kcomm_init(const struct kcomm_attr *attr, struct kcomm_ep **ep)
{
	*ep = NULL;
	return MPI_Init(NULL, NULL);
}

int kcomm_finalize(struct kcomm_ep *ep)
{
	return MPI_Finalize();
}

const char *kcomm_last_error(void)
{
	return "MPI failed";
}

int kcomm_rank(const struct kcomm_ep *ep)
{
	int rank;

	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	return rank;
}

int kcomm_size(const struct kcomm_ep *ep)
{
	int size;

	MPI_Comm_size(MPI_COMM_WORLD, &size);
	return size;
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the caller pairs posts with waits */
int kcomm_isend(struct kcomm_ep *ep, int peer, uint64_t tag, const void *buf, size_t len,
		struct kcomm_req *req)
{
	return MPI_Isend(buf, (int)len, MPI_BYTE, rank_of(peer), (int)tag, MPI_COMM_WORLD,
			 handle_of(req));
}

int kcomm_irecv(struct kcomm_ep *ep, int peer, uint64_t tag, void *buf, size_t len,
		struct kcomm_req *req)
{
	return MPI_Irecv(buf, (int)len, MPI_BYTE, rank_of(peer), (int)tag, MPI_COMM_WORLD,
			 handle_of(req));
}

int kcomm_waitall(struct kcomm_ep *ep, struct kcomm_req *reqs, size_t count, int64_t timeout_ns)
{
	/* MPICH's MPI_STATUSES_IGNORE is the address 1, which GCC takes for an array too short. */
	MPI_Status *volatile ignore = MPI_STATUSES_IGNORE;
	MPI_Request handles[WAITS_MAX];

	if (count > WAITS_MAX)
		errx(EXIT_FAILURE, "a wait for over %d requests is not mapped to MPI", WAITS_MAX);
	for (size_t i = 0; i < count; i++)
		handles[i] = *handle_of(&reqs[i]);
	return MPI_Waitall((int)count, handles, ignore);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

struct kcomm_group *kcomm_world(struct kcomm_ep *ep)
{
	return NULL;
}

int kcomm_barrier(struct kcomm_group *group)
{
	return MPI_Barrier(MPI_COMM_WORLD);
}

int kcomm_allreduce(struct kcomm_group *group, const void *in, void *out, size_t count,
		    enum kcomm_type type, enum kcomm_reduction reduction)
{
	if ((type != KCOMM_U64 && type != KCOMM_F64) ||
	    (reduction != KCOMM_SUM && reduction != KCOMM_MAX))
		errx(EXIT_FAILURE, "that reduction is not mapped to MPI");
	return MPI_Allreduce(in == out ? MPI_IN_PLACE : in, out, (int)count,
			     type == KCOMM_U64 ? MPI_UINT64_T : MPI_DOUBLE,
			     reduction == KCOMM_SUM ? MPI_SUM : MPI_MAX, MPI_COMM_WORLD);
}
