// SPDX-License-Identifier: MIT
/* The library's grants: copies, atomics, batches and the poller, with their counts of ioctls. */
#include <sys/resource.h>

#include "host/grant.h"
#include "side.h"

#define LEN (KC_MIB + 100)
#define ADDS 2000

struct peer {
	struct side side;
	struct kc_grants *grants;
};

static void open_peer(struct peer *peer)
{
	open_side(&peer->side);
	OK(kc_grants_open(peer->side.host, &peer->grants));
}

static uint64_t calls_since(const struct peer *peer, uint64_t *mark)
{
	uint64_t before = *mark;

	*mark = peer->side.stats.module_calls;
	return *mark - before;
}

static void post(struct peer *peer, struct kcdev_command command, void *context)
{
	struct kcdev_command *slot = kc_command_next(peer->grants, context);

	EXPECT(slot);
	*slot = command;
}

static struct kc_command_done run(struct peer *peer, struct kcdev_command command)
{
	struct kc_command_done done;

	post(peer, command, peer);
	kc_commands_submit(peer->grants);
	EVENTUALLY(kc_command_reap(peer->grants, &done));
	EXPECT(done.context == peer);
	return done;
}

static struct kcdev_command copy(enum kcdev_op op, struct kcdev_grant grant, size_t offset,
				 const void *local, size_t len)
{
	return (struct kcdev_command){
		.op = op, .grant = grant, .offset = offset, .len = len, .local = (uintptr_t)local
	};
}

static void fill_randomly(uint8_t *bytes, size_t len)
{
	size_t seed = unit_random(1 << 16);

	for (size_t i = 0; i < len; i++)
		bytes[i] = (seed + i) * 2654435761U >> 16;
}

TEST(user, heap_of_a_stopped_owner)
{
	struct kcdev_grant *grant = map_anonymous(PAGE, MAP_SHARED);
	uint8_t *data = malloc(LEN), *back = malloc(LEN);
	struct kc_attachment attachment;
	struct peer peer;
	uint64_t mark = 0;
	size_t tail;
	pid_t owner;

	fill_randomly(data, LEN);
	owner = fork_child();
	open_peer(&peer);
	if (!owner) {
		uint8_t *heap = calloc(1, LEN + 2);
		struct kc_pin pin;

		OK(kc_pin(peer.grants, heap + 1, LEN, RW, &pin));
		*grant = pin.grant;
		raise(SIGSTOP);
		EXPECT(kc_hold_valid(&pin.hold));
		EXPECT(!heap[0] && !memcmp(heap + 1, data, LEN) && !heap[LEN + 1]);
		_exit(0);
	}
	await_stop(owner);
	OK(kc_attach(peer.grants, grant, &attachment));
	EXPECT(attachment.len == LEN && attachment.rights == RW && attachment.map_offset);
	tail = attachment.map_offset + attachment.map_len;

	calls_since(&peer, &mark);
	EXPECT(kc_hold_valid(&attachment.hold));
	memcpy(attachment.map, data + attachment.map_offset, attachment.map_len);
	EXPECT(kc_hold_still_valid(&attachment.hold));
	OK(kc_hold_check(peer.grants, &attachment.hold));
	EXPECT_EQ(calls_since(&peer, &mark), 0);

	post(&peer, copy(KCDEV_OP_PUT, *grant, 0, data, attachment.map_offset), &peer);
	post(&peer, copy(KCDEV_OP_PUT, *grant, tail, data + tail, LEN - tail), &peer);
	OK(run(&peer, copy(KCDEV_OP_GET, *grant, 0, back, LEN)).error);
	EXPECT_EQ(calls_since(&peer, &mark), 1);
	EXPECT(!memcmp(back, data, LEN));

	await_exit(owner);
	EXPECT_EQ(kc_hold_check(peer.grants, &attachment.hold), -ECONNRESET);
	kc_detach(peer.grants, &attachment);
	kc_grants_close(peer.grants);
	free(data);
	free(back);
}

TEST(user, unpin_shuts_out_a_stopped_peer)
{
	char *memory = map_anonymous(PAGE, MAP_PRIVATE);
	struct peer self;
	struct kc_pin pin;
	pid_t child;

	open_peer(&self);
	OK(kc_pin(self.grants, memory, PAGE, RW, &pin));
	child = fork_child();
	if (!child) {
		struct kc_attachment attachment;

		open_peer(&self);
		OK(kc_attach(self.grants, &pin.grant, &attachment));
		OK(kc_hold_check(self.grants, &attachment.hold));
		attachment.map[0] = 1;
		raise(SIGSTOP);
		attachment.map[0] = 2;
		EXPECT(!kc_hold_still_valid(&attachment.hold));
		EXPECT_EQ(kc_hold_check(self.grants, &attachment.hold), -ESTALE);
		EXPECT_EQ(run(&self, copy(KCDEV_OP_PUT, pin.grant, 0, "x", 1)).error, -ESTALE);
		_exit(0);
	}
	await_stop(child);
	kc_unpin(self.grants, &pin);
	await_exit(child);
	EXPECT_EQ(memory[0], 1);
}

