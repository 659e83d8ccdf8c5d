// SPDX-License-Identifier: MIT
/* One descriptor for data, send space and deaths. */
#include <poll.h>
#include <sys/epoll.h>

#include "job.h"

static bool readable(int timeout_ms)
{
	struct pollfd watch = { .fd = kcomm_fd(ep), .events = POLLIN };

	GE(watch.fd, 0);
	return poll(&watch, 1, timeout_ms) == 1;
}

static int new_epoll(void)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, kcomm_fd(ep),
		     &(struct epoll_event){ .events = EPOLLIN }));
	return epoll;
}

/* The loop that the header describes, with random delays around arming. */
static int loop_until_done(int epoll, struct kcomm_req *req, uint64_t *random)
{
	struct epoll_event event;

	for (;;) {
		int error;

		GE(kcomm_progress(ep), 0);
		if (kcomm_done(req))
			return req->status.error;
		dawdle((int64_t)random_below(random, 2 * USEC));
		error = kcomm_arm(ep);
		if (error == -EAGAIN)
			continue;
		OK(error);
		dawdle((int64_t)random_below(random, 2 * USEC));
		EQ(TEMP_FAILURE_RETRY(epoll_wait(epoll, &event, 1, -1)), 1);
	}
}

static void ping_pong(int64_t count, size_t len)
{
	uint8_t *buf = buffer(len);
	int epoll = new_epoll();
	uint64_t random = rank;
	struct kcomm_req req;

	for (int64_t i = 0; i < 2 * count; i++) {
		if (i % 2 == rank)
			OK(kcomm_isend(ep, next, 0, fill(buf, len, i), len, &req));
		else
			OK(kcomm_irecv(ep, prev, 0, buf, len, &req));
		OK(loop_until_done(epoll, &req, &random));
		check_pattern(buf, len, i);
	}
	close(epoll);
}

CASE(no_wake_is_lost)
{
	ping_pong(scaled(20000, 1000000), 8);
}

CASE(every_protocol, .variants = PATHS | SAFE, .flags = VM)
{
	ping_pong(200, 0);
	ping_pong(200, KCOMM_EAGER_LEN);
	ping_pong(scaled(10, 2000), LARGE);
}

static void arm(void)
{
	while (kcomm_arm(ep) == -EAGAIN)
		GE(kcomm_progress(ep), 0);
}

CASE(idle_descriptor_stays_quiet, .flags = VM)
{
	int fd = kcomm_fd(ep);

	exchange(!rank, LARGE);
	meet_serving();
	settle();
	meet();
	settle();
	EQ(kcomm_fd(ep), fd);
	arm();
	CHECK(!readable((int)scaled(200, 10000)));
	meet();
	if (rank == 0)
		send_word(1, 0, 1);
	else
		CHECK(readable(-1));
}

CASE(arm_refuses_with_a_wildcard_that_nobody_is_left_to_match, .flags = SHM_ONLY)
{
	struct kcomm_req req;

	if (rank == 1) {
		OK(leave());
		return;
	}
	EQ(kcomm_recv(ep, 1, 0, NULL, 0, NULL), -ECONNRESET);
	arm();
	GE(kcomm_progress(ep), 0);
	OK(kcomm_irecv(ep, KCOMM_ANY_PEER, 0, NULL, 0, &req));
	EQ(kcomm_arm(ep), -EAGAIN);
	EQ(kcomm_wait(ep, &req, 0), -ECONNRESET);
}

CASE(arm_refuses_with_work_waiting, .flags = SHM_ONLY)
{
	struct kcomm_req req;

	exchange(!rank, 8);
	OK(kcomm_irecv(ep, prev, 0, NULL, 0, &req));
	meet();
	OK(kcomm_send(ep, next, 0, NULL, 0));
	meet();
	EQ(kcomm_arm(ep), -EAGAIN);
	WAIT(&req);
}

CASE(message_to_oneself, .ranks = { 1 })
{
	struct kcomm_req send, recv;
	int epoll = new_epoll();
	uint64_t random = 0;

	OK(kcomm_irecv(ep, 0, 0, buffer(LARGE), LARGE, &recv));
	isend_pattern(0, 0, LARGE, &send);
	OK(loop_until_done(epoll, &recv, &random));
	OK(loop_until_done(epoll, &send, &random));
	close(epoll);
}

CASE(send_space, .flags = VM)
{
	static struct kcomm_req reqs[3000];
	int epoll = new_epoll();
	uint64_t random = 0;

	if (rank == 0) {
		for (size_t i = 0; i < COUNT(reqs); i++)
			isend_pattern(1, i, 1000, &reqs[i]);
		nudge(1);
		OK(loop_until_done(epoll, &reqs[COUNT(reqs) - 1], &random));
		WAITALL(reqs, COUNT(reqs));
	} else {
		await_asleep(0);
		for (size_t i = 0; i < COUNT(reqs); i++)
			expect_pattern(0, i, 1000);
	}
	close(epoll);
}

/* However the turns of progress fall, the one that fills the last buffer may be the last. */
CASE(space_for_a_large_message, .variants = NO_CMA, .flags = SHM_ONLY)
{
	struct kcomm_counter *fillers = new_counter();
	uint8_t *buf = buffer(4 * MIB);
	struct kcomm_req req;

	for (int round = 0; round < 16; round++) {
		if (rank == 0) {
			OK(kcomm_isend(ep, 1, 0, buf, 4 * MIB, &req));
			await(1);
			for (int i = 0; i < round / 2; i++)
				POST(NULL, SEND, .peer = 1, .tag = 1, .buf = buf, .len = 16000,
				     .counter = fillers);
			if (round % 2)
				GE(kcomm_progress(ep), 0);
			arm();
			nudge(1);
			CHECK(readable(-1));
		} else {
			OK(perform(OP(PROBE, .peer = 0)));
			OK(kcomm_irecv(ep, 0, 0, buf, 4 * MIB, &req));
			nudge(0);
			await(0);
		}
		WAIT(&req);
		OK(kcomm_flush(ep, !rank, FOREVER));
		meet_serving();
	}
}

/* Room comes between a refused post and arming, and at the cap no credit comes with it. */
CASE(space_after_a_refused_post, .attr = { .unexpected_max = 256 * KIB })
{
	const struct kcomm_op *op = OP(SEND, .peer = 1, .flags = KCOMM_NOWAIT | KCOMM_INJECT);

	exchange(!rank, 8);
	for (int round = 0; round < 8; round++) {
		meet();
		while (rank == 0 && !kcomm_post(ep, op, NULL))
			;
		meet();
		if (rank == 1)
			settle();
		meet();
		if (rank == 0 && !kcomm_arm(ep) && !readable(0))
			EQ(kcomm_post(ep, op, NULL), -EAGAIN);
	}
}

CASE(death, .flags = DEATHS | VM)
{
	int epoll = new_epoll();
	uint64_t random = 0;
	struct kcomm_req req;

	if (rank == 1) {
		await_asleep(0);
		vanish();
	}
	OK(kcomm_irecv(ep, 1, 0, NULL, 0, &req));
	nudge(1);
	EQ(loop_until_done(epoll, &req, &random), -ECONNRESET);
	await_exit(1);
	settle();
	arm();
	CHECK(!readable(50));
	close(epoll);
}
