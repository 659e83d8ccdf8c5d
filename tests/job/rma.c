// SPDX-License-Identifier: MIT
/* Memory, regions, puts and gets. Rank 0 is the origin and the last rank the owner. */
#include <sys/mman.h>

#include "job.h"

#define OWNER (ranks - 1)
#define PUT(...) perform(OP(PUT, __VA_ARGS__))
#define GET(...) perform(OP(GET, __VA_ARGS__))

CASE(alloc_is_zeroed, .ranks = { 1 })
{
	for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
		size_t len = sizes[i / 2];
		uint8_t *memory;

		OK(kcomm_alloc(ep, len, (void **)&memory));
		CHECK(!len || (!memory[0] && !memcmp(memory, memory + 1, len - 1)));
		fill(memory, len, i);
		OK(kcomm_free(ep, memory));
	}
	OK(kcomm_free(ep, NULL));
}

CASE(free_refuses_registered_memory, .ranks = { 1 }, .variants = ALLOC)
{
	uint8_t *memory = buffer(MIB);
	struct kcomm_mr *mr;

	OK(kcomm_mr_register(ep, memory + 5000, 10, READ_WRITE, &mr));
	FAILS(kcomm_free(ep, memory), -EBUSY, "regist");
	OK(kcomm_mr_deregister(mr));
	OK(kcomm_free(ep, memory));
}

CASE(every_size, .ranks = { 2, 1 }, .variants = PATHS, .flags = VM)
{
	struct region region = share_region(OWNER, MAX_SIZE + 128, READ_WRITE);
	uint8_t *buf = buffer(MAX_SIZE + 8);
	struct kcomm_req req;

	for (size_t i = 0; i < COUNT(sizes); i++) {
		size_t len = sizes[i], offset = 3 * i;

		if (rank == 0) {
			OK(kcomm_put(ep, &region.key, offset, fill(buf, len, i), len, &req));
			WAIT(&req);
			CHECK(req.status.len == len && req.status.peer == OWNER);
			poison(buf, len);
		}
		meet_serving();
		if (rank == OWNER) {
			check_poison(region.memory, offset);
			check_pattern(region.memory + offset, len, i);
			check_poison(region.memory + offset + len, 8);
			fill(region.memory + offset, len, ~i);
		}
		meet();
		if (rank == 0) {
			OK(kcomm_get(ep, &region.key, offset, buf, len, &req));
			WAIT(&req);
			check_pattern(buf, len, ~i);
			check_poison(buf + len, 8);
		}
		meet_serving();
		if (rank == OWNER)
			poison(region.memory + offset, len);
		meet();
	}
}

/* Both ranks draw the same remote tile, which the owner registers with its whole area. */
static void put_and_get_tile(enum shape shape, size_t len, uint64_t *random)
{
	struct layout local, remote;
	struct kcomm_key key;
	struct kcomm_mr *mr;

	layout_make(&remote, SHAPE_TILE, len, random);
	OK(kcomm_mr_register(ep, remote.area, remote.area_len, READ_WRITE, &mr));
	OK(kcomm_mr_key(mr, &key));
	share(OWNER, &key, sizeof(key));
	for (int get = 0; get < 2; get++) {
		struct kcomm_op op = { .opcode = get ? KCOMM_OP_GET : KCOMM_OP_PUT,
				       .key = &key,
				       .offset = remote.origin,
				       .remote_tile = &remote.tile };

		layout_make(&local, shape, len, random);
		if (!get)
			layout_fill(&local, len);
		if (rank == 0) {
			OK(perform(layout_use(&local, &op)));
			layout_check(&local, len, len);
		}
		layout_free(&local);
	}
	meet_serving();
	layout_check(&remote, rank == OWNER ? len : 0, len);
	OK(kcomm_mr_deregister(mr));
	layout_free(&remote);
}

CASE(tiles, .ranks = { 2, 1 }, .variants = PATHS)
{
	static const size_t lens[] = { 0, 12, 360, 5040, 60480, 604800 };
	uint64_t random = 1;

	for (size_t i = 0; i < COUNT(lens) * SHAPES * 2; i++)
		put_and_get_tile(i % SHAPES, lens[i / SHAPES / 2], &random);
}

CASE(nothing_at_all, .ranks = { 2, 1 })
{
	struct kcomm_key key;
	struct kcomm_mr *mr;

	OK(kcomm_mr_register(ep, NULL, 0, READ_WRITE, &mr));
	OK(kcomm_mr_key(mr, &key));
	share(OWNER, &key, sizeof(key));
	OK(PUT(.key = &key));
	OK(GET(.key = &key));
	EQ(GET(.key = &key, .buf = &mr, .len = 1), -ERANGE);
}

