// SPDX-License-Identifier: MIT
/* Reads, writes and atomics, and their order among messages. */
#include "support.h"

#define KEY 0xfeedfacecafe
#define BOTH (FI_REMOTE_READ | FI_REMOTE_WRITE)

static struct fid_mr *regions[4];

static void *expose(size_t len, uint64_t access, unsigned index)
{
	void *memory = zeros(len);

	OK(fi_mr_reg(b->domain, memory, len, access, 0, KEY + index, 0, &regions[index], NULL));
	return memory;
}

TEST(rma, writes_and_reads)
{
	char *memory;

	open_sides((struct wishes){ 0 });
	memory = expose(LARGE + 5, BOTH, 0);
	for (size_t len = 1; len <= LARGE; len *= 32) {
		char *out = pattern(len, len), *in = zeros(len);

		POST(fi_write(a->ep, out, len, NULL, B, 5, KEY, out));
		EQ(expect(a->tx, out).flags, FI_RMA | FI_WRITE);
		CU_ASSERT(has_pattern(memory + 5, len, len) && !memory[4]);
		POST(fi_read(c->ep, in, len, NULL, B, 5, KEY, in));
		EQ(expect(c->tx, in).flags, FI_RMA | FI_READ);
		CU_ASSERT(has_pattern(in, len, len));
	}
	POST(fi_inject_write(a->ep, "i", 1, B, 0, KEY));
	while (fi_cntr_read(a->sent) < 6)
		drive();
	EQ(*memory, 'i');
	expect_nothing(a->tx);
	expect_nothing(b->rx);
}

