// SPDX-License-Identifier: MIT
/*
 * Send queues. A small packet goes inline and holds nothing, so only one in many asks for a
 * completion. Any other holds a buffer of the pool, and asks for one to give it back.
 */
#include "transport/verbs/verbs.h"

/* Entries that packets leave free, for a probe and a BYE. */
#define SPARE_REQUESTS 2

bool kc_verbs_has_room(const struct kc_verbs_link *link, unsigned requests)
{
	return link->posted - link->retired + requests + SPARE_REQUESTS <=
	       link->verbs->adapter.depth;
}

struct kc_verbs_request *kc_verbs_post(struct kc_verbs_link *link, struct ibv_send_wr *wr)
{
	struct kc_verbs *verbs = link->verbs;
	struct kc_verbs_request *request = &link->requests[link->posted++ % verbs->adapter.depth];
	struct ibv_send_wr *bad;
	int error;

	if (link->posted - link->signalled >= verbs->adapter.depth / 4)
		wr->send_flags |= IBV_SEND_SIGNALED;
	if (wr->send_flags & IBV_SEND_SIGNALED) {
		link->signalled = link->posted;
		verbs->stats->verbs_signalled++;
	}
	wr->wr_id = link->posted << 1 | KC_VERBS_OUTGOING;
	verbs->stats->verbs_requests++;
	error = ibv_post_send(link->qp, wr, &bad);
	if (unlikely(error))
		kc_verbs_link_fail(link, "cannot post a request: %s", strerror(error));
	*request = (struct kc_verbs_request){ 0 };
	return request;
}

static struct kc_verbs_request *send_bytes(struct kc_verbs_link *link, const void *bytes,
					   uint32_t len, unsigned flags)
{
	struct ibv_sge sge = { (uintptr_t)bytes, len, link->verbs->pool.mr->lkey };
	struct ibv_send_wr wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = flags
	};

	link->verbs->stats->verbs_sent_bytes += len;
	return kc_verbs_post(link, &wr);
}

/* A receiver that has stopped keeps the buffers sent to it, so it must not get them all. */
static bool may_take_buffer(const struct kc_verbs_link *link)
{
	const struct kc_verbs_pool *pool = &link->verbs->pool;

	return pool->spare_count > (link->buffers ? pool->buffer_count / 2 : 0);
}

static struct kc_verbs_header *room_for(struct kc_verbs_link *link, size_t total)
{
	struct kc_verbs *verbs = link->verbs;

	if (total <= link->inline_len)
		return (struct kc_verbs_header *)verbs->scratch;
	return (struct kc_verbs_header *)verbs->pool.spare[verbs->pool.spare_count - 1];
}

void *kc_verbs_reserve(struct kc_conn *conn, size_t len)
{
	struct kc_verbs_link *link = kc_verbs_conn_of(conn)->link;
	size_t total = sizeof(struct kc_verbs_header) + len;

	if (unlikely(!kc_verbs_is_open(link)))
		return NULL;
	if (total <= link->inline_len ?
		    kc_verbs_has_room(link, 1) :
		    may_take_buffer(link) &&
			    kc_verbs_has_room(link, (total - 1) / link->their_receive_len + 1))
		return room_for(link, total) + 1;
	return NULL;
}

void kc_verbs_commit(struct kc_conn *conn, uint32_t control, uint64_t word, size_t len)
{
	struct kc_verbs_link *link = kc_verbs_conn_of(conn)->link;
	size_t left = sizeof(struct kc_verbs_header) + len, piece = link->their_receive_len;
	struct kc_verbs_header *header = room_for(link, left);
	char *next = (char *)header;

	*header = (struct kc_verbs_header){ .control = control, .len = len, .word = word };
	if (left <= link->inline_len) {
		link->verbs->stats->verbs_inline++;
		send_bytes(link, header, left, IBV_SEND_INLINE);
		return;
	}
	link->verbs->pool.spare_count--;
	link->buffers++;
	for (; left > piece; left -= piece, next += piece)
		send_bytes(link, next, piece, 0);
	send_bytes(link, next, left, IBV_SEND_SIGNALED)->buffer = (char *)header;
}

void kc_verbs_greet(struct kc_verbs_link *link, const struct kc_verbs_header *greeting)
{
	send_bytes(link, greeting, sizeof(*greeting) + greeting->len, IBV_SEND_SIGNALED);
}

/* A write of nothing needs no key, and no receive. */
void kc_verbs_probe(struct kc_verbs_link *link)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED };

	link->verbs->stats->verbs_probes++;
	kc_verbs_post(link, &wr);
}

void kc_verbs_retire(struct kc_verbs_link *link, uint64_t count, bool succeeded)
{
	struct kc_verbs *verbs = link->verbs;

	for (; link->retired < count; link->retired++) {
		const struct kc_verbs_request *request =
			&link->requests[link->retired % verbs->adapter.depth];

		if (request->buffer) {
			verbs->pool.spare[verbs->pool.spare_count++] = request->buffer;
			link->buffers--;
		}
		link->chunks -= request->is_chunk;
		if (request->transfer && request->is_last && succeeded)
			kc_verbs_upcall(verbs, done, request->transfer);
	}
}
