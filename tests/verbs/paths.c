// SPDX-License-Identifier: MIT
/* How bytes go over verbs, by the counters. */
#include <sys/mman.h>

#include "verbs.h"

static bool has_module(void)
{
	return !access("/dev/kcomm", R_OK | W_OK) &&
	       strcasecmp(getenv("KCOMM_MODULE") ?: "", "off") != 0;
}

static uint64_t requests_gained(void)
{
	return gained("verbs_requests") - gained("verbs_probes");
}

/* Too few for any credit to be returned, which would be a request of its own. */
CASE(small_is_one_request, .flags = NO_JOIN | VM)
{
	const int count = 64;

	join_and_link();
	requests_gained();
	gained("verbs_inline");
	gained("verbs_signalled");
	for (int i = 0; i < count; i++)
		exchange(!rank, 8);
	EQ(requests_gained(), count);
	EQ(gained("verbs_inline"), count);
	LT(gained("verbs_signalled"), count / 8);

	exchange(!rank, KCOMM_EAGER_LEN);
	EQ(requests_gained(), 1);
	EQ(gained("verbs_inline"), 0);
	EQ(counted("verbs_links"), 1);
	EQ(counted("verbs_registrations"), 0);
}

static void pass_big(uint8_t *buf, uint64_t seed)
{
	if (rank == 0) {
		OK(kcomm_send(ep, 1, 0, fill(buf, BIG, seed), BIG));
	} else {
		OK(kcomm_recv(ep, 0, 0, buf, BIG, NULL));
		check_pattern(buf, BIG, seed);
	}
}

/* Returns the registrations that four warm messages took. */
static uint64_t pass_warm(void)
{
	uint8_t *buf = buffer(BIG);

	for (int i = 0; i < 8; i++) {
		if (i == 4) {
			gained("verbs_registrations");
			gained("verbs_read_bytes");
			gained("verbs_sent_bytes");
		}
		pass_big(buf, i);
	}
	EQ(gained("verbs_read_bytes"), rank ? 4 * BIG : 0);
	LT(gained("verbs_sent_bytes"), KIB);
	EQ(counted("pipelined_bytes"), 0);
	return gained("verbs_registrations");
}

CASE(warm_large_is_no_copy_and_no_registration, .flags = NO_JOIN | VM)
{
	if (!has_module())
		skip("the module is not loaded");
	join_and_link();
	EQ(pass_warm(), 0);
}

CASE(nothing_is_cached_without_the_module, .flags = NO_JOIN, .env = { "KCOMM_MODULE=off" })
{
	size_t pinned;

	join_and_link();
	pinned = self_status("VmPin:");
	EQ(pass_warm(), 4);
	EQ(self_status("VmPin:"), pinned);
}

CASE(replaced_pages_are_registered_anew, .flags = NO_JOIN | VM)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	uint8_t *buf = mmap(NULL, BIG, PROT_READ | PROT_WRITE, flags, -1, 0);
	uint64_t seed = 0;

	join_and_link();
	for (int round = 0; round < 3; round++) {
		do {
			gained("verbs_registrations");
			pass_big(buf, seed++);
		} while (seed % (has_module() ? 10 : 2));
		EQ(gained("verbs_registrations"), !has_module());
		if (round)
			OK(madvise(buf, BIG, MADV_DONTNEED));
		else
			CHECK(mmap(buf, BIG, PROT_READ | PROT_WRITE, flags | MAP_FIXED, -1, 0) ==
			      buf);
	}
	OK(munmap(buf, BIG));
}

/* Rank 0 owns the region, and so drives the adapter for both. */
static void put_and_get(uint64_t immediates)
{
	uint8_t *buf = buffer(BIG);
	struct region region;

	join_and_link();
	region = share_region(0, BIG, READ_WRITE);
	for (int i = 0; rank && i < 3; i++) {
		OK(perform(OP(PUT, .key = &region.key, .buf = fill(buf, BIG, i), .len = BIG)));
		poison(buf, BIG);
		OK(perform(OP(GET, .key = &region.key, .buf = buf, .len = BIG)));
		check_pattern(buf, BIG, i);
	}
	meet_serving();
	EQ(counted("verbs_read_bytes"), rank ? 0 : 3 * BIG);
	EQ(counted("verbs_written_bytes"), rank ? 0 : 3 * BIG);
	EQ(counted("verbs_immediates"), rank ? 0 : immediates);
	EQ(counted("pipelined_bytes"), 0);
}

CASE(write_notifies_by_an_immediate, .flags = NO_JOIN | VM)
{
	put_and_get(3);
}

