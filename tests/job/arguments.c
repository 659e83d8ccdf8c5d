// SPDX-License-Identifier: MIT
/* A bad argument is refused, by name, and nothing is queued. */
#include "job.h"

#define INVALID(call, word) FAILS(call, -EINVAL, word)
#define BAD_OP(word, kind, ...) INVALID(kcomm_post(ep, OP(kind, __VA_ARGS__), &req), word)

static struct kcomm_req req;
static uint8_t buf[2 * KCOMM_EAGER_LEN];

static void nothing_was_queued(void)
{
	send_word(next, 0, 77);
	EQ(recv_word(prev, KCOMM_ANY_TAG), 77);
	CHECK(kcomm_done(&req));
}

CASE(short_forms, .variants = PLAIN | SAFE)
{
	exchange(next, 8);
	INVALID(kcomm_isend(ep, 2, 0, buf, 8, &req), "peer");
	INVALID(kcomm_isend(ep, -1, 0, buf, 8, &req), "peer");
	INVALID(kcomm_isend(ep, KCOMM_ANY_PEER, 0, buf, 8, &req), "peer");
	INVALID(kcomm_isend(ep, next, 0, NULL, 8, &req), "buf");
	INVALID(kcomm_isend(ep, next, 0, buf, 8, NULL), "req");
	INVALID(kcomm_irecv(ep, 2, 0, buf, 8, &req), "peer");
	INVALID(kcomm_irecv(ep, -1, 0, buf, 8, &req), "peer");
	INVALID(kcomm_irecv(ep, prev, 0, NULL, 8, &req), "buf");
	INVALID(kcomm_irecv(ep, prev, 0, buf, 8, NULL), "req");
	INVALID(kcomm_send(ep, INT_MAX, 0, buf, 8), "peer");
	INVALID(kcomm_send(ep, next, 0, NULL, 8), "buf");
	INVALID(kcomm_recv(ep, INT_MAX, 0, buf, 8, NULL), "peer");
	INVALID(kcomm_recv(ep, prev, 0, NULL, 8, NULL), "buf");
	INVALID(kcomm_inject(ep, next, 0, buf, KCOMM_EAGER_LEN + 1), "len");
	INVALID(kcomm_am_inject(ep, next, 0, buf, KCOMM_EAGER_LEN + 1), "len");
	INVALID(kcomm_am_inject(ep, next, KCOMM_AM_IDS, buf, 8), "id");
	INVALID(kcomm_am_inject(ep, next, 1 << 16, buf, 8), "id");
	INVALID(kcomm_am_register(ep, KCOMM_AM_IDS, NULL, NULL), "id");
	INVALID(kcomm_flush(ep, 2, 0), "peer");
	nothing_was_queued();
}

static void never_told(struct kcomm_ep *at, const struct kcomm_event *event)
{
	fail("a refused operation completed");
}

static void never_filled(void *payload, size_t len, void *context)
{
	fail("a refused operation was built");
}

