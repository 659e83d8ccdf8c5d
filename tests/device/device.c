// SPDX-License-Identifier: MIT
/* Operations on a device's buffers, and after its events. Any kind of device runs these. */
#include <pthread.h>

#include "rig.h"

/* Past the 2 MiB through which a device's bytes slide, too. */
static const size_t lengths[] = {
	0, 1, 8, 4096, 4097, 16 * KIB, 16 * KIB + 1, 600000, 2 * MIB + 512, 5 * MIB + 600
};

/* The same on all ranks: whether each side is on the device, and its shape. */
struct pairing {
	bool from_device, to_device;
	enum shape from, to;
};

static struct pairing pairing(unsigned index)
{
	return (struct pairing){ index % 3 != 1, index % 3 != 2,
				 index / 3 % 2 ? SHAPE_TILE : SHAPE_PLAIN,
				 index / 6 % 2 ? SHAPE_TILE : SHAPE_PLAIN };
}

#define PAIRINGS 12

/* Every rank sends to the next. The receive has room for so many bytes. */
static void pass_on(struct pairing how, size_t len, size_t room, bool late, uint64_t *random)
{
	struct placed out, in;
	struct kcomm_req sent, got;

	place(&out, how.from_device, how.from, len, 1 + len + rank, random);
	place(&in, how.to_device, how.to, room, 0, random);
	OK(kcomm_post(ep, use(&out, OP(SEND, .peer = next, .tag = len)), &sent));
	if (late)
		complete(OP(PROBE, .peer = prev, .tag = len));
	OK(kcomm_post(ep, use(&in, OP(RECV, .peer = prev, .tag = len)), &got));
	EQ(kcomm_wait(ep, &got, FOREVER), room < len ? -EMSGSIZE : 0);
	EQ(got.status.len, len);
	expect(&in, room < len ? room : len, 1 + len + prev);
	WAIT(&sent);
	expect(&out, len, 1 + len + rank);
}

CASE(messages_and_tiles, .ranks = { 2, 1 }, .variants = PLAIN | ALLOC)
{
	uint64_t random = 1 + rank;

	open_device();
	for (size_t i = 0; i < COUNT(lengths); i++)
		for (unsigned p = i % 2; p < PAIRINGS;
		     p += lengths[i] < MIB || scaled(0, 1) ? 1 : 5)
			pass_on(pairing(p), lengths[i], lengths[i], (i + p) % 2, &random);
	GE(counted("device_staged_bytes"), 5 * MIB);
	EQ(counted("device_shared_bytes") > 0, rig->shares && (ranks == 1 || over_shared_memory()));
}

CASE(receives_of_other_lengths, .flags = VM | THREADS, .variants = PLAIN | BACKGROUND)
{
	const size_t pairs[][2] = { { 100, 60 },    { 60, 100000 },	      { 100000, 0 },
				    { 100000, 60 }, { 3 * MIB, 2 * MIB + 8 }, { 100000, 3 * MIB } };
	uint64_t random = 1 + rank;

	open_device();
	for (size_t i = 0; i < COUNT(pairs); i++)
		for (unsigned p = 0; p < 3; p++)
			pass_on(pairing(p), pairs[i][0], pairs[i][1], i % 2, &random);
}

/* A message from the host must not overtake one that the device has yet to give. */
/* CUDA keeps 64 of them open, and takes the next through the host. */
CASE(many_live_allocations, .flags = SHM_ONLY)
{
	const size_t len = 20 * KIB;
	struct placed bufs[65];
	uint64_t random = 1;

	open_device();
	for (size_t i = 0; i < COUNT(bufs); i++) {
		struct kcomm_op op = { .opcode = rank ? KCOMM_OP_RECV : KCOMM_OP_SEND,
				       .peer = !rank };

		place(&bufs[i], true, SHAPE_PLAIN, len, rank ? 0 : 1 + i, &random);
		complete(use(&bufs[i], &op));
	}
	for (size_t i = 0; i < COUNT(bufs); i++)
		expect(&bufs[i], len, 1 + i);
	if (rank && rig->shares)
		EQ(counted("device_shared_bytes"), (rig == &cuda_rig ? 64 : 65) * len);
}

CASE(order_is_kept)
{
	enum { MESSAGES = 60 };
	static struct placed buffers[MESSAGES];
	struct kcomm_req reqs[MESSAGES];
	uint64_t random = 1 + rank, same = 7;

	open_device();
	for (size_t i = 0; i < MESSAGES; i++)
		place(&buffers[i], random_below(&random, 2), SHAPE_PLAIN,
		      lengths[1 + random_below(&same, 7)], rank ? 0 : 1 + i, &random);
	for (size_t i = 0; i < MESSAGES; i++)
		OK(kcomm_post(ep,
			      use(&buffers[i], rank ? OP(RECV, .peer = 0) : OP(SEND, .peer = 1)),
			      &reqs[i]));
	WAITALL(reqs, MESSAGES);
	for (size_t i = 0; i < MESSAGES; i++)
		expect(&buffers[i], buffers[i].layout.len, 1 + i);
}