TEST(user, copies_at_random_offsets)
{
	const size_t len = 80 * PAGE;
	uint8_t *memory = map_anonymous(len + PAGE, MAP_PRIVATE), *region = memory + 77;
	uint8_t *model = map_anonymous(len, MAP_PRIVATE);
	struct kc_pin pin;
	struct peer peer;

	open_peer(&peer);
	OK(kc_pin(peer.grants, region, len, RW, &pin));
	for (size_t round = unit_rounds(20); round--;) {
		size_t count = 1 + unit_random(round % 2 ? len : 2 * PAGE);
		size_t offset = unit_random(len - count + 1), skew = unit_random(PAGE);
		uint8_t *fresh = map_anonymous(len + PAGE, MAP_PRIVATE);

		OK(run(&peer, copy(KCDEV_OP_GET, pin.grant, offset, fresh + skew, count)).error);
		EXPECT(!memcmp(fresh + skew, model + offset, count) && !fresh[skew + count]);
		fill_randomly(model + offset, count);
		OK(run(&peer, copy(KCDEV_OP_PUT, pin.grant, offset, model + offset, count)).error);
		EXPECT(!memcmp(region, model, len) && !region[-1] && !region[len]);
		OK(munmap(fresh, len + PAGE));
	}
}

static bool is_less(const struct kcdev_command *command, uint64_t a, uint64_t b)
{
	if (command->flags & KCDEV_COMMAND_SIGNED)
		return command->len == 4 ? (int32_t)a < (int32_t)b : (int64_t)a < (int64_t)b;
	return command->len == 4 ? (uint32_t)a < (uint32_t)b : a < b;
}

/* The 64 bits afterwards. A 32-bit command leaves the upper half alone. */
static uint64_t reference(const struct kcdev_command *command, uint64_t old)
{
	uint64_t mask = command->len == 4 ? UINT32_MAX : UINT64_MAX, operand = command->operand;
	const uint64_t results[] = {
		[KCDEV_OP_ADD] = old + operand,
		[KCDEV_OP_AND] = old & operand,
		[KCDEV_OP_OR] = old | operand,
		[KCDEV_OP_XOR] = old ^ operand,
		[KCDEV_OP_MIN] = is_less(command, old, operand) ? old : operand,
		[KCDEV_OP_MAX] = is_less(command, old, operand) ? operand : old,
		[KCDEV_OP_SWAP] = operand,
		[KCDEV_OP_CSWAP] = (old ^ command->compare) & mask ? old : operand,
	};

	return (old & ~mask) | (results[command->op] & mask);
}

static uint64_t extreme(void)
{
	static const uint64_t values[] = {
		0, 1, 0x5a5a, INT32_MAX, 1U << 31, UINT32_MAX, INT64_MAX, 1ULL << 63, UINT64_MAX,
	};

	return values[unit_random(ARRAY_SIZE(values))];
}

TEST(user, every_atomic_on_every_type)
{
	uint64_t *word = (uint64_t *)map_anonymous(PAGE, MAP_PRIVATE) + 1;
	struct kc_pin pin;
	struct peer peer;

	open_peer(&peer);
	/* The word's address must be aligned, not its offset. */
	OK(kc_pin(peer.grants, (char *)word - 3, 16, RW, &pin));
	for (size_t i = 0; i < unit_rounds(32 * 40); i++) {
		struct kcdev_command command = {
			.op = KCDEV_OP_ADD + i % 8,
			.flags = i & 8 ? KCDEV_COMMAND_SIGNED : 0,
			.grant = pin.grant,
			.offset = 3,
			.len = i & 16 ? 4 : 8,
			.operand = extreme(),
		};
		uint64_t old = *word = extreme();
		struct kc_command_done done;

		command.compare = command.op == KCDEV_OP_CSWAP ? extreme() : 0;
		done = run(&peer, command);
		OK(done.error);
		EXPECT_EQ(done.value, command.len == 4 ? (uint32_t)old : old);
		EXPECT_EQ(*word, reference(&command, old));
	}
}

struct adder {
	uint64_t *word;
	uint64_t adds;
	bool stop;
};

static void *add_until_stopped(void *arg)
{
	struct adder *adder = arg;

	for (; !kc_load(&adder->stop); adder->adds++)
		__atomic_fetch_add(adder->word, 1, __ATOMIC_SEQ_CST);
	return NULL;
}

TEST(user, atomics_agree_with_the_owners)
{
	struct adder owner = { .word = map_anonymous(PAGE, MAP_PRIVATE) };
	pthread_t thread = start_thread(add_until_stopped, &owner);
	struct kcdev_command add = { KCDEV_OP_ADD, .len = 8, .operand = 1 };
	struct kc_pin pin;
	struct peer peer;

	open_peer(&peer);
	OK(kc_pin(peer.grants, owner.word, 8, RW, &pin));
	add.grant = pin.grant;
	for (int i = 0; i < ADDS; i++)
		OK(run(&peer, add).error);
	kc_store(&owner.stop, true);
	pthread_join(thread, NULL);
	EXPECT_EQ(*owner.word, owner.adds + ADDS);
}

