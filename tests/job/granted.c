// SPDX-License-Identifier: MIT
/* One-sided access to pinned memory. Rank 0 owns it, and rank 1 is the usual origin. */
#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "job.h"

#define ID 7
#define PAGE ((size_t)getpagesize())

static struct region pin(void *memory, size_t len, unsigned rights)
{
	struct region region = { .memory = memory };

	if (rank == 0) {
		OK(kcomm_mr_register_id(ep, memory, len, rights | KCOMM_PIN, ID, &region.mr));
		OK(kcomm_mr_key(region.mr, &region.key));
	}
	share(0, &region.key, sizeof(region.key));
	return region;
}

static void unpin(const struct region *region)
{
	meet_serving();
	if (rank == 0)
		OK(kcomm_mr_deregister(region->mr));
}

static int move(struct kcomm_op op, enum kcomm_opcode opcode, size_t offset, void *buf, size_t len)
{
	op.opcode = opcode;
	op.offset = offset;
	op.buf = buf;
	op.len = len;
	return perform(&op);
}

/* ---- While the owner is stopped ---- */

/* Ranges begin and end near the region's ends, and near its first and last page boundaries. */
static void copy_ranges(struct kcomm_op op, uint8_t *shadow, size_t len, uint64_t *random)
{
	uint8_t *buf = memory_get(len);

	for (int i = 0; i < 40; i++) {
		size_t from = random_below(random, len),
		       to = from + random_below(random, len - from);

		from = i % 4 ? from : 0;
		to = i % 3 ? to : len;
		OK(move(op, KCOMM_OP_PUT, from, fill(shadow + from, to - from, i), to - from));
		from = random_below(random, len);
		OK(move(op, KCOMM_OP_GET, from, buf, len - from));
		check_same(buf, shadow + from, len - from);
	}
	memory_put(buf);
}

/* The same atomic on a word of the region, and on a copy that this rank has mapped. */
static void compare_atomics(struct kcomm_op op, uint8_t *shadow, size_t offset, uint64_t *random)
{
	struct kcomm_key key;
	struct kcomm_mr *mr;
	uint64_t *copy;

	OK(kcomm_alloc(ep, 8, (void **)&copy));
	OK(kcomm_mr_register(ep, copy, 8, READ_WRITE, &mr));
	OK(kcomm_mr_key(mr, &key));
	for (op.type = KCOMM_I32; op.type <= KCOMM_F64; op.type++) {
		for (op.atomic = 0; op.atomic <= KCOMM_ATOMIC_CSWAP; op.atomic++) {
			uint64_t want = 0, got = 0;
			struct kcomm_op twin;

			/* With these bits clear, a float is finite. */
			*copy = random_next(random) & ~0x4000000040000000;
			op.operand.u64 = random_next(random) & ~0x4000000040000000;
			op.compare.u64 = *copy + random_below(random, 2);
			OK(move(op, KCOMM_OP_PUT, offset, copy, 8));
			twin = op;
			twin.key = &key;
			if (move(twin, KCOMM_OP_ATOMIC, 0, &want, 0) == -EINVAL)
				continue;
			OK(move(op, KCOMM_OP_ATOMIC, offset, &got, 0));
			EQ(got, want);
			OK(move(op, KCOMM_OP_GET, offset, &got, 8));
			EQ(got, *copy);
		}
	}
	op.type = KCOMM_U64;
	op.atomic = KCOMM_ATOMIC_ADD;
	EQ(move(op, KCOMM_OP_ATOMIC, offset ? offset - 4 : 4, NULL, 0), -EINVAL);
	OK(move(op, KCOMM_OP_PUT, offset, shadow + offset, 8));
	OK(kcomm_mr_deregister(mr));
	OK(kcomm_free(ep, copy));
}

