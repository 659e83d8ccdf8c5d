// SPDX-License-Identifier: MIT
/* Which memory can be pinned, and what peers see when its owner changes it or dies. */
#include <malloc.h>
#include <sys/mount.h>
#include <sys/shm.h>

#include "support.h"

#define LEN (16 * PAGE)
#define READ_WRITE (PROT_READ | PROT_WRITE)

static int state_of(const struct pair *pair)
{
	int state = pair->peer.status->states[pair->view.handle];

	EXPECT_EQ(pair->owner.status->states[pair->pin], state);
	return state;
}

static int check(const struct pair *pair)
{
	return CALL(&pair->peer, CHECK, handle, .handle = pair->view.handle);
}

static struct pair open_filled(char *memory, size_t len, unsigned rights)
{
	struct pair pair;

	memset(memory, 1, len);
	pair = open_pair(memory, len, rights);
	EXPECT(all_bytes(pair.view.map, pair.view.len, 1));
	EXPECT_EQ(state_of(&pair), KCDEV_VALID);
	return pair;
}

/* One load must have told both sides by now, whatever work the kernel has yet to do. */
static void expect_stale(struct pair *pair)
{
	char byte;

	EXPECT(state_of(pair) != KCDEV_VALID);
	EXPECT_EQ(get(&pair->peer, pair->grant, 0, &byte, 1), -ESTALE);
	EXPECT_EQ(check(pair), KCDEV_REVOKED);
	EXPECT_EQ(state_of(pair), KCDEV_REVOKED);
	EXPECT_EQ(try_attach(&pair->peer, pair->grant), -ESTALE);
	EXPECT_EQ(counter(&pair->owner, "invalidations"), 1);
	EVENTUALLY(counter(&pair->owner, "pinned_bytes") == 0);
	EXPECT(all_bytes(pair->view.map, pair->view.len, 0));
	close_pair(pair);
}

/* The owner's next store must reach the peer. */
static void expect_live(const struct pair *pair, char *memory)
{
	EXPECT_EQ(check(pair), KCDEV_VALID);
	memory[0]++;
	EXPECT_EQ(pair->view.map[0], memory[0]);
}

static void by_munmap(char *page)
{
	OK(munmap(page, PAGE));
}

static void by_map_fixed(char *page)
{
	EXPECT(mmap(page, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
	       page);
}

static void move_page(char *from, char *to, int flags)
{
	EXPECT(mremap(from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED | flags, to) == to);
}

static void by_moving_away(char *page)
{
	move_page(page, map_anonymous(PAGE, MAP_PRIVATE), 0);
}

static void by_moving_only_the_page(char *page)
{
	move_page(page, map_anonymous(PAGE, MAP_PRIVATE), MREMAP_DONTUNMAP);
}

static void by_moving_over(char *page)
{
	move_page(map_anonymous(PAGE, MAP_PRIVATE), page, 0);
}

static void by_dontneed(char *page)
{
	OK(madvise(page, PAGE, MADV_DONTNEED));
}

static void by_shmat(char *page)
{
	int id = OK(shmget(IPC_PRIVATE, PAGE, 0600));

	EXPECT(shmat(id, page, SHM_REMAP) == page);
	OK(shmctl(id, IPC_RMID, NULL));
}

TEST(user, replacing_any_page_revokes)
{
	void (*const ways[])(char *page) = {
		by_munmap,	by_map_fixed, by_moving_away, by_moving_only_the_page,
		by_moving_over, by_dontneed,  by_shmat,
	};
	const size_t pages = 130; /* more than the module compares at once */

	for (size_t i = 0; i < 2 * ARRAY_SIZE(ways); i++) {
		char *memory = map_anonymous(pages * PAGE, MAP_PRIVATE);
		struct pair pair = open_filled(memory, pages * PAGE, i % 2 ? RW : KCDEV_READ);

		ways[i / 2](memory + (i % 2 ? pages - 1 : unit_random(pages)) * PAGE);
		expect_stale(&pair);
	}
}

TEST(user, one_unmapping_frees_more_regions_than_there_are_workers)
{
	const size_t count = 300;
	struct context context = open_context();
	char *memory = map_anonymous(count * PAGE, MAP_PRIVATE);

	for (size_t i = 0; i < count; i++)
		OK(try_pin(&context, memory + i * PAGE, PAGE, RW, NULL));
	OK(munmap(memory, count * PAGE));
	EXPECT_EQ(counter(&context, "invalidations"), count);
	EVENTUALLY(counter(&context, "pinned_bytes") == 0);
}

TEST(user, freeing_revokes)
{
	char *large, *top;
	struct pair pair;

	EXPECT(mallopt(M_MMAP_THRESHOLD, 512 * KC_KIB) && mallopt(M_TRIM_THRESHOLD, PAGE));
	large = malloc(KC_MIB);
	pair = open_filled(large, KC_MIB, RW);
	free(large);
	expect_stale(&pair);

	top = malloc(400 * KC_KIB);
	pair = open_filled(top, 400 * KC_KIB, RW);
	free(top);
	expect_stale(&pair);
}

TEST(user, shared_memory_is_followed)
{
	int fd = make_memfd(LEN);
	char *memory = map_file(fd, LEN, READ_WRITE, MAP_SHARED);
	struct pair pair = open_filled(memory, LEN, RW);

	OK(madvise(memory, LEN, MADV_DONTNEED));
	expect_live(&pair, memory);
	OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, PAGE, PAGE));
	expect_stale(&pair);

	pair = open_filled(memory, LEN, RW);
	OK(ftruncate(fd, PAGE));
	expect_stale(&pair);
}