TEST(rma, ranges_split_vectors_and_data_comes_last)
{
	char *out = pattern(LARGE, 0), *first, *second;
	struct iovec iov[] = { { out, 10 }, { out + 10, LARGE - 13 }, { out + LARGE - 3, 3 } };
	struct fi_rma_iov ranges[] = { { 0, LARGE - 7, KEY }, { 1, 7, KEY + 1 } };
	struct fi_msg_rma msg = { iov, NULL, 3, B, ranges, 2, &msg, 42 };
	struct fi_cq_tagged_entry entry;

	open_sides((struct wishes){ 0 });
	first = expose(LARGE, FI_REMOTE_WRITE, 0);
	second = expose(8, FI_REMOTE_WRITE, 1);
	POST(fi_writemsg(a->ep, &msg, FI_REMOTE_CQ_DATA));
	entry = expect(b->rx, NULL);
	EQ(entry.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
	CU_ASSERT(entry.data == 42 && entry.len == LARGE);
	CU_ASSERT(has_pattern(first, LARGE - 7, 0) && !memcmp(second + 1, out + LARGE - 7, 7));
	expect(a->tx, &msg);
	for (uint64_t i = 0; i < 100; i++)
		POST(fi_inject_writedata(a->ep, &i, 8, i, B, 0, KEY + 1));
	for (uint64_t i = 0; i < 100; i++)
		EQ(expect(b->rx, NULL).data, i);
}

TEST(rma, every_inject_ends_at_inject_size)
{
	struct iovec halves[] = { { zeros(4097), 2048 }, { zeros(4097), 2049 } };
	struct fi_msg msg = { halves, NULL, 2, B, NULL, 0 };
	char *out = pattern(4097, 1), *memory;

	open_sides((struct wishes){ 0 });
	memory = expose(4097, BOTH, 0);
	EQ(fi_inject(a->ep, out, 4097, B), -FI_EMSGSIZE);
	EQ(fi_tinject(a->ep, out, 4097, B, 0), -FI_EMSGSIZE);
	EQ(fi_sendmsg(a->ep, &msg, FI_INJECT), -FI_EMSGSIZE);
	EQ(fi_inject_write(a->ep, out, 4097, B, 0, KEY), -FI_EMSGSIZE);
	POST(fi_inject(a->ep, out, 4096, B));
	POST(fi_inject_write(a->ep, out, 4096, B, 0, KEY));
	while (fi_cntr_read(a->sent) < 2)
		drive();
	CU_ASSERT(has_pattern(memory, 4096, 1) && !memory[4096]);
}

TEST(rma, keys_guard_their_regions)
{
	struct fid_mr *again;
	char byte = 0;

	open_sides((struct wishes){ 0 });
	expose(8, FI_REMOTE_READ, 0);
	EQ(fi_mr_reg(b->domain, &byte, 1, BOTH, 0, KEY, 0, &again, NULL), -FI_ENOKEY);
	POST(fi_write(a->ep, &byte, 1, NULL, B, 0, KEY, NULL));
	expect_error(a->tx, NULL, FI_EACCES);
	POST(fi_read(a->ep, &byte, 1, NULL, B, 8, KEY, NULL));
	expect_error(a->tx, NULL, FI_EACCES);
	OK(fi_close(&regions[0]->fid));
	POST(fi_read(a->ep, &byte, 1, NULL, B, 0, KEY, NULL));
	expect_error(a->tx, NULL, FI_ENOKEY);
	EQ(fi_cntr_readerr(a->sent), 3);
}

TEST(rma, a_region_serves_later_endpoints)
{
	struct fi_info *hints = new_hints(), *info;
	char address[KCOMM_ADDRESS_LEN], *memory;
	size_t len = sizeof(address);
	struct fid_ep *later;
	fi_addr_t addr;

	open_sides((struct wishes){ 0 });
	memory = expose(1, BOTH, 0);
	OK(fi_getinfo(API, NULL, NULL, 0, hints, &info));
	OK(fi_endpoint(b->domain, info, &later, NULL));
	OK(fi_ep_bind(later, &b->av->fid, 0));
	OK(fi_ep_bind(later, &b->tx->fid, FI_TRANSMIT));
	OK(fi_enable(later));
	OK(fi_getname(&later->fid, address, &len));
	EQ(fi_av_insert(a->av, address, 1, &addr, 0, NULL), 1);
	POST(fi_write(a->ep, "l", 1, NULL, addr, 0, KEY, NULL));
	expect(a->tx, NULL);
	EQ(*memory, 'l');
	OK(fi_close(&later->fid));
	fi_freeinfo(info);
	fi_freeinfo(hints);
}

TEST(order, sends_and_writes_follow_writes)
{
	char *memory, *out = pattern(LARGE, 1);

	open_sides((struct wishes){ .order = FI_ORDER_SAW | FI_ORDER_WAW });
	memory = expose(LARGE, BOTH, 0);
	OK(fi_recv(b->ep, NULL, 0, NULL, A, NULL));
	POST(fi_write(a->ep, out, LARGE, NULL, B, 0, KEY, NULL));
	POST(fi_write(a->ep, "!", 1, NULL, B, LARGE - 1, KEY, NULL));
	POST(fi_inject(a->ep, NULL, 0, B));
	expect(b->rx, NULL);
	CU_ASSERT(has_pattern(memory, LARGE - 1, 1) && memory[LARGE - 1] == '!');
}

TEST(order, reads_follow_sends)
{
	char *memory, byte = 0;

	open_sides((struct wishes){ .order = FI_ORDER_RAS });
	memory = expose(1, BOTH, 0);
	for (char want = 1; want < 4; want++) {
		OK(fi_recv(b->ep, memory, 1, NULL, A, NULL));
		POST(fi_inject(a->ep, &want, 1, B));
		POST(fi_read(a->ep, &byte, 1, NULL, B, 0, KEY, &byte));
		expect(a->tx, &byte);
		EQ(byte, want);
	}
}

TEST(atomics, apply_to_each_element)
{
	static const struct {
		enum fi_op op;
		int32_t after[2];
	} steps[] = { { FI_ATOMIC_WRITE, { 6, -3 } }, { FI_SUM, { 12, -6 } },
		      { FI_MAX, { 12, -3 } },	      { FI_BOR, { 14, -3 } },
		      { FI_BXOR, { 8, 0 } },	      { FI_MIN, { 6, -3 } },
		      { FI_ATOMIC_READ, { 6, -3 } },  { FI_SUM, { 12, -6 } },
		      { FI_BAND, { 4, -8 } } };
	int32_t operands[] = { 6, -3 }, compare[] = { 4, 0 }, before[2], old[2], *words;

	open_sides((struct wishes){ 0 });
	words = expose(3 * sizeof(*words), BOTH, 0);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		memcpy(before, &words[1], sizeof(before));
		POST(fi_fetch_atomic(a->ep, operands, 2, NULL, old, NULL, B, 4, KEY, FI_INT32,
				     steps[i].op, old));
		EQ(expect(a->tx, old).flags, FI_ATOMIC | FI_READ);
		OK(memcmp(old, before, sizeof(old)));
		OK(memcmp(&words[1], steps[i].after, sizeof(old)));
	}
	POST(fi_compare_atomic(a->ep, operands, 2, NULL, compare, NULL, old, NULL, B, 4, KEY,
			       FI_INT32, FI_CSWAP, old));
	expect(a->tx, old);
	CU_ASSERT(old[0] == 4 && old[1] == -8 && !words[0] && words[1] == 6 && words[2] == -8);
}

TEST(atomics, say_what_they_have)
{
	double half = 0.5, *sum;
	size_t count;

	open_sides((struct wishes){ 0 });
	sum = expose(sizeof(*sum), BOTH, 0);
	OK(fi_atomicvalid(a->ep, FI_DOUBLE, FI_SUM, &count));
	EQ(fi_atomic(a->ep, zeros(8 * count + 8), count + 1, NULL, B, 0, KEY, FI_DOUBLE, FI_SUM,
		     NULL),
	   -FI_EMSGSIZE);
	EQ(fi_atomicvalid(a->ep, FI_INT8, FI_SUM, &count), -FI_EOPNOTSUPP);
	EQ(fi_atomicvalid(a->ep, FI_INT64, FI_ATOMIC_READ, &count), -FI_EOPNOTSUPP);
	EQ(fi_compare_atomicvalid(a->ep, FI_DOUBLE, FI_CSWAP, &count), -FI_EOPNOTSUPP);
	EQ(fi_inject_atomic(a->ep, &half, 1, B, 0, KEY, FI_DOUBLE, FI_PROD), -FI_EOPNOTSUPP);
	POST(fi_inject_atomic(a->ep, &half, 1, B, 0, KEY, FI_DOUBLE, FI_SUM));
	POST(fi_inject_atomic(a->ep, &half, 1, B, 0, KEY, FI_DOUBLE, FI_SUM));
	while (fi_cntr_read(a->sent) < 2)
		drive();
	CU_ASSERT(*sum == 1);
	expect_nothing(a->tx);
}