static void use_plainly(size_t skew, size_t len, bool by_id)
{
	uint8_t *pages = map_pages(NULL, 0), *shadow = fill(buffer(len), len, 0);
	uint64_t random = skew + len;
	struct region region;
	struct kcomm_op op;

	poison(pages, skew + len + 8);
	region = pin(fill(pages + skew, len, 0), len, READ_WRITE);
	op = by_id ? (struct kcomm_op){ .region = ID } : (struct kcomm_op){ .key = &region.key };
	if (rank == 1) {
		pause_rank(0);
		copy_ranges(op, shadow, len, &random);
		compare_atomics(op, shadow, 0, &random);
		compare_atomics(op, shadow, len / 16 * 8, &random);
		compare_atomics(op, shadow, len - 8, &random);
		OK(move(op, KCOMM_OP_PUT, 0, fill(shadow, len, 1), len));
		EQ(move(op, KCOMM_OP_PUT, 1, shadow, len), -ERANGE);
		resume_rank(0);
	}
	meet();
	if (rank == 0) {
		check_poison(pages, skew);
		check_pattern(region.memory, len, 1);
		check_poison(region.memory + len, 8);
	}
	unpin(&region);
	OK(munmap(pages, PAGES_LEN));
}

/* Both ranks draw the same tile, which spans the whole region and so crosses both edges. */
static void use_tiled(enum shape shape, size_t len, unsigned rights, uint64_t *random)
{
	struct layout remote, local;
	struct region region;

	layout_make(&remote, SHAPE_TILE, len, random);
	region = pin(remote.area, remote.area_len, rights);
	if (rank == 1)
		pause_rank(0);
	for (int get = 0; get <= (rights == READ_WRITE); get++) {
		struct kcomm_op op = { .opcode = get ? KCOMM_OP_GET : KCOMM_OP_PUT,
				       .key = &region.key,
				       .offset = remote.origin,
				       .remote_tile = &remote.tile };

		layout_make(&local, shape, len, random);
		if (!get)
			layout_fill(&local, len);
		if (rank == 1) {
			OK(perform(layout_use(&local, &op)));
			layout_check(&local, len, len);
		}
		layout_free(&local);
	}
	if (rank == 1)
		resume_rank(0);
	meet();
	layout_check(&remote, rank ? 0 : len, len);
	unpin(&region);
	layout_free(&remote);
}

static void use_while_stopped(void)
{
	uint64_t random = 1;

	join_with_module();
	use_plainly(PAGE - 40, 20 * PAGE + 104, false);
	/* A key needed no contact at all, but ids are looked up in memory that the owner shares. */
	exchange(!rank, 8);
	use_plainly(0, 4 * PAGE, true);
	use_plainly(PAGE - 40, 3 * PAGE, true);
	use_plainly(PAGE - 40, 96, false);
	for (int i = 0; i < scaled(3, 30) * SHAPES; i++)
		use_tiled(i % SHAPES, i / SHAPES % 3 ? 20160 : 360,
			  i % 4 == 3 ? KCOMM_REMOTE_WRITE : READ_WRITE, &random);
	if (rank == 0)
		EQ(counted("rma_served"), 0);
	else
		CHECK(counted("commands") && counted("attaches") && !counted("cma_calls"));
}

CASE(owner_stopped, .flags = WITH_MODULE)
{
	use_while_stopped();
}

CASE(owner_stopped_with_the_poller, .flags = WITH_MODULE, .env = { "KCOMM_POLLER=on" })
{
	use_while_stopped();
}

/* ---- What it costs ---- */

static void put(const struct region *region, const void *buf, size_t len)
{
	struct kcomm_req req;

	OK(kcomm_put(ep, &region->key, 0, buf, len, &req));
	WAIT(&req);
}

static void count_puts(size_t skew, uint64_t calls_each)
{
	struct region region = pin((uint8_t *)map_pages(NULL, 0) + skew, MIB, READ_WRITE);
	uint8_t *buf = fill(buffer(MIB), MIB, skew);
	uint64_t calls, mapped, commanded, attaches = counted("attaches");

	if (rank == 1) {
		put(&region, buf, MIB);
		EQ(counted("attaches"), attaches);
		put(&region, buf, MIB);
		EQ(counted("attaches"), attaches + 1);
	}
	meet();
	if (rank == 1) {
		settle();
		calls = syscalls_but_the_clock();
		mapped = counted("mapped_bytes");
		commanded = counted("command_bytes");
		for (int i = 0; i < 8; i++)
			put(&region, buf, MIB);
		EQ(syscalls_but_the_clock() - calls, 8 * calls_each);
		EQ(counted("command_bytes") - commanded, skew ? 8 * PAGE : 0);
		EQ(counted("mapped_bytes") - mapped, 8 * (skew ? MIB - PAGE : MIB));
	}
	meet();
	if (rank == 0)
		check_pattern(region.memory, MIB, skew);
	unpin(&region);
}