TEST(user, harmless_changes_do_not_revoke)
{
	char *memory = (char *)map_anonymous(LEN + 2 * PAGE, MAP_PRIVATE) + PAGE;
	struct pair pair = open_filled(memory, LEN, RW);
	pid_t child;

	OK(munmap(memory - PAGE, PAGE));
	OK(munmap(memory + LEN, PAGE));
	OK(mprotect(memory, LEN, PROT_READ));
	OK(mprotect(memory, LEN, READ_WRITE));
	EXPECT_EQ(state_of(&pair), KCDEV_VALID);

	OK(madvise(memory, LEN, MADV_PAGEOUT));
	expect_live(&pair, memory);
	OK(madvise(memory, LEN, MADV_FREE));
	EXPECT_EQ(state_of(&pair), KCDEV_SUSPECT);
	expect_live(&pair, memory);
	EXPECT_EQ(state_of(&pair), KCDEV_VALID);
	EXPECT(counter(&pair.owner, "revalidations") > 0);

	child = fork_child();
	if (!child) {
		raise(SIGSTOP);
		_exit(memory[PAGE] != 1);
	}
	await_stop(child);
	expect_live(&pair, memory);
	pair.view.map[PAGE] = 9;
	EXPECT_EQ(memory[PAGE], 9);
	await_exit(child);
	expect_live(&pair, memory);
}

TEST(user, protected_pages_pass_a_check)
{
	const int protections[] = { PROT_READ, PROT_NONE };
	char *memory = map_anonymous(LEN, MAP_PRIVATE);
	struct pair pair = open_filled(memory, LEN, RW);

	for (size_t i = 0; i < ARRAY_SIZE(protections); i++) {
		OK(mprotect(memory, LEN, protections[i]));
		OK(madvise(memory, LEN, MADV_FREE));
		EXPECT_EQ(state_of(&pair), KCDEV_SUSPECT);
		EXPECT_EQ(check(&pair), KCDEV_VALID);
		OK(mprotect(memory, LEN, READ_WRITE));
		expect_live(&pair, memory);
	}
}

TEST(user, read_grant_on_untouched_memory_sees_later_stores)
{
	char *memory = map_anonymous(LEN, MAP_PRIVATE);
	struct pair pair = open_pair(memory, LEN, KCDEV_READ);

	memset(memory, 5, LEN);
	EXPECT_EQ(state_of(&pair), KCDEV_VALID);
	EXPECT(all_bytes(pair.view.map, LEN, 5));
}

