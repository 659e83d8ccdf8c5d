// SPDX-License-Identifier: MIT
/* The general way to post: checks an op, and hands it to its protocol. */
#include <stdlib.h>

#include "core/device.h"
#include "core/wait.h"
#include "util/names.h"

#define INJECTED_MAX (4 * KC_MIB)

#define SEND_FLAGS (KCOMM_DATA | KCOMM_DELIVERY | KCOMM_NOWAIT | KCOMM_INJECT | KCOMM_PROMPT)
#define RMA_FLAGS (KCOMM_NOWAIT | KCOMM_FENCE | KCOMM_PROMPT)

static const struct {
	const char *name;
	kc_poster *post;
	unsigned flags;
} opcodes[] = {
	[KCOMM_OP_SEND] = { "KCOMM_OP_SEND", kc_post_send, SEND_FLAGS | KCOMM_SYNC },
	[KCOMM_OP_RECV] = { "KCOMM_OP_RECV", kc_post_recv, KCOMM_MULTI | KCOMM_NOWAIT },
	[KCOMM_OP_PROBE] = { "KCOMM_OP_PROBE", kc_post_recv, KCOMM_CLAIM | KCOMM_NOWAIT },
	[KCOMM_OP_AM] = { "KCOMM_OP_AM", kc_post_send, SEND_FLAGS },
	[KCOMM_OP_PUT] = { "KCOMM_OP_PUT", kc_post_rma, SEND_FLAGS | KCOMM_FENCE | KCOMM_NOTIFY },
	[KCOMM_OP_GET] = { "KCOMM_OP_GET", kc_post_rma, RMA_FLAGS },
	[KCOMM_OP_ATOMIC] = { "KCOMM_OP_ATOMIC", kc_post_rma, RMA_FLAGS },
	[KCOMM_OP_FLUSH] = { "KCOMM_OP_FLUSH", kc_post_flush, 0 },
};

static bool is_one_sided(const struct kcomm_op *op)
{
	return op->opcode >= KCOMM_OP_PUT && op->opcode <= KCOMM_OP_ATOMIC;
}

static bool is_receive(const struct kcomm_op *op)
{
	return op->opcode == KCOMM_OP_RECV || op->opcode == KCOMM_OP_PROBE;
}

int kc_check_op(struct kcomm_ep *ep, const struct kcomm_op *op, const struct kcomm_req *req)
{
	if ((unsigned)op->opcode - 1 >= ARRAY_SIZE(opcodes) - 1)
		return kc_fail(-EINVAL, "opcode is %d, which is no KCOMM_OP_* value", op->opcode);
	if (op->flags & ~opcodes[op->opcode].flags)
		return kc_fail(-EINVAL, "flags has %s, which %s does not take",
			       kc_flag_name(op->flags & ~opcodes[op->opcode].flags),
			       opcodes[op->opcode].name);
	if (op->reserved[0] | op->reserved[1])
		return kc_fail(-EINVAL, "the op's reserved words are not zero");
	if (op->cq && op->handler)
		return kc_fail(-EINVAL, "an op may have a cq or a handler, but not both");
	if ((op->cq && op->cq->ep != ep) || (op->counter && op->counter->ep != ep))
		return kc_fail(-EINVAL, "the op's cq or counter is another endpoint's");
	if (!req && !op->cq && !op->handler && !op->counter && !(op->flags & KCOMM_INJECT))
		return kc_fail(-EINVAL, "req is NULL, and the op has no cq, handler or counter");
	if (unlikely(ep->mode & KC_CLOSING))
		return kc_fail(-ESHUTDOWN, "the endpoint is being finalized");
	return 0;
}

