// SPDX-License-Identifier: MIT
/* Iovecs and tiles, on either side and differently on each. */
#include "job.h"

static void pass(enum shape from, enum shape to, size_t len, size_t room, uint64_t *random)
{
	struct kcomm_req send, recv;
	struct layout out, in;

	layout_make(&out, from, len, random);
	layout_make(&in, to, room, random);
	layout_fill(&out, len);
	OK(kcomm_post(ep, layout_use(&out, OP(SEND, .peer = next)), &send));
	if (random_below(random, 2))
		PROGRESS_UNTIL(waiting(prev, 0));
	OK(kcomm_post(ep, layout_use(&in, OP(RECV, .peer = prev)), &recv));
	EQ(kcomm_wait(ep, &recv, FOREVER), len > room ? -EMSGSIZE : 0);
	EQ(recv.status.len, len);
	WAIT(&send);
	layout_check(&in, len < room ? len : room, len);
	layout_free(&out);
	layout_free(&in);
}

CASE(every_pair_of_shapes, .ranks = { 2, 1 }, .variants = PATHS | STREAMING)
{
	static const size_t lens[] = { 0, 1, 12, 16, 360, 4096, 5040, 60480, 604800 };
	uint64_t random = rank;

	for (int pair = 0; pair < SHAPES * SHAPES; pair++) {
		for (size_t i = 0; i < COUNT(lens); i++) {
			pass(pair / SHAPES, pair % SHAPES, lens[i], lens[i], &random);
			pass(pair / SHAPES, pair % SHAPES, lens[i], lens[i] / 2, &random);
			pass(pair / SHAPES, pair % SHAPES, lens[i], lens[i] + 24, &random);
		}
	}
}

/* The first index varies fastest, so swapping the strides transposes. One op, many posts. */
CASE(transpose, .flags = VM)
{
	enum { ROWS = 70, COLUMNS = 90 };
	static double matrix[ROWS][COLUMNS], transposed[COLUMNS][ROWS];
	const struct kcomm_tile columns = {
		.size = 8,
		.dims = 2,
		.count = { ROWS, COLUMNS },
		.stride = { sizeof(matrix[0]), 8 },
	};
	const struct kcomm_op *send = OP(SEND, .peer = next, .buf = matrix, .tile = &columns);
	struct kcomm_req req;

	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < ROWS * COLUMNS; i++)
			matrix[i / COLUMNS][i % COLUMNS] = i + round;
		OK(kcomm_post(ep, send, &req));
		OK(kcomm_recv(ep, prev, 0, transposed, sizeof(transposed), NULL));
		WAIT(&req);
		for (int i = 0; i < ROWS * COLUMNS; i++)
			EQ(transposed[i % COLUMNS][i / COLUMNS], i + round);
	}
}

/* More entries than one system call takes, from a sender that stays out of the library. */
CASE(long_iovec, .variants = PLAIN | ALLOC)
{
	const size_t count = 5000, each = 100;
	struct iovec *iov = buffer(count * sizeof(*iov));
	uint8_t *buf = buffer(count * each);
	struct kcomm_req req;

	for (size_t i = 0; i < count; i++)
		iov[i] = (struct iovec){ buf + i * each, each };
	if (rank == 0) {
		OK(kcomm_isend(ep, 1, 0, fill(buf, count * each, 1), count * each, &req));
		nap(20 * MSEC);
		WAIT(&req);
		expect_pattern(1, 1, count * each);
	} else {
		OK(perform(OP(RECV, .peer = 0, .iov = iov, .len = count)));
		OK(perform(OP(SEND, .peer = 0, .tag = 1, .iov = iov, .len = count)));
	}
}

/* Posts from a copy of the op and the layout, which is wiped at once. */
static void post_and_wipe(struct kcomm_op *op, const struct layout *layout, struct kcomm_req *req)
{
	struct layout copy = *layout;

	OK(kcomm_post(ep, layout_use(&copy, op), req));
	explicit_bzero(&copy, sizeof(copy));
	explicit_bzero(op, sizeof(*op));
}

CASE(descriptions_are_copied)
{
	struct layout layouts[200];
	struct kcomm_req reqs[COUNT(layouts)];
	uint64_t random = rank;

	/* The sends wait in line, and the receives for their messages. */
	for (size_t i = 0; i < COUNT(layouts); i++) {
		layout_make(&layouts[i], i % SHAPES, i % 2 ? 3600 : 72000, &random);
		if (rank == 0)
			layout_fill(&layouts[i], i);
		post_and_wipe(rank ? OP(RECV, .peer = 0) : OP(SEND, .peer = 1), &layouts[i],
			      &reqs[i]);
	}
	meet();
	WAITALL(reqs, COUNT(reqs));
	for (size_t i = 0; i < COUNT(layouts); i++) {
		layout_check(&layouts[i], layouts[i].len, i);
		layout_free(&layouts[i]);
	}
}
