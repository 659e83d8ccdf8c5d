// SPDX-License-Identifier: MIT
/* kcomm.Group: making one, and asking who is in it. */
#include "module.h"

PyObject *group_wrap(struct endpoint *endpoint, struct kcomm_group *group, bool is_world)
{
	struct group *self = PyObject_New(struct group, &group_type);

	if (!self)
		return NULL; /* the endpoint frees the group in the end */
	self->endpoint = (struct endpoint *)Py_NewRef(endpoint);
	self->group = group;
	self->rank = kcomm_group_rank(group);
	self->size = kcomm_group_size(group);
	self->is_world = is_world;
	return (PyObject *)self;
}

/* Each pending collective holds a reference, so this cancels none. */
static void group_dealloc(struct group *self)
{
	if (!self->is_world && try_enter(self->endpoint))
		kcomm_group_free(self->group);
	Py_DECREF(self->endpoint);
	PyObject_Free(self);
}

static PyObject *create(struct endpoint *endpoint, PyObject *ranks, int *peers, int count)
{
	struct kcomm_group *group;

	for (int i = 0; i < count; i++)
		if (to_int(PyTuple_GET_ITEM(ranks, i), "a rank", &peers[i]))
			return NULL;
	if (enter(endpoint) || check(kcomm_group_create(endpoint->ep, peers, count, &group)))
		return NULL;
	return group_wrap(endpoint, group, false);
}

PyObject *group_create(struct endpoint *endpoint, PyObject *iterable)
{
	PyObject *ranks = PySequence_Tuple(iterable), *group;
	int count, *peers;

	if (!ranks)
		return NULL;
	count = (int)Py_MIN(PyTuple_GET_SIZE(ranks), INT_MAX);
	peers = PyMem_Calloc(count, sizeof(*peers));
	group = peers ? create(endpoint, ranks, peers, count) : PyErr_NoMemory();
	PyMem_Free(peers);
	Py_DECREF(ranks);
	return group;
}

/* Ctrl-C cannot interrupt a split, so the wait for the other members is a barrier's. */
static PyObject *split(struct group *self, int color, int key)
{
	PyObject *met = call_barrier(self, NULL, 0, NULL);
	struct kcomm_group *part;
	PyThreadState *thread;
	int result;

	Py_XDECREF(met);
	if (!met || enter(self->endpoint))
		return NULL;
	thread = release_gil(self->endpoint);
	result = kcomm_group_split(self->group, color, key, &part);
	take_gil(self->endpoint, thread);
	if (check(result))
		return NULL;
	return part ? group_wrap(self->endpoint, part, false) : Py_NewRef(Py_None);
}

static PyObject *group_split(struct group *self, PyObject *const *args, Py_ssize_t count,
			     PyObject *keywords)
{
	static const struct signature signature = { "split", 1, { ARG_COLOR, ARG_KEY } };
	PyObject *arg[ARG_END];
	int color, key = 0;

	if (parse(&signature, (struct call){ args, count, keywords }, arg) ||
	    to_int(arg[ARG_KEY], "key", &key))
		return NULL;
	if (arg[ARG_COLOR] == Py_None)
		return split(self, KCOMM_NO_GROUP, key);
	if (to_int(arg[ARG_COLOR], "color", &color))
		return NULL;
	if (color < 0)
		return PyErr_Format(PyExc_ValueError, "color is %d; give None to join no group",
				    color);
	return split(self, color, key);
}

static PyObject *group_ranks(struct group *self, void *unused)
{
	PyObject *ranks = PyTuple_New(self->size);

	for (int i = 0; ranks && i < self->size; i++) {
		PyObject *rank = enter(self->endpoint) ?
					 NULL :
					 PyLong_FromLong(kcomm_group_peer(self->group, i));

		if (rank)
			PyTuple_SET_ITEM(ranks, i, rank);
		else
			Py_CLEAR(ranks);
	}
	return ranks;
}

static PyObject *group_repr(struct group *self)
{
	return PyUnicode_FromFormat("<kcomm.Group, rank %d of %d>", self->rank, self->size);
}

static PyMethodDef methods[] = {
	METHOD_PAIR(barrier, "($self)", "Wait until every member has called it."),
	METHOD_PAIR(broadcast, "($self, buffer, root=0)", "Copy the root's buffer to all others."),
	METHOD_PAIR(reduce, "($self, send, recv=None, op='sum', root=0, dtype=None)",
		    "Combine every send into the root's recv, or else into its send."),
	METHOD_PAIR(allreduce, "($self, send, recv=None, op='sum', dtype=None)",
		    "Combine every send into each member's recv, or else into its send."),
	METHOD_PAIR(
		reduce_scatter, "($self, send, recv=None, op='sum', counts=None, dtype=None)",
		"Combine every send, and give member i block i: in recv, or at the start of send."),
	METHOD_PAIR(gather, "($self, send=None, recv=None, root=0, counts=None)",
		    "Copy member i's send to block i of the root's recv."),
	METHOD_PAIR(scatter, "($self, send=None, recv=None, root=0, counts=None)",
		    "Copy block i of the root's send to member i's recv."),
	METHOD_PAIR(allgather, "($self, send=None, recv=None, counts=None)",
		    "Copy member i's send to block i of every recv."),
	METHOD_PAIR(alltoall, "($self, send, recv=None, send_counts=None, recv_counts=None)",
		    "Copy block j of member i's send to block i of member j's recv, or send."),
	METHOD("split", group_split, FASTCALL, "($self, color, key=0)",
	       "Make a Group for each color, ordered by key. The color None joins none."),
	{ 0 },
};

static PyMemberDef members[] = {
	{ "rank", T_INT, offsetof(struct group, rank), READONLY, "This member's number." },
	{ "size", T_INT, offsetof(struct group, size), READONLY, "How many members it has." },
	{ "endpoint", T_OBJECT, offsetof(struct group, endpoint), READONLY, "Its Endpoint." },
	{ 0 },
};

static PyGetSetDef properties[] = {
	{ "ranks", (getter)group_ranks, NULL, "Each member's rank in the job.", NULL },
	{ 0 },
};

PyTypeObject group_type = {
	TYPE_HEAD,
	.tp_name = "kcomm.Group",
	.tp_doc = "Ranks that call the same collectives in the same order.",
	.tp_basicsize = sizeof(struct group),
	.tp_dealloc = (destructor)group_dealloc,
	.tp_repr = (reprfunc)group_repr,
	.tp_methods = methods,
	.tp_members = members,
	.tp_getset = properties,
};