static int describe_buffer(const struct kcomm_op *op, struct kc_cursor *cursor)
{
	kc_cursor_plain(cursor, op->buf, op->len);
	if (op->opcode == KCOMM_OP_ATOMIC || op->opcode == KCOMM_OP_PROBE ||
	    op->opcode == KCOMM_OP_FLUSH) {
		cursor->len = 0;
		return 0;
	}
	if (!!op->tile + !!op->iov + !!op->fill > 1)
		return kc_fail(-EINVAL, "an op may have only one of tile, iov and fill");
	if (op->tile)
		return kc_cursor_tile(cursor, op->buf, op->tile);
	if (op->iov)
		return kc_cursor_iovec(cursor, op->iov, op->len);
	if (op->fill && op->opcode != KCOMM_OP_SEND && op->opcode != KCOMM_OP_AM)
		return kc_fail(-EINVAL, "%s does not take fill", opcodes[op->opcode].name);
	if (op->len > SSIZE_MAX)
		return kc_fail(-EINVAL, "len is %zu; the most is %zd", op->len, SSIZE_MAX);
	if (!op->buf && op->len && !op->fill)
		return kc_fail(-EINVAL, "buf is NULL, but len is %zu", op->len);
	return 0;
}

static kc_noinline int place_on_device(struct kcomm_ep *ep, const struct kcomm_op *op,
				       struct kc_cursor *cursor)
{
	unsigned refused = KCOMM_INJECT | KCOMM_MULTI | (op->after.device ? KCOMM_NOWAIT : 0);
	bool sink = op->opcode == KCOMM_OP_RECV || op->opcode == KCOMM_OP_GET;
	int err = kc_check_device(ep, op->device, &op->after);

	if (err)
		return err;
	if (op->buf_offset && !op->device)
		return kc_fail(-EINVAL, "buf_offset is for a device's buffer, and device is NULL");
	if (op->flags & refused || op->fill)
		return kc_fail(-EINVAL, "an op that waits for a device does not take %s",
			       op->fill ? "fill" : kc_flag_name(op->flags & refused));
	if (!op->device)
		return 0;
	if (op->iov || op->opcode == KCOMM_OP_ATOMIC)
		return kc_fail(-EINVAL, "%s cannot be on a device",
			       op->iov ? "an iovec" : "an atomic's result");
	return kc_cursor_stage(cursor, op->device, op->buf_offset,
			       (sink ? KC_STAGE_SINK : 0) |
				       (is_one_sided(op) ? KC_STAGE_WHOLE : 0));
}

/* Returns the index that the op names, or one of the two special values, in *index. */
static int find_peer(struct kcomm_ep *ep, const struct kcomm_op *op, int *index,
		     struct kc_peer **peer)
{
	*peer = NULL;
	*index = op->peer;
	if (is_one_sided(op) && op->key) {
		*index = kc_key_peer(ep, op->key);
		if (*index < 0)
			return *index;
	}
	if (op->opcode == KCOMM_OP_RECV && op->message)
		*index = KCOMM_ANY_PEER;
	if (*index == KCOMM_NO_PEER || (*index == KCOMM_ANY_PEER && is_receive(op)))
		return 0;
	return kc_peer_get(ep, *index, peer);
}

static bool injects_may_go_on(void *arg)
{
	struct kcomm_ep *ep = arg;
	struct kc_peer *peer;

	/* Whoever this endpoint holds back may be stuck in this same wait. */
	kc_list_for_each(peer, &ep->holding, holding)
		if (peer->starved)
			return true;
	return ep->works.injected_bytes < INJECTED_MAX / 2;
}

/* Injected copies are the library's memory, so past a limit their sender is slowed. */
static kc_cold int make_room_to_inject(struct kcomm_ep *ep)
{
	struct kc_waiter waiter = { .timeout_ns = KCOMM_FOREVER };

	if (!ep->in_handler && !injects_may_go_on(ep)) {
		ep->quiet = true;
		kc_wait_until(ep, &waiter, injects_may_go_on, ep);
		ep->quiet = false;
	}
	if (ep->works.injected_bytes < kc_max(ep->settings.unexpected_max, INJECTED_MAX))
		return 0;
	return kc_fail(
		-ENOBUFS,
		"injected messages in line have reached KCOMM_UNEXPECTED_MAX (%zu bytes); progress, and receive",
		ep->settings.unexpected_max);
}

int kc_work_keep(struct kcomm_ep *ep, struct kc_work *work, const struct kcomm_op *op,
		 struct kc_cursor *cursor)
{
	size_t header_len = op->opcode == KCOMM_OP_AM ? kc_round_up(op->header_len, 16) : 0;
	bool payload = op->flags & KCOMM_INJECT || op->fill;
	size_t len = header_len + (payload ? cursor->len : 0);
	char *copy = len ? malloc(len) : NULL;

