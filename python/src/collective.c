// SPDX-License-Identifier: MIT
/* A group's collectives. Sizes come from the buffers, so the library never reaches past one. */
#include "module.h"

enum {
	IN_BLOCKS = 1 << 0, /* a block for each rank, rather than one */
	OUT_BLOCKS = 1 << 1,
	IN_AT_ROOT = 1 << 2, /* other ranks have no such buffer */
	OUT_AT_ROOT = 1 << 3,
	REDUCES = 1 << 4,
};

static const struct {
	struct signature signature;
	unsigned shape;
} collectives[] = {
	[KCOMM_BARRIER] = { { "barrier", 0, { 0 } }, 0 },
	[KCOMM_BROADCAST] = { { "broadcast", 1, { ARG_BUFFER, ARG_ROOT } }, IN_AT_ROOT },
	[KCOMM_REDUCE] = { { "reduce", 1, { ARG_SEND, ARG_RECV, ARG_OP, ARG_ROOT, ARG_DTYPE } },
			   REDUCES | OUT_AT_ROOT },
	[KCOMM_ALLREDUCE] = { { "allreduce", 1, { ARG_SEND, ARG_RECV, ARG_OP, ARG_DTYPE } },
			      REDUCES },
	[KCOMM_REDUCE_SCATTER] = { { "reduce_scatter",
				     1,
				     { ARG_SEND, ARG_RECV, ARG_OP, ARG_COUNTS, ARG_DTYPE } },
				   REDUCES | IN_BLOCKS },
	[KCOMM_GATHER] = { { "gather", 0, { ARG_SEND, ARG_RECV, ARG_ROOT, ARG_COUNTS } },
			   OUT_BLOCKS | OUT_AT_ROOT },
	[KCOMM_SCATTER] = { { "scatter", 0, { ARG_SEND, ARG_RECV, ARG_ROOT, ARG_COUNTS } },
			    IN_BLOCKS | IN_AT_ROOT },
	[KCOMM_ALLGATHER] = { { "allgather", 0, { ARG_SEND, ARG_RECV, ARG_COUNTS } }, OUT_BLOCKS },
	[KCOMM_ALLTOALL] = { { "alltoall",
			       1,
			       { ARG_SEND, ARG_RECV, ARG_SEND_COUNTS, ARG_RECV_COUNTS } },
			     IN_BLOCKS | OUT_BLOCKS },
};

/* One of a collective's two buffers. Lengths are in bytes, and counts in the plan's units. */
struct side {
	const char *name;
	bool used;
	bool has_blocks;
	PyObject *object; /* NULL if unused, or if the other side stands for both */
	PyObject *callers_counts;
	Py_buffer *view;
	size_t *counts;
	size_t own_offset; /* of this rank's block */
	size_t own_len;
};

struct plan {
	struct group *group;
	struct kcomm_coll coll;
	size_t unit; /* the size of coll's type */
	struct side in;
	struct side out;
};

static int choose_sides(struct plan *plan, PyObject *arg[ARG_END], struct operation *op)
{
	unsigned shape = collectives[plan->coll.kind].shape;
	bool is_root = plan->coll.root == plan->group->rank;
	struct side *in = &plan->in, *out = &plan->out, *needed;

	*in = (struct side){ .name = "send",
			     .used = is_root || !(shape & IN_AT_ROOT),
			     .has_blocks = shape & IN_BLOCKS,
			     .object = arg[ARG_BUFFER] ? arg[ARG_BUFFER] : arg[ARG_SEND],
			     .callers_counts =
				     arg[ARG_COUNTS] ? arg[ARG_COUNTS] : arg[ARG_SEND_COUNTS],
			     .view = &op->in };
	*out = (struct side){ .name = "recv",
			      .used = is_root || !(shape & OUT_AT_ROOT),
			      .has_blocks = shape & OUT_BLOCKS,
			      .object =
				      is_root || !arg[ARG_BUFFER] ? arg[ARG_RECV] : arg[ARG_BUFFER],
			      .callers_counts =
				      arg[ARG_COUNTS] ? arg[ARG_COUNTS] : arg[ARG_RECV_COUNTS],
			      .view = &op->out };
	if (!in->used)
		in->object = NULL;
	if (!out->used)
		out->object = NULL;
	needed = !in->used || (out->used && out->has_blocks && !in->has_blocks) ? out : in;
	if (!needed->object)
		return fail(PyExc_TypeError, "%s() needs a %s buffer on rank %d",
			    collectives[plan->coll.kind].signature.name, needed->name,
			    plan->group->rank);
	return 0;
}

