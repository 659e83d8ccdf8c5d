// SPDX-License-Identifier: MIT
/* What a peer can and cannot do with its mapping of a grant. */
#include <sys/uio.h>

#include "support.h"

#define PAGES 8
#define LEN (PAGES * PAGE)
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* Page n holds the byte n + 1. */
static char *map_numbered(void)
{
	char *memory = map_anonymous(LEN, MAP_PRIVATE);

	for (int page = 0; page < PAGES; page++)
		memset(memory + page * PAGE, page + 1, PAGE);
	return memory;
}

static void release(const struct context *context, int handle)
{
	OK(CALL(context, RELEASE, handle, .handle = handle));
}

TEST(user, only_whole_pages_are_mapped)
{
	const struct {
		size_t start, len, map_offset, map_len;
	} cases[] = {
		{ 0, LEN, 0, LEN },
		{ 0, 2 * PAGE - 1, 0, PAGE },
		{ 1, 3 * PAGE, PAGE - 1, 2 * PAGE },
		{ PAGE - 1, PAGE + 1, 1, PAGE },
		{ 1, 2 * PAGE - 2, 0, 0 },
		{ 16, 8, 0, 0 },
	};
	struct context context = open_context();
	char *memory = map_numbered();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *start = memory + cases[i].start;
		struct kcdev_attach args = { 0 };
		int handle;

		OK(try_pin(&context, start, cases[i].len, RW, &args.grant));
		handle = OK(call(context.fd, KCDEV_IOC_ATTACH, &args));
		EXPECT_EQ(args.len, cases[i].len);
		EXPECT_EQ(args.map_offset, cases[i].map_offset);
		EXPECT_EQ(args.map_len, cases[i].map_len);
		EXPECT(map_handle(&context, handle, args.map_len + 1, PROT_READ) == MAP_FAILED);
		if (args.map_len)
			EXPECT(!memcmp(map_handle(&context, handle, args.map_len, PROT_READ),
				       start + args.map_offset, args.map_len));
	}
}

TEST(user, mapping_is_shared_and_never_executable)
{
	struct pair pair = open_pair(map_numbered(), LEN, RW);
	int handle = pair.view.handle;

	EXPECT(mmap(NULL, LEN, READ_WRITE, MAP_PRIVATE, pair.peer.fd, KCDEV_MAP_HANDLE(handle)) ==
	       MAP_FAILED);
	EXPECT(map_handle(&pair.peer, handle, LEN, PROT_READ | PROT_EXEC) == MAP_FAILED);
	EXPECT_EQ(mprotect(pair.view.map, LEN, PROT_READ | PROT_EXEC), -1);
	EXPECT(map_handle(&pair.peer, handle + 1, PAGE, PROT_READ) == MAP_FAILED);
	EXPECT(map_handle(&pair.owner, pair.pin, PAGE, PROT_READ) == MAP_FAILED);
}

TEST(user, read_grant_cannot_be_written)
{
	char *memory = map_numbered();
	struct pair pair = open_pair(memory, LEN, KCDEV_READ);
	struct kcdev_command add = { KCDEV_OP_ADD, .grant = pair.grant, .len = 8, .operand = 1 };
	struct iovec from = { (void *)"x", 1 }, to = { pair.view.map, 1 };

	EXPECT_EQ(pair.view.map[0], 1);
	EXPECT(map_handle(&pair.peer, pair.view.handle, LEN, READ_WRITE) == MAP_FAILED);
	EXPECT_EQ(mprotect(pair.view.map, LEN, READ_WRITE), -1);
	EXPECT_EQ(pwrite(OK(open("/proc/self/mem", O_RDWR)), "x", 1, (off_t)pair.view.map), -1);
	EXPECT_EQ(process_vm_writev(getpid(), &from, 1, &to, 1, 0), -1);
	EXPECT_EQ(get(&pair.peer, pair.grant, PAGE, pair.view.map, 1), -EFAULT);
	EXPECT_EQ(put(&pair.peer, pair.grant, 0, "x", 1), -EACCES);
	EXPECT_EQ(run_command(&pair.peer, add, NULL), -EACCES);
	EXPECT_EQ(memory[0], 1);
}

