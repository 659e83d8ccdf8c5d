/* SPDX-License-Identifier: MIT */
/* Setting up and taking down, on MPI. */
#include <string.h>

#include "../net.h"

void net_open(struct net sides[2], enum net_mode mode, unsigned uses)
{
	int wanted = net_mode_has_locks(mode) ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
	int provided;

	if (mode == NET_CLONES)
		errx(EXIT_UNSUPPORTED, "MPI has one endpoint for each process");
	MPI_Init_thread(NULL, NULL, wanted, &provided);
	if (provided < wanted)
		errx(EXIT_UNSUPPORTED, "this MPI lacks MPI_THREAD_MULTIPLE");
	MPI_Comm_rank(MPI_COMM_WORLD, &sides[0].rank);
	MPI_Comm_size(MPI_COMM_WORLD, &sides[0].ranks);
	sides[0].peer = !sides[0].rank;
	if (mode != NET_SHARED)
		return;
	if (sides[0].ranks != 1)
		errx(EXIT_FAILURE, "this mode runs both sides in one process: start one rank");
	for (int i = 0; i < 2; i++)
		sides[i] = (struct net){ .rank = i, .ranks = 2, .peer = 0 };
}

void net_close(struct net sides[2], enum net_mode mode)
{
	MPI_Finalize();
}

const char *net_library(void)
{
	static char text[MPI_MAX_LIBRARY_VERSION_STRING];
	int len;

	MPI_Get_library_version(text, &len);
	text[strcspn(text, ",\n")] = '\0';
	return text;
}

void *net_alloc(struct net *net, size_t len)
{
	void *ptr;

	MPI_Alloc_mem((MPI_Aint)len, MPI_INFO_NULL, &ptr);
	return ptr;
}

void net_free(struct net *net, void *ptr)
{
	MPI_Free_mem(ptr);
}

void net_shape_iov(struct net_shape *shape, const struct iovec iov[NET_IOV_PIECES])
{
	MPI_Aint offsets[NET_IOV_PIECES];
	int lens[NET_IOV_PIECES];

	shape->buf = iov[0].iov_base;
	for (int i = 0; i < NET_IOV_PIECES; i++) {
		offsets[i] = (char *)iov[i].iov_base - (char *)shape->buf;
		lens[i] = (int)iov[i].iov_len;
	}
	MPI_Type_create_hindexed(NET_IOV_PIECES, lens, offsets, MPI_BYTE, &shape->type);
	MPI_Type_commit(&shape->type);
}

/* Vectors, the form that the datatype engines handle best. */
void net_shape_tile(struct net_shape *shape, const struct net_tile *tile)
{
	int across = (int)tile->count[0], down = (int)tile->count[1];
	MPI_Datatype row;

	shape->buf = tile->first;
	if (tile->stride[0] == 1) {
		MPI_Type_vector(down, across, (int)tile->stride[1], MPI_DOUBLE, &shape->type);
	} else {
		MPI_Type_vector(across, 1, (int)tile->stride[0], MPI_DOUBLE, &row);
		MPI_Type_create_hvector(down, 1, (MPI_Aint)(tile->stride[1] * sizeof(double)), row,
					&shape->type);
		MPI_Type_free(&row);
	}
	MPI_Type_commit(&shape->type);
}

void net_shape_free(struct net_shape *shape)
{
	MPI_Type_free(&shape->type);
}

void net_window_open(struct net *net, struct net_window *window, void *heap, size_t len)
{
	MPI_Info info;

	/* These promises let the library use the processor's atomics in place of a lock. */
	MPI_Info_create(&info);
	MPI_Info_set(info, "accumulate_ops", "same_op");
	MPI_Info_set(info, "accumulate_ordering", "none");
	MPI_Info_set(info, "acc_single_intrinsic", "true");
	window->base = heap;
	if (heap)
		MPI_Win_create(heap, (MPI_Aint)len, 1, info, MPI_COMM_WORLD, &window->win);
	else
		MPI_Win_allocate((MPI_Aint)len, 1, info, MPI_COMM_WORLD, &window->base,
				 &window->win);
	MPI_Info_free(&info);
	MPI_Win_lock_all(MPI_MODE_NOCHECK, window->win);
}

void net_window_close(struct net *net, struct net_window *window)
{
	MPI_Win_unlock_all(window->win);
	MPI_Win_free(&window->win);
}