TEST(user, read_only_memory)
{
	char *memory = map_anonymous(LEN, MAP_PRIVATE);
	struct pair pair;

	OK(mprotect(memory, LEN, PROT_READ));
	pair = open_pair(memory, LEN, KCDEV_READ);
	EXPECT(all_bytes(pair.view.map, LEN, 0));
	EXPECT_EQ(try_pin(&pair.owner, memory, LEN, RW, NULL), -EFAULT);

	/* Linux 6.1 pins the zero page, which the store replaces. Later kernels pin a copy. */
	OK(mprotect(memory, LEN, READ_WRITE));
	memory[0] = 1;
	if (state_of(&pair) == KCDEV_VALID)
		expect_live(&pair, memory);
	else
		expect_stale(&pair);

	memory = map_file(OK(open("/proc/self/exe", O_RDONLY)), LEN, PROT_READ, MAP_SHARED);
	pair = open_pair(memory, LEN, KCDEV_READ);
	EXPECT(!memcmp(pair.view.map, memory, LEN));
}

/* The guest has no disk, but the pages of ramfs are ordinary page cache. */
TEST(root, file_backed_memory)
{
	struct pair pair;
	char *memory;
	int fd;

	OK(mount("ramfs", "/mnt", "ramfs", 0, NULL));
	fd = OK(open("/mnt/file", O_RDWR | O_CREAT, 0600));
	OK(umount2("/mnt", MNT_DETACH));
	OK(ftruncate(fd, LEN));
	memory = map_file(fd, LEN, READ_WRITE, MAP_PRIVATE);
	pair = open_filled(memory, LEN, RW);
	expect_live(&pair, memory);
	close_pair(&pair);
	OK(munmap(memory, LEN));

	memory = map_file(fd, LEN, READ_WRITE, MAP_SHARED);
	pair = open_filled(memory, LEN, KCDEV_READ);
	expect_live(&pair, memory);
	EXPECT_EQ(try_pin(&pair.owner, memory, LEN, RW, NULL), -EFAULT);
	OK(ftruncate(fd, 0));
	expect_stale(&pair);
}

TEST(user, grants_cannot_be_pinned_again)
{
	struct pair pair = open_filled(map_anonymous(LEN, MAP_PRIVATE), LEN, RW);

	EXPECT_EQ(try_pin(&pair.peer, pair.view.map, LEN, KCDEV_READ, NULL), -EFAULT);
	EXPECT_EQ(try_pin(&pair.peer, (void *)pair.peer.status, PAGE, RW, NULL), -EFAULT);
	EXPECT_EQ(try_pin(&pair.peer, pair.peer.queue, PAGE, RW, NULL), -EFAULT);
}

static void try_huge_page(char *memory, size_t drop)
{
	const size_t len = 2 * KC_MIB;
	struct pair pair = open_filled(memory, len, RW);
	pid_t child = fork_child();

	if (!child)
		_exit(0);
	await_exit(child);
	expect_live(&pair, memory);
	OK(put(&pair.peer, pair.grant, len - PAGE - 2, "edge", 5));
	EXPECT(!strcmp(memory + len - PAGE - 2, "edge"));
	EXPECT(!memcmp(memory, pair.view.map, len));
	OK(madvise(memory, drop, MADV_DONTNEED));
	expect_stale(&pair);
}

TEST(root, huge_pages)
{
	char *memory = map_anonymous(4 * KC_MIB, MAP_PRIVATE);
	const char *rollup;

	write_text("/proc/sys/vm/nr_hugepages", "3");
	try_huge_page(map_anonymous(2 * KC_MIB, MAP_PRIVATE | MAP_HUGETLB), 2 * KC_MIB);
	write_text("/proc/sys/vm/nr_hugepages", "0");

	memory = (char *)kc_round_up((uintptr_t)memory, 2 * KC_MIB);
	OK(madvise(memory, 2 * KC_MIB, MADV_HUGEPAGE));
	memory[0] = 1;
	rollup = strstr(read_text("/proc/self/smaps_rollup"), "AnonHugePages:");
	EXPECT(strtol(strchr(rollup, ' '), NULL, 10) >= 2048);
	try_huge_page(memory, PAGE);
}