CASE(warm_puts_copy_once_with_at_most_one_call, .flags = WITH_MODULE | NO_SANITIZER)
{
	join_with_module();
	exchange(!rank, 8);
	meet_serving();
	settle();
	if (rank == 1)
		syscalls_watch();
	count_puts(0, 0);
	count_puts(16, 1);
	EQ(counted("rma_served") + counted("pipelined_bytes") + counted("cma_calls"), 0);
}

/* ---- When the pages change. Rank 2 has no module. ---- */

static void join_with_rank_2_without(void)
{
	need_module();
	OK(setenv("KCOMM_MODULE", rank == 2 ? "off" : "require", 1));
	join();
}

/* On an edge, on a whole page and on everything, each by key and by id. */
static void try_every_path(const struct region *region, size_t len, int outcome)
{
	const size_t offsets[] = { 0, len / 2, 0 }, lens[] = { 8, 8, len };
	uint8_t *buf = memory_get(len);

	for (size_t i = 0; rank && i < 2 * COUNT(offsets); i++) {
		struct kcomm_op op = { .key = i % 2 ? &region->key : NULL,
				       .region = ID,
				       .type = KCOMM_U64,
				       .operand.u64 = 1 };

		EQ(move(op, KCOMM_OP_PUT, offsets[i / 2], fill(buf, len, 0), lens[i / 2]), outcome);
		EQ(move(op, KCOMM_OP_GET, offsets[i / 2], buf, lens[i / 2]), outcome);
		EQ(move(op, KCOMM_OP_ATOMIC, offsets[i / 2], NULL, 0), outcome);
	}
	memory_put(buf);
	meet_serving();
}

CASE(replaced_pages_are_stale, .ranks = { 3 }, .flags = WITH_MODULE)
{
	const size_t len = 128 * KIB;
	uint8_t *pages = map_pages(NULL, 0);

	join_with_rank_2_without();
	for (int i = 0; i < 2 * REPLACEMENTS; i++) {
		struct region region = pin(pages + 16, len, READ_WRITE);

		if (i % 2)
			try_every_path(&region, len, 0);
		replace_pages(pages, i / 2);
		poison(pages, len + 16);
		meet();
		try_every_path(&region, len, -ESTALE);
		check_poison(pages, len + 16);
		if (rank == 1)
			EQ(kcomm_key_direct(ep, &region.key, FOREVER), -ESTALE);
		unpin(&region);
	}
	if (rank)
		EQ(counted("attachments") + counted("cma_calls"), 0);
}

CASE(trimmed_heap_is_stale, .ranks = { 3 }, .flags = WITH_MODULE_FULL | NO_SANITIZER)
{
	struct region region;

	join_with_rank_2_without();
	mallopt(M_MMAP_THRESHOLD, 16 * MIB);
	region = pin(memory_get(256 * KIB), 256 * KIB, READ_WRITE);
	try_every_path(&region, 256 * KIB, 0);
	memory_put(region.memory);
	malloc_trim(0);
	meet();
	try_every_path(&region, 256 * KIB, -ESTALE);
}

/* The owner has begun to serve a transfer that takes many turns when the memory goes. */
CASE(unmapped_while_being_served, .ranks = { 3 }, .flags = WITH_MODULE_FULL,
     .env = { "KCOMM_CMA=off" })
{
	uint8_t *buf = buffer(PAGES_LEN);
	struct kcomm_req req = { 0 };

	join_with_rank_2_without();
	OK(all_to_all(8));
	for (int get = 0; get < 2; get++) {
		struct region region = pin(map_pages(NULL, 0), PAGES_LEN, READ_WRITE);

		if (rank == 2)
			OK(kcomm_post(ep,
				      &(struct kcomm_op){ .opcode = KCOMM_OP_PUT + get,
							  .key = &region.key,
							  .buf = buf,
							  .len = PAGES_LEN },
				      &req));
		if (rank == 0)
			PROGRESS_UNTIL(counted("rma_served") == get + 1U);
		OK(munmap(region.memory, PAGES_LEN));
		meet();
		if (rank == 2)
			EQ(kcomm_wait(ep, &req, FOREVER), -ESTALE);
		unpin(&region);
	}
}

static void do_nothing(void)
{
}

