/* SPDX-License-Identifier: MIT */
/*
 * The objects of kcomm._native, and what its files offer each other.
 *
 * The GIL guards every field here. The endpoint is thread-safe and never calls Python, so the
 * library may be called with the GIL or without it. Python code can run, and close the
 * endpoint, whenever an argument is converted or a reference dropped: so enter() comes last
 * before each call. A function that returns int gives 0, or -1 with an exception set.
 */
#ifndef KCOMM_PYTHON_MODULE_H
#define KCOMM_PYTHON_MODULE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#include <kcomm.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* A post of more bytes than this may take long enough to be worth releasing the GIL. */
#define BRIEF_LEN 16384

/* clang-format off */
#define TYPE_HEAD .ob_base = { PyObject_HEAD_INIT(NULL) 0 }
/* clang-format on */

/* A row of a PyMethodDef table. The text before "--" is what inspect.signature() reads. */
#define METHOD(name, function, flags, parameters, doc)                \
	{                                                             \
		name, (PyCFunction)(void (*)(void))(function), flags, \
			name parameters "\n--\n\n" doc                \
	}
#define FASTCALL (METH_FASTCALL | METH_KEYWORDS)

enum endpoint_state { OPEN, CLOSING, CLOSED };

struct endpoint {
	PyObject ob_base;
	struct kcomm_ep *ep;
	enum endpoint_state state;
	int rank;
	int size;
	unsigned inside; /* threads that use ep without the GIL */
	bool dozing; /* the main thread has armed ep, and polls its descriptor */
	int nudge_fd; /* ends that doze */
	struct kcomm_counter *completions; /* of the operations that have a Request */
	PyObject *world;
	struct operation *orphans; /* the last of a ring: pending, and nobody will wait for them */
	size_t orphan_count;
};

struct group {
	PyObject ob_base;
	struct endpoint *endpoint;
	struct kcomm_group *group;
	int rank;
	int size;
	bool is_world;
};

/* All that has to stay put while the library works. It outlives its Request if it must. */
struct operation {
	struct kcomm_req req;
	Py_buffer in;
	Py_buffer out;
	PyObject *group;
	struct operation *next;
};

extern PyTypeObject endpoint_type, group_type, request_type, status_type;

/* ---- module.c ---- */

/* Calls a function of a module. It takes over args, which is NULL if making it failed. */
PyObject *call_python(const char *module, const char *function, PyObject *args);
/* Raises the kcomm.Error for a negative errno. status may be NULL. */
int raise_error(int error, const char *message, const struct kcomm_status *status);

static inline int check(int result)
{
	return result < 0 ? raise_error(result, kcomm_last_error(), NULL) : 0;
}

#define fail(type, ...) (PyErr_Format(type, __VA_ARGS__), -1)

/* ---- arguments.c ---- */

enum parameter {
	ARG_BUFFER = 1,
	ARG_COLOR,
	ARG_COUNTS,
	ARG_DTYPE,
	ARG_KEY,
	ARG_OP,
	ARG_PEER,
	ARG_RECV,
	ARG_RECV_COUNTS,
	ARG_REQUESTS,
	ARG_ROOT,
	ARG_SEND,
	ARG_SEND_COUNTS,
	ARG_SYNC,
	ARG_TAG,
	ARG_TIMEOUT,
	ARG_END,
};

struct signature {
	const char *name;
	int required;
	uint8_t parameters[6]; /* a zero ends them */
};

struct call {
	PyObject *const *args;
	Py_ssize_t count;
	PyObject *keywords;
};

/* Sorts arguments into arg, by enum parameter. None, for an optional one, leaves NULL there. */
int parse(const struct signature *signature, struct call call, PyObject *arg[ARG_END]);
/* These leave the result alone if object is NULL. */
int to_int(PyObject *object, const char *what, int *value);
int to_tag(PyObject *object, uint64_t *tag);
int to_timeout(PyObject *object, int64_t *timeout_ns);

/* ---- buffer.c ---- */

/* Takes the object's buffer, which then cannot be freed, moved or resized. */
int buffer_lock(PyObject *object, Py_buffer *view, bool writable);
/* For a buffer that is not contiguous: its elements, in C order. */
int buffer_tile(const Py_buffer *view, struct kcomm_tile *tile);
/* Sets coll's type and reduction, and the size of that type. op and dtype may be NULL. */
int buffer_reduction(const Py_buffer *view, PyObject *op, PyObject *dtype, struct kcomm_coll *coll,
		     size_t *unit);

/* ---- endpoint.c, group.c, message.c, collective.c ---- */

