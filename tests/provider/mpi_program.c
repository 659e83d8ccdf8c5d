// SPDX-License-Identifier: MIT
/* An ordinary MPI program, which checks what each kind of call delivers. It needs two ranks or more. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define MAX_LEN ((4 << 20) + 3)
#define FLOOD 2000

static const int sizes[] = { 0, 1, 8, 17, 1000, 4096, 4097, 16384, 16385, 100000, MAX_LEN };
static unsigned char out[MAX_LEN], in[MAX_LEN];
static int rank, ranks, next, prev;

static void check(int holds, const char *text, int line)
{
	if (holds)
		return;
	fprintf(stderr, "rank %d, line %d: not true: %s\n", rank, line, text);
	MPI_Abort(WORLD, 1);
}

static unsigned char byte_at(int at, int seed)
{
	return at * 7 + at / 251 + seed;
}

static void *fill(int len, int seed)
{
	for (int i = 0; i < len; i++)
		out[i] = byte_at(i, seed);
	return out;
}

static int has_pattern(int len, int seed)
{
	for (int i = 0; i < len; i++)
		if (in[i] != byte_at(i, seed))
			return 0;
	return 1;
}

static int is_from(const MPI_Status *status, int source, int tag, int len)
{
	int count;

	MPI_Get_count(status, MPI_BYTE, &count);
	return status->MPI_SOURCE == source && status->MPI_TAG == tag && count == len;
}

/* Returns the bytes that all ranks have sent. */
static long ring(void)
{
	MPI_Status status;
	long bytes = 0;

	for (int i = 0; i < COUNT(sizes); i++) {
		MPI_Sendrecv(fill(sizes[i], rank + i), sizes[i], MPI_BYTE, next, i, in, MAX_LEN,
			     MPI_BYTE, i % 2 ? MPI_ANY_SOURCE : prev, i, WORLD, &status);
		CHECK(is_from(&status, prev, i, sizes[i]) && has_pattern(sizes[i], prev + i));
		bytes += (long)sizes[i] * ranks;
	}
	return bytes;
}

static void unexpected_messages_keep_their_order(void)
{
	static MPI_Request sends[FLOOD];
	static int values[FLOOD];
	int value;

	for (int i = 0; i < FLOOD; i++) {
		values[i] = i;
		MPI_Isend(&values[i], 1, MPI_INT, next, i % 3, WORLD, &sends[i]);
	}
	MPI_Barrier(WORLD);
	for (int i = 0; i < FLOOD; i++) {
		MPI_Recv(&value, 1, MPI_INT, prev, MPI_ANY_TAG, WORLD, IGNORE);
		CHECK(value == i);
	}
	for (int i = 0; i < FLOOD; i++)
		MPI_Wait(&sends[i], IGNORE);
}

static void synchronous_sends_wait(void)
{
	MPI_Request send;
	int done;

	MPI_Issend(fill(8, rank), 8, MPI_BYTE, next, 0, WORLD, &send);
	MPI_Barrier(WORLD);
	MPI_Test(&send, &done, IGNORE);
	CHECK(!done);
	MPI_Barrier(WORLD);
	MPI_Recv(in, 8, MPI_BYTE, prev, 0, WORLD, IGNORE);
	MPI_Wait(&send, IGNORE);
	CHECK(has_pattern(8, prev));
}

static void probes_find_and_claim(int len)
{
	MPI_Message message;
	MPI_Request send;
	MPI_Status status;
	int found;

	MPI_Isend(fill(len, rank), len, MPI_BYTE, next, 5, WORLD, &send);
	MPI_Probe(MPI_ANY_SOURCE, 5, WORLD, &status);
	CHECK(is_from(&status, prev, 5, len));
	MPI_Mprobe(prev, MPI_ANY_TAG, WORLD, &message, &status);
	MPI_Iprobe(prev, 5, WORLD, &found, IGNORE);
	CHECK(!found);
	MPI_Mrecv(in, len, MPI_BYTE, &message, &status);
	CHECK(is_from(&status, prev, 5, len) && has_pattern(len, prev));
	MPI_Wait(&send, IGNORE);
	MPI_Barrier(WORLD);
}