CASE(fork_replaces_nothing, .ranks = { 3 }, .flags = WITH_MODULE_FULL)
{
	struct region region;

	join_with_rank_2_without();
	region = pin(buffer(128 * KIB), 128 * KIB, READ_WRITE);
	for (uint64_t i = 0; i < 3; i++) {
		if (rank == 0)
			in_child(do_nothing);
		meet();
		try_every_path(&region, 128 * KIB, 0);
		if (rank == 1)
			put(&region, fill(buffer(128 * KIB), 128 * KIB, i), 128 * KIB);
		meet();
		if (rank == 0)
			check_pattern(region.memory, 128 * KIB, i);
	}
}

/* ---- Ends ---- */

/* The owner itself resumes the origin, so waiting for it would be a hang. */
CASE(deregister_waits_for_nobody, .ranks = { 3 }, .flags = WITH_MODULE)
{
	uint8_t *buf = fill(buffer(MIB), MIB, 0);

	join_with_rank_2_without();
	for (int i = 0; i < scaled(6, 100); i++) {
		struct region region = pin(buffer(MIB), MIB, READ_WRITE);
		const struct kcomm_op op = { .key = &region.key };
		int origin = 1 + i % 2, error;

		for (int puts = 0; rank == origin; puts++) {
			error = move(op, KCOMM_OP_PUT, 0, buf, MIB);
			if (puts == 2)
				nudge(0);
			if (error) {
				EQ(error, -ESTALE);
				break;
			}
		}
		if (rank == 0) {
			serve(origin);
			pause_rank(origin);
			OK(kcomm_mr_deregister(region.mr));
			poison(region.memory, MIB);
			resume_rank(origin);
		}
		meet_serving();
		check_poison(region.memory, MIB);
	}
}

/* Gets go on until the region ends. One that succeeds has never read a scratch page. */
static void get_until(const struct region *region, int outcome)
{
	uint8_t *buf = memory_get(MIB);
	int error;

	for (int gets = 0;; gets++) {
		if (gets == 3)
			nudge(0);
		error = perform(OP(GET, .key = &region->key, .buf = buf, .len = MIB));
		if (error)
			break;
		check_same(buf, region->memory, MIB);
	}
	EQ(error, outcome);
	memory_put(buf);
}

CASE(revoked_in_mid_copy, .flags = WITH_MODULE_FULL)
{
	uint8_t *memory;

	join_with_module();
	memory = fill(buffer(MIB), MIB, 0);
	for (int i = 0; i < scaled(10, 300); i++) {
		struct region region = pin(memory, MIB, KCOMM_REMOTE_READ);

		if (rank == 1) {
			get_until(&region, -ESTALE);
		} else {
			await(1);
			OK(kcomm_mr_deregister(region.mr));
		}
	}
}

CASE(owner_killed_in_mid_copy, .flags = WITH_MODULE | DEATHS)
{
	struct region region;

	join_with_module();
	region = pin(fill(buffer(MIB), MIB, 0), MIB, READ_WRITE);
	if (rank == 0) {
		await(1);
		kill_rank(0);
	}
	get_until(&region, -ECONNRESET);
	PROGRESS_UNTIL(counted("peers_lost"));
	EQ(counted("attachments"), 0);
}

CASE(origin_killed_in_mid_copy, .flags = WITH_MODULE_FULL | DEATHS)
{
	size_t pinned = self_status("VmPin:");
	struct region region;

	join_with_module();
	region = pin(fill(buffer(MIB), MIB, 0), MIB, READ_WRITE);
	if (rank == 1)
		get_until(&region, 0);
	await(1);
	kill_rank(1);
	OK(kcomm_mr_deregister(region.mr));
	EQ(self_status("VmPin:"), pinned);
}

CASE(attachments_are_bounded_and_dropped, .flags = WITH_MODULE_FULL)
{
	static struct kcomm_key keys[1100];
	static struct kcomm_mr *mrs[COUNT(keys)];
	static uint64_t word;

	join_with_module();
	if (rank == 0) {
		for (size_t i = 0; i < COUNT(keys); i++) {
			OK(kcomm_mr_register(ep, &word, 8, READ_WRITE | KCOMM_PIN, &mrs[i]));
			OK(kcomm_mr_key(mrs[i], &keys[i]));
		}
		OK(kcomm_send(ep, 1, 0, keys, sizeof(keys)));
		await(1);
		for (size_t i = 1; i < COUNT(keys); i++)
			OK(kcomm_mr_deregister(mrs[i]));
		nudge(1);
		await(1);
		OK(leave());
		return;
	}
	OK(kcomm_recv(ep, 0, 0, keys, sizeof(keys), NULL));
	for (size_t i = 0; i < COUNT(keys); i++)
		EQ(kcomm_key_direct(ep, &keys[i], 0), 1);
	EQ(counted("attachments"), 1024);
	nudge(0);
	await(0);
	EQ(kcomm_key_direct(ep, &keys[0], 0), 1);
	EQ(counted("attachments"), 1);
	nudge(0);
	PROGRESS_UNTIL(!counted("attachments"));
}

