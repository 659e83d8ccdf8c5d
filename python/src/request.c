// SPDX-License-Identifier: MIT
/* kcomm.Request, an operation that was started, and kcomm.Status, how it ended. */
#include "module.h"

struct status {
	PyObject ob_base;
	struct kcomm_status status;
};

struct request {
	PyObject ob_base;
	struct endpoint *endpoint;
	struct operation *op;
};

PyObject *status_new(const struct kcomm_status *status)
{
	struct status *self = PyObject_New(struct status, &status_type);

	if (self)
		self->status = *status;
	return (PyObject *)self;
}

static PyObject *status_repr(struct status *self)
{
	return PyUnicode_FromFormat("Status(peer=%d, tag=%lu, nbytes=%zu)", self->status.peer,
				    self->status.tag, self->status.len);
}

static PyMemberDef status_members[] = {
	{ "peer", T_INT, offsetof(struct status, status.peer), READONLY, "The other rank." },
	{ "tag", T_ULONG, offsetof(struct status, status.tag), READONLY, "The message's tag." },
	{ "nbytes", T_ULONG, offsetof(struct status, status.len), READONLY,
	  "The message's full length." },
	{ 0 },
};

PyTypeObject status_type = {
	TYPE_HEAD,
	.tp_name = "kcomm.Status",
	.tp_doc = "What was sent or received.",
	.tp_basicsize = sizeof(struct status),
	.tp_repr = (reprfunc)status_repr,
	.tp_members = status_members,
};

PyObject *request_wrap(struct endpoint *endpoint, struct operation *op)
{
	struct request *self = PyObject_New(struct request, &request_type);

	if (!self) {
		operation_drop(endpoint, op);
		return NULL;
	}
	self->endpoint = (struct endpoint *)Py_NewRef(endpoint);
	self->op = op;
	return (PyObject *)self;
}

static void request_dealloc(struct request *self)
{
	operation_drop(self->endpoint, self->op);
	Py_DECREF(self->endpoint);
	PyObject_Free(self);
}

/* Whoever sees that it is over unlocks its buffers. */
static bool settle(struct request *self)
{
	if (!operation_is_over(self->endpoint, self->op))
		return false;
	operation_unlock(self->op);
	return true;
}

/* 1 if it has succeeded, 0 if it is still pending, or -1. */
static int await(struct request *self, int64_t timeout_ns)
{
	struct kcomm_req *req = &self->op->req;
	int result = wait_for(self->endpoint, (struct goal){ req, 0 }, timeout_ns);

	if (result == -ETIMEDOUT || result == -EINTR)
		return 0;
	if (result < 0)
		raise_error(result, kcomm_last_error(), result == -ECHILD ? NULL : &req->status);
	settle(self);
	return result ? -1 : 1;
}

static PyObject *raise_timeout(void)
{
	raise_error(-ETIMEDOUT, "not complete in time, and still pending", NULL);
	return NULL;
}

static PyObject *request_wait(struct request *self, PyObject *const *args, Py_ssize_t count,
			      PyObject *keywords)
{
	static const struct signature signature = { "wait", 0, { ARG_TIMEOUT } };
	int64_t timeout_ns = KCOMM_FOREVER;
	PyObject *arg[ARG_END];
	int done;

	if (parse(&signature, (struct call){ args, count, keywords }, arg) ||
	    to_timeout(arg[ARG_TIMEOUT], &timeout_ns))
		return NULL;
	done = await(self, timeout_ns);
	if (done < 0)
		return NULL;
	return done ? status_new(&self->op->req.status) : raise_timeout();
}

static PyObject *request_test(struct request *self, PyObject *unused)
{
	int done = await(self, 0);

	if (done < 0)
		return NULL;
	return done ? status_new(&self->op->req.status) : Py_NewRef(Py_None);
}

static PyObject *request_cancel(struct request *self, PyObject *unused)
{
	int result = try_enter(self->endpoint) ? kcomm_cancel(self->endpoint->ep, &self->op->req) :
						 -ENOENT;

	if (result != -ENOENT && check(result))
		return NULL;
	settle(self);
	Py_RETURN_NONE;
}

