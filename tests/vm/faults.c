// SPDX-License-Identifier: MIT
/* Each allocation, and each copy to or from the process, fails in turn. */
#include "support.h"

#define LEN (4 * PAGE)
#define DEBUGFS "/sys/kernel/debug/"

/* What a run has got so far, to be given back once failures are off. */
struct run {
	struct context context;
	int segment;
	char *queue, *view;
};

static int set_up(struct run *run)
{
	struct kcdev_setup setup = { .version = KCDEV_VERSION };
	int err;

	run->context.fd = open(KCDEV_PATH, O_RDWR);
	if (run->context.fd < 0)
		return -errno;
	err = call(run->context.fd, KCDEV_IOC_SETUP, &setup);
	run->context.id = setup.context;
	return err;
}

/* The kernel does the touching, since it returns an error where a process would just retry. */
static int pass_a_segment(struct run *run, const struct context *peer)
{
	int link = connect_to(&run->context, peer);

	if (link < 0)
		return link;
	run->segment = CALL(&run->context, SEGMENT, segment, .len = LEN);
	if (run->segment < 0)
		return run->segment;
	run->queue = mmap(NULL, LEN, PROT_READ | PROT_WRITE, MAP_SHARED, run->segment, 0);
	if (run->queue == MAP_FAILED || madvise(run->queue, LEN, MADV_POPULATE_WRITE))
		return -errno;
	return CALL(&run->context, SEND, send, .link = link, .fd = run->segment);
}

static int touch_view(struct run *run)
{
	return CALL(&run->context, EVENTS, events, .events = (uintptr_t)run->view, .count = 1);
}

static int share_a_region(struct run *run, char *memory)
{
	struct kcdev_grant grant;
	int pin = try_pin(&run->context, memory, LEN, RW, &grant);
	int handle = pin < 0 ? pin : try_attach(&run->context, grant);
	int err;

	if (handle < 0)
		return handle;
	run->view = map_handle(&run->context, handle, LEN, PROT_READ | PROT_WRITE);
	if (run->view == MAP_FAILED)
		return -errno;
	err = touch_view(run) ?: CALL(&run->context, RELEASE, handle, .handle = pin);
	return err ?: touch_view(run);
}

static void give_back(struct run *run, const struct context *peer)
{
	struct kcdev_link_event event;

	if (run->queue != MAP_FAILED)
		OK(munmap(run->queue, LEN));
	if (run->view != MAP_FAILED)
		OK(munmap(run->view, LEN));
	if (run->segment >= 0)
		close(run->segment);
	if (run->context.fd >= 0)
		close(run->context.fd);
	while (OK(CALL(peer, EVENTS, events, .events = (uintptr_t)&event, .count = 1)))
		OK(CALL(peer, DISCONNECT, link, .link = event.link));
}

static void set_ignoring(const char *value)
{
	write_text(DEBUGFS "failslab/ignore-gfp-wait", value);
	write_text(DEBUGFS "fail_page_alloc/ignore-gfp-wait", value);
	write_text(DEBUGFS "fail_page_alloc/ignore-gfp-highmem", value);
	write_text(DEBUGFS "fail_page_alloc/min-order", value);
}

/* Returns whether the failure came to pass, and turns it off. */
static bool disarm(int fail_nth)
{
	char left[16] = "";

	/* Either call may itself be the one to fail. */
	while (pread(fail_nth, left, sizeof(left) - 1, 0) < 0 || write(fail_nth, "0", 1) < 0)
		;
	return left[0] == '0';
}

TEST(faults, each_step_fails_in_turn)
{
	int fail_nth = OK(open("/proc/thread-self/fail-nth", O_RDWR)), refusals = 0;
	char *memory = memset(map_anonymous(LEN, MAP_PRIVATE), 1, LEN);
	struct context peer = open_context();
	bool failed = true;

	set_ignoring("0");
	/* The first run has no failure, and brings this process's own pages in. */
	for (int nth = 0; failed || nth == 1; nth++) {
		struct run run = { .segment = -1, .queue = MAP_FAILED, .view = MAP_FAILED };
		char text[16];
		int err;

		OK(write(fail_nth, text, snprintf(text, sizeof(text), "%d", nth)));
		err = set_up(&run) ?: pass_a_segment(&run, &peer) ?: share_a_region(&run, memory);
		failed = disarm(fail_nth);
		if (err != -ENOMEM && err != -EFAULT)
			EXPECT_EQ(err, 0);
		EXPECT(failed || !err);
		refusals += !!err;

		give_back(&run, &peer);
		EVENTUALLY(total("contexts") == 1 && total("queues") + total("regions") == 0);
	}
	set_ignoring("1");
	EXPECT(refusals > 50);
	close_context(&peer);
	for (int limit = 0; limit < KCDEV_LIMIT_COUNT; limit++)
		EVENTUALLY(used(limit) == 0);
}
