// SPDX-License-Identifier: MIT
/* kcomm.Endpoint: joining the job, and leaving it. */
#include "module.h"

#include <sys/eventfd.h>

/* An endpoint lives until it is closed, whoever else refers to it. */
PyObject *open_endpoints;

struct exchange {
	PyObject *allgather; /* bytes from this rank in, those of all ranks out */
	int ranks;
};

static int gather_in_python(const void *mine, void *all, size_t len, void *context)
{
	struct exchange *exchange = context;
	PyGILState_STATE gil = PyGILState_Ensure();
	PyObject *bytes = PyObject_CallFunction(exchange->allgather, "y#", mine, (Py_ssize_t)len);
	bool whole = bytes && PyBytes_Check(bytes) &&
		     (size_t)PyBytes_GET_SIZE(bytes) == len * exchange->ranks;

	if (whole)
		memcpy(all, PyBytes_AS_STRING(bytes), len * exchange->ranks);
	Py_XDECREF(bytes);
	PyGILState_Release(gil);
	return whole ? 0 : -EIO;
}

static int open_endpoint(struct endpoint *self, const struct kcomm_attr *attr)
{
	PyThreadState *thread = release_gil(self);
	int result = kcomm_init(attr, &self->ep);
	struct kcomm_group *world;

	take_gil(self, thread);
	if (result)
		return PyErr_Occurred() ? -1 : check(result);
	self->rank = kcomm_rank(self->ep);
	self->size = kcomm_size(self->ep);
	if (check(kcomm_counter_create(self->ep, &self->completions)))
		return -1;
	self->nudge_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (self->nudge_fd < 0) {
		PyErr_SetFromErrno(PyExc_OSError);
		return -1;
	}
	world = kcomm_world(self->ep);
	if (!world)
		return check(-ENOMEM);
	self->world = group_wrap(self, world, true);
	return self->world ? PySet_Add(open_endpoints, (PyObject *)self) : -1;
}

PyObject *endpoint_join(PyObject *module, PyObject *args)
{
	struct exchange exchange = { 0 };
	struct kcomm_attr attr = { .size = sizeof(attr), .context = &exchange };
	struct endpoint *self;
	int progress_thread;

	if (!PyArg_ParseTuple(args, "sp|Oii:init", &attr.name, &progress_thread,
			      &exchange.allgather, &attr.rank, &attr.ranks))
		return NULL;
	attr.flags = progress_thread ? KCOMM_PROGRESS_THREAD : KCOMM_THREAD_SAFE;
	attr.allgather = exchange.allgather ? gather_in_python : NULL;
	exchange.ranks = attr.ranks;
	self = (struct endpoint *)PyType_GenericAlloc(&endpoint_type, 0);
	if (!self)
		return NULL;
	self->nudge_fd = -1;
	if (open_endpoint(self, &attr)) {
		Py_CLEAR(self->world);
		Py_CLEAR(self);
	}
	return (PyObject *)self;
}

static void endpoint_dealloc(struct endpoint *self)
{
	if (self->ep && self->state == OPEN)
		kcomm_finalize(self->ep);
	if (self->nudge_fd >= 0)
		close(self->nudge_fd);
	PyObject_Free(self);
}

/* A wake interrupts one wait, whose thread then finds the endpoint closing. */
static void drive_out_waiters(struct endpoint *self)
{
	while (self->inside && !kcomm_wake(self->ep)) {
		PyThreadState *thread = PyEval_SaveThread();

		usleep(1000);
		PyEval_RestoreThread(thread);
	}
}

static PyObject *endpoint_finalize(struct endpoint *self, PyObject *unused)
{
	PyThreadState *thread;
	int result;

	if (!try_enter(self))
		Py_RETURN_NONE;
	self->state = CLOSING;
	drive_out_waiters(self);
	thread = release_gil(self);
	result = kcomm_finalize(self->ep);
	take_gil(self, thread);
	self->state = CLOSED;
	orphans_sweep(self, 1);
	Py_CLEAR(self->world);
	if (PySet_Discard(open_endpoints, (PyObject *)self) < 0)
		return NULL;
	/* A forked child has only let go of its parent's endpoint. */
	return result != -ECHILD && check(result) ? NULL : Py_NewRef(Py_None);
}