static struct placed landing;
static struct kcomm_req landed;

static void on_message(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	check_pattern(am->header, am->header_len, 3);
	if (am->payload)
		check_pattern(am->payload, am->len, 5);
	else
		OK(kcomm_post(at, use(&landing, OP(RECV, .message = am->message)), &landed));
	board[0]++;
}

CASE(active_messages)
{
	uint64_t random = 1, header[3];

	open_device();
	place(&landing, true, SHAPE_TILE, 3 * MIB, rank ? 0 : 5, &random);
	if (rank) {
		OK(kcomm_am_register(ep, 9, on_message, NULL));
		PROGRESS_UNTIL(board[0] == 2);
		WAIT(&landed);
	} else {
		struct kcomm_op op = *OP(AM, .peer = 1, .am_id = 9, .header_len = sizeof(header),
					 .header = fill(header, sizeof(header), 3));
		struct kcomm_op small = op;
		struct placed few;

		place(&few, true, SHAPE_PLAIN, 1000, 5, &random);
		complete(use(&few, &small));
		complete(use(&landing, &op));
		expect(&few, 1000, 5);
	}
	expect(&landing, 3 * MIB, 5);
}

CASE(puts_and_gets, .flags = VM, .variants = PLAIN | ALLOC)
{
	struct region region = share_region(1, 3 * MIB, READ_WRITE);
	uint64_t random = 1;

	open_device();
	for (size_t i = 0; !rank && i < COUNT(lengths) - 1; i++) {
		struct placed out, in;
		struct kcomm_req put;

		place(&out, true, i % 2 ? SHAPE_TILE : SHAPE_PLAIN, lengths[i], 1 + i, &random);
		place(&in, true, i % 3 ? SHAPE_PLAIN : SHAPE_TILE, lengths[i], 0, &random);
		OK(kcomm_post(
			ep,
			use(&out, OP(PUT, .key = &region.key, .offset = 3, .flags = KCOMM_NOTIFY)),
			&put));
		complete(use(&in, OP(GET, .key = &region.key, .offset = 3, .flags = KCOMM_FENCE)));
		WAIT(&put);
		expect(&in, lengths[i], 1 + i);
		expect(&out, lengths[i], 1 + i);
	}
	for (size_t i = 0; rank && i < COUNT(lengths) - 1; i++)
		CHECK(complete(OP(RECV, .peer = 0)).flags & KCOMM_NOTIFY);
}

CASE(direct_access_needs_no_target, .flags = SHM_ONLY, .variants = ALLOC)
{
	struct region region = share_region(1, 3 * MIB, READ_WRITE);
	uint64_t random = 1;
	struct placed out;

	open_device();
	if (!rank)
		EQ(kcomm_key_direct(ep, &region.key, FOREVER), 1);
	meet_serving();
	if (rank) {
		await(0);
		check_pattern(region.memory, 3 * MIB, 4);
		return;
	}
	place(&out, true, SHAPE_PLAIN, 3 * MIB, 4, &random);
	complete(use(&out, OP(PUT, .key = &region.key)));
	nudge(1);
	expect(&out, 3 * MIB, 4);
}

/* ---- After an event ---- */

CASE(an_op_starts_after_its_event, .flags = VM)
{
	uint64_t words[3] = { 0 }, random = 1;
	struct kcomm_req reqs[4];
	struct kcomm_after after;
	struct placed large;

	open_device();
	after = (struct kcomm_after){ device, rig->hold() };
	place(&large, true, SHAPE_PLAIN, LARGE, rank ? 0 : 6, &random);
	if (rank) {
		EQ(recv_word(0, 1), 9);
		OK(kcomm_post(ep, use(&large, OP(RECV, .peer = 0, .tag = 2, .after = after)),
			      reqs));
		nudge(0);
		for (uint64_t i = 0; i < 3; i++)
			EQ(recv_word(0, 1), 10 + i);
		complete(OP(PROBE, .peer = 0, .tag = 2));
		settle();
		CHECK(!kcomm_done(reqs));
		rig->fire(after.event);
		WAIT(reqs);
	} else {
		for (size_t i = 0; i < 3; i++)
			POST(&reqs[i], SEND, .peer = 1, .tag = 1, .buf = &words[i], .len = 8,
			     .after = after);
		OK(kcomm_post(ep, use(&large, OP(SEND, .peer = 1, .tag = 2, .after = after)),
			      &reqs[3]));
		send_word(1, 1, 9);
		serve(1);
		FAILS(kcomm_device_close(device), -EBUSY, "pending");
		for (size_t i = 0; i < 3; i++)
			words[i] = 10 + i;
		rig->fire(after.event);
		WAITALL(reqs, 4);
	}
	expect(&large, LARGE, 6);
	OK(kcomm_device_close(device));
}

