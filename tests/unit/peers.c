// SPDX-License-Identifier: MIT
/* The table of peers at its full size. Addresses are made here, with no endpoint behind them. */
#include <malloc.h>

#include "core/address.h"
#include "core/ep.h"
#include "unit.h"

#define MANY 32768
#define UNUSED_BUDGET 256

static int add_unused(struct kcomm_ep *ep, uint64_t id)
{
	struct kc_address address = ep->address;

	address.name.id += id;
	kc_address_seal(&address);
	return kcomm_peer_add(ep, (uint8_t *)&address);
}

static size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void pass_a_word(struct kcomm_ep *from, int to_index, struct kcomm_ep *to, int from_index)
{
	uint64_t sent = to_index, got = 0;
	struct kcomm_req req;

	CU_ASSERT_EQUAL_FATAL(kcomm_irecv(to, from_index, 7, &got, sizeof(got), &req), 0);
	CU_ASSERT_EQUAL_FATAL(kcomm_inject(from, to_index, 7, &sent, sizeof(sent)), 0);
	while (!kcomm_done(&req))
		CU_ASSERT_FATAL(kcomm_progress(from) >= 0 && kcomm_progress(to) >= 0);
	CU_ASSERT(!req.status.error && req.status.peer == from_index && got == sent);
}

TEST(peers, tens_of_thousands)
{
	struct kcomm_ep *ep, *last;
	size_t before;

	CU_ASSERT_EQUAL_FATAL(kcomm_open(NULL, &ep), 0);
	CU_ASSERT_EQUAL_FATAL(kcomm_open(NULL, &last), 0);
	before = heap_bytes();
	for (int i = 1; i <= MANY; i++)
		CU_ASSERT_EQUAL_FATAL(add_unused(ep, i), i);
	CU_ASSERT(heap_bytes() <= before + (size_t)MANY * UNUSED_BUDGET);

	CU_ASSERT_EQUAL_FATAL(kcomm_peer_add(ep, (uint8_t *)&last->address), MANY + 1);
	CU_ASSERT_EQUAL_FATAL(kcomm_peer_add(last, (uint8_t *)&ep->address), 1);
	pass_a_word(ep, MANY + 1, last, 1);
	pass_a_word(last, 1, ep, MANY + 1);

	for (int i = 1; i <= MANY; i += 2)
		CU_ASSERT_EQUAL_FATAL(kcomm_peer_remove(ep, i), 0);
	for (int i = 1; i <= MANY; i += 2) {
		int index = add_unused(ep, MANY + i);

		CU_ASSERT_FATAL(index > 0 && index < MANY && index % 2);
		CU_ASSERT_EQUAL_FATAL(add_unused(ep, i + 1), i + 1);
	}
	CU_ASSERT_EQUAL(add_unused(ep, 1), MANY + 2);
	CU_ASSERT_EQUAL(kcomm_finalize(ep), 0);
	CU_ASSERT_EQUAL(kcomm_finalize(last), 0);
}

static void check_name(const char *name, size_t kept)
{
	struct kcomm_attr attr = { .size = sizeof(attr), .name = name };
	struct kcomm_ep *ep;

	CU_ASSERT_EQUAL_FATAL(kcomm_open(&attr, &ep), 0);
	CU_ASSERT(strlen(ep->status->name) == kept && !memcmp(ep->status->name, name, kept));
	CU_ASSERT_EQUAL(kcomm_finalize(ep), 0);
}

TEST(peers, a_long_name_is_cut_between_characters)
{
	check_name("0123456789012345678901234567890123456789", 31);
	check_name("0123456789012345678901234567\u20ac!", 31);
	check_name("01234567890123456789012345678\u20ac", 29);
}

TEST(peers, a_full_table_names_its_limit)
{
	struct kcomm_ep *ep;

	CU_ASSERT_EQUAL_FATAL(kcomm_open(NULL, &ep), 0);
	ep->peers.count = KC_PEERS_MAX;
	ASSERT_FAILS(add_unused(ep, 1), -ENOBUFS, "16777216 peers");
	ep->peers.count = 1;
	CU_ASSERT_EQUAL(kcomm_finalize(ep), 0);
}
