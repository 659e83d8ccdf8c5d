// SPDX-License-Identifier: MIT
/*
 * Threads make nearly valid calls at random on shared contexts, while another scribbles on their
 * command queues. The guest's checks judge the kernel; this judges what is left, and a bystander.
 */
#include "support.h"

#define CONTEXTS 2
#define CALLERS 2
#define GRANTS 8
#define SMALL 6 /* links and handles are mostly below this, so that calls collide */
#define ARENA_PAGES 32
/* The only memory that a value may point to. No other value that is made here is mapped. */
#define ARENA ((char *)0x100000000000)

static struct context contexts[CONTEXTS];
static struct kcdev_grant grants[GRANTS];
static unsigned successes[_IOC_NR(KCDEV_IOC_POLL) + 1], good_commands;
static bool stop;
static __thread unsigned short seed[3];

static uint64_t pick(uint64_t bound)
{
	return nrand48(seed) % bound;
}

static uint64_t address(void)
{
	return (uintptr_t)ARENA + (pick(2) ? pick(ARENA_PAGES) * PAGE : pick(ARENA_PAGES * PAGE));
}

static uint64_t odd_value(void)
{
	static const uint64_t edges[] = { 0, PAGE, 1U << 31, 1ULL << 32, 1ULL << 47, 1ULL << 63 };

	return pick(4) ? edges[pick(ARRAY_SIZE(edges))] + pick(5) - 2 : address();
}

static struct context *any_context(void)
{
	return &contexts[pick(CONTEXTS)];
}

static int mutate_and_call(const struct context *context, unsigned long request, void *args)
{
	int ret;

	if (!pick(8)) {
		uint64_t value = odd_value();

		memcpy((char *)args + 8 * pick(_IOC_SIZE(request) / 8), &value, sizeof(value));
	}
	ret = call(context->fd, request, args);
	if (ret >= 0)
		__atomic_fetch_add(&successes[_IOC_NR(request)], 1, __ATOMIC_RELAXED);
	return ret;
}