static void receives_are_cancelled_and_truncated(void)
{
	MPI_Request request;
	MPI_Status status;
	int cancelled, class;

	MPI_Irecv(in, 8, MPI_BYTE, MPI_ANY_SOURCE, 9, WORLD, &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	MPI_Test_cancelled(&status, &cancelled);
	CHECK(cancelled);

	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Isend(fill(100, rank), 100, MPI_BYTE, next, 10, WORLD, &request);
	MPI_Error_class(MPI_Recv(in, 50, MPI_BYTE, prev, 10, WORLD, IGNORE), &class);
	MPI_Wait(&request, IGNORE);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
	CHECK(class == MPI_ERR_TRUNCATE);
}

static void strided_types_arrive(void)
{
	static int grid[3000][2], column[3000];
	MPI_Datatype type;

	for (int i = 0; i < COUNT(grid); i++)
		grid[i][0] = i + rank;
	MPI_Type_vector(COUNT(grid), 1, 2, MPI_INT, &type);
	MPI_Type_commit(&type);
	MPI_Sendrecv(grid, 1, type, next, 0, column, COUNT(column), MPI_INT, prev, 0, WORLD,
		     IGNORE);
	MPI_Type_free(&type);
	for (int i = 0; i < COUNT(column); i++)
		CHECK(column[i] == i + prev);
}

static void collectives_agree(void)
{
	static long values[50000];
	MPI_Comm half;
	int count = 1;

	for (int i = 0; i < COUNT(values); i++)
		values[i] = i + rank;
	MPI_Allreduce(MPI_IN_PLACE, values, COUNT(values), MPI_LONG, MPI_SUM, WORLD);
	for (int i = 0; i < COUNT(values); i++)
		CHECK(values[i] == (long)i * ranks + ranks * (ranks - 1) / 2);
	MPI_Comm_split(WORLD, rank % 2, rank, &half);
	MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, half);
	MPI_Comm_free(&half);
	CHECK(count == (ranks + 1 - rank % 2) / 2);
}

static void windows_take_puts_gets_and_atomics(void)
{
	static long memory[20000];
	long one = 1, old, *data = &memory[1];
	int len = (int)sizeof(memory) - (int)sizeof(long);
	MPI_Win window;

	MPI_Win_create(memory, sizeof(memory), sizeof(long), MPI_INFO_NULL, WORLD, &window);
	MPI_Win_fence(0, window);
	MPI_Put(fill(len, rank), len, MPI_BYTE, next, 1, len, MPI_BYTE, window);
	MPI_Win_fence(0, window);
	memcpy(in, data, len);
	CHECK(has_pattern(len, prev));
	MPI_Get(in, len, MPI_BYTE, next, 1, len, MPI_BYTE, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	CHECK(has_pattern(len, rank));

	MPI_Win_lock_all(0, window);
	for (int i = 0; i < 10; i++) {
		MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, 0, MPI_SUM, window);
		MPI_Win_flush(0, window);
		CHECK(old >= i && old < 10 * ranks);
	}
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
	CHECK(memory[0] == (rank ? 0 : 10 * ranks));
}

int main(int argc, char **argv)
{
	long bytes;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	next = (rank + 1) % ranks;
	prev = (rank + ranks - 1) % ranks;
	bytes = ring();
	MPI_Barrier(WORLD);
	unexpected_messages_keep_their_order();
	synchronous_sends_wait();
	probes_find_and_claim(8);
	probes_find_and_claim(100000);
	receives_are_cancelled_and_truncated();
	strided_types_arrive();
	collectives_agree();
	windows_take_puts_gets_and_atomics();
	MPI_Finalize();
	if (rank == 0)
		printf("passed, after a ring of %ld bytes\n", bytes);
	return 0;
}
