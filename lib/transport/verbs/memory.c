// SPDX-License-Identifier: MIT
/* What the adapter may touch: the pool of packets, and callers' buffers. */
#include <stdlib.h>
#include <sys/mman.h>

#include "transport/verbs/verbs.h"

#define GREETINGS_LEN kc_round_up(sizeof(struct kc_verbs_greetings), KC_LINE)

/* A quarter is for sending. Receives get the rest, or as much of it as they can be posted in. */
static void plan(struct kc_verbs *verbs)
{
	const struct kc_verbs_settings *settings = &verbs->transport.config.settings->verbs;
	const struct ibv_device_attr *limits = &verbs->adapter.limits;
	struct kc_verbs_pool *pool = &verbs->pool;
	size_t len = kc_min(settings->pool, kc_min(limits->max_mr_size, UINT32_MAX));
	size_t receives_max = kc_min(limits->max_srq_wr, limits->max_cqe / 2);

	pool->receive_len = kc_min(settings->packet, KC_VERBS_PACKET_MAX - KC_VERBS_HEADROOM);
	pool->receive_len = kc_round_up(pool->receive_len, KC_LINE) + KC_VERBS_HEADROOM;
	pool->buffer_count = len / 4 / KC_VERBS_PACKET_MAX;
	pool->len = GREETINGS_LEN + pool->buffer_count * KC_VERBS_PACKET_MAX;
	pool->slot_count = kc_min((len - pool->len) / pool->receive_len,
				  kc_min(settings->receive_depth, receives_max));
	pool->len += (size_t)pool->slot_count * pool->receive_len;
}

static int pin(struct kc_verbs *verbs)
{
	struct kc_verbs_pool *pool = &verbs->pool;
	char *base =
		mmap(NULL, pool->len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (base == MAP_FAILED)
		return kc_fail_errno("map the pool of packets");
	pool->base = base;
	madvise(base, pool->len, MADV_DONTFORK);
	pool->mr = ibv_reg_mr(verbs->adapter.pd, base, pool->len, IBV_ACCESS_LOCAL_WRITE);
	return pool->mr ? 0 : kc_verbs_fail_to_pin(pool->len);
}

int kc_verbs_fail_to_pin(size_t len)
{
	return kc_fail(
		-ENOMEM,
		"cannot pin %zu KiB for packets; raise RLIMIT_MEMLOCK (ulimit -l), or lower KCOMM_VERBS_POOL",
		len / KC_KIB);
}

static int deal_out(struct kc_verbs *verbs)
{
	struct kc_verbs_pool *pool = &verbs->pool;
	struct kc_verbs_greetings *greetings = kc_verbs_greetings(verbs);
	char *next = pool->base + GREETINGS_LEN;

	greetings->hello.greeting = KC_VERBS_HELLO;
	greetings->hello.len = sizeof(greetings->address);
	greetings->welcome.greeting = KC_VERBS_WELCOME;
	greetings->bye.greeting = KC_VERBS_BYE;
	for (; pool->spare_count < pool->buffer_count; next += KC_VERBS_PACKET_MAX)
		pool->spare[pool->spare_count++] = next;
	for (unsigned i = 0; i < pool->slot_count; i++, next += pool->receive_len) {
		kc_list_init(&pool->slots[i].node);
		pool->slots[i].bytes = next;
		errno = kc_verbs_repost(verbs, &pool->slots[i]);
		if (errno)
			return kc_fail_errno("post a receive");
	}
	return 0;
}

int kc_verbs_pool_open(struct kc_verbs *verbs)
{
	struct kc_verbs_pool *pool = &verbs->pool;
	struct ibv_srq_init_attr attr = { .attr.max_sge = 1 };
	int err;

	plan(verbs);
	pool->spare = calloc(pool->buffer_count, sizeof(*pool->spare));
	pool->slots = calloc(pool->slot_count, sizeof(*pool->slots));
	err = pool->spare && pool->slots ? pin(verbs) : kc_fail_errno("allocate a pool");
	if (err)
		return err;
	attr.attr.max_wr = pool->slot_count;
	verbs->adapter.srq = ibv_create_srq(verbs->adapter.pd, &attr);
	return verbs->adapter.srq ? deal_out(verbs) : kc_fail_errno("create a receive queue");
}

void kc_verbs_pool_close(struct kc_verbs *verbs)
{
	struct kc_verbs_pool *pool = &verbs->pool;

	if (verbs->adapter.srq)
		ibv_destroy_srq(verbs->adapter.srq);
	if (pool->mr)
		ibv_dereg_mr(pool->mr);
	if (pool->base)
		munmap(pool->base, pool->len);
	free(pool->slots);
	free(pool->spare);
}

struct kc_memory *kc_verbs_register(struct kc_conn *conn, void *buf, size_t len, bool written,
				    bool exposed)
{
	struct kc_verbs *verbs = kc_verbs_of(conn->transport);
	unsigned remote = written ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ;
	unsigned access = (written ? IBV_ACCESS_LOCAL_WRITE : 0) | (exposed ? remote : 0);
	bool possible = verbs->adapter.can_lend && len <= verbs->adapter.limits.max_mr_size;
	struct kc_verbs_memory *memory = possible ? calloc(1, sizeof(*memory)) : NULL;

	if (memory)
		memory->mr = ibv_reg_mr(verbs->adapter.pd, buf, len, access);
	if (!memory || !memory->mr) {
		free(memory);
		verbs->stats->fallbacks++;
		return NULL;
	}
	verbs->stats->verbs_registrations++;
	memory->memory.transport = conn->transport;
	memory->memory.key = memory->mr->rkey;
	return &memory->memory;
}

void kc_verbs_deregister(struct kc_memory *base)
{
	struct kc_verbs_memory *memory = container_of(base, struct kc_verbs_memory, memory);

	ibv_dereg_mr(memory->mr);
	free(memory);
}
