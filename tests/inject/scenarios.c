// SPDX-License-Identifier: MIT
/*
 * Short programs that together walk the library. Any rank may leave at any step, so none waits
 * for what only a rank that it does not name could bring.
 */
#include <poll.h>
#include <sched.h>

#include "inject.h"

#define MANY 40
#define FOREVER KCOMM_FOREVER
#define READ_WRITE (KCOMM_REMOTE_READ | KCOMM_REMOTE_WRITE)

#define POST(req, kind, ...) \
	TRY(kcomm_post(ep, &(struct kcomm_op){ .opcode = KCOMM_OP_##kind, __VA_ARGS__ }, req))
#define WAIT(req) STEP(kcomm_wait(ep, req, FOREVER))

static _Alignas(8) uint8_t out[LARGE], in[LARGE];

void *fill(void *buf, size_t len, uint64_t seed)
{
	uint8_t *bytes = buf;
	size_t period = len < 251 ? len : 251;

	for (size_t i = 0; i < period; i++)
		bytes[i] = (uint8_t)(i + 7 * seed + 1);
	for (; period < len; period *= 2)
		memcpy(bytes + period, bytes, period < len - period ? period : len - period);
	return buf;
}

bool holds(const void *buf, size_t len, uint64_t seed)
{
	static uint8_t want[LARGE];

	return !len || !memcmp(buf, fill(want, len, seed), len);
}

/* A message's tag is the seed of its bytes. */
static void send_from(void *buf, int to, uint64_t tag, size_t len)
{
	struct kcomm_req req;

	TRY(kcomm_isend(ep, to, tag, fill(buf, len, tag), len, &req));
	WAIT(&req);
}

static void receive_in(void *buf, int from, uint64_t tag, size_t len)
{
	struct kcomm_req req;

	TRY(kcomm_irecv(ep, from, tag, buf, len, &req));
	WAIT(&req);
	CHECK(req.status.len == len && holds(buf, len, tag));
}

/* Rank 0 sends, and rank 1 answers. */
static void converse(void *buf, uint64_t tag, size_t len)
{
	for (int sender = 0; sender < 2; sender++)
		if (rank == sender)
			send_from(buf, OTHER, tag + sender, len);
		else
			receive_in(buf, OTHER, tag + sender, len);
}

void break_the_ice(void)
{
	converse(in, 1000, SMALL);
}

static void init(void)
{
	STEP(kcomm_init(NULL, &ep));
	CHECK(kcomm_rank(ep) == rank && kcomm_local_size(ep) == 2);
}

static void clone_endpoint(void)
{
	STEP(kcomm_clone(ep, NULL, &second_ep));
	CHECK(kcomm_rank(second_ep) == rank && kcomm_size(second_ep) == 2);
}

static void listen_widely(void)
{
	TRY(kcomm_open(&(struct kcomm_attr){ .flags = KCOMM_NETWORK }, &ep));
}

static void on_peer(struct kcomm_ep *at, int peer, enum kcomm_peer_event event, void *context)
{
}

/* A server cannot know of a client that has failed before it called. */
static void serve_client(void)
{
	struct kcomm_req req;

	TRY(kcomm_open(&(struct kcomm_attr){ .on_peer = on_peer }, &ep));
	STEP(kcomm_address(ep, trial->members[0].address));
	trial->members[0].has_address = true;
	TRY(kcomm_irecv(ep, KCOMM_ANY_PEER, 1, in, SMALL, &req));
	while (kcomm_wait(ep, &req, MSEC) == -ETIMEDOUT)
		if (trial->members[1].left)
			leave();
	WAIT(&req);
	CHECK(holds(in, SMALL, 1));
	send_from(out, req.status.peer, 2, SMALL);
	receive_in(in, req.status.peer, 3, SMALL);
	STEP(kcomm_peer_remove(ep, req.status.peer));
}

static void call_server(void)
{
	int server;

	STEP(kcomm_open(NULL, &ep));
	while (!trial->members[0].has_address)
		if (trial->members[0].left)
			leave();
		else
			poll(NULL, 0, 1);
	TRY(server = kcomm_peer_add(ep, trial->members[0].address));
	send_from(out, server, 1, SMALL);
	receive_in(in, server, 2, SMALL);
	send_from(out, server, 3, SMALL);
}

static void strangers(void)
{
	rank ? call_server() : serve_client();
}

/* Both call at once, and each also calls itself. */
static void contact(void)
{
	struct kcomm_req reqs[2];

	for (int i = 0; i < 2; i++)
		TRY(kcomm_isend(ep, i, 1, fill(out, SMALL, 1), SMALL, &reqs[i]));
	receive_in(in, rank, 1, SMALL);
	receive_in(in, KCOMM_ANY_PEER, 1, SMALL);
	STEP(kcomm_waitall(ep, reqs, 2, FOREVER));
}

/* More than the queues hold, and all of it ahead of its receive. */
static void send_unexpected(void)
{
	struct iovec halves[] = { { out, SMALL / 2 }, { out + SMALL / 2, SMALL / 2 } };
	struct kcomm_req req;

	for (uint64_t tag = 0; tag < MANY; tag++)
		TRY(kcomm_inject(ep, 1, tag, fill(out, KCOMM_EAGER_LEN, tag), KCOMM_EAGER_LEN));
	fill(out, SMALL, MANY);
	POST(&req, SEND, .peer = 1, .tag = MANY, .iov = halves, .len = 2, .flags = KCOMM_SYNC);
	for (uint64_t tag = 0; tag < MANY / 2; tag++)
		TRY(kcomm_inject(ep, 1, MANY + 1, out, 0));
	WAIT(&req);
	STEP(kcomm_flush(ep, 1, FOREVER));
}

static void receive_unexpected(void)
{
	struct kcomm_req req, never;

	TRY(kcomm_irecv(ep, 0, 999, NULL, 0, &never));
	for (uint64_t tag = 0; tag < MANY / 2; tag++)
		receive_in(in, 0, tag, KCOMM_EAGER_LEN);
	POST(&req, PROBE, .peer = 0, .tag = MANY, .flags = KCOMM_CLAIM);
	WAIT(&req);
	POST(&req, RECV, .message = req.status.buf, .buf = in, .len = SMALL);
	WAIT(&req);
	CHECK(holds(in, SMALL, MANY));
	for (uint64_t tag = MANY; tag-- > MANY / 2;)
		receive_in(in, 0, tag, KCOMM_EAGER_LEN);
	kcomm_cancel(ep, &never);
}

static void unexpected(void)
{
	rank ? receive_unexpected() : send_unexpected();
	converse(in, 100, SMALL);
}

static void large(void)
{
	struct iovec parts[] = { { in, 5 }, { in + 5, LARGE / 2 }, { in + 5 + LARGE / 2, 0 } };
	struct kcomm_req reqs[2];

	converse(out, 1, LARGE);
	parts[2].iov_len = LARGE - 5 - LARGE / 2;
	TRY(kcomm_isend(ep, OTHER, 3, fill(out, LARGE, 3), LARGE, &reqs[0]));
	POST(&reqs[1], RECV, .peer = OTHER, .tag = 3, .iov = parts, .len = COUNT(parts));
	STEP(kcomm_waitall(ep, reqs, 2, FOREVER));
	CHECK(holds(in, LARGE, 3));
}

/* The second block makes the heap grow under the peer's view of it. */
static void shared_memory(void)
{
	uint8_t *blocks[2];

	for (size_t i = 0; i < COUNT(blocks); i++) {
		TRY(kcomm_alloc(ep, LARGE, (void **)&blocks[i]));
		converse(blocks[i], 2 * i, LARGE);
	}
	STEP(kcomm_free(ep, blocks[0]));
	TRY(kcomm_alloc(ep, LARGE, (void **)&blocks[0]));
	CHECK(!blocks[0][0] && !memcmp(blocks[0], blocks[0] + 1, LARGE - 1));
}

static unsigned handled;
static void *offered;

static void on_am(struct kcomm_ep *at, const struct kcomm_am *am, void *context)
{
	if (am->data != handled++ || !holds(am->header, am->header_len, 1) ||
	    (am->payload && !holds(am->payload, am->len, 1)))
		fail("active message %u is wrong", handled - 1);
	offered = am->message;
}

static void post_am(uint64_t number, size_t len, struct kcomm_req *req)
{
	POST(req, AM, .peer = 1, .data = number, .flags = KCOMM_DATA, .header = out,
	     .header_len = 8 * number, .buf = out, .len = len);
}

/* All come before their handler. */
static void send_active(void)
{
	struct kcomm_req reqs[3];

	fill(out, LARGE, 1);
	post_am(0, SMALL, &reqs[0]);
	post_am(1, SMALL, &reqs[1]);
	post_am(2, LARGE, &reqs[2]);
	/* If it left now, it would linger for ever over the large one. */
	while (kcomm_inject(ep, 1, 1, out, SMALL) == -ENOMEM)
		;
	STEP(kcomm_waitall(ep, reqs, COUNT(reqs), FOREVER));
}

static void receive_active(void)
{
	struct kcomm_req req;

	receive_in(in, 0, 1, SMALL);
	STEP(kcomm_am_register(ep, 0, on_am, NULL));
	while (handled < 3)
		STEP(kcomm_progress(ep));
	POST(&req, RECV, .message = offered, .buf = in, .len = LARGE);
	WAIT(&req);
	CHECK(holds(in, LARGE, 1));
}

static void active_messages(void)
{
	rank ? receive_active() : send_active();
}

static void own_region(uint8_t *memory)
{
	struct kcomm_key key;
	struct kcomm_req req;
	struct kcomm_mr *mr;

	TRY(kcomm_mr_register_id(ep, memory, LARGE, READ_WRITE, 7, &mr));
	STEP(kcomm_mr_key(mr, &key));
	TRY(kcomm_isend(ep, 0, 1, &key, sizeof(key), &req));
	WAIT(&req);
	TRY(kcomm_irecv(ep, 0, 2, NULL, 0, &req));
	WAIT(&req);
	CHECK(holds(memory, LARGE, 2));
	send_from(out, 0, 3, SMALL);
	STEP(kcomm_mr_deregister(mr));
}

static void use_region(void)
{
	struct kcomm_key key;
	struct kcomm_req req;
	uint64_t first, second;

	TRY(kcomm_irecv(ep, 1, 1, &key, sizeof(key), &req));
	WAIT(&req);
	TRY(kcomm_put(ep, &key, 0, fill(out, LARGE, 1), LARGE, &req));
	WAIT(&req);
	POST(&req, GET, .peer = 1, .region = 7, .buf = in, .len = LARGE);
	WAIT(&req);
	CHECK(holds(in, LARGE, 1));
	TRY(kcomm_fetch_add(ep, &key, 0, 5, &first, &req));
	WAIT(&req);
	TRY(kcomm_fetch_add(ep, &key, 0, 5, &second, &req));
	WAIT(&req);
	CHECK(holds(&first, sizeof(first), 1) && second == first + 5);
	POST(NULL, PUT, .key = &key, .buf = out, .len = SMALL, .flags = KCOMM_INJECT);
	POST(&req, PUT, .key = &key, .buf = fill(out, LARGE, 2), .len = LARGE, .tag = 2,
	     .flags = KCOMM_NOTIFY | KCOMM_FENCE);
	WAIT(&req);
	receive_in(in, 1, 3, SMALL);
}

static void one_sided(void)
{
	rank ? own_region(in) : use_region();
}

static void one_sided_mapped(void)
{
	void *memory = NULL;

	if (rank)
		TRY(kcomm_alloc(ep, LARGE, &memory));
	rank ? own_region(memory) : use_region();
}

static void send_counted(void)
{
	struct kcomm_counter *counter;

	TRY(kcomm_counter_create(ep, &counter));
	for (uint64_t i = 0; i < 2 * MANY; i++)
		POST(NULL, SEND, .peer = 1, .tag = i / MANY, .counter = counter, .data = i,
		     .flags = KCOMM_DATA, .buf = fill(out, 8, 1), .len = 8);
	STEP(kcomm_counter_wait(counter, 2 * MANY, FOREVER));
	STEP(kcomm_counter_destroy(counter));
}

/* The second half goes to one receive, whose events make the queue grow. */
static void receive_queued(void)
{
	struct kcomm_event event;
	struct kcomm_cq *cq;
	uint64_t next[2] = { 0, MANY };

	TRY(kcomm_cq_create(ep, &cq));
	for (uint64_t i = 0; i < MANY; i++)
		POST(NULL, RECV, .peer = 0, .cq = cq, .buf = in + 8 * i, .len = 8);
	POST(NULL, RECV, .peer = 0, .tag = 1, .cq = cq, .buf = in + 8 * MANY, .len = 8 * MANY,
	     .flags = KCOMM_MULTI, .min_free = 8);
	for (uint64_t i = 0; i < 2 * MANY; i++) {
		STEP(kcomm_cq_wait(cq, &event, 1, FOREVER));
		STEP(kcomm_explain(ep, &event.status));
		CHECK(event.status.data == next[event.status.tag]++ &&
		      holds(event.status.buf, 8, 1));
	}
}

static void queues(void)
{
	rank ? receive_queued() : send_counted();
}

static void collect(struct kcomm_group *group, struct kcomm_coll coll)
{
	struct kcomm_req req;

	TRY(kcomm_coll_post(group, &coll, &req));
	WAIT(&req);
}

static void collectives(void)
{
	enum { WORDS = 3000 };
	static const size_t counts[] = { 1, 2, 3 };
	static const int pair[] = { 0, 1 };
	uint32_t *words = (uint32_t *)out;
	struct kcomm_group *world = kcomm_world(ep), *part;

	STEP(world ? 0 : -ENOMEM);
	for (uint32_t i = 0; i < WORDS; i++)
		words[i] = i + rank;
	collect(world, (struct kcomm_coll){ KCOMM_ALLREDUCE, .in = words, .out = words,
					    .count = WORDS, .type = KCOMM_U32 });
	for (uint32_t i = 0; i < WORDS; i++)
		CHECK(words[i] == 3 * i + 3);
	memset(out, rank, 3 * SMALL);
	collect(world,
		(struct kcomm_coll){ KCOMM_ALLTOALL, .in = out, .out = out, .count = SMALL });
	CHECK(out[0] == 0 && out[SMALL] == 1 && out[3 * SMALL - 1] == 2);
	collect(world, (struct kcomm_coll){ KCOMM_ALLGATHER, .in = out + rank * SMALL, .out = in,
					    .out_blocks.counts = counts });
	CHECK(!memcmp(in, "\0\1\1\2\2\2", 6));
	STEP(kcomm_group_split(world, rank / 2, 0, &part));
	STEP(kcomm_group_free(part));
	if (rank == 2)
		return;
	TRY(kcomm_group_create(ep, pair, 2, &part));
	fill(in, SMALL, rank);
	STEP(kcomm_broadcast(part, in, SMALL, 1));
	CHECK(holds(in, SMALL, 1));
}

/* A rank whose split has failed stays, and the other must not wait for it. */
static void split(void)
{
	struct kcomm_group *world = kcomm_world(ep), *part;
	int err;

	STEP(world ? 0 : -ENOMEM);
	err = kcomm_group_split(world, 0, 0, &part) ?: kcomm_barrier(part);
	if (!trial->lasting)
		break_the_ice();
	STEP(err);
}

/* A small message, a large one behind an event, and an allreduce. */
static void devices(void)
{
	uint32_t *words = (uint32_t *)out;
	struct kcomm_group *world;
	struct kcomm_device *device;
	struct kcomm_req sent, received;

	TRY(kcomm_device_register(ep, &plain_device, NULL, &device));
	for (size_t len = SMALL; len; len = len == SMALL ? LARGE : 0) {
		POST(&sent, SEND, .peer = OTHER, .device = device, .buf = fill(out, len, len),
		     .len = len,
		     .after = { len == LARGE ? device : NULL, len == LARGE ? out : NULL });
		POST(&received, RECV, .peer = OTHER, .device = device, .buf = in, .len = len);
		WAIT(&received);
		WAIT(&sent);
		CHECK(holds(in, len, len));
	}
	world = kcomm_world(ep);
	STEP(world ? 0 : -ENOMEM);
	for (uint32_t i = 0; i < SMALL; i++)
		words[i] = i + rank;
	collect(world, (struct kcomm_coll){ KCOMM_ALLREDUCE, .in = words, .out = words,
					    .count = SMALL, .type = KCOMM_U32, .device = device });
	for (uint32_t i = 0; i < SMALL; i++)
		CHECK(words[i] == 2 * i + 1);
	STEP(kcomm_device_close(device));
}

static void init_with_thread(void)
{
	TRY(kcomm_open(&(struct kcomm_attr){ .flags = KCOMM_PROGRESS_THREAD }, &ep));
}

static void await_thread(struct kcomm_req *req)
{
	while (!kcomm_done(req))
		poll(NULL, 0, 1);
	WAIT(req);
}

static void await_descriptor(struct kcomm_req *req)
{
	for (;;) {
		int armed;

		STEP(kcomm_progress(ep));
		if (kcomm_done(req))
			break;
		armed = kcomm_arm(ep);
		if (armed != -EAGAIN && !must_repeat(armed))
			poll(&(struct pollfd){ kcomm_fd(ep), POLLIN, 0 }, 1, -1);
	}
	WAIT(req);
}

/* A small message each way, and then a large one, with no wait of the library's. */
static void swap_messages(void (*await)(struct kcomm_req *req))
{
	for (size_t len = SMALL; len; len = len == SMALL ? LARGE : 0) {
		struct kcomm_req sent, received;

		TRY(kcomm_isend(ep, OTHER, len, fill(out, len, len), len, &sent));
		TRY(kcomm_irecv(ep, OTHER, len, in, len, &received));
		await(&received);
		await(&sent);
		CHECK(holds(in, len, len));
	}
}

static void progress_thread(void)
{
	swap_messages(await_thread);
	converse(in, 1, SMALL);
}

static void event_loop(void)
{
	swap_messages(await_descriptor);
}

const struct scenario scenarios[] = {
	{ "init", init, 2, .flags = JOINS },
	{ "clone", clone_endpoint, 2, .flags = SHM_ONLY },
	{ "network", listen_widely, 1, .flags = JOINS | TCP_ONLY },
	{ "strangers", strangers, 2, .flags = JOINS },
	{ "contact", contact, 2, .flags = COLD },
	{ "unexpected", unexpected, .ranks = 2 },
	{ "large", large, 2, .env = "KCOMM_LARGE=pipelined" },
	{ "large_cma", large, 2, SHM_ONLY, .env = "KCOMM_LARGE=cma" },
	{ "alloc", shared_memory, 2, SHM_ONLY, .env = "KCOMM_LARGE=mapped" },
	{ "am", active_messages, .ranks = 2 },
	{ "rma", one_sided, .ranks = 2 },
	{ "rma_mapped", one_sided_mapped, 2, .flags = SHM_ONLY },
	{ "queues", queues, .ranks = 2 },
	{ "collectives", collectives, 3, .flags = COLD },
	{ "split", split, .ranks = 2 },
	{ "devices", devices, 2, .flags = STAGED },
	{ "thread_start", init_with_thread, 1, .flags = JOINS | SHM_ONLY },
	{ "thread", progress_thread, 2, .attr_flags = KCOMM_PROGRESS_THREAD },
	{ "event_loop", event_loop, 2, .flags = COLD },
	{ 0 },
};