static int lock_side(struct side *side, bool writable)
{
	if (!side->object)
		return 0;
	if (buffer_lock(side->object, side->view, writable))
		return -1;
	if (!PyBuffer_IsContiguous(side->view, 'C'))
		return fail(PyExc_ValueError,
			    "a collective needs C-contiguous buffers: copy this one first");
	return 0;
}

static int lock_sides(struct plan *plan)
{
	/* In place, the root of a broadcast or a scatter still only reads. */
	bool in_is_written = plan->out.used && !plan->out.object &&
			     !(collectives[plan->coll.kind].shape & IN_AT_ROOT);

	return lock_side(&plan->in, in_is_written) || lock_side(&plan->out, true) ? -1 : 0;
}

static int choose_reduction(struct plan *plan, PyObject *op, PyObject *dtype)
{
	enum kcomm_type out_type;

	if (plan->out.object &&
	    buffer_reduction(plan->out.view, op, dtype, &plan->coll, &plan->unit))
		return -1;
	out_type = plan->coll.type;
	if (buffer_reduction(plan->in.view, op, dtype, &plan->coll, &plan->unit))
		return -1;
	if (plan->out.object && out_type != plan->coll.type)
		return fail(PyExc_TypeError, "send and recv hold different types of element");
	return 0;
}

static int add_up_counts(struct plan *plan, struct side *side, PyObject *counts, size_t item_len)
{
	size_t items = side->view->len / item_len, total = 0;

	for (int rank = 0; rank < plan->group->size; rank++) {
		Py_ssize_t count = PyNumber_AsSsize_t(PyTuple_GET_ITEM(counts, rank), NULL);

		if (count == -1 && PyErr_Occurred())
			return -1;
		if (count < 0 || (size_t)count > items - total)
			break;
		if (rank == plan->group->rank) {
			side->own_offset = total * item_len;
			side->own_len = count * item_len;
		}
		side->counts[rank] = count * item_len / plan->unit;
		total += count;
		if (rank == plan->group->size - 1 && total == items)
			return 0;
	}
	return fail(PyExc_ValueError, "the counts %R do not share out the %zu elements of %s",
		    counts, items, side->name);
}

static int read_counts(struct plan *plan, struct side *side, size_t item_len)
{
	PyObject *counts = PySequence_Tuple(side->callers_counts);
	int err = -1;

	if (!counts)
		return -1;
	side->counts = PyMem_Calloc(plan->group->size, sizeof(*side->counts));
	if (!side->counts)
		PyErr_NoMemory();
	else if (PyTuple_GET_SIZE(counts) != plan->group->size)
		PyErr_Format(PyExc_ValueError, "there are %zd counts for %d ranks",
			     PyTuple_GET_SIZE(counts), plan->group->size);
	else
		err = add_up_counts(plan, side, counts, item_len);
	Py_DECREF(counts);
	return err;
}

/* Finds this rank's block. An element is the buffer's, unless the caller named a type. */
static int measure(struct plan *plan, struct side *side, bool retyped)
{
	size_t len, item_len, blocks = side->has_blocks ? plan->group->size : 1;

	if (!side->object)
		return 0;
	len = side->view->len;
	item_len = retyped ? plan->unit : (size_t)Py_MAX(side->view->itemsize, 1);
	if (len % item_len)
		return fail(PyExc_ValueError, "the %zu bytes of %s are not whole elements of %zu",
			    len, side->name, item_len);
	if (side->has_blocks && side->callers_counts)
		return read_counts(plan, side, item_len);
	if (len / item_len % blocks)
		return fail(PyExc_ValueError,
			    "the %zu elements of %s do not divide among %zu ranks: give counts",
			    len / item_len, side->name, blocks);
	side->own_len = len / blocks;
	side->own_offset = side->has_blocks ? side->own_len * plan->group->rank : 0;
	return 0;
}

static bool overlap(const Py_buffer *a, const Py_buffer *b)
{
	uintptr_t at_a = (uintptr_t)a->buf, at_b = (uintptr_t)b->buf;

	return a->len && b->len && at_a < at_b + b->len && at_b < at_a + a->len;
}

/* Whether the two buffers lie just as they would if the caller had passed only the larger. */
static bool lie_in_place(const struct plan *plan)
{
	const struct side *in = &plan->in, *out = &plan->out;
	size_t counts_len = plan->group->size * sizeof(size_t);

	if (in->counts && out->counts && memcmp(in->counts, out->counts, counts_len))
		return false;
	if (plan->coll.kind == KCOMM_REDUCE_SCATTER)
		return in->view->buf == out->view->buf;
	return (char *)in->view->buf + in->own_offset == (char *)out->view->buf + out->own_offset;
}