	if (len && !copy)
		return kc_fail(-ENOMEM, "out of memory for a message that has to wait in line");
	work->copy = copy;
	work->copy_len = len;
	work->envelope.header = copy;
	if (copy && header_len)
		memcpy(copy, op->header, op->header_len);
	if (op->flags & KCOMM_INJECT) {
		work->flags |= KC_WORK_INJECTED;
		ep->works.injected_bytes += sizeof(*work) + len;
	}
	if (!payload) {
		work->cursor = *cursor;
		return 0;
	}
	if (op->fill)
		op->fill(copy + header_len, cursor->len, op->context);
	else
		kc_cursor_gather(cursor, copy + header_len, cursor->len, KC_CACHED);
	kc_cursor_plain(&work->cursor, copy + header_len, cursor->len);
	kc_cursor_release(cursor);
	return 0;
}

static int start(struct kcomm_ep *ep, const struct kcomm_op *op, struct kc_cursor *cursor,
		 struct kcomm_req *callers)
{
	struct kc_peer *peer;
	struct kc_req *req;
	int index, err;

	if ((op->flags & KCOMM_INJECT || op->fill) && cursor->len > KCOMM_EAGER_LEN)
		return kc_fail(-EINVAL, "len is %zu, but %s takes at most KCOMM_EAGER_LEN (%d)",
			       cursor->len, op->fill ? "fill" : "KCOMM_INJECT", KCOMM_EAGER_LEN);
	err = find_peer(ep, op, &index, &peer);
	if (!err)
		err = kc_works_stock(&ep->works);
	if (!err)
		err = kc_req_start(ep, op, callers, &req);
	if (err)
		return err;
	req->status.peer = index;
	if (index == KCOMM_NO_PEER) {
		kc_cursor_release(cursor);
		kc_complete(ep, req, 0);
		return 0;
	}
	if (unlikely(peer && peer->gone) && op->flags & KCOMM_INJECT) {
		req->status.error = -ECONNRESET;
		err = kc_explain(ep, &req->status);
	} else if (unlikely(op->after.device)) {
		err = kc_gate_post(ep, op, peer, cursor, req, opcodes[op->opcode].post);
	} else {
		err = opcodes[op->opcode].post(ep, op, peer, cursor, req);
	}
	if (err)
		kc_req_abandon(ep, req);
	return err;
}

static int try_post(struct kcomm_ep *ep, const struct kcomm_op *op, struct kcomm_req *req)
{
	struct kc_cursor cursor;
	int err = describe_buffer(op, &cursor);

	if (err)
		return err;
	if (unlikely(kc_names_device(op)))
		err = place_on_device(ep, op, &cursor);
	if (!err)
		err = start(ep, op, &cursor, req);
	if (err)
		kc_cursor_release(&cursor);
	return err;
}

int kc_post(struct kcomm_ep *ep, const struct kcomm_op *op, struct kcomm_req *req)
{
	int err = kc_check_op(ep, op, req);

	if (!err && unlikely(ep->works.injected_bytes) && op->flags & KCOMM_INJECT) {
		/* A caller that only injects gives the line no other chance to move. */
		kc_poll_quietly(ep);
		if (ep->works.injected_bytes >= INJECTED_MAX && !(op->flags & KCOMM_NOWAIT))
			err = make_room_to_inject(ep);
	}
	/* Direct operations never wait, and a loop of them must still notice a death. */
	if (!err && is_one_sided(op) && unlikely(ep->until_tick-- <= 1)) {
		kc_tick(ep);
		kc_poll_quietly(ep);
	}
	if (!err)
		err = try_post(ep, op, req);
	if (likely(err != -EAGAIN))
		return err;
	/* Credit, room or the message may be there for the reading. */
	kc_tick(ep);
	kc_poll_quietly(ep);
	err = try_post(ep, op, req);
	if (err != -EAGAIN)
		return err;
	return kc_fail(err, is_receive(op) ? "no message matches now" :
					     "there is no room now; progress, and try again");
}