#define FUZZ(context, request, type, ...) \
	mutate_and_call(context, KCDEV_IOC_##request, &(struct kcdev_##type){ __VA_ARGS__ })

static void fuzz_connect(struct context *context)
{
	const struct context *target = any_context();
	struct kcdev_connect args = { .context = target->id };

	memcpy(args.secret, target->secret, sizeof(args.secret));
	mutate_and_call(context, KCDEV_IOC_CONNECT, &args);
	FUZZ(context, DISCONNECT, link, .link = pick(SMALL));
}

static void fuzz_notes(struct context *context)
{
	int fd = FUZZ(context, SEGMENT, segment, .len = pick(4 * PAGE), .kind = pick(2));
	struct kcdev_recv args = { .link = pick(SMALL) };

	FUZZ(context, SEND, send, .link = pick(SMALL), .fd = pick(2) ? fd : -1);
	if (fd >= 0)
		close(fd);
	if (!mutate_and_call(context, KCDEV_IOC_RECV, &args) && args.fd >= 0)
		close(args.fd);
}

static void fuzz_events(struct context *context)
{
	FUZZ(context, WAKE, link, .link = pick(SMALL));
	FUZZ(context, EVENTS, events, .events = address(), .count = pick(4));
	FUZZ(context, LIST_SEGMENTS, list_segments, any_context()->id, 0, address(), pick(4), 0);
}

static int keep_small(struct context *context, int handle)
{
	if (handle >= SMALL)
		CALL(context, RELEASE, handle, .handle = handle);
	FUZZ(context, RELEASE, handle, .handle = pick(2 * SMALL));
	return handle;
}

static void fuzz_register(struct context *context)
{
	struct kcdev_register args = { address(), pick(6 * PAGE),
				       .rights = pick(2) ? RW : pick(3) };

	if (keep_small(context, mutate_and_call(context, KCDEV_IOC_REGISTER, &args)) >= 0)
		grants[pick(GRANTS)] = args.grant;
}

static void fuzz_attach(struct context *context)
{
	keep_small(context, FUZZ(context, ATTACH, attach, .grant = grants[pick(GRANTS)]));
	FUZZ(context, CHECK, handle, .handle = pick(SMALL));
}

static void fuzz_mapping(struct context *context)
{
	size_t len = (1 + pick(3)) * PAGE;
	char *map = map_handle(context, pick(SMALL), len, PROT_READ | PROT_WRITE);

	if (map == MAP_FAILED)
		return;
	kc_store(map + pick(len), 1);
	FUZZ(any_context(), RELEASE, handle, .handle = pick(SMALL));
	kc_store(map + pick(len), 2);
	OK(munmap(map, len));
}

static void fuzz_memory(struct context *context)
{
	char *page = ARENA + pick(ARENA_PAGES) * PAGE;
	int prot = pick(4) ? PROT_READ | PROT_WRITE : PROT_READ;

	if (pick(2))
		madvise(page, PAGE, pick(2) ? MADV_DONTNEED : MADV_FREE);
	else if (pick(2))
		mprotect(page, PAGE, prot);
	else
		EXPECT(mmap(page, PAGE, prot, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		       page);
}

static void fuzz_commands(struct context *context)
{
	uint32_t head = context->status->head, count = 1 + pick(8);

	for (uint32_t i = 0; i < count; i++) {
		uint16_t op = pick(2) ? pick(2) : pick(KCDEV_OP_COUNT);

		context->queue->commands[(head + i) % KCDEV_QUEUE_DEPTH] = (struct kcdev_command){
			.op = op,
			.grant = grants[pick(GRANTS)],
			.offset = pick(PAGE),
			.len = op > KCDEV_OP_PUT ? 4U << pick(2) : pick(2 * PAGE),
			.local = address(),
		};
	}
	kc_store_release(&context->queue->tail, head + count);
	FUZZ(context, ENTER, enter, .flags = pick(2));
	if (!context->status->completions[head % KCDEV_QUEUE_DEPTH].error)
		__atomic_fetch_add(&good_commands, 1, __ATOMIC_RELAXED);
}

static void *make_calls(void *arg)
{
	void (*const steps[])(struct context * context) = {
		fuzz_connect, fuzz_notes,   fuzz_events, fuzz_register,
		fuzz_attach,  fuzz_mapping, fuzz_memory, fuzz_commands,
	};

	seed[2] = (uintptr_t)arg;
	for (size_t round = unit_rounds(2500); round--;)
		steps[pick(ARRAY_SIZE(steps))](any_context());
	return NULL;
}

/* Whole words only: half of one address and half of another could be the stack. */
static void *scribble(void *arg)
{
	seed[2] = (uintptr_t)arg;
	while (!kc_load(&stop)) {
		struct context *context = any_context();
		uint32_t slot = (context->status->head + pick(4)) % KCDEV_QUEUE_DEPTH;

		kc_store((uint64_t *)&context->queue->commands[slot] + pick(8), odd_value());
		if (!pick(64))
			kc_store((uint64_t *)context->queue, odd_value());
		usleep(pick(200));
	}
	return NULL;
}

static void *poll_commands(void *arg)
{
	while (!kc_load(&stop)) {
		OK(CALL(&contexts[0], POLL, poll, .spin_ns = 10000));
		usleep(1000);
	}
	return NULL;
}

static void stop_poller(pthread_t poller)
{
	do {
		kc_store(&contexts[0].queue->stop, 1);
		OK(CALL(&contexts[0], ENTER, enter, .flags = KCDEV_ENTER_WAKE));
		usleep(1000);
	} while (pthread_tryjoin_np(poller, NULL));
}

TEST(user, fuzz)
{
	const char *chosen = getenv("TEST_SEED");
	uintptr_t first_seed = 4 * (chosen ? strtoul(chosen, NULL, 0) : 1);
	char *bystander = memset(map_anonymous(PAGE, MAP_PRIVATE), 7, PAGE);
	struct pair pair = open_pair(bystander, PAGE, RW);
	pthread_t callers[CALLERS], scribbler, poller;

	EXPECT(mmap(ARENA, ARENA_PAGES * PAGE, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == ARENA);
	for (int i = 0; i < CONTEXTS; i++)
		contexts[i] = open_context();
	scribbler = start_thread(scribble, (void *)(first_seed + CALLERS));
	poller = start_thread(poll_commands, NULL);
	for (int i = 0; i < CALLERS; i++)
		callers[i] = start_thread(make_calls, (void *)(first_seed + i));
	for (int i = 0; i < CALLERS; i++)
		pthread_join(callers[i], NULL);
	kc_store(&stop, true);
	pthread_join(scribbler, NULL);
	stop_poller(poller);

	for (unsigned nr = _IOC_NR(KCDEV_IOC_CONNECT); nr < _IOC_NR(KCDEV_IOC_POLL); nr++)
		EXPECT(successes[nr] > 10);
	EXPECT(good_commands > 10);
	EXPECT(all_bytes(pair.view.map, PAGE, 7));
	EXPECT_EQ(pair.peer.status->states[pair.view.handle], KCDEV_VALID);
	close_pair(&pair);
	for (int i = 0; i < CONTEXTS; i++)
		close_context(&contexts[i]);
	for (int limit = 0; limit < KCDEV_LIMIT_COUNT; limit++)
		EVENTUALLY(used(limit) == 0);
}
