// SPDX-License-Identifier: MIT
/* The registration cache, and large messages from buffers that it has pinned. Rank 0 sends. */
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "job.h"

#define MAPPED "KCOMM_LARGE=mapped"
#define PAGE ((size_t)getpagesize())
#define LEN (256 * KIB + 3)

static void pass(uint8_t *buf, size_t len, uint64_t seed)
{
	if (rank == 0) {
		OK(kcomm_send(ep, 1, 0, fill(buf, len, seed), len));
	} else {
		OK(kcomm_recv(ep, 0, 0, buf, len, NULL));
		check_pattern(buf, len, seed);
	}
}

static void join_with_limit(size_t limit)
{
	need_module();
	set_limit(RLIMIT_MEMLOCK, limit);
	drop_root();
	if (!module_is_usable())
		skip("the module is open to root only");
	join_with_module();
}

CASE(pinned_on_reuse_only, .flags = WITH_MODULE)
{
	uint8_t *bufs[8];

	join_with_module();
	for (size_t i = 0; i < COUNT(bufs); i++)
		pass(bufs[i] = buffer(LEN), LEN, i);
	EQ(counted("cache_pins") + counted("attaches"), 0);
	for (int i = 0; i < 20; i++)
		pass(bufs[0], LEN, i);
	EQ(counted("cache_pins"), !rank);
	EQ(counted("cache_hits"), rank ? 0 : 19);
	EQ(counted("attaches"), rank);
}

CASE(an_address_that_is_always_new_is_left_alone, .flags = WITH_MODULE_FULL)
{
	uint8_t *pages = map_pages(NULL, 0);

	join_with_module();
	for (int i = 0; i < 40; i++) {
		pass(pages, 128 * KIB, i);
		replace_pages(pages, 1);
	}
	EQ(counted("cache_pins"), rank ? 0 : 2);
}

/* The ranks take turns by a shared word, so that neither has to wait inside the library. */
static void pass_in_turns(uint8_t *buf, uint64_t turn)
{
	struct kcomm_req req;

	if (rank == 0)
		OK(kcomm_isend(ep, 1, 0, buf, MIB, &req));
	else
		OK(kcomm_irecv(ep, 0, 0, buf, MIB, &req));
	board[rank] = turn;
	while (board[rank ? 0 : 2] < turn)
		;
	WAIT(&req);
	if (rank == 1)
		board[2] = turn;
}

CASE(warm_messages_copy_once_with_no_call, .flags = WITH_MODULE | NO_SANITIZER, .env = { MAPPED })
{
	uint64_t calls, mapped, turn = 0;
	uint8_t *buf;

	join_with_module();
	buf = (uint8_t *)map_pages(NULL, 0) + 16;
	pass(buf, MIB, 0);
	meet_serving();
	syscalls_watch();
	settle();
	meet();
	poison(buf, rank ? MIB : 0);
	calls = syscalls_but_the_clock();
	mapped = counted("mapped_bytes");
	while (turn < 8)
		pass_in_turns(buf, ++turn);
	EQ(syscalls_but_the_clock(), calls);
	EQ(counted("mapped_bytes") - mapped, rank ? 8 * (MIB - PAGE) : 0);
	EQ(counted("pipelined_bytes") + counted("cma_bytes") + counted("commands"), 0);
	check_pattern(buf, MIB, 0);
}

static void take_large_am(struct kcomm_ep *at, const struct kcomm_am *am, void *message)
{
	check_pattern(am->header, 13, 1);
	*(void **)message = am->message;
}