TEST(user, write_grant_cannot_be_read)
{
	struct context context = open_context();
	struct kcdev_command swap = { KCDEV_OP_SWAP, .len = 8 };
	char *memory = map_numbered(), byte;

	OK(try_pin(&context, memory, LEN, KCDEV_WRITE, &swap.grant));
	EXPECT(map_handle(&context, OK(try_attach(&context, swap.grant)), PAGE, PROT_WRITE) ==
	       MAP_FAILED);
	EXPECT_EQ(get(&context, swap.grant, 0, &byte, 1), -EACCES);
	EXPECT_EQ(run_command(&context, swap, NULL), -EACCES);
	OK(put(&context, swap.grant, 0, "x", 1));
	EXPECT_EQ(memory[0], 'x');
}

/* Cut up and moved about, before or after its pages are in: every piece must follow a revocation. */
static void try_pieces(bool touch_first)
{
	char *memory = map_numbered(), *moved = map_anonymous(2 * PAGE, MAP_PRIVATE);
	struct pair pair = open_pair(memory, LEN, RW);
	char *map = pair.view.map;

	if (touch_first)
		EXPECT_EQ(map[0], 1);
	EXPECT(mremap(map, LEN, 2 * LEN, MREMAP_MAYMOVE) == MAP_FAILED);
	EXPECT(mremap(map, 0, LEN, MREMAP_MAYMOVE) == MAP_FAILED);
	OK(munmap(map + PAGE, PAGE));
	OK(mprotect(map + 2 * PAGE, PAGE, PROT_NONE));
	OK(mprotect(map + 2 * PAGE, PAGE, READ_WRITE));
	EXPECT(mremap(map + 4 * PAGE, 2 * PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, moved) ==
	       moved);

	char *const pieces[PAGES] = {
		[0] = map, [2] = map + 2 * PAGE, [5] = moved + PAGE, [7] = map + 7 * PAGE
	};

	for (int page = 0; page < PAGES; page++)
		if (pieces[page]) {
			EXPECT(all_bytes(pieces[page], PAGE, page + 1));
			memset(pieces[page], 50, PAGE);
		}
	release(&pair.owner, pair.pin);
	for (int page = 0; page < PAGES; page++)
		if (pieces[page]) {
			memset(pieces[page], 60, PAGE);
			EXPECT(all_bytes(memory + page * PAGE, PAGE, 50));
		}
}

TEST(user, mapping_survives_mprotect_mremap_and_munmap)
{
	try_pieces(false);
	try_pieces(true);
}

TEST(user, released_attachment_never_shows_its_successor)
{
	char *first = map_numbered(), *second = map_numbered();
	struct pair pair = open_pair(first, LEN, RW);
	struct kcdev_grant grant;
	struct view next;

	EXPECT_EQ(pair.view.map[0], 1);
	release(&pair.peer, pair.view.handle);
	OK(try_pin(&pair.owner, second, LEN, RW, &grant));
	next = open_view(&pair.peer, grant);
	EXPECT_EQ(next.handle, pair.view.handle);

	EXPECT(all_bytes(pair.view.map, LEN, 0));
	memset(pair.view.map, 9, LEN);
	EXPECT(first[0] == 1 && second[0] == 1 && next.map[0] == 1);
	EXPECT_EQ(pair.owner.status->states[pair.pin], KCDEV_VALID);
}

TEST(user, scratch_pages_are_not_shared)
{
	struct pair pair = open_pair(map_numbered(), LEN, RW);
	struct view other = open_view(&pair.peer, pair.grant);

	release(&pair.owner, pair.pin);
	memset(pair.view.map, 9, LEN);
	EXPECT(all_bytes(other.map, LEN, 0));
}

TEST(user, one_fault_maps_many_pages)
{
	struct pair pair = open_pair(map_anonymous(KC_MIB, MAP_PRIVATE), KC_MIB, RW);

	memset(pair.view.map, 1, KC_MIB);
	EXPECT(counter(&pair.peer, "faults") <= 2);
}
