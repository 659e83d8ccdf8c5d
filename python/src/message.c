// SPDX-License-Identifier: MIT
/* The endpoint's methods for tagged messages. */
#include "module.h"

static const struct signature signatures[] = {
	[KCOMM_OP_SEND] = { "send", 2, { ARG_BUFFER, ARG_PEER, ARG_TAG, ARG_SYNC } },
	[KCOMM_OP_RECV] = { "recv", 1, { ARG_BUFFER, ARG_PEER, ARG_TAG } },
	[KCOMM_OP_PROBE] = { "probe", 0, { ARG_PEER, ARG_TAG } },
};

/* The few fields of a struct kcomm_op that are used here; clearing a whole one takes longer. */
struct message {
	enum kcomm_opcode opcode;
	unsigned flags;
	int peer;
	uint64_t tag;
	uint64_t ignore;
	void *buf;
	size_t len;
	const struct kcomm_tile *tile;
	struct kcomm_counter *counter;
};

static int read_envelope(struct message *message, PyObject *arg[ARG_END])
{
	bool sending = message->opcode == KCOMM_OP_SEND;
	int sync = sending && arg[ARG_SYNC] ? PyObject_IsTrue(arg[ARG_SYNC]) : 0;

	message->flags = sync ? KCOMM_SYNC : 0;
	message->ignore = sending || arg[ARG_TAG] ? 0 : UINT64_MAX;
	if (sync < 0 || to_int(arg[ARG_PEER], "peer", &message->peer))
		return -1;
	return to_tag(arg[ARG_TAG], &message->tag);
}

static int read_buffer(struct message *message, PyObject *object, Py_buffer *view,
		       struct kcomm_tile *tile)
{
	if (buffer_lock(object, view, message->opcode == KCOMM_OP_RECV))
		return -1;
	message->buf = view->buf;
	message->len = view->len;
	if (PyBuffer_IsContiguous(view, 'C'))
		return 0;
	message->tile = tile;
	return buffer_tile(view, tile);
}

static int post_in_library(struct kcomm_ep *ep, const struct message *message,
			   struct kcomm_req *req)
{
	bool plain = !message->flags && !message->ignore && !message->tile && !message->counter &&
		     message->tag != KCOMM_ANY_TAG;

	if (plain && message->opcode == KCOMM_OP_SEND)
		return kcomm_isend(ep, message->peer, message->tag, message->buf, message->len,
				   req);
	if (plain && message->opcode == KCOMM_OP_RECV)
		return kcomm_irecv(ep, message->peer, message->tag, message->buf, message->len,
				   req);
	return kcomm_post(ep,
			  &(struct kcomm_op){ .opcode = message->opcode,
					      .flags = message->flags,
					      .peer = message->peer,
					      .tag = message->tag,
					      .ignore = message->ignore,
					      .buf = message->buf,
					      .len = message->tile ? 0 : message->len,
					      .tile = message->tile,
					      .counter = message->counter },
			  req);
}

static int post(struct endpoint *self, enum kcomm_opcode opcode, struct call call, bool blocking,
		struct operation *op)
{
	struct message message = { .opcode = opcode,
				   .peer = KCOMM_ANY_PEER,
				   .counter = blocking ? NULL : self->completions };
	struct kcomm_tile tile;
	PyObject *arg[ARG_END];
	PyThreadState *thread;
	int result;

	if (parse(&signatures[opcode], call, arg) || read_envelope(&message, arg))
		return -1;
	if (opcode != KCOMM_OP_PROBE && read_buffer(&message, arg[ARG_BUFFER], &op->in, &tile))
		return -1;
	if (enter(self))
		return -1;
	thread = message.len > BRIEF_LEN ? release_gil(self) : NULL;
	result = post_in_library(self->ep, &message, &op->req);
	take_gil(self, thread);
	return check(result);
}

static PyObject *start(struct endpoint *self, enum kcomm_opcode opcode, struct call call,
		       bool blocking)
{
	struct operation *op = operation_new();
	struct kcomm_status status;

	if (!op)
		return NULL;
	if (post(self, opcode, call, blocking, op)) {
		operation_free(op);
		return NULL;
	}
	if (!blocking)
		return request_wrap(self, op);
	if (operation_run(self, op, &status))
		return NULL;
	return opcode == KCOMM_OP_SEND ? Py_NewRef(Py_None) : status_new(&status);
}

DEFINE_PAIR(send, endpoint, KCOMM_OP_SEND)
DEFINE_PAIR(recv, endpoint, KCOMM_OP_RECV)
DEFINE_PAIR(probe, endpoint, KCOMM_OP_PROBE)
