// SPDX-License-Identifier: MIT
/* Deaths and revocations at the worst moments. */
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/syscall.h>

#include "support.h"

#define LEN (128 * PAGE)
/* The runner's hang detector is restarted for each round, since a full run has many. */
#define ROUND_HANG_S 120

struct duel {
	struct kcdev_grant grant;
	struct context owner; /* its number and secret */
	unsigned copies;
	bool by_command;
};

static void be_owner(struct duel *duel)
{
	struct context context = open_context();
	char *memory = memset(map_anonymous(LEN, MAP_PRIVATE), 1, LEN);

	OK(try_pin(&context, memory, LEN, RW, &duel->grant));
	duel->owner = context;
	raise(SIGSTOP);
	await_event(&context, KCDEV_LINK_ENDED);
	EXPECT(all_bytes(memory, LEN, 1));
	_exit(0);
}

/* Reads the region and writes it back, with no gaps, until it learns that the owner is gone. */
static void be_copier(struct duel *duel)
{
	struct context context = open_context();
	char *local = map_anonymous(LEN, MAP_PRIVATE);
	int err = 0;

	OK(connect_to(&context, &duel->owner));
	while (!err) {
		kc_store(&duel->copies, duel->copies + 1);
		if (duel->by_command) {
			OK(get(&context, duel->grant, 0, local, LEN));
			err = put(&context, duel->grant, 0, local, LEN);
		} else {
			struct view view = open_view(&context, duel->grant);

			memcpy(local, view.map, LEN);
			memcpy(view.map, local, LEN);
			if (context.status->states[view.handle] == KCDEV_ORPHANED)
				err = -ECONNRESET;
			close_view(&context, &view);
		}
		EXPECT(all_bytes(local, LEN, 1));
	}
	EXPECT_EQ(err, -ECONNRESET);
	await_event(&context, KCDEV_LINK_ENDED);
	_exit(0);
}

TEST(user, either_side_is_killed_in_mid_copy)
{
	struct duel *duel = map_anonymous(PAGE, MAP_SHARED);
	size_t rounds = unit_rounds(1) > 1 ? 1000 : 24;

	for (size_t round = 0; round < rounds; round++) {
		pid_t sides[2];

		alarm(ROUND_HANG_S);
		*duel = (struct duel){ .by_command = round & 2 };
		sides[0] = fork_child();
		if (!sides[0])
			be_owner(duel);
		await_stop(sides[0]);
		OK(kill(sides[0], SIGCONT));
		sides[1] = fork_child();
		if (!sides[1])
			be_copier(duel);
		EVENTUALLY(kc_load(&duel->copies));
		usleep(unit_random(10000));
		kill_child(sides[round & 1]);
		await_exit(sides[!(round & 1)]);
	}
	EVENTUALLY(used(KCDEV_LIMIT_PINNED_BYTES) == 0);
}

struct writer {
	struct context context;
	struct kcdev_grant grant;
	int handle;
	unsigned passes;
	bool stop;
};

/* A new mapping each time, so that it spends its life in the fault handler. */
static void *write_by_faults(void *arg)
{
	struct writer *writer = arg;

	while (!kc_load(&writer->stop)) {
		char *map =
			map_handle(&writer->context, writer->handle, LEN, PROT_READ | PROT_WRITE);

		EXPECT(map != MAP_FAILED);
		for (size_t at = 0; at < LEN; at += PAGE)
			kc_store(map + at, 1);
		OK(munmap(map, LEN));
		kc_store(&writer->passes, writer->passes + 1);
	}
	return NULL;
}

static void *write_by_commands(void *arg)
{
	static char ones[LEN];
	struct writer *writer = arg;

	memset(ones, 1, LEN);
	while (!kc_load(&writer->stop)) {
		int err = put(&writer->context, writer->grant, 0, ones, LEN);

		EXPECT(!err || err == -ESTALE);
		kc_store(&writer->passes, writer->passes + 1);
	}
	return NULL;
}

static void await_passes(const struct writer *writer, unsigned more)
{
	unsigned until = kc_load(&writer->passes) + more;

	while (kc_load(&writer->passes) < until)
		sched_yield();
}