CASE(ops)
{
	const struct iovec iov[] = { { buf, 8 }, { NULL, 8 } };
	const struct iovec endless[] = { { buf, SIZE_MAX }, { buf, 2 } };
	struct kcomm_tile tile = { .size = 8, .dims = 1, .count = { 2 }, .stride = { 8 } };
	struct kcomm_cq *cq = new_cq();

	INVALID(kcomm_post(ep, NULL, &req), "op");
	INVALID(kcomm_post(ep, &(struct kcomm_op){ 0 }, &req), "opcode");
	INVALID(kcomm_post(ep, &(struct kcomm_op){ .opcode = 99 }, &req), "opcode");
	INVALID(kcomm_post(ep, OP(SEND, .peer = next), NULL), "req");
	BAD_OP("flag", SEND, .flags = 1U << 30);
	BAD_OP("flag", SEND, .flags = KCOMM_MORE);
	BAD_OP("flag", SEND, .flags = KCOMM_CLAIM);
	BAD_OP("flag", RECV, .flags = KCOMM_SYNC);
	BAD_OP("reserved", SEND, .reserved = { 0, 1 });
	BAD_OP("channel", SEND, .channel = KCOMM_CHANNELS);
	BAD_OP("channel", RECV, .channel = UINT16_MAX);
	BAD_OP("handler", SEND, .cq = cq, .handler = never_told);
	BAD_OP("id", AM, .am_id = KCOMM_AM_IDS);
	BAD_OP("header", AM, .header = buf, .header_len = KCOMM_AM_HEADER_LEN + 1);
	BAD_OP("header", AM, .header_len = 1);
	BAD_OP("len", SEND, .fill = never_filled, .len = KCOMM_EAGER_LEN + 1);
	BAD_OP("fill", RECV, .fill = never_filled, .len = 8);
	BAD_OP("MULTI", RECV, .flags = KCOMM_MULTI, .buf = buf, .len = 64);
	BAD_OP("MULTI", RECV, .flags = KCOMM_MULTI, .iov = iov, .len = 1, .cq = cq);
	BAD_OP("iov", SEND, .iov = iov, .len = 2);
	BAD_OP("iov", SEND, .iov = endless, .len = 2);
	BAD_OP("tile", SEND, .iov = iov, .len = 1, .tile = &tile, .buf = buf);
	BAD_OP("buf", SEND, .tile = &tile);
	tile.dims = 0;
	BAD_OP("dim", SEND, .buf = buf, .tile = &tile);
	tile.dims = KCOMM_TILE_DIMS + 1;
	BAD_OP("dim", RECV, .buf = buf, .tile = &tile);
	tile = (struct kcomm_tile){ .size = 8, .dims = 2, .count = { 1ULL << 32, 1ULL << 32 } };
	BAD_OP("tile", SEND, .buf = buf, .tile = &tile);
	OK(kcomm_cq_destroy(cq));
	nothing_was_queued();
}

CASE(one_sided)
{
	const struct kcomm_tile tile = { .size = 8, .dims = 1, .count = { 2 }, .stride = { 8 } };
	struct region region = share_region(0, 64, READ_WRITE);
	const struct kcomm_key *key = &region.key;
	struct kcomm_mr *mr;
	void *memory;

	INVALID(kcomm_put(ep, NULL, 0, buf, 8, &req), "key");
	INVALID(kcomm_get(ep, &(struct kcomm_key){ 0 }, 0, buf, 8, &req), "key");
	INVALID(kcomm_put(ep, key, 0, NULL, 8, &req), "buf");
	INVALID(kcomm_fetch_add(ep, key, 0, 1, NULL, NULL), "req");
	INVALID(kcomm_key_direct(ep, NULL, 0), "key");
	BAD_OP("peer", PUT, .peer = KCOMM_ANY_PEER);
	BAD_OP("tile", PUT, .key = key, .buf = buf, .len = 8, .remote_tile = &tile);
	BAD_OP("flag", GET, .key = key, .flags = KCOMM_NOTIFY);
	BAD_OP("on KCOMM_U16", ATOMIC, .key = key, .type = KCOMM_U16);
	BAD_OP("type", ATOMIC, .key = key, .type = 99);
	BAD_OP("atomic", ATOMIC, .key = key, .type = KCOMM_U64, .atomic = 99);
	BAD_OP("KCOMM_ATOMIC_ADD on KCOMM_I8", ATOMIC, .key = key);
	BAD_OP("KCOMM_SYNC", GET, .key = key, .flags = KCOMM_SYNC);
	INVALID(kcomm_mr_register(ep, buf, 8, KCOMM_PIN, &mr), "KCOMM_PIN");
	INVALID(kcomm_mr_register(ep, NULL, 8, READ_WRITE, &mr), "addr");
	INVALID(kcomm_mr_register(ep, buf, SIZE_MAX, READ_WRITE, &mr), "len");
	INVALID(kcomm_mr_register(ep, buf, 8, 64, &mr), "flag");
	INVALID(kcomm_mr_register(ep, buf, 8, READ_WRITE, NULL), "mr");
	INVALID(kcomm_mr_key(NULL, &region.key), "mr");
	INVALID(kcomm_alloc(ep, 8, NULL), "ptr");
	INVALID(kcomm_free(ep, buf), "kcomm_alloc");
	EQ(kcomm_alloc(ep, SIZE_MAX, &memory), -ENOMEM);
	nothing_was_queued();
}