/* Registers the middle third of a buffer, and aims op at it by key or by id. */
static uint8_t *aim(struct kcomm_op *op, unsigned rights, bool by_id, struct kcomm_mr **mr)
{
	static struct kcomm_key key;
	static uint64_t id = UINT64_MAX;
	uint8_t *area = buffer(3 * 64 * KIB);

	OK(kcomm_mr_register_id(ep, area + 64 * KIB, 64 * KIB, rights, --id, mr));
	OK(kcomm_mr_key(*mr, &key));
	share(OWNER, &key, sizeof(key));
	*op = by_id ? (struct kcomm_op){ .peer = OWNER, .region = id } :
		      (struct kcomm_op){ .key = &key };
	return area;
}

/* Tries a put, a get and an atomic there. Nothing changes, as all bytes are poison. */
static void try_all(struct kcomm_op op, uint64_t offset, size_t len, int put, int get, int atomic)
{
	op.offset = offset;
	op.buf = memory_get(64 * KIB + 8);
	if (put)
		fill((void *)op.buf, len, 0);
	op.len = len;
	op.opcode = KCOMM_OP_PUT;
	EQ(perform(&op), put);
	op.opcode = KCOMM_OP_GET;
	EQ(perform(&op), get);
	op.opcode = KCOMM_OP_ATOMIC;
	op.type = KCOMM_U64;
	op.operand.u64 = atomic != 0;
	op.len = 0;
	EQ(perform(&op), atomic);
	memory_put((void *)op.buf);
}

CASE(rights, .ranks = { 2, 1 }, .variants = PATHS)
{
	for (unsigned i = 0; i < 8; i++) {
		unsigned rights = i / 2;
		struct kcomm_mr *mr;
		struct kcomm_op op;
		uint8_t *area = aim(&op, rights, i % 2, &mr);

		for (size_t len = 8; len <= 64 * KIB; len *= 8 * KIB)
			try_all(op, 0, len, rights & KCOMM_REMOTE_WRITE ? 0 : -EACCES,
				rights & KCOMM_REMOTE_READ ? 0 : -EACCES,
				rights == READ_WRITE ? 0 : -EACCES);
		meet_serving();
		check_poison(area, 3 * 64 * KIB);
	}
}

CASE(bounds, .ranks = { 2, 1 }, .variants = PATHS)
{
	const struct kcomm_tile below = { .size = 8, .dims = 1, .count = { 2 }, .stride = { -16 } };
	const struct kcomm_tile above = {
		.size = 8, .dims = 1, .count = { 2 }, .stride = { 65536 }
	};

	for (int by_id = 0; by_id < 2; by_id++) {
		struct kcomm_mr *mr;
		struct kcomm_op op;
		uint8_t *area = aim(&op, READ_WRITE, by_id, &mr);

		try_all(op, 64 * KIB - 8, 8, 0, 0, 0);
		try_all(op, 64 * KIB - 8, 9, -ERANGE, -ERANGE, 0);
		try_all(op, 64 * KIB, 0, 0, 0, -ERANGE);
		try_all(op, 0, 64 * KIB + 1, -ERANGE, -ERANGE, 0);
		try_all(op, -(uint64_t)8, 16, -ERANGE, -ERANGE, -ERANGE);
		op.opcode = KCOMM_OP_PUT;
		op.buf = fill(buffer(16), 16, 0);
		op.len = 16;
		op.offset = 8;
		op.remote_tile = &below;
		EQ(perform(&op), -ERANGE);
		op.remote_tile = &above;
		EQ(perform(&op), -ERANGE);
		meet_serving();
		check_poison(area, 3 * 64 * KIB);
	}
}

CASE(deregistered_is_stale, .ranks = { 2, 1 }, .variants = PATHS, .flags = VM)
{
	for (int i = 0; i < 4; i++) {
		struct kcomm_mr *mr;
		struct kcomm_op op;
		uint8_t *area = aim(&op, READ_WRITE, i % 2, &mr);

		if (i / 2)
			try_all(op, 0, 64 * KIB, 0, 0, 0);
		meet_serving();
		OK(kcomm_mr_deregister(mr));
		/* The same memory again is another region, which the old key does not open. */
		OK(kcomm_mr_register(ep, area + 64 * KIB, 64 * KIB, READ_WRITE, &mr));
		meet();
		try_all(op, 0, 8, -ESTALE, -ESTALE, -ESTALE);
		try_all(op, 0, 64 * KIB, -ESTALE, -ESTALE, -ESTALE);
		meet_serving();
		check_poison(area, 3 * 64 * KIB);
	}
}

