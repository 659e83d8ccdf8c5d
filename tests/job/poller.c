// SPDX-License-Identifier: MIT
/* The thread that runs the module's commands. Rank 0 owns the region. */
#include <poll.h>

#include "job.h"

#define POLLER "KCOMM_POLLER=on"

/* Only the origin gets a poller, since a spinning one wants a core. */
static struct region join_and_share(size_t len)
{
	if (rank == 0)
		OK(unsetenv("KCOMM_POLLER"));
	join_with_module();
	exchange(!rank, 8);
	return share_region(0, len, READ_WRITE | KCOMM_PIN);
}

CASE(a_thread_only_if_asked_for, .ranks = { 1 }, .flags = WITH_MODULE_FULL | NO_SANITIZER)
{
	join_with_module();
	EQ(self_status("Threads:"), 1);
	OK(leave());
	OK(setenv("KCOMM_POLLER", "on", 1));
	join();
	EQ(self_status("Threads:"), 2);
	OK(leave());
	while (self_status("Threads:") > 1)
		nap(MSEC);
}

/* It sleeps after a second at most, and a starved test may take that long between two puts. */
CASE(unaligned_puts_need_no_ioctl, .flags = WITH_MODULE, .env = { POLLER, "KCOMM_SPIN=1s" })
{
	struct region region = join_and_share(MIB);
	uint8_t *buf = fill(buffer(MIB), MIB, 0);
	int64_t last = 0;

	meet();
	for (int i = 0, prompt = 0; rank == 1 && prompt < 8; i++) {
		uint64_t calls = counted("module_calls"), commands = counted("commands");
		int64_t start = now();
		struct kcomm_req req;

		OK(kcomm_put(ep, &region.key, 0, buf, i % 2 ? 20 * KIB : MIB, &req));
		PROGRESS_UNTIL(kcomm_done(&req));
		WAIT(&req);
		if (i > 2 && now() - last < SEC) {
			EQ(counted("module_calls"), calls);
			EQ(counted("commands"), commands + 1);
			prompt++;
		}
		last = start;
	}
	meet();
	if (rank == 0)
		check_pattern(region.memory, MIB, 0);
}

CASE(copies_while_the_caller_computes, .flags = WITH_MODULE_FULL, .env = { POLLER })
{
	struct region region = join_and_share(MIB);
	uint8_t *buf = buffer(MIB);
	struct kcomm_req req;

	for (int i = 0; i < 3; i++) {
		fill(buf, MIB, i);
		if (rank == 0) {
			while (memcmp(region.memory, buf, MIB) != 0)
				nap(MSEC);
			nudge(1);
			continue;
		}
		OK(kcomm_put(ep, &region.key, 0, buf, MIB, &req));
		CHECK(!kcomm_done(&req));
		await(0);
		WAIT(&req);
	}
	EQ(counted("mapped_bytes"), 0);
}

/* Nothing would end a sleep, since the owner is stopped. */
CASE(nobody_sleeps_on_a_command, .flags = WITH_MODULE, .env = { POLLER, "KCOMM_SPIN=0" },
     .variants = PLAIN | BACKGROUND)
{
	struct region region = join_and_share(MIB);
	uint8_t *buf = buffer(MIB);
	struct kcomm_req req;

	meet();
	if (rank == 0) {
		await(1);
		return;
	}
	pause_rank(0);
	for (int i = 0; i < 10; i++) {
		OK(kcomm_put(ep, &region.key, 0, buf, MIB, &req));
		while (i % 2 && variant == PLAIN && !kcomm_done(&req)) {
			if (!kcomm_arm(ep))
				EQ(poll(&(struct pollfd){ kcomm_fd(ep), POLLIN, 0 }, 1, -1), 1);
			GE(kcomm_progress(ep), 0);
		}
		WAIT(&req);
	}
	resume_rank(0);
	nudge(0);
}

/* More commands than the queue holds, then a fence, a notification and a finalize behind them. */
CASE(order_is_kept, .flags = WITH_MODULE, .env = { POLLER })
{
	const uint64_t count = 600;
	struct region region = join_and_share(MIB);
	const struct kcomm_key *key = &region.key;
	uint8_t *buf = fill(buffer(MIB), MIB, 1);
	struct kcomm_counter *done;
	uint64_t word;

	if (rank == 0) {
		OK(kcomm_recv(ep, 1, 5, NULL, 0, NULL));
		check_pattern(region.memory, MIB, 1);
		return;
	}
	done = new_counter();
	POST(NULL, PUT, .key = key, .buf = buffer(MIB), .len = MIB, .counter = done);
	POST(NULL, PUT, .key = key, .flags = KCOMM_FENCE | KCOMM_INJECT, .buf = &count, .len = 8);
	for (uint64_t i = 0; i < count; i++)
		POST(NULL, ATOMIC, .key = key, .flags = i ? 0 : KCOMM_FENCE, .type = KCOMM_U64,
		     .operand.u64 = 1, .counter = done);
	OK(perform(OP(GET, .key = key, .flags = KCOMM_FENCE, .buf = &word, .len = 8)));
	EQ(word, 2 * count);
	EQ(kcomm_counter_read(done), count + 1);
	POST(NULL, PUT, .key = key, .flags = KCOMM_NOTIFY, .tag = 5, .buf = buf, .len = MIB,
	     .counter = done);
	OK(leave());
}