static int check_pair(const struct plan *plan, bool *in_place)
{
	const struct side *in = &plan->in, *out = &plan->out;

	if (in->has_blocks && out->has_blocks && !in->counts != !out->counts)
		return fail(PyExc_TypeError, "give both send_counts and recv_counts, or neither");
	if (in->own_len != out->own_len)
		return fail(PyExc_ValueError,
			    "this rank's block has %zu bytes in send, but %zu in recv", in->own_len,
			    out->own_len);
	*in_place = overlap(in->view, out->view);
	if (*in_place && !lie_in_place(plan))
		return fail(PyExc_ValueError,
			    "send and recv overlap, and not as they would in place");
	return 0;
}

static int describe(struct plan *plan)
{
	const struct side *in = &plan->in, *out = &plan->out;
	const struct side *larger = !in->object || (out->object && out->has_blocks) ? out : in;
	struct kcomm_coll *coll = &plan->coll;
	bool in_place = in->used && out->used;

	if (in->object && out->object && check_pair(plan, &in_place))
		return -1;
	if (!out->object && in->has_blocks && out->has_blocks && out->callers_counts)
		return fail(PyExc_TypeError, "in place, send_counts serves for both directions");
	coll->count = larger->own_len / plan->unit;
	coll->in_blocks.counts = in->counts;
	coll->out_blocks.counts = in_place && out->has_blocks ? larger->counts : out->counts;
	if (in_place) {
		coll->in = coll->out = larger->view->buf;
		return 0;
	}
	/* An empty buffer may share its address with the other, which would mean in place. */
	coll->in = in->object && in->view->len ? in->view->buf : NULL;
	coll->out = out->object && out->view->len ? out->view->buf : NULL;
	return 0;
}

static int make_plan(struct plan *plan, struct call call, struct operation *op)
{
	struct kcomm_coll *coll = &plan->coll;
	PyObject *arg[ARG_END] = { 0 };

	if (parse(&collectives[coll->kind].signature, call, arg) ||
	    to_int(arg[ARG_ROOT], "root", &coll->root))
		return -1;
	if (coll->root < 0 || coll->root >= plan->group->size)
		return fail(PyExc_ValueError, "root is %d, but the group has ranks 0 to %d",
			    coll->root, plan->group->size - 1);
	if (coll->kind == KCOMM_BARRIER)
		return 0;
	if (choose_sides(plan, arg, op) || lock_sides(plan))
		return -1;
	if (collectives[coll->kind].shape & REDUCES &&
	    choose_reduction(plan, arg[ARG_OP], arg[ARG_DTYPE]))
		return -1;
	if (measure(plan, &plan->in, arg[ARG_DTYPE]) || measure(plan, &plan->out, arg[ARG_DTYPE]))
		return -1;
	return describe(plan);
}

static int post(struct plan *plan, struct operation *op)
{
	struct endpoint *endpoint = plan->group->endpoint;
	bool brief = (!plan->in.object || op->in.len <= BRIEF_LEN) &&
		     (!plan->out.object || op->out.len <= BRIEF_LEN);
	PyThreadState *thread;
	int result;

	if (enter(endpoint))
		return -1;
	op->group = Py_NewRef(plan->group);
	thread = brief ? NULL : release_gil(endpoint);
	result = kcomm_coll_post(plan->group->group, &plan->coll, &op->req);
	take_gil(endpoint, thread);
	return check(result);
}

static PyObject *start(struct group *self, enum kcomm_collective kind, struct call call,
		       bool blocking)
{
	struct plan plan = {
		.group = self,
		.coll = { .kind = kind, .counter = blocking ? NULL : self->endpoint->completions },
		.unit = 1,
	};
	struct operation *op = operation_new();
	struct kcomm_status status;
	bool failed;

	if (!op)
		return NULL;
	failed = make_plan(&plan, call, op) || post(&plan, op);
	PyMem_Free(plan.in.counts);
	PyMem_Free(plan.out.counts);
	if (failed) {
		operation_free(op);
		return NULL;
	}
	if (!blocking)
		return request_wrap(self->endpoint, op);
	return operation_run(self->endpoint, op, &status) ? NULL : Py_NewRef(Py_None);
}

DEFINE_PAIR(barrier, group, KCOMM_BARRIER)
DEFINE_PAIR(broadcast, group, KCOMM_BROADCAST)
DEFINE_PAIR(reduce, group, KCOMM_REDUCE)
DEFINE_PAIR(allreduce, group, KCOMM_ALLREDUCE)
DEFINE_PAIR(reduce_scatter, group, KCOMM_REDUCE_SCATTER)
DEFINE_PAIR(gather, group, KCOMM_GATHER)
DEFINE_PAIR(scatter, group, KCOMM_SCATTER)
DEFINE_PAIR(allgather, group, KCOMM_ALLGATHER)
DEFINE_PAIR(alltoall, group, KCOMM_ALLTOALL)