CASE(id_names_the_current_region, .variants = PLAIN | ALLOC)
{
	struct kcomm_mr *mr, *twin;

	for (uint64_t round = 0; round < 3; round++) {
		uint64_t *word = buffer(8);

		OK(kcomm_mr_register_id(ep, word, 8, READ_WRITE, 0, &mr));
		FAILS(kcomm_mr_register_id(ep, word, 8, READ_WRITE, 0, &twin), -EEXIST, "id");
		meet();
		for (int i = 0; i < 3; i++)
			OK(PUT(.peer = next, .region = 0, .buf = &round, .len = 8));
		meet_serving();
		EQ(*word, round);
		OK(kcomm_mr_deregister(mr));
	}
}

CASE(thousands_of_regions, .variants = PLAIN | ALLOC)
{
	static struct kcomm_key keys[2][5000];
	static struct kcomm_mr *mrs[COUNT(keys[0])];
	uint64_t *words = buffer(8 * COUNT(mrs));
	struct kcomm_req req;

	for (size_t i = 0; i < COUNT(mrs); i++) {
		OK(kcomm_mr_register(ep, &words[i], 8, READ_WRITE, &mrs[i]));
		OK(kcomm_mr_key(mrs[i], &keys[0][i]));
	}
	for (size_t i = 0; i < COUNT(mrs); i += 3)
		OK(kcomm_mr_deregister(mrs[i]));
	OK(kcomm_isend(ep, next, 0, keys[0], sizeof(keys[0]), &req));
	OK(kcomm_recv(ep, prev, 0, keys[1], sizeof(keys[1]), NULL));
	WAIT(&req);
	for (uint64_t i = 0; i < COUNT(mrs); i++)
		EQ(PUT(.key = &keys[1][i], .buf = &i, .len = 8), i % 3 ? 0 : -ESTALE);
	meet_serving();
	for (size_t i = 0; i < COUNT(mrs); i++)
		EQ(words[i] == i, i % 3 != 0);
}

CASE(direct_while_the_owner_computes, .variants = ALLOC, .flags = SHM_ONLY | VM)
{
	struct region region = share_region(1, LARGE, READ_WRITE);
	uint8_t *buf = buffer(LARGE);

	if (rank == 1) {
		serve(0);
		nudge(0);
		await(0);
		check_pattern(region.memory, LARGE, 1);
		EQ(counted("rma_served"), 0);
		return;
	}
	EQ(kcomm_key_direct(ep, &region.key, FOREVER), 1);
	nudge(1);
	await(1);
	OK(PUT(.key = &region.key, .buf = fill(buf, LARGE, 1), .len = LARGE));
	OK(perform(OP(ATOMIC, .key = &region.key, .type = KCOMM_U32)));
	poison(buf, LARGE);
	OK(GET(.key = &region.key, .buf = buf, .len = LARGE));
	check_pattern(buf, LARGE, 1);
	GE(counted("mapped_bytes"), 2 * LARGE);
	nudge(1);
}

/* The answer needs no progress from an owner that has sent here, and it is true. */
CASE(key_direct_tells_the_truth, .variants = PATHS, .flags = SHM_ONLY)
{
	struct region region = share_region(1, 8, READ_WRITE);
	struct kcomm_req req = { 0 };

	if (rank == 1) {
		send_word(0, 0, 0);
	} else {
		int direct;

		recv_word(1, 0);
		direct = kcomm_key_direct(ep, &region.key, FOREVER);
		CHECK(direct == 1 || (direct == 0 && variant != ALLOC));
		OK(kcomm_fetch_add(ep, &region.key, 0, 1, NULL, &req));
		EQ(kcomm_wait(ep, &req, direct ? FOREVER : 20 * MSEC), direct ? 0 : -ETIMEDOUT);
	}
	meet();
	WAIT(&req);
}

/* Sizes that take different paths, so that only the fence keeps them in order. */
CASE(fence, .variants = PATHS)
{
	struct region region = share_region(1, LARGE, READ_WRITE);
	uint8_t *out = buffer(LARGE), *in = buffer(LARGE);
	const struct kcomm_key *key = &region.key;
	struct kcomm_req reqs[4];

	for (uint64_t i = 0; rank == 0 && i < 20; i++) {
		uint64_t last = LARGE / 8 * 8 - 8, word = i + 1;

		POST(&reqs[0], PUT, .key = key, .buf = fill(out, LARGE, i), .len = LARGE);
		POST(&reqs[1], PUT, .key = key, .flags = KCOMM_FENCE, .offset = last, .buf = &i,
		     .len = 8);
		POST(&reqs[2], ATOMIC, .key = key, .flags = KCOMM_FENCE, .offset = last,
		     .type = KCOMM_U64, .operand.u64 = 1);
		POST(&reqs[3], GET, .key = key, .flags = KCOMM_FENCE, .buf = in, .len = LARGE);
		WAITALL(reqs, COUNT(reqs));
		memcpy(out + last, &word, 8);
		check_same(in, out, LARGE);
	}
}