static PyObject *request_done(struct request *self, void *unused)
{
	return PyBool_FromLong(settle(self));
}

static struct request *request_at(PyObject *requests, Py_ssize_t index)
{
	return (struct request *)PyTuple_GET_ITEM(requests, index);
}

static int check_requests(PyObject *requests)
{
	if (!PyTuple_GET_SIZE(requests))
		return fail(PyExc_ValueError, "there is no request to wait for");
	for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(requests); i++) {
		if (!Py_IS_TYPE(request_at(requests, i), &request_type))
			return fail(PyExc_TypeError, "item %zd is not a Request", i);
		if (request_at(requests, i)->endpoint != request_at(requests, 0)->endpoint)
			return fail(PyExc_ValueError, "the requests are of different endpoints");
	}
	return 0;
}

/* Another thread may have counted a request but not yet marked it done, until it lets us in. */
static uint64_t count_completions(struct endpoint *endpoint)
{
	uint64_t count = kcomm_counter_read(endpoint->completions);

	kcomm_counter_wait(endpoint->completions, count, 0);
	return count;
}

/* The count is read before the search, so that no completion can fall between the two. */
static PyObject *wait_any(PyObject *requests, int64_t deadline_ns)
{
	struct endpoint *endpoint = request_at(requests, 0)->endpoint;

	for (int result = 0;;) {
		struct goal goal = { 0 };

		if (try_enter(endpoint))
			goal.completions = count_completions(endpoint) + 1;
		for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(requests); i++)
			if (settle(request_at(requests, i)))
				return PyLong_FromSsize_t(i);
		if (result == -ETIMEDOUT)
			return raise_timeout();
		if (result == -ECHILD && check(result))
			return NULL;
		result = wait_for(endpoint, goal, time_until(deadline_ns));
		if (result == WAIT_RAISED || PyErr_CheckSignals())
			return NULL;
		/* Other operations may keep completing for ever. */
		if (result != -ECHILD && !time_until(deadline_ns))
			result = -ETIMEDOUT;
	}
}

PyObject *request_wait_any(PyObject *module, PyObject *const *args, Py_ssize_t count,
			   PyObject *keywords)
{
	static const struct signature signature = { "wait_any", 1, { ARG_REQUESTS, ARG_TIMEOUT } };
	PyObject *arg[ARG_END], *requests, *index = NULL;
	int64_t timeout_ns = KCOMM_FOREVER;

	if (parse(&signature, (struct call){ args, count, keywords }, arg) ||
	    to_timeout(arg[ARG_TIMEOUT], &timeout_ns))
		return NULL;
	requests = PySequence_Tuple(arg[ARG_REQUESTS]);
	if (requests && !check_requests(requests))
		index = wait_any(requests, deadline_after(timeout_ns));
	Py_XDECREF(requests);
	return index;
}

static PyMethodDef request_methods[] = {
	METHOD("wait", request_wait, FASTCALL, "($self, timeout=None)",
	       "Return its Status, or raise its failure. A timeout or a signal leaves it pending."),
	METHOD("test", request_test, METH_NOARGS, "($self)",
	       "Like wait(), but return None at once if it is pending."),
	METHOD("cancel", request_cancel, METH_NOARGS, "($self)",
	       "Withdraw it, if it is not too late: wait() tells which."),
	{ 0 },
};

static PyGetSetDef request_properties[] = {
	{ "done", (getter)request_done, NULL, "Whether it is over. Drives no progress.", NULL },
	{ 0 },
};

PyTypeObject request_type = {
	TYPE_HEAD,
	.tp_name = "kcomm.Request",
	.tp_doc = "An operation that was started. It goes on even if this is dropped.",
	.tp_basicsize = sizeof(struct request),
	.tp_dealloc = (destructor)request_dealloc,
	.tp_methods = request_methods,
	.tp_getset = request_properties,
};
