// SPDX-License-Identifier: MIT
/* Clones, the thread-safe mode and the progress thread. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>

#include "job.h"

#define WORKERS 4

static void (*work)(int index);

static void *start(void *index)
{
	work((int)(intptr_t)index);
	return NULL;
}

static void in_threads(int count, void (*function)(int index))
{
	pthread_t threads[WORKERS];

	work = function;
	for (int i = 0; i < count; i++)
		OK(pthread_create(&threads[i], NULL, start, (void *)(intptr_t)i));
	for (int i = 0; i < count; i++)
		OK(pthread_join(threads[i], NULL));
}

/* Each worker of each rank has a ring of its own, by its tag or by its endpoint. */
static void ring(struct kcomm_ep *on, uint64_t tag, uint64_t seed)
{
	uint8_t *out = buffer(128 * KIB), *in = buffer(128 * KIB);
	struct kcomm_req send;

	for (int64_t i = 0, count = scaled(300, 30000); i < count; i++) {
		size_t len = sizes[i % 24];

		OK(kcomm_isend(on, next, tag, fill(out, len, seed + i), len, &send));
		OK(kcomm_recv(on, prev, tag, in, len, NULL));
		check_pattern(in, len, seed + i);
		OK(kcomm_wait(on, &send, FOREVER));
	}
}

static struct kcomm_ep *clones[WORKERS];

static void use_clone(int index)
{
	int sum = index;

	ring(clones[index], 0, (uint64_t)index << 32);
	OK(kcomm_allreduce(kcomm_world(clones[index]), &sum, &sum, 1, KCOMM_I32, KCOMM_SUM));
	EQ(sum, index * ranks);
	OK(kcomm_finalize(clones[index]));
}

/* Over verbs, all their pools have to fit the usual limit on locked memory. */
CASE(a_clone_each, .flags = THREADS | VM, .env = { "KCOMM_VERBS_POOL=512k" })
{
	for (int i = 0; i < WORKERS; i++)
		OK(kcomm_clone(ep, NULL, &clones[i]));
	in_threads(WORKERS, use_clone);
}

static void use_tag(int index)
{
	ring(ep, index, (uint64_t)index << 32);
}

CASE(one_endpoint, .ranks = { 2, 1, 3 }, .variants = SAFE | BACKGROUND, .flags = THREADS | VM)
{
	in_threads(WORKERS, use_tag);
}

static struct kcomm_cq *cq;
static struct kcomm_counter *counter;
static struct region region;
static _Atomic uint8_t seen[WORKERS * 1000];

static void share_a_queue(int index)
{
	for (int i = 0; i < 1000; i++) {
		POST(NULL, RECV, .peer = prev, .ignore = UINT64_MAX, .cq = cq);
		POST(NULL, SEND, .peer = next, .tag = index * 1000 + i, .counter = counter);
		POST(NULL, ATOMIC, .key = &region.key, .type = KCOMM_U64, .operand.u64 = 1,
		     .counter = counter);
		if (i % 10 == 0)
			GE(kcomm_progress(ep), 0);
		EQ(seen[next_event(cq).status.tag]++, 0);
	}
	OK(kcomm_counter_wait(counter, 2 * COUNT(seen), FOREVER));
}

CASE(one_queue_and_counter, .variants = SAFE | BACKGROUND, .flags = THREADS)
{
	uint64_t total;

	cq = new_cq();
	counter = new_counter();
	region = share_region(0, 8, READ_WRITE);
	if (rank == 0)
		OK(perform(OP(PUT, .key = &region.key, .buf = &(uint64_t){ 0 }, .len = 8)));
	meet();
	in_threads(WORKERS, share_a_queue);
	OK(kcomm_barrier(kcomm_world(ep)));
	OK(perform(OP(GET, .key = &region.key, .buf = &total, .len = 8)));
	EQ(total, ranks * COUNT(seen));
}

static void churn_objects(int index)
{
	for (uint64_t i = 0; i < 100; i++) {
		struct kcomm_cq *own = new_cq();
		struct kcomm_key key;
		struct kcomm_mr *mr;
		uint64_t *word;

		OK(kcomm_alloc(ep, 8, (void **)&word));
		OK(kcomm_mr_register(ep, word, 8, READ_WRITE, &mr));
		OK(kcomm_mr_key(mr, &key));
		OK(kcomm_send(ep, next, index, &key, sizeof(key)));
		OK(kcomm_recv(ep, prev, index, &key, sizeof(key), NULL));
		POST(NULL, PUT, .key = &key, .buf = &i, .len = 8, .cq = own, .flags = KCOMM_NOTIFY,
		     .channel = 1, .tag = index);
		OK(next_event(own).status.error);
		OK(perform(OP(RECV, .peer = next, .channel = 1, .tag = index)));
		EQ(*word, i);
		OK(kcomm_mr_deregister(mr));
		OK(kcomm_free(ep, word));
		OK(kcomm_cq_destroy(own));
		LT(i, counted("registrations"));
	}
}

CASE(objects_come_and_go, .variants = SAFE, .flags = THREADS)
{
	in_threads(WORKERS, churn_objects);
}

