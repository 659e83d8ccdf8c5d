// SPDX-License-Identifier: MIT
/* Keeps the operations in flight, hears of their completion in every way, and judges errors. */
#include <poll.h>
#include <stdio.h>

#include "chaos.h"

#define SLOTS (POOLS * (size_t)DEPTH)
#define BRIEFLY (2 * MSEC)

static struct op ops[SLOTS];
static struct kcomm_req awaited[SLOTS]; /* those that only a wait reports */
static struct kcomm_req others[SLOTS];
static struct kcomm_cq *cq;
static struct kcomm_counter *counter;
static uint64_t counter_due;
static bool pollable;
static _Atomic bool disowned;

void ops_open(unsigned flags)
{
	pollable = !(flags & KCOMM_PROGRESS_THREAD);
	cq = new_cq();
	counter = new_counter();
}

static struct op *pool_of(int pool)
{
	return ops + pool * (size_t)DEPTH;
}

struct op *op_new(int pool, const char *what, int peer, void (*finish)(struct op *op))
{
	for (struct op *op = pool_of(pool); op < pool_of(pool + 1); op++) {
		if (op->what)
			continue;
		*op = (struct op){ .what = what, .finish = finish, .peer = peer };
		op->telling = roll(TELLINGS);
		return op;
	}
	return NULL;
}

static void op_free(struct op *op)
{
	if (op->layout.area) {
		/* A peer that is still reading gets the wrong bytes. */
		poison(op->layout.area, op->layout.area_len);
		layout_free(&op->layout);
	}
	op->what = NULL;
}

void op_buffer(struct op *op, struct kcomm_op *post, size_t len)
{
	/* The harness is slow to scatter a large one. */
	enum shape shape = one_in(len > 64 * KIB ? 8 : 2) ? roll(SHAPES) : SHAPE_PLAIN;

	layout_make(&op->layout, post->flags & KCOMM_MULTI ? SHAPE_PLAIN : shape, len, &dice);
	layout_use(&op->layout, post);
	ledger->tally.tiles += !!post->tile;
	ledger->tally.iovecs += !!post->iov;
}

/* ---- Completion ---- */

static void check_status(const struct op *op, const struct kcomm_status *status)
{
	char name[32];

	if (status->error == -ECANCELED && op->cancelled) {
		ledger->tally.cancellations++;
		return;
	}
	if (op->peer != KCOMM_ANY_PEER && status->peer != op->peer)
		fail("a %s with rank %d names %d", op->what, op->peer, status->peer);
	if (!status->error || status->error == -EMSGSIZE)
		return;
	snprintf(name, sizeof(name), "rank %d ", status->peer);
	if (kcomm_explain(ep, status) != -ECONNRESET || !strstr(kcomm_last_error(), name))
		fail("a %s failed with %d: %s", op->what, status->error, kcomm_last_error());
	if (!op->collective)
		check_loss(status->peer);
	ledger->tally.failures++;
}

static void note_completion(struct op *op, const struct kcomm_status *status)
{
	if (!op->what || op->complete)
		fail("an operation completed twice");
	op->status = *status;
	op->complete = true;
}

/* Perhaps on the progress thread, or in kcomm_finalize(). */
static void on_event(struct kcomm_ep *at, const struct kcomm_event *event)
{
	struct op *op = event->context;

	if (disowned)
		return;
	if (!(event->status.flags & KCOMM_MORE)) {
		note_completion(op, &event->status);
		return;
	}
	CHECK(op->part && !op->complete);
	check_status(op, &event->status);
	op->part(op, &event->status);
}

static void collect(struct op *op, int64_t timeout_ns)
{
	int error = kcomm_wait(ep, op->req, timeout_ns);

	EQ(error, op->req->status.error);
	note_completion(op, &op->req->status);
}

static bool needs_collecting(const struct op *op)
{
	return !op->complete && (op->telling == BY_REQUEST || op->telling == BY_COUNTER);
}

static void finish_complete(void)
{
	_Atomic uint64_t *tallies[] = { &ledger->tally.by_request, &ledger->tally.by_queue,
					&ledger->tally.by_handler, &ledger->tally.by_counter };

	for (struct op *op = ops; op < ops + SLOTS; op++) {
		if (op->what && needs_collecting(op) && kcomm_done(op->req))
			collect(op, 0);
		if (!op->what || !op->complete)
			continue;
		check_status(op, &op->status);
		op->finish(op);
		++*tallies[op->telling];
		ledger->tally.operations += op->status.error != -ECANCELED;
		op_free(op);
	}
}

/* ---- Posting ---- */

static void choose_request(struct op *op)
{
	if (needs_collecting(op))
		op->req = &awaited[op - ops];
	else if (op->cancellable || one_in(2))
		op->req = &others[op - ops];
	counter_due += op->telling == BY_COUNTER;
}

/* For a struct kcomm_op or a struct kcomm_coll. */
#define ADDRESS_TO(op, post)                                                     \
	do {                                                                     \
		(post)->context = (op);                                          \
		(post)->cq = (op)->telling == BY_QUEUE ? cq : NULL;              \
		(post)->handler = (op)->telling == BY_HANDLER ? on_event : NULL; \
		(post)->counter = (op)->telling == BY_COUNTER ? counter : NULL;  \
	} while (0)