CASE(collectives)
{
	struct kcomm_group *world = kcomm_world(ep);

	INVALID(kcomm_barrier(NULL), "group");
	INVALID(kcomm_broadcast(world, buf, 8, 2), "root");
	INVALID(kcomm_broadcast(world, buf, 8, -1), "root");
	INVALID(kcomm_broadcast(world, NULL, 8, 0), "buf");
	INVALID(kcomm_allreduce(world, NULL, buf, 1, KCOMM_I8, KCOMM_SUM), "NULL");
	INVALID(kcomm_allreduce(world, buf, NULL, 1, KCOMM_I8, KCOMM_SUM), "NULL");
	INVALID(kcomm_allreduce(world, buf, buf, 1, 99, KCOMM_SUM), "type");
	INVALID(kcomm_allreduce(world, buf, buf, 1, KCOMM_I8, 99), "reduction");
	INVALID(kcomm_allreduce(world, buf, buf, 1, KCOMM_F32, KCOMM_XOR),
		"KCOMM_XOR on KCOMM_F32");
	INVALID(kcomm_allreduce(world, buf, buf, SIZE_MAX / 2, KCOMM_I64, KCOMM_SUM), "count");
	OK(kcomm_barrier(world));
}

CASE(endpoints, .ranks = { 1 })
{
	uint8_t address[KCOMM_ADDRESS_LEN] = { 0 };
	struct kcomm_ep *never;
	uint64_t value;

	INVALID(kcomm_open(NULL, NULL), "ep");
	INVALID(kcomm_open(&(struct kcomm_attr){ .size = 1 }, &never), "size");
	INVALID(kcomm_open(ATTR(.flags = 64), &never), "flag");
	INVALID(kcomm_open(ATTR(.unexpected_max = 1), &never), "unexpected_max");
	INVALID(kcomm_init(ATTR(.rank = 1, .ranks = 2), &never), "allgather");
	INVALID(kcomm_peer_add(ep, address), "address");
	INVALID(kcomm_peer_add(ep, fill(address, sizeof(address), 0)), "address");
	INVALID(kcomm_peer_address(ep, 1, address), "peer");
	FAILS(kcomm_stat(ep, "no_such_counter", &value), -ENOENT, "no_such_counter");
}

/* Objects belong to the endpoint that made them. */
CASE(another_endpoints_objects, .ranks = { 1 })
{
	struct kcomm_counter *counter;
	struct kcomm_ep *other;
	struct kcomm_cq *cq;

	OK(kcomm_open(NULL, &other));
	OK(kcomm_cq_create(other, &cq));
	OK(kcomm_counter_create(other, &counter));
	BAD_OP("cq", SEND, .cq = cq);
	BAD_OP("counter", SEND, .counter = counter);
	OK(kcomm_finalize(other));
}

CASE(null_pointers, .ranks = { 1 })
{
	INVALID(kcomm_isend(NULL, 0, 0, buf, 8, &req), "ep");
	INVALID(kcomm_irecv(NULL, 0, 0, buf, 8, &req), "ep");
	INVALID(kcomm_send(NULL, 0, 0, buf, 8), "ep");
	INVALID(kcomm_recv(NULL, 0, 0, buf, 8, NULL), "ep");
	INVALID(kcomm_post(NULL, OP(SEND, .peer = 0), &req), "ep");
	INVALID(kcomm_wait(NULL, &req, 0), "ep");
	INVALID(kcomm_progress(NULL), "ep");
	INVALID(kcomm_wait(ep, NULL, 0), "req");
	INVALID(kcomm_waitall(ep, NULL, 1, 0), "req");
	INVALID(kcomm_waitany(ep, NULL, 1, 0), "req");
	INVALID(kcomm_cancel(ep, NULL), "req");
	INVALID(kcomm_cq_create(ep, NULL), "cq");
	INVALID(kcomm_cq_pop(new_cq(), NULL, 1), "events");
	INVALID(kcomm_cq_wait(NULL, &(struct kcomm_event){ 0 }, 1, 0), "cq");
	INVALID(kcomm_counter_create(ep, NULL), "counter");
	INVALID(kcomm_counter_wait(NULL, 1, 0), "counter");
	INVALID(kcomm_address(ep, NULL), "address");
	INVALID(kcomm_peer_add(ep, NULL), "address");
	INVALID(kcomm_clone(ep, NULL, NULL), "clone");
	INVALID(kcomm_stat(ep, NULL, &(uint64_t){ 0 }), "name");
	INVALID(kcomm_stat(ep, "sleeps", NULL), "value");
}