/* The waiters' messages are sent only after all of the sender's have arrived. */
static void wait_or_send(int index)
{
	const int64_t count = scaled(2000, 200000);

	if (index) {
		recv_word(prev, index);
		return;
	}
	for (int64_t i = 0; i < count; i++) {
		send_word(next, 0, i);
		EQ(recv_word(prev, 0), i);
	}
	for (int i = 1; i < WORKERS; i++)
		send_word(next, i, 0);
}

CASE(waiters_never_starve_a_sender, .ranks = { 2, 1 }, .variants = SAFE, .flags = THREADS)
{
	in_threads(WORKERS, wait_or_send);
}

static _Atomic bool enough;

static void go_round(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	if (enough)
		OK(kcomm_counter_add(counter, 1));
	else
		OK(kcomm_am_inject(at, rank, 0, NULL, 0));
}

static void lead_or_follow(int index)
{
	if (index == 0) {
		OK(kcomm_counter_wait(counter, 1, FOREVER));
		return;
	}
	nap(20 * MSEC);
	nudge(1);
	recv_word(1, 0);
	enough = true;
}

/* The thread that wakes first is never idle again, until the other has returned. */
CASE(a_busy_waiter_lets_a_sleeper_return, .variants = SAFE, .flags = THREADS)
{
	counter = new_counter();
	OK(kcomm_am_register(ep, 0, go_round, NULL));
	send_word(rank, 1, 0);
	recv_word(rank, 1);
	exchange(!rank, 8);
	if (rank == 0) {
		in_threads(2, lead_or_follow);
		return;
	}
	await(0);
	nap(20 * MSEC);
	OK(kcomm_am_inject(ep, 0, 0, NULL, 0));
	send_word(0, 0, 0);
}

static struct kcomm_req pending;

static enum { BY_ADD, BY_WAKE, BY_CANCEL, BY_SEND, BY_POST, WAYS } way;

static void sleep_or_rouse(int index)
{
	static const int errors[] = { [BY_WAKE] = -EINTR, [BY_CANCEL] = -ECANCELED, [WAYS] = 0 };

	if (index == 0) {
		if (way == BY_ADD || way == BY_POST)
			OK(kcomm_counter_wait(counter, 1, FOREVER));
		else
			EQ(kcomm_wait(ep, &pending, FOREVER), errors[way]);
		return;
	}
	nap(5 * MSEC);
	if (way == BY_ADD)
		OK(kcomm_counter_add(counter, 1));
	else if (way == BY_WAKE)
		OK(kcomm_wake(ep));
	else if (way == BY_CANCEL)
		OK(kcomm_cancel(ep, &pending));
	else if (way == BY_SEND)
		OK(kcomm_inject(ep, 0, 0, NULL, 0));
	else
		POST(NULL, SEND, .peer = KCOMM_NO_PEER, .counter = counter);
}

/* None of these comes from a peer, yet each must wake the sleeping thread. */
CASE(one_thread_rouses_another, .ranks = { 1 }, .variants = SAFE | BACKGROUND, .flags = THREADS)
{
	for (way = 0; way < WAYS; way++) {
		counter = new_counter();
		if (kcomm_done(&pending))
			OK(kcomm_irecv(ep, 0, 0, NULL, 0, &pending));
		in_threads(2, sleep_or_rouse);
	}
}

CASE(an_armed_descriptor_is_roused_too, .ranks = { 1 }, .variants = SAFE, .flags = THREADS,
     .env = { "KCOMM_SPIN=0" })
{
	counter = new_counter();
	in_threads(2, sleep_or_rouse);
	OK(kcomm_irecv(ep, 0, 0, NULL, 0, &pending));
	settle();
	while (kcomm_arm(ep) == -EAGAIN)
		GE(kcomm_progress(ep), 0);
	OK(kcomm_cancel(ep, &pending));
	EQ(poll(&(struct pollfd){ .fd = kcomm_fd(ep), .events = POLLIN }, 1, 0), 1);
}

/* A post that finds no room, or no message, polls, and so ends what arming arranged. */
CASE(a_post_that_polls_rouses_an_armed_descriptor, .ranks = { 1 }, .variants = SAFE,
     .flags = THREADS)
{
	struct pollfd watch = { .fd = kcomm_fd(ep), .events = POLLIN };

	OK(kcomm_inject(ep, 0, 0, NULL, 0));
	OK(kcomm_recv(ep, 0, 0, NULL, 0, NULL));
	OK(kcomm_irecv(ep, 0, 0, NULL, 0, &pending));
	do
		GE(kcomm_progress(ep), 0);
	while (kcomm_arm(ep) == -EAGAIN || poll(&watch, 1, 0));
	EQ(perform(OP(PROBE, .peer = 0, .tag = 1, .flags = KCOMM_NOWAIT)), -EAGAIN);
	OK(kcomm_inject(ep, 0, 0, NULL, 0));
	EQ(poll(&watch, 1, 0), 1);
	WAIT(&pending);
}