static void *fire_late(void *event)
{
	nap(SEC / 2);
	rig->fire(event);
	return NULL;
}

CASE(waiting_for_an_event_sleeps, .ranks = { 1 })
{
	struct kcomm_after after;
	struct kcomm_req req;
	pthread_t thread;
	int64_t start = now();

	open_device();
	after = (struct kcomm_after){ device, rig->hold() };
	POST(&req, SEND, .peer = 0, .after = after);
	while (!counted("sleeps"))
		EQ(kcomm_wait(ep, &req, 10 * MSEC), -ETIMEDOUT);
	OK(pthread_create(&thread, NULL, fire_late, after.event));
	WAIT(&req);
	OK(pthread_join(thread, NULL));
	LT(counted("sleeps"), 300 + (now() - start) / (2 * MSEC));
	complete(OP(RECV, .peer = 0));
}

CASE(an_event_that_never_comes, .ranks = { 1 }, .attr.linger_ns = 50 * MSEC)
{
	struct kcomm_req reqs[4];
	struct kcomm_after after;

	open_device();
	after = (struct kcomm_after){ device, rig->hold() };
	POST(&reqs[0], SEND, .peer = 0, .after = after);
	POST(&reqs[1], SEND, .peer = 0, .after = after);
	POST(&reqs[2], RECV, .peer = 0, .after = after);
	OK(kcomm_coll_post(kcomm_world(ep), &(struct kcomm_coll){ KCOMM_BARRIER, .after = after },
			   &reqs[3]));
	EQ(kcomm_waitall(ep, reqs, 4, 10 * MSEC), -ETIMEDOUT);
	OK(kcomm_cancel(ep, &reqs[0]));
	EQ(kcomm_wait(ep, &reqs[0], 0), -ECANCELED);
	EQ(leave(), -ETIMEDOUT);
	for (size_t i = 1; i < 4; i++)
		EQ(reqs[i].status.error, -ECANCELED);
	rig->fire(after.event);
}

/* ---- Collectives ---- */

#define GAP 5

/* Blocks of different lengths, backwards and with gaps. Returns the elements that they span. */
static size_t scramble(size_t *counts, size_t *offsets, size_t count, bool pairwise)
{
	size_t end = 0;

	for (int i = ranks; i--;) {
		counts[i] = count + i + (pairwise ? rank : 0);
		offsets[i] = end + GAP;
		end = offsets[i] + counts[i];
	}
	return end;
}

/* The same collective on the host says what each byte must be. Odd ranks then use the host again. */
static void compare(struct kcomm_coll coll, size_t len, bool in_place, bool all_on_device)
{
	uint8_t *want = fill(memory_get(2 * len), 2 * len, 1 + rank), *got = memory_get(2 * len);
	void *buf = rig->upload(want, 2 * len);

	coll.in = memcpy(got, want, 2 * len);
	coll.out = in_place ? got : got + len;
	OK(kcomm_coll_run(kcomm_world(ep), &coll));
	if (all_on_device || !(rank % 2)) {
		coll.device = device;
		coll.in = coll.out = buf;
		coll.out_offset = in_place ? 0 : len;
	} else {
		coll.in = want;
		coll.out = in_place ? want : want + len;
	}
	OK(kcomm_coll_run(kcomm_world(ep), &coll));
	if (coll.device)
		rig->download(buf, want, 2 * len);
	check_same(want, got, 2 * len);
	if (!coll.device)
		rig->download(buf, want, 2 * len);
	memory_put(want);
	memory_put(got);
}

CASE(collectives, .ranks = { 3, 1, 2 })
{
	const size_t sizes_tried[] = { 0, 1, 40001 };
	size_t counts[MAX_RANKS], offsets[MAX_RANKS];

	open_device();
	for (unsigned i = 0; i < 4 * COUNT(sizes_tried); i++) {
		for (int kind = KCOMM_BARRIER; kind <= KCOMM_ALLTOALL; kind++) {
			struct kcomm_coll coll = { kind, .root = (int)i % ranks,
						   .count = sizes_tried[i / 4], .type = KCOMM_U32 };
			size_t len =
				4 * scramble(counts, offsets, coll.count, kind == KCOMM_ALLTOALL);
			struct kcomm_blocks blocks = { counts, offsets };

			compare(coll, len, i % 2, i / 2 % 2);
			if (kind < KCOMM_GATHER)
				continue;
			if (kind == KCOMM_SCATTER || kind == KCOMM_ALLTOALL)
				coll.in_blocks = blocks;
			if (kind != KCOMM_SCATTER)
				coll.out_blocks = blocks;
			coll.count = counts[rank];
			compare(coll, len, i % 2, i / 2 % 2);
		}
	}
}