CASE(every_kind_of_receive, .flags = WITH_MODULE, .env = { MAPPED })
{
	const size_t rooms[] = { LEN, LEN - 1, LEN / 2, 100, 0 };
	uint64_t random = 1;
	uint8_t *buf, header[13];
	void *message = NULL;

	join_with_module();
	buf = fill(buffer(LEN), LEN, 0);
	for (size_t i = 0; i < COUNT(rooms) * SHAPES; i++) {
		size_t room = rooms[i / SHAPES];
		struct layout layout;

		if (rank == 0) {
			OK(kcomm_send(ep, 1, 0, buf, LEN));
			continue;
		}
		layout_make(&layout, i % SHAPES, room, &random);
		EQ(perform(layout_use(&layout, OP(RECV, .peer = 0))), room < LEN ? -EMSGSIZE : 0);
		layout_check(&layout, room, 0);
		layout_free(&layout);
	}
	if (rank == 0) {
		OK(perform(OP(AM, .peer = 1, .header = fill(header, 13, 1), .header_len = 13,
			      .buf = buf, .len = LEN)));
	} else {
		OK(kcomm_am_register(ep, 0, take_large_am, &message));
		PROGRESS_UNTIL(message);
		poison(buf, LEN);
		OK(perform(OP(RECV, .message = message, .buf = buf, .len = LEN)));
		check_pattern(buf, LEN, 0);
	}
	EQ(counted("pipelined_bytes") + counted("cma_bytes"), 0);
	/* The receiver's own mapped memory is written by both sides. */
	if (rank == 1)
		OK(kcomm_alloc(ep, LEN, (void **)&buf));
	for (int i = 0; i < 3; i++)
		pass(buf, LEN, i);
}

CASE(replaced_pages_give_new_bytes, .flags = WITH_MODULE, .env = { MAPPED })
{
	uint8_t *pages = map_pages(NULL, 0);

	join_with_module();
	pass(pages + 16, LEN, 9);
	for (int how = 0; how < REPLACEMENTS; how++) {
		replace_pages(pages, how);
		pass(pages + 16, LEN, how);
		pass(pages + 16, LEN, ~how);
	}
	EQ(counted("cache_stale"), rank ? 0 : REPLACEMENTS);
	EQ(counted("attachments"), rank);
	EQ(counted("pipelined_bytes") + counted("cma_bytes"), 0);
}

static void allocate_send_and_free(void)
{
	join_with_module();
	for (int i = 0; i < 8; i++) {
		uint8_t *buf = memory_get(LARGE);

		pass(buf, LARGE, i);
		pass(buf, LARGE, ~i);
		memory_put(buf);
		malloc_trim(0);
	}
	EQ(counted("pipelined_bytes") + counted("cma_bytes"), 0);
	if (rank == 0)
		LT(0, counted("cache_stale"));
}

CASE(trimmed_heap, .flags = WITH_MODULE_FULL | NO_SANITIZER, .env = { MAPPED })
{
	mallopt(M_MMAP_THRESHOLD, 16 * MIB);
	allocate_send_and_free();
}

/* Set to give pages back by MADV_DONTNEED at each free, and then to use the same address. */
CASE(jemalloc, .flags = WITH_MODULE_FULL | NO_SANITIZER,
     .env = { "LD_PRELOAD=libjemalloc.so.2", "MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0" })
{
	if (!dlsym(RTLD_DEFAULT, "mallctl"))
		skip("jemalloc is not installed");
	OK(setenv("KCOMM_LARGE", "mapped", 1));
	allocate_send_and_free();
}

CASE(eviction_leaves_room_for_registrations, .flags = WITH_MODULE, .env = { MAPPED })
{
	struct kcomm_mr *mr;

	join_with_limit(2 * MIB);
	for (int i = 0; i < 8; i++) {
		pass(buffer(LEN), LEN, i);
		GE(MIB, counted("cache_bytes"));
	}
	EQ(counted("cache_evictions"), rank ? 0 : 5);
	EQ(counted("pipelined_bytes") + counted("cma_bytes"), 0);

	/* Another process gets half of the limit, and this one all of it. */
	for (int turn = 1; turn >= 0; turn--) {
		size_t len = turn ? MIB : 2 * MIB;

		meet();
		if (rank != turn)
			continue;
		OK(kcomm_mr_register(ep, map_pages(NULL, 0), len, READ_WRITE | KCOMM_PIN, &mr));
		EQ(counted("cache_bytes"), 0);
		if (rank == 1)
			OK(kcomm_mr_deregister(mr));
	}
	pass(buffer(LEN), LEN, 0);
	EQ(counted("cache_bytes"), 0);
}

