// SPDX-License-Identifier: MIT
/* Keeps an operation's buffers locked for as long as the library may touch them. */
#include "module.h"

/* Enough for each call to free orphans faster than it can make them, at a bounded cost. */
#define SWEEP_PATIENCE 2

/* Blocking calls reuse one, and so never allocate. */
static struct operation *spare;

struct operation *operation_new(void)
{
	struct operation *op = spare ? spare : PyMem_Calloc(1, sizeof(*op));

	spare = NULL;
	if (!op)
		PyErr_NoMemory();
	return op;
}

/* A view is emptied before its owner is released, whose finalizer may come back here. */
static void unlock(Py_buffer *view)
{
	PyObject *owner = Py_XNewRef(view->obj);

	if (!owner)
		return;
	PyBuffer_Release(view);
	Py_DECREF(owner);
}

void operation_unlock(struct operation *op)
{
	unlock(&op->in);
	unlock(&op->out);
	Py_CLEAR(op->group);
}

void operation_free(struct operation *op)
{
	operation_unlock(op);
	if (spare)
		PyMem_Free(op);
	else
		spare = op;
}

void orphans_sweep(struct endpoint *endpoint, size_t patience)
{
	while (endpoint->orphans && patience) {
		struct operation *last = endpoint->orphans, *first = last->next;

		if (!operation_is_over(endpoint, first)) {
			endpoint->orphans = first;
			patience--;
			continue;
		}
		last->next = first->next;
		if (first == last)
			endpoint->orphans = NULL;
		endpoint->orphan_count--;
		operation_free(first);
	}
}

static void adopt(struct endpoint *endpoint, struct operation *op)
{
	struct operation *last = endpoint->orphans ? endpoint->orphans : op;

	op->next = last->next;
	last->next = op;
	endpoint->orphans = op;
	endpoint->orphan_count++;
}

void operation_drop(struct endpoint *endpoint, struct operation *op)
{
	if (operation_is_over(endpoint, op))
		operation_free(op);
	else
		adopt(endpoint, op);
	if (endpoint->orphans)
		orphans_sweep(endpoint, SWEEP_PATIENCE);
}

int operation_run(struct endpoint *endpoint, struct operation *op, struct kcomm_status *status)
{
	int result = wait_for(endpoint, (struct goal){ &op->req, 0 }, KCOMM_FOREVER);

	if (!result)
		*status = op->req.status;
	else if (result < 0)
		raise_error(result, kcomm_last_error(), &op->req.status);
	else if (try_enter(endpoint))
		kcomm_cancel(endpoint->ep, &op->req);
	operation_drop(endpoint, op);
	return result ? -1 : 0;
}