static void wake_often(int index)
{
	static _Atomic int woken;

	for (int i = 0, count = (int)scaled(500, 100000); i < count; i++) {
		if (index == 0) {
			EQ(kcomm_counter_wait(counter, 1, FOREVER), -EINTR);
			woken++;
			continue;
		}
		dawdle(i % 50 * 100L);
		OK(kcomm_wake(ep));
		while (woken == i)
			nap(USEC);
	}
}

CASE(wake_needs_no_thread_safety, .ranks = { 1 }, .flags = THREADS, .env = { "KCOMM_SPIN=0" })
{
	counter = new_counter();
	in_threads(2, wake_often);
}

static void close_when_woken(int index)
{
	struct kcomm_req req;

	if (index) {
		OK(kcomm_wake(clones[0]));
		return;
	}
	OK(kcomm_irecv(clones[0], 0, 0, NULL, 0, &req));
	EQ(kcomm_wait(clones[0], &req, FOREVER), -EINTR);
	OK(kcomm_finalize(clones[0]));
}

/* The sanitizers see it if kcomm_wake() is still at work on the endpoint by then. */
CASE(the_woken_thread_may_finalize, .ranks = { 1 }, .flags = THREADS)
{
	for (int i = 0; i < scaled(20, 2000); i++) {
		OK(kcomm_open(NULL, &clones[0]));
		in_threads(2, close_when_woken);
	}
}

static void fail_in_own_way(int index)
{
	uint64_t value;

	for (int i = 0; i < 1000; i++) {
		if (index)
			FAILS(kcomm_stat(ep, "bananas", &value), -ENOENT, "bananas");
		else
			FAILS(kcomm_send(ep, 12345, 0, NULL, 0), -EINVAL, "12345");
	}
}

CASE(last_error_is_the_threads_own, .ranks = { 1 }, .variants = SAFE, .flags = THREADS)
{
	in_threads(2, fail_in_own_way);
}

/* Another thread could post the receives that make room, so the wait is not hopeless. */
static void wait_or_drain(int index)
{
	if (index == 0) {
		recv_word(1, 1);
		return;
	}
	nap(50 * MSEC);
	for (int i = 0; i < 2000; i++)
		expect_pattern(1, 0, 1000);
}

CASE(another_thread_is_hope, .variants = SAFE, .attr = { .unexpected_max = 256 * KIB },
     .flags = THREADS)
{
	if (rank == 0) {
		in_threads(2, wait_or_drain);
		return;
	}
	for (int i = 0; i < 2000; i++)
		send_pattern(0, 0, 1000);
	send_word(0, 1, 0);
}

static void answer(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	OK(kcomm_inject(at, am->peer, 2, NULL, 0));
}

/* Rank 1 posts and then computes, with no path open to its peer but its progress thread. */
CASE(progress_thread_does_the_work, .variants = BACKGROUND, .env = { "KCOMM_CMA=off" },
     .flags = THREADS | VM)
{
	uint8_t *buf = buffer(4 * MIB);
	struct kcomm_req reqs[2];

	region = share_region(1, 8, READ_WRITE);
	if (rank == 1) {
		OK(kcomm_am_register(ep, 0, answer, NULL));
		OK(kcomm_irecv(ep, 0, 0, buf, 4 * MIB, &reqs[0]));
		isend_pattern(0, 1, 4 * MIB, &reqs[1]);
		await(0);
		while (!kcomm_done(&reqs[0]) || !kcomm_done(&reqs[1]))
			nap(100 * USEC);
		check_pattern(buf, 4 * MIB, 0);
		return;
	}
	send_pattern(1, 0, 4 * MIB);
	expect_pattern(1, 1, 4 * MIB);
	OK(perform(OP(ATOMIC, .key = &region.key, .type = KCOMM_U64)));
	OK(kcomm_am_inject(ep, 1, 0, NULL, 0));
	OK(kcomm_recv(ep, 1, 2, NULL, 0, NULL));
	nudge(1);
}

/* The sanitizers see it if the request is still written to once it has been counted. */
CASE(a_counted_request_may_be_freed, .ranks = { 1 }, .variants = BACKGROUND, .flags = THREADS)
{
	counter = new_counter();
	for (uint64_t i = 0; i < 20; i++) {
		struct kcomm_req *req = malloc(sizeof(*req));

		POST(req, RECV, .peer = 0, .counter = counter);
		OK(kcomm_inject(ep, 0, 0, NULL, 0));
		while (kcomm_counter_read(counter) == i)
			nap(USEC);
		CHECK(kcomm_done(req));
		free(req);
	}
}

/* A signal for the process must go to one of the program's own threads. */
CASE(progress_thread_takes_no_signal, .ranks = { 1 }, .variants = BACKGROUND, .flags = NO_SANITIZER)
{
	sigset_t usr1;

	EQ(self_status("Threads:"), 2);
	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	OK(pthread_sigmask(SIG_BLOCK, &usr1, NULL));
	OK(kill(getpid(), SIGUSR1));
	nap(5 * MSEC);
	EQ(sigwaitinfo(&usr1, NULL), SIGUSR1);
	OK(leave());
	while (self_status("Threads:") > 1)
		nap(100 * USEC);
}