/* The pages are a memfd's, so that they can still be inspected after the owner unmaps them. */
TEST(user, revocation_races_faults_and_copies)
{
	struct context owner = open_context(), peer = open_context();
	int fd = make_memfd(LEN);
	char *witness = map_file(fd, LEN, PROT_READ | PROT_WRITE, MAP_SHARED);

	for (size_t round = 0; round < unit_rounds(40); round++) {
		char *memory = map_file(fd, LEN, PROT_READ | PROT_WRITE, MAP_SHARED);
		struct writer writer = { .context = peer };
		int pin = OK(try_pin(&owner, memory, LEN, RW, &writer.grant));
		pthread_t thread;

		alarm(ROUND_HANG_S);
		writer.handle = OK(try_attach(&peer, writer.grant));
		thread = start_thread(round % 4 ? write_by_faults : write_by_commands, &writer);
		await_passes(&writer, 1);
		EXPECT_EQ(witness[LEN - PAGE], 1);
		usleep(unit_random(1000));
		if (round % 3 == 0)
			OK(munmap(memory, LEN));
		OK(CALL(&owner, RELEASE, handle, .handle = pin));

		memset(witness, 0, LEN);
		await_passes(&writer, 2);
		kc_store(&writer.stop, true);
		pthread_join(thread, NULL);
		EXPECT(all_bytes(witness, LEN, 0));
		OK(CALL(&peer, RELEASE, handle, .handle = writer.handle));
		if (round % 3)
			OK(munmap(memory, LEN));
	}
}

/* The last holder's word is the last to change. */
static void *read_until_revoked(void *arg)
{
	struct writer *reader = arg;
	int state;

	do {
		char *map = map_handle(&reader->context, reader->handle, PAGE, PROT_READ), byte;

		EXPECT(map != MAP_FAILED);
		kc_store(&reader->passes, reader->passes + 1);
		byte = kc_load(map);
		kc_fence();
		state = reader->context.status->states[reader->handle];
		EXPECT(byte == 1 || state == KCDEV_REVOKED);
		OK(munmap(map, PAGE));
	} while (state != KCDEV_REVOKED);
	return NULL;
}

TEST(user, scratch_page_never_shows_under_a_valid_word)
{
	char *memory = memset(map_anonymous(PAGE, MAP_PRIVATE), 1, PAGE);

	for (size_t round = 0; round < unit_rounds(2); round++) {
		struct context owner = open_context();
		struct writer reader = { .context = open_context() };
		int pin = OK(try_pin(&owner, memory, PAGE, RW, &reader.grant));
		pthread_t thread;

		for (int i = 1; i < KCDEV_MAX_HOLDERS; i++)
			reader.handle = OK(try_attach(&reader.context, reader.grant));
		thread = start_thread(read_until_revoked, &reader);
		await_passes(&reader, 2);
		OK(CALL(&owner, RELEASE, handle, .handle = pin));
		pthread_join(thread, NULL);
		close_context(&reader.context);
		close_context(&owner);
	}
}

/* From now on a missing page there waits for this descriptor to be closed. */
static int stall_faults(void *memory, size_t len)
{
	int fd = OK(syscall(SYS_userfaultfd, 0));
	struct uffdio_register range = { { (uintptr_t)memory, len },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };

	OK(call(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	OK(call(fd, UFFDIO_REGISTER, &range));
	return fd;
}

struct stalled_put {
	struct pair pair;
	char *local;
	int err;
};

static void *put_stalled(void *arg)
{
	struct stalled_put *stalled = arg;

	stalled->err = put(&stalled->pair.peer, stalled->pair.grant, 0, stalled->local, LEN);
	return NULL;
}

/* Only root may stall the kernel's own accesses. */
TEST(root, peer_stuck_in_a_fault_cannot_delay_a_revocation)
{
	struct stalled_put stalled = { open_pair(map_anonymous(LEN, MAP_PRIVATE), LEN, RW),
				       .local = map_anonymous(LEN, MAP_PRIVATE) };
	struct uffd_msg fault;
	pthread_t thread;
	int fd;

	stalled.local[0] = 1;
	fd = stall_faults(stalled.local, LEN);
	thread = start_thread(put_stalled, &stalled);
	EXPECT_EQ(read(fd, &fault, sizeof(fault)), sizeof(fault));
	OK(CALL(&stalled.pair.owner, RELEASE, handle, .handle = stalled.pair.pin));
	close(fd);
	pthread_join(thread, NULL);
	EXPECT_EQ(stalled.err, -ESTALE);
}

TEST(root, owner_cannot_stall_a_peers_check)
{
	char *memory = map_anonymous(LEN, MAP_PRIVATE);
	struct pair pair = open_pair(memory, LEN, RW);

	stall_faults(memory, LEN);
	OK(madvise(memory + PAGE, PAGE, MADV_DONTNEED));
	EXPECT_EQ(CALL(&pair.peer, CHECK, handle, .handle = pair.view.handle), KCDEV_REVOKED);
}