/* Enough to share buckets. Every third is removed, from any place in its chain. */
CASE(ids_are_found_without_the_owner, .flags = SHM_ONLY, .variants = ALLOC)
{
	static struct kcomm_mr *mrs[20000];
	uint64_t *words = buffer(8 * COUNT(mrs));

	for (uint64_t id = 0; rank == 0 && id < COUNT(mrs); id++)
		OK(kcomm_mr_register_id(ep, &words[id], 8, READ_WRITE, id * id, &mrs[id]));
	for (size_t id = 0; rank == 0 && id < COUNT(mrs); id += 3)
		OK(kcomm_mr_deregister(mrs[id]));
	exchange(!rank, 8);
	for (uint64_t id = 0; rank == 1 && id < COUNT(mrs); id++)
		if (id % 3)
			OK(perform(OP(PUT, .region = id * id, .buf = &id, .len = 8)));
	meet();
	if (rank == 1)
		EQ(perform(OP(GET, .region = 9)), -ESTALE);
	meet_serving();
	for (size_t id = 0; rank == 0 && id < COUNT(mrs); id++)
		EQ(words[id] == id, id % 3 != 0);
	EQ(counted("rma_served"), !rank);
}

/* ---- Agreement ---- */

/* The owner adds by itself, rank 1 by a mapping, rank 2 by packets and rank 3 by commands. */
CASE(all_paths_add_to_one_word, .ranks = { 4 }, .flags = WITH_MODULE)
{
	const uint64_t each = scaled(500, 50000), total = 4 * each;
	uint64_t *word = map_pages(NULL, 0), sum = 0;
	struct kcomm_key keys[2];
	struct kcomm_mr *mr;

	join_with_rank_2_without();
	for (int i = 0; i < 2 && rank == 0; i++) {
		OK(kcomm_mr_register(ep, word, i ? 8 : PAGE, READ_WRITE | KCOMM_PIN, &mr));
		OK(kcomm_mr_key(mr, &keys[i]));
	}
	share(0, keys, sizeof(keys));
	if (rank)
		EQ(kcomm_key_direct(ep, &keys[rank == 3], FOREVER), rank != 2);
	meet_serving();
	for (uint64_t i = 0, old; i < each; i++, sum += old) {
		struct kcomm_req req = { 0 };

		if (rank == 0)
			old = __atomic_fetch_add(word, 1, __ATOMIC_RELAXED);
		else
			OK(kcomm_fetch_add(ep, &keys[rank == 3], 0, 1, &old, &req));
		WAIT(&req);
		GE(kcomm_progress(ep), 0);
	}
	EQ(counted("mapped_accesses"), rank == 1 ? each : 0);
	EQ(counted("commands"), rank == 3 ? each : 0);
	OK(kcomm_allreduce(kcomm_world(ep), &sum, &sum, 1, KCOMM_U64, KCOMM_SUM));
	EQ(sum, total * (total - 1) / 2);
	if (rank == 0)
		CHECK(*word == total && counted("rma_served") == each);
}

CASE(in_namespaces_of_their_own, .flags = WITH_MODULE | NO_SANITIZER,
     .env = { "KCOMM_LARGE=mapped" })
{
	struct region region;
	uint8_t *buf;

	need_module();
	enter_namespaces(CLONE_NEWPID);
	become_init();
	join_with_module();
	region = pin(fill(buffer(MIB), MIB, rank), MIB, READ_WRITE);
	buf = buffer(MIB);
	for (int i = 0; rank == 1 && i < 2; i++) {
		OK(perform(OP(GET, .key = &region.key, .buf = buf, .len = MIB)));
		check_pattern(buf, MIB, 0);
	}
	meet();
	exchange(!rank, MIB);
	EQ(counted("attaches"), rank + 1);
	EQ(counted("rma_served") + counted("pipelined_bytes") + counted("cma_bytes"), 0);
}