/* The short forms have paths of their own. */
static int post_somehow(struct op *op, const struct kcomm_op *post)
{
	void *buf = (void *)post->buf;

	if (op->telling != BY_REQUEST || post->flags || post->channel || post->tile || post->iov ||
	    post->message || post->remote_tile || post->ignore)
		return kcomm_post(ep, post, op->req);
	if (post->opcode == KCOMM_OP_SEND)
		return kcomm_isend(ep, post->peer, post->tag, buf, post->len, op->req);
	if (post->opcode == KCOMM_OP_RECV)
		return kcomm_irecv(ep, post->peer, post->tag, buf, post->len, op->req);
	if (post->opcode == KCOMM_OP_PUT && post->key)
		return kcomm_put(ep, post->key, post->offset, buf, post->len, op->req);
	if (post->opcode == KCOMM_OP_GET && post->key)
		return kcomm_get(ep, post->key, post->offset, buf, post->len, op->req);
	return kcomm_post(ep, post, op->req);
}

bool op_post(struct op *op, struct kcomm_op *post)
{
	int error;

	choose_request(op);
	ADDRESS_TO(op, post);
	post->peer = op->peer;
	error = post_somehow(op, post);
	if (!error)
		return true;
	if (error == -ECONNRESET && post->flags & KCOMM_INJECT)
		check_loss(op->peer);
	else if (error != -EAGAIN || !(post->flags & KCOMM_NOWAIT))
		fail("a %s was refused with %d: %s", op->what, error, kcomm_last_error());
	counter_due -= op->telling == BY_COUNTER;
	op_free(op);
	return false;
}

void op_post_collective(struct op *op, struct kcomm_group *group, struct kcomm_coll *coll)
{
	op->collective = true;
	choose_request(op);
	ADDRESS_TO(op, coll);
	OK(kcomm_coll_post(group, coll, op->req));
}

void op_cancel(struct op *op)
{
	int error;

	if (!op->what || !op->cancellable || op->complete)
		return;
	op->cancelled = true;
	error = kcomm_cancel(ep, op->req);
	CHECK(!error || error == -ENOENT);
}

void ops_cancel_one(int pool)
{
	op_cancel(pool_of(pool) + roll(DEPTH));
}

void ops_cancel_all(int pool)
{
	for (struct op *op = pool_of(pool); op < pool_of(pool + 1); op++)
		op_cancel(op);
}

size_t ops_pending(int pool)
{
	size_t count = 0;

	for (struct op *op = pool_of(pool); op < pool_of(pool + 1); op++)
		count += !!op->what;
	return count;
}

/* ---- Waiting ---- */

void op_block(struct op *op)
{
	HERE;
	if (needs_collecting(op))
		collect(op, FOREVER);
}

static void read_queue(int64_t timeout_ns)
{
	struct kcomm_event events[8];
	int count = timeout_ns ? kcomm_cq_wait(cq, events, COUNT(events), timeout_ns) :
				 kcomm_cq_pop(cq, events, COUNT(events));

	CHECK(count >= 0 || count == -ETIMEDOUT);
	for (int i = 0; i < count; i++)
		on_event(ep, &events[i]);
}

static void wait_for_any(void)
{
	int index = kcomm_waitany(ep, awaited, SLOTS, BRIEFLY);

	if (index >= 0)
		note_completion(&ops[index], &awaited[index].status);
	else
		CHECK(index == -ETIMEDOUT || index == -ENOENT);
}

static void wait_in_poll(void)
{
	int error = pollable ? kcomm_arm(ep) : -EAGAIN;

	CHECK(!error || error == -EAGAIN);
	if (!error)
		poll(&(struct pollfd){ .fd = kcomm_fd(ep), .events = POLLIN }, 1, BRIEFLY / MSEC);
}

static void confess(void)
{
	for (struct op *op = ops; op < ops + SLOTS; op++)
		if (op->what)
			dprintf(STDERR_FILENO,
				"rank %d awaits a %s, peer %d, stream %d, number %u\n", rank,
				op->what, op->peer, op->stream, op->number);
	fail("the round hangs");
}

void ops_advance(void)
{
	switch (roll(ledger->closing ? 5 : 16)) {
	case 0:
		read_queue(BRIEFLY);
		break;
	case 1:
		wait_for_any();
		break;
	case 2:
		/* Its error is some operation's, and is judged there. */
		kcomm_counter_wait(counter, kcomm_counter_read(counter) + 1, BRIEFLY);
		break;
	case 3:
		wait_in_poll();
		break;
	default:
		GE(kcomm_progress(ep), 0);
	}
	read_queue(0);
	finish_complete();
	if (ledger->overdue)
		confess();
}

void ops_check_idle(void)
{
	EQ(kcomm_counter_read(counter), counter_due);
	EQ(kcomm_cq_pop(cq, &(struct kcomm_event){ 0 }, 1), 0);
	OK(kcomm_counter_destroy(counter));
	OK(kcomm_cq_destroy(cq));
}

void ops_disown(void)
{
	disowned = true;
}