CASE(write_notifies_by_a_packet, .flags = NO_JOIN | VM, .env = { "KCOMM_VERBS_IMMEDIATE=off" })
{
	put_and_get(0);
}

static int access_big(enum kcomm_opcode opcode, const struct region *region, size_t offset)
{
	static uint8_t buf[BIG];

	return perform(&(struct kcomm_op){
		.opcode = opcode, .key = &region->key, .offset = offset, .buf = buf, .len = BIG });
}

/* Even once the adapter knows the region, and at no cost to the link. */
CASE(rights_bounds_and_deregistration, .flags = NO_JOIN)
{
	struct region readable, writable;

	join_and_link();
	readable = share_region(0, BIG, KCOMM_REMOTE_READ);
	writable = share_region(0, BIG, KCOMM_REMOTE_WRITE);
	for (int i = 0; rank && i < 3; i++) {
		OK(access_big(KCOMM_OP_GET, &readable, 0));
		OK(access_big(KCOMM_OP_PUT, &writable, 0));
		EQ(access_big(KCOMM_OP_PUT, &readable, 0), -EACCES);
		EQ(access_big(KCOMM_OP_GET, &writable, 0), -EACCES);
		EQ(access_big(KCOMM_OP_GET, &readable, 1), -ERANGE);
		EQ(access_big(KCOMM_OP_PUT, &writable, 1), -ERANGE);
	}
	meet_serving();
	if (rank == 0) {
		OK(kcomm_mr_deregister(writable.mr));
		fill(writable.memory, BIG, 7);
	}
	meet();
	if (rank)
		EQ(access_big(KCOMM_OP_PUT, &writable, 0), -ESTALE);
	exchange(!rank, 8);
	if (rank == 0)
		check_pattern(writable.memory, BIG, 7);
}

CASE(deregister_in_mid_transfer, .flags = NO_JOIN)
{
	const size_t len = 2 * MIB;
	struct region region;

	/* Small messages make the transfer last more chunks than are posted at once. */
	limit_adapter(&(struct limits){ 64, 256, 4096, 64, 32 * KIB });
	join_and_link();
	region = share_region(0, len, READ_WRITE);
	if (rank) {
		EQ(perform(OP(PUT, .key = &region.key, .buf = fill(buffer(len), len, 1),
			      .len = len)),
		   -ESTALE);
	} else {
		PROGRESS_UNTIL(counted("verbs_read_bytes"));
		OK(kcomm_mr_deregister(region.mr));
		LT(counted("verbs_read_bytes"), len);
		poison(region.memory, len);
	}
	exchange(!rank, BIG);
	if (rank == 0)
		check_poison(region.memory, len);
}

/* A burst of every size each way, so that every queue fills. */
static void flood_and_fetch(void)
{
	static const size_t lens[] = { 0, 8, 49, 1584, 1585, 4096, 16 * KIB, 16 * KIB + 1, BIG };
	struct kcomm_req reqs[100];
	uint8_t *buf = buffer(BIG);
	struct region region;

	join_and_link();
	for (size_t i = 0; i < COUNT(reqs); i++)
		isend_pattern(!rank, i, lens[i < COUNT(lens) ? i : i % 7], &reqs[i]);
	for (size_t i = 0; i < COUNT(reqs); i++)
		expect_pattern(!rank, i, lens[i < COUNT(lens) ? i : i % 7]);
	WAITALL(reqs, COUNT(reqs));
	meet_serving();
	region = share_region(0, BIG, READ_WRITE);
	if (rank == 0)
		fill(region.memory, BIG, 5);
	meet();
	OK(perform(OP(GET, .key = &region.key, .buf = buf, .len = BIG)));
	check_pattern(buf, BIG, 5);
	EQ(counted("verbs_read_bytes"), BIG);
}

CASE(a_small_adapter, .flags = NO_JOIN | VM, .env = { "KCOMM_VERBS_PACKET=1k" })
{
	limit_adapter(&(struct limits){ 32, 16, 128, 64, 32 * KIB });
	flood_and_fetch();
	LT(0, counted("verbs_inline"));
}

CASE(no_inline_and_no_immediate, .flags = NO_JOIN,
     .env = { "KCOMM_VERBS_POOL=256k", "KCOMM_VERBS_IMMEDIATE=off" })
{
	limit_adapter(&(struct limits){ 32, 1024, 4096, 0, 64 * KIB });
	flood_and_fetch();
	EQ(counted("verbs_inline") + counted("verbs_immediates"), 0);
}