/* The child links to peer, pins LEN bytes of ones, and stops; resumed, it calls then and stops. */
static pid_t start_owner(const struct context *peer, struct kcdev_grant *grant,
			 void (*then)(char *memory))
{
	struct kcdev_grant *shared = map_anonymous(PAGE, MAP_SHARED);
	pid_t child = fork_child();

	if (!child) {
		struct context context = open_context();
		char *memory = memset(map_anonymous(LEN, MAP_PRIVATE), 1, LEN);

		OK(connect_to(&context, peer));
		OK(try_pin(&context, memory, LEN, RW, shared));
		raise(SIGSTOP);
		if (then) {
			then(memory);
			raise(SIGSTOP);
		}
		_exit(0);
	}
	await_stop(child);
	*grant = *shared;
	return child;
}

static void by_madv_free(char *page)
{
	OK(madvise(page, PAGE, MADV_FREE));
}

TEST(user, peer_settles_suspicion_while_the_owner_is_stopped)
{
	struct context peer = open_context();

	for (int changed = 0; changed < 2; changed++) {
		struct kcdev_grant grant;
		pid_t owner = start_owner(&peer, &grant, changed ? by_dontneed : by_madv_free);
		struct view view = open_view(&peer, grant);

		resume_until_stop(owner);
		EXPECT_EQ(peer.status->states[view.handle], KCDEV_SUSPECT);
		EXPECT_EQ(put(&peer, grant, 0, "x", 1), changed ? -ESTALE : 0);
		EXPECT_EQ(peer.status->states[view.handle], changed ? KCDEV_REVOKED : KCDEV_VALID);
		await_exit(owner);
	}
}

TEST(user, dead_owner_leaves_its_bytes_until_peers_let_go)
{
	struct context peer = open_context();
	struct kcdev_grant grant;
	struct view view;
	char byte = 0;
	int link;

	EVENTUALLY(used(KCDEV_LIMIT_PINNED_BYTES) == 0);
	kill_child(start_owner(&peer, &grant, NULL));
	link = await_event(&peer, KCDEV_LINK_ENDED);
	OK(get(&peer, grant, 0, &byte, 1));
	EXPECT_EQ(byte, 1);
	EXPECT_EQ(put(&peer, grant, 0, "x", 1), -ECONNRESET);
	view = open_view(&peer, grant);
	EXPECT_EQ(peer.status->states[view.handle], KCDEV_ORPHANED);

	OK(CALL(&peer, DISCONNECT, link, .link = link));
	EXPECT(all_bytes(view.map, LEN, 1));
	EXPECT_EQ(used(KCDEV_LIMIT_PINNED_BYTES), LEN);
	close_view(&peer, &view);
	EVENTUALLY(used(KCDEV_LIMIT_PINNED_BYTES) == 0);
	EXPECT_EQ(try_attach(&peer, grant), -ESTALE);
}

TEST(user, owner_that_dies_under_suspicion_leaves_nothing)
{
	struct context peer = open_context();
	struct kcdev_grant grant;
	pid_t owner = start_owner(&peer, &grant, by_dontneed);
	struct view view = open_view(&peer, grant);

	resume_until_stop(owner);
	await_exit(owner);
	EXPECT_EQ(peer.status->states[view.handle], KCDEV_REVOKED);
}

TEST(user, closing_a_context_revokes)
{
	char *memory = map_anonymous(LEN, MAP_PRIVATE);
	struct pair pair = open_filled(memory, LEN, RW);

	OK(connect_to(&pair.peer, &pair.owner));
	close_context(&pair.owner);
	EXPECT_EQ(check(&pair), KCDEV_REVOKED);
	memset(pair.view.map, 2, LEN);
	EXPECT(all_bytes(memory, LEN, 1));
}