/* A registration evicts the pin: before the receive at first, and then at any moment of it. */
CASE(lease_taken_back, .flags = WITH_MODULE_FULL, .env = { MAPPED, "KCOMM_CMA=off" })
{
	uint8_t *buf = map_pages(NULL, 0), *other = map_pages(NULL, 0);
	uint64_t random = 1;

	join_with_limit(2 * MIB);
	for (int i = 0; i < scaled(12, 300); i++) {
		struct kcomm_req req;
		struct kcomm_mr *mr;

		if (rank == 1) {
			await(0);
			pass(buf, MIB, i);
			continue;
		}
		OK(kcomm_isend(ep, 1, 0, fill(buf, MIB, i), MIB, &req));
		if (i)
			nudge(1);
		nap((int64_t)random_below(&random, 2 * MSEC));
		OK(kcomm_mr_register(ep, other, 2 * MIB, READ_WRITE | KCOMM_PIN, &mr));
		OK(kcomm_mr_deregister(mr));
		if (!i)
			nudge(1);
		WAIT(&req);
		EQ(counted("cache_evictions"), i + 1);
		GE(counted("pipelined_bytes"), MIB);
	}
}

static void send_much_under(size_t limit)
{
	const size_t len = scaled(12 * MIB, 256 * MIB);
	uint8_t *buf;

	join_with_limit(limit);
	buf = buffer(len);
	pass(buf, len, 1);
	EQ(counted("cache_pins"), 0);
	for (size_t at = 0; at < len; at += MIB)
		pass(buf + at, MIB, at);
	EQ(counted("cache_pins"), rank || limit < MIB ? 0 : len / MIB);
	GE(limit / 2, counted("cache_bytes"));
}

CASE(limit_of_0, .flags = WITH_MODULE_FULL, .env = { MAPPED })
{
	send_much_under(0);
}

CASE(limit_of_64k, .flags = WITH_MODULE_FULL, .env = { MAPPED })
{
	send_much_under(64 * KIB);
}

CASE(limit_of_8m, .flags = WITH_MODULE_FULL, .env = { MAPPED })
{
	send_much_under(8 * MIB);
}

CASE(receiver_without_the_module, .flags = WITH_MODULE_FULL, .env = { MAPPED })
{
	uint8_t *buf = map_pages(NULL, 0);

	need_module();
	OK(setenv("KCOMM_MODULE", rank ? "off" : "require", 1));
	join();
	for (int i = 0; i < 4; i++)
		pass(buf, LEN, i);
	EQ(counted("cache_pins"), 0);
}

CASE(sender_stopped_and_then_gone, .flags = WITH_MODULE | DEATHS,
     .env = { MAPPED, "KCOMM_CMA=off" })
{
	struct kcomm_req req;
	uint8_t *buf;

	join_with_module();
	buf = buffer(LARGE);
	if (rank == 0) {
		OK(kcomm_isend(ep, 1, 0, fill(buf, LARGE, 1), LARGE, &req));
		meet();
		await(1);
		WAIT(&req);
		pass(buf, LARGE, 2);
		poison(buf, LARGE);
		vanish();
	}
	meet();
	pause_rank(0);
	pass(buf, LARGE, 1);
	resume_rank(0);
	nudge(0);
	pass(buf, LARGE, 2);
	EQ(kcomm_recv(ep, 0, 0, NULL, 0, NULL), -ECONNRESET);
	EQ(counted("attaches"), 1);
	EQ(counted("attachments"), 0);
}

/* Rank 2 kills one side at some point of a stream. Each message arrives whole, or fails. */
static void kill_in_a_stream(int victim)
{
	uint8_t *buf = map_pages(NULL, 0);
	int error = 0;

	join_with_module();
	if (rank == 2) {
		await(1);
		kill_rank(victim);
		return;
	}
	fill(buf, LARGE, 0);
	for (int i = 0; !error; i++) {
		if (rank == 1 && i == 3)
			nudge(2);
		poison(buf, rank ? LARGE : 0);
		error = rank ? kcomm_recv(ep, 0, 0, buf, LARGE, NULL) :
			       kcomm_send(ep, 1, 0, buf, LARGE);
		check_pattern(buf, error ? 0 : LARGE, 0);
	}
	EQ(error, -ECONNRESET);
	EQ(counted(rank ? "attaches" : "cache_pins"), 1);
}

CASE(sender_killed, .ranks = { 3 }, .flags = WITH_MODULE_FULL | DEATHS, .env = { MAPPED })
{
	kill_in_a_stream(0);
}

CASE(receiver_killed, .ranks = { 3 }, .flags = WITH_MODULE_FULL | DEATHS, .env = { MAPPED })
{
	kill_in_a_stream(1);
}