CASE(notification_follows_the_bytes, .ranks = { 2, 1 }, .variants = PATHS)
{
	struct region region = share_region(OWNER, MAX_SIZE, READ_WRITE);
	uint8_t *buf = buffer(MAX_SIZE);
	struct kcomm_req req = { 0 };

	for (size_t i = 0; i < COUNT(sizes); i++) {
		unsigned flags = KCOMM_NOTIFY | (i % 2 ? KCOMM_DATA : 0);

		if (rank == 0)
			POST(&req, PUT, .key = &region.key, .flags = flags, .tag = i, .channel = 3,
			     .data = ~i, .buf = fill(buf, sizes[i], i), .len = sizes[i]);
		if (rank == OWNER) {
			struct kcomm_status got =
				complete(OP(RECV, .peer = 0, .tag = i, .channel = 3));

			check_pattern(region.memory, sizes[i], i);
			EQ(got.flags, flags);
			EQ(got.len, 0);
			EQ(got.data, i % 2 ? ~i : 0);
		}
		WAIT(&req);
		meet_serving();
	}
	EQ(PUT(.key = &region.key, .flags = KCOMM_NOTIFY, .offset = MAX_SIZE, .buf = buf, .len = 1),
	   -ERANGE);
	OK(kcomm_barrier(kcomm_world(ep)));
	CHECK(!waiting(KCOMM_ANY_PEER, 0));
}

CASE(injected_puts_and_flush, .variants = PLAIN | ALLOC)
{
	const size_t count = 5000;
	struct region region = share_region(1, 8 * count, READ_WRITE);
	const uint64_t *words = (uint64_t *)region.memory;

	for (uint64_t i = 0; rank == 0 && i < count; i++)
		POST(NULL, PUT, .key = &region.key, .flags = KCOMM_INJECT, .offset = 8 * i,
		     .buf = &i, .len = 8);
	if (rank == 1) {
		await(0);
		serve(0);
		for (size_t i = 0; i < count; i++)
			EQ(words[i], i);
		return;
	}
	nudge(1);
	OK(kcomm_flush(ep, 1, FOREVER));
	nudge(1);

	/* Only the owner knows that there is no such region. */
	POST(NULL, PUT, .peer = 1, .region = 9, .flags = KCOMM_INJECT, .buf = &count, .len = 8);
	EQ(kcomm_flush(ep, 1, FOREVER), -ESTALE);
	OK(kcomm_flush(ep, 1, FOREVER));
}

/* Rank 2 pauses rank 0 among its puts, and lets it go on a little later. */
static void withdraw_in_mid_copy(bool by_finalize)
{
	const size_t len = 4 * MIB;
	struct region region = share_region(1, len, READ_WRITE);

	if (rank == 0) {
		uint8_t *buf = fill(memory_get(len), len, 0);
		int error;

		while (!(error = PUT(.key = &region.key, .buf = buf, .len = len)))
			;
		CHECK(error == -ESTALE || (by_finalize && error == -ECONNRESET));
		memory_put(buf);
		nudge(1);
	} else if (rank == 1) {
		PROGRESS_UNTIL(*(volatile uint8_t *)region.memory != POISON);
		nudge(2);
		serve(2);
		OK(by_finalize ? leave() : kcomm_mr_deregister(region.mr));
		poison(region.memory, len);
		(by_finalize ? await : serve)(0);
		check_poison(region.memory, len);
	} else {
		await(1);
		pause_rank(0);
		nudge(1);
		nap(10 * MSEC);
		resume_rank(0);
	}
}

CASE(deregister_with_the_origin_paused, .ranks = { 3 }, .variants = PATHS, .flags = VM)
{
	for (int i = 0; i < scaled(3, 200); i++)
		withdraw_in_mid_copy(false);
}

CASE(finalize_with_the_origin_paused, .ranks = { 3 }, .variants = PLAIN | NO_CMA)
{
	withdraw_in_mid_copy(true);
}

CASE(read_only_memory, .variants = PLAIN | NO_CMA)
{
	uint8_t *memory =
		mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint8_t *buf = buffer(MIB);
	struct kcomm_mr *mr;

	OK(mprotect(fill(memory, MIB, rank), MIB, PROT_READ));
	OK(kcomm_mr_register_id(ep, memory, MIB, KCOMM_REMOTE_READ, 1, &mr));
	meet();
	OK(GET(.peer = next, .region = 1, .buf = buf, .len = MIB));
	check_pattern(buf, MIB, next);
}