extern PyObject *open_endpoints;

PyObject *endpoint_join(PyObject *module, PyObject *args);
PyObject *group_wrap(struct endpoint *endpoint, struct kcomm_group *group, bool is_world);
PyObject *group_create(struct endpoint *endpoint, PyObject *ranks);

#define DECLARE_PAIR(name, type)                                                          \
	PyObject *call_##name(struct type *self, PyObject *const *args, Py_ssize_t count, \
			      PyObject *);                                                \
	PyObject *post_##name(struct type *self, PyObject *const *args, Py_ssize_t count, \
			      PyObject *)

/* Defines a blocking method and its non-blocking twin, as start(self, what, call, blocking). */
#define DEFINE_PAIR(name, type, what)                                                     \
	PyObject *call_##name(struct type *self, PyObject *const *args, Py_ssize_t count, \
			      PyObject *kw)                                               \
	{                                                                                 \
		return start(self, what, (struct call){ args, count, kw }, true);         \
	}                                                                                 \
	PyObject *post_##name(struct type *self, PyObject *const *args, Py_ssize_t count, \
			      PyObject *kw)                                               \
	{                                                                                 \
		return start(self, what, (struct call){ args, count, kw }, false);        \
	}

#define METHOD_PAIR(name, parameters, doc)                           \
	METHOD(#name, call_##name, FASTCALL, parameters, doc),       \
		METHOD("i" #name, post_##name, FASTCALL, parameters, \
		       "Start " #name "(), and return its Request.")

DECLARE_PAIR(send, endpoint);
DECLARE_PAIR(recv, endpoint);
DECLARE_PAIR(probe, endpoint);
DECLARE_PAIR(barrier, group);
DECLARE_PAIR(broadcast, group);
DECLARE_PAIR(reduce, group);
DECLARE_PAIR(allreduce, group);
DECLARE_PAIR(reduce_scatter, group);
DECLARE_PAIR(gather, group);
DECLARE_PAIR(scatter, group);
DECLARE_PAIR(allgather, group);
DECLARE_PAIR(alltoall, group);

/* ---- operation.c ---- */

struct operation *operation_new(void);
void operation_unlock(struct operation *op);
/* For one that is not pending. */
void operation_free(struct operation *op);
/* Frees it now, or once the library has done with it. */
void operation_drop(struct endpoint *endpoint, struct operation *op);
/* Waits for it and drops it. If a signal's handler raises, it is cancelled. */
int operation_run(struct endpoint *endpoint, struct operation *op, struct kcomm_status *status);
/* Frees orphans that have completed, stopping once it has met so many that have not. */
void orphans_sweep(struct endpoint *endpoint, size_t patience);

static inline bool operation_is_over(const struct endpoint *endpoint, const struct operation *op)
{
	return endpoint->state == CLOSED || kcomm_done(&op->req);
}

/* ---- request.c ---- */

/* Takes over a posted operation, even if it fails. */
PyObject *request_wrap(struct endpoint *endpoint, struct operation *op);
PyObject *request_wait_any(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *);
PyObject *status_new(const struct kcomm_status *status);

/* ---- wait.c ---- */

/* What a wait is for: a request, or else that the endpoint's completions reach a count. */
struct goal {
	struct kcomm_req *req;
	uint64_t completions;
};

#define WAIT_RAISED 1

/* Returns what the library's wait does, or WAIT_RAISED with an exception set. */
int wait_for(struct endpoint *endpoint, struct goal goal, int64_t timeout_ns);
int64_t deadline_after(int64_t timeout_ns);
int64_t time_until(int64_t deadline_ns);
void end_doze(struct endpoint *endpoint);

/* Before any call into the library, since each of them disarms the endpoint. */
static inline bool try_enter(struct endpoint *endpoint)
{
	if (endpoint->dozing)
		end_doze(endpoint);
	return endpoint->state == OPEN;
}

static inline int enter(struct endpoint *endpoint)
{
	return try_enter(endpoint) ? 0 : raise_error(-ESHUTDOWN, "the endpoint is closed", NULL);
}

/* After enter(). Until take_gil(), the endpoint cannot be finalized. */
static inline PyThreadState *release_gil(struct endpoint *endpoint)
{
	endpoint->inside++;
	return PyEval_SaveThread();
}

/* Does nothing for NULL. */
static inline void take_gil(struct endpoint *endpoint, PyThreadState *thread)
{
	if (!thread)
		return;
	PyEval_RestoreThread(thread);
	endpoint->inside--;
}

#endif