TEST(user, one_ioctl_drains_a_full_queue)
{
	uint64_t *word = map_anonymous(PAGE, MAP_PRIVATE), mark = 0;
	struct kcdev_command add = { KCDEV_OP_ADD, .len = 8, .operand = 1 };
	struct kc_command_done done;
	struct kc_pin pin;
	struct peer peer;

	open_peer(&peer);
	OK(kc_pin(peer.grants, word, 8, RW, &pin));
	add.grant = pin.grant;
	OK(run(&peer, add).error);
	calls_since(&peer, &mark);
	for (size_t i = 1; i <= KCDEV_QUEUE_DEPTH; i++)
		post(&peer, add, word + i);
	EXPECT(!kc_commands_room(peer.grants) && !kc_command_next(peer.grants, NULL));
	EXPECT(!kc_command_reap(peer.grants, &done));
	kc_commands_submit(peer.grants);
	kc_commands_submit(peer.grants);
	kc_commands_finish(peer.grants);
	EXPECT_EQ(calls_since(&peer, &mark), 1);

	for (size_t i = 1; i <= KCDEV_QUEUE_DEPTH; i++) {
		EXPECT(kc_command_reap(peer.grants, &done));
		EXPECT(done.context == word + i && !done.error && done.value == i);
	}
	EXPECT_EQ(kc_commands_room(peer.grants), KCDEV_QUEUE_DEPTH);
}

static int poller_state(const struct peer *peer)
{
	return kc_load(
		&container_of(peer->side.host->attention, struct kcdev_status, attention)->poller);
}

TEST(user, poller_needs_no_ioctl_and_sleeps_when_idle)
{
	char *memory = map_anonymous(PAGE, MAP_PRIVATE);
	struct kc_pin pin;
	struct peer peer;
	uint64_t mark = 0;

	open_peer(&peer);
	OK(kc_pin(peer.grants, memory + 1, 200, RW, &pin));
	OK(kc_poller_start(peer.grants, UINT64_MAX));
	EXPECT_EQ(call(peer.side.host->fd, KCDEV_IOC_POLL, &(struct kcdev_poll){ 0 }), -EBUSY);
	calls_since(&peer, &mark);
	for (int i = 0; i < 100; i++)
		OK(run(&peer, copy(KCDEV_OP_PUT, pin.grant, i, "x", 1)).error);
	EXPECT(all_bytes(memory + 1, 100, 'x'));
	/* A wake is due only if this thread stalls for a second. */
	EXPECT(calls_since(&peer, &mark) <= 2);
	kc_poller_stop(peer.grants);
	EXPECT_EQ(poller_state(&peer), KCDEV_POLLER_NONE);

	OK(kc_poller_start(peer.grants, 20000));
	for (size_t i = 0; i < unit_rounds(200); i++) {
		usleep(unit_random(100));
		OK(run(&peer, copy(KCDEV_OP_PUT, pin.grant, 0, "y", 1)).error);
	}
	EVENTUALLY(poller_state(&peer) == KCDEV_POLLER_ASLEEP);
	kc_grants_close(peer.grants);
}

TEST(user, poller_survives_a_stop_and_dies_with_its_process)
{
	pid_t child = fork_child();

	if (!child) {
		char *memory = map_anonymous(PAGE, MAP_PRIVATE);
		struct kc_pin pin;
		struct peer peer;

		open_peer(&peer);
		OK(kc_pin(peer.grants, memory, 1, RW, &pin));
		OK(kc_poller_start(peer.grants, 0));
		raise(SIGSTOP);
		EVENTUALLY(poller_state(&peer) == KCDEV_POLLER_ASLEEP);
		OK(run(&peer, copy(KCDEV_OP_PUT, pin.grant, 0, "x", 1)).error);
		_exit(memory[0] != 'x');
	}
	await_stop(child);
	await_exit(child);
}

static long pinned_kib(void)
{
	return strtol(strstr(read_text("/proc/self/status"), "VmPin:") + 6, NULL, 10);
}

TEST(user, pins_count_against_rlimit_memlock)
{
	char *memory = map_anonymous(32 * PAGE, MAP_PRIVATE);
	struct kc_pin first, second;
	struct peer a, b;

	EVENTUALLY(used(KCDEV_LIMIT_PINNED_BYTES) == 0);
	OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 16 * PAGE, 16 * PAGE }));
	open_peer(&a);
	open_peer(&b);
	EXPECT_EQ(kc_pin(a.grants, memory + 1, 16 * PAGE, RW, &first), -EDQUOT);
	EXPECT(strstr(kcomm_last_error(), "RLIMIT_MEMLOCK is 65536"));
	OK(kc_pin(a.grants, memory, 16 * PAGE, RW, &first));
	EXPECT_EQ(pinned_kib(), 64);
	EXPECT_EQ(kc_pin(b.grants, memory, 1, RW, &second), -EDQUOT);
	kc_unpin(a.grants, &first);
	EXPECT_EQ(pinned_kib(), 0);
	OK(kc_pin(b.grants, memory, 1, RW, &second));

	OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, 0 }));
	EXPECT_EQ(kc_pin(a.grants, memory, 1, RW, &first), -EDQUOT);
}