static PyObject *endpoint_close(struct endpoint *self, PyObject *unused)
{
	return call_python(
		"kcomm._aside", "run_aside",
		Py_BuildValue("(N)", PyObject_GetAttrString((PyObject *)self, "_finalize")));
}

static PyObject *endpoint_enter(struct endpoint *self, PyObject *unused)
{
	return enter(self) ? NULL : Py_NewRef(self);
}

static PyObject *endpoint_progress(struct endpoint *self, PyObject *unused)
{
	PyThreadState *thread;
	int result;

	if (enter(self))
		return NULL;
	thread = release_gil(self);
	result = kcomm_progress(self->ep);
	take_gil(self, thread);
	if (check(result))
		return NULL;
	orphans_sweep(self, self->orphan_count);
	return PyLong_FromLong(result);
}

static int add_stat(struct endpoint *self, PyObject *stats, const char *name)
{
	PyObject *number;
	uint64_t value;
	int err;

	if (enter(self) || check(kcomm_stat(self->ep, name, &value)))
		return -1;
	number = PyLong_FromUnsignedLong(value);
	err = number ? PyDict_SetItemString(stats, name, number) : -1;
	Py_XDECREF(number);
	return err;
}

static PyObject *endpoint_stats(struct endpoint *self, PyObject *unused)
{
	PyObject *stats = PyDict_New();

	for (size_t i = 0; stats && kcomm_stat_name(i); i++)
		if (add_stat(self, stats, kcomm_stat_name(i)))
			Py_CLEAR(stats);
	return stats;
}

static PyObject *endpoint_world(struct endpoint *self, void *unused)
{
	return enter(self) ? NULL : Py_NewRef(self->world);
}

static PyObject *endpoint_repr(struct endpoint *self)
{
	return PyUnicode_FromFormat("<kcomm.Endpoint, rank %d of %d%s>", self->rank, self->size,
				    self->state == OPEN ? "" : ", closed");
}

static PyMethodDef methods[] = {
	METHOD_PAIR(send, "($self, buffer, peer, tag=0, sync=False)",
		    "Send the buffer. With sync, also wait until a receive has matched it."),
	METHOD_PAIR(recv, "($self, buffer, peer=None, tag=None)",
		    "Receive a message into the buffer. None matches any peer, or any tag."),
	METHOD_PAIR(probe, "($self, peer=None, tag=None)",
		    "Wait for a message and return its Status, leaving it to be received."),
	METHOD("group", group_create, METH_O, "($self, ranks, /)",
	       "Make a Group of these ranks, in this order. Only they call it."),
	METHOD("progress", endpoint_progress, METH_NOARGS, "($self)",
	       "Advance pending operations without waiting, and return how many completed."),
	METHOD("stats", endpoint_stats, METH_NOARGS, "($self)", "The counters, by name."),
	METHOD("close", endpoint_close, METH_NOARGS, "($self)",
	       "Cancel receives, wait for sends, and leave the job."),
	METHOD("_finalize", endpoint_finalize, METH_NOARGS, "($self)", "Close, deaf to signals."),
	METHOD("__enter__", endpoint_enter, METH_NOARGS, "($self)", ""),
	METHOD("__exit__", endpoint_close, METH_VARARGS, "($self, *args)", ""),
	{ 0 },
};

static PyMemberDef members[] = {
	{ "rank", T_INT, offsetof(struct endpoint, rank), READONLY, "This rank's number." },
	{ "size", T_INT, offsetof(struct endpoint, size), READONLY, "How many ranks the job has." },
	{ 0 },
};

static PyGetSetDef properties[] = {
	{ "world", (getter)endpoint_world, NULL, "The Group of all ranks.", NULL },
	{ 0 },
};

PyTypeObject endpoint_type = {
	TYPE_HEAD,
	.tp_name = "kcomm.Endpoint",
	.tp_doc = "This rank's place in the job, from kcomm.init(). Any thread may use it.",
	.tp_basicsize = sizeof(struct endpoint),
	.tp_dealloc = (destructor)endpoint_dealloc,
	.tp_repr = (reprfunc)endpoint_repr,
	.tp_methods = methods,
	.tp_members = members,
	.tp_getset = properties,
};