CASE(allreduce_of_a_column_after_an_event, .flags = VM, .ranks = { 3 })
{
	enum { ROWS = 500, COLUMNS = 7 };
	struct kcomm_tile column = { sizeof(double), 1, { ROWS }, { COLUMNS * sizeof(double) } };
	struct kcomm_coll coll = { KCOMM_ALLREDUCE,    .count = ROWS,	 .type = KCOMM_F64,
				   .in_offset = 16,    .out_offset = 16, .in_tile = &column,
				   .out_tile = &column };
	static double matrix[ROWS][COLUMNS];
	struct kcomm_req reqs[2];

	for (int i = 0; i < ROWS * COLUMNS; i++)
		matrix[i / COLUMNS][i % COLUMNS] = i * (rank + 1);
	open_device();
	coll.device = device;
	coll.in = coll.out = rig->upload(matrix, sizeof(matrix));
	coll.after = (struct kcomm_after){ device, rig->hold() };
	OK(kcomm_coll_post(kcomm_world(ep), &coll, &reqs[0]));
	OK(kcomm_coll_post(kcomm_world(ep), &(struct kcomm_coll){ .kind = KCOMM_BARRIER },
			   &reqs[1]));
	settle();
	CHECK(!kcomm_done(&reqs[0]) && !kcomm_done(&reqs[1]));
	rig->fire(coll.after.event);
	WAIT(&reqs[1]);
	CHECK(kcomm_done(&reqs[0]));
	WAIT(&reqs[0]);
	rig->download(coll.out, matrix, sizeof(matrix));
	for (int i = 0; i < ROWS * COLUMNS; i++)
		CHECK(matrix[i / COLUMNS][i % COLUMNS] == i * (i % COLUMNS == 2 ? 6 : rank + 1));
}

/* ---- Mistakes ---- */

CASE(bad_arguments, .ranks = { 1 })
{
	struct kcomm_tile backwards = { 8, 1, { 4 }, { -16 } };
	struct kcomm_coll coll = { KCOMM_ALLREDUCE, .count = 3, .in_tile = &backwards };
	struct kcomm_device_ops ops = mock_ops;
	struct kcomm_device *other;
	struct kcomm_after after;
	uint8_t bytes[64] = { 0 };
	void *buf;

	open_device();
	buf = rig->upload(bytes, sizeof(bytes));
	after = (struct kcomm_after){ device, rig->hold() };
	FAILS(kcomm_device_open(ep, "hip", NULL, &other), -EINVAL, "kcomm_device_register");
	ops.kind = "sixteen-bytes-is";
	FAILS(kcomm_device_register(ep, &ops, NULL, &other), -EINVAL, "15 bytes");
	ops.kind++; /* short enough, so the next fault shows */
	ops.unpin = NULL;
	FAILS(kcomm_device_register(ep, &ops, NULL, &other), -EINVAL, "unpin");
	ops.mark = NULL;
	FAILS(kcomm_device_register(ep, &ops, NULL, &other), -EINVAL, "mark");
	FAILS(perform(OP(SEND, .buf = bytes, .len = 8, .buf_offset = 8)), -EINVAL,
	      "device is NULL");
	FAILS(perform(OP(SEND, .after.device = device)), -EINVAL, "event");
	FAILS(perform(OP(SEND, .device = device, .len = 8)), -EINVAL, "buf is NULL");
	FAILS(perform(OP(SEND, .device = device, .buf = buf, .len = 8, .flags = KCOMM_INJECT)),
	      -EINVAL, "KCOMM_INJECT");
	FAILS(perform(OP(SEND, .device = device, .iov = &(struct iovec){ buf, 8 }, .len = 1)),
	      -EINVAL, "iovec");
	FAILS(perform(OP(SEND, .device = device, .buf = buf, .tile = &backwards, .buf_offset = 47)),
	      -EINVAL, "outside");
	FAILS(perform(OP(AM, .am_id = KCOMM_AM_IDS, .after = after)), -EINVAL, "id");
	FAILS(perform(OP(PUT, .buf = bytes, .len = 8, .remote_tile = &backwards, .after = after)),
	      -EINVAL, "remote_tile");
	FAILS(kcomm_coll_run(kcomm_world(ep), &coll), -EINVAL, "device is NULL");
	coll.device = device;
	coll.in = coll.out = buf;
	FAILS(kcomm_coll_run(kcomm_world(ep), &coll), -EINVAL, "must be the same");
	coll.out_tile = &backwards;
	FAILS(kcomm_coll_run(kcomm_world(ep), &coll), -EINVAL, "32 bytes");
	rig->fire(after.event);
	rig->download(buf, bytes, sizeof(bytes));
	OK(kcomm_device_close(device));
}
