// SPDX-License-Identifier: MIT
/* Describes Python's buffers to the library: where their bytes lie, and what they hold. */
#include "module.h"

static const char *const reduction_names[] = {
	[KCOMM_SUM] = "sum", [KCOMM_PROD] = "prod", [KCOMM_MIN] = "min", [KCOMM_MAX] = "max",
	[KCOMM_AND] = "and", [KCOMM_OR] = "or",	    [KCOMM_XOR] = "xor",
};

/* codes are the struct module's. Those of one kind of number differ only in size. */
static const struct {
	const char *name;
	const char *codes;
	size_t size;
} types[] = {
	[KCOMM_I8] = { "int8", "b", 1 },     [KCOMM_U8] = { "uint8", "B?", 1 },
	[KCOMM_I16] = { "int16", "h", 2 },   [KCOMM_U16] = { "uint16", "H", 2 },
	[KCOMM_I32] = { "int32", "il", 4 },  [KCOMM_U32] = { "uint32", "IL", 4 },
	[KCOMM_I64] = { "int64", "lqn", 8 }, [KCOMM_U64] = { "uint64", "LQN", 8 },
	[KCOMM_F32] = { "float32", "f", 4 }, [KCOMM_F64] = { "float64", "d", 8 },
	[KCOMM_F16] = { "float16", "e", 2 }, [KCOMM_BF16] = { "bfloat16", "", 2 },
};

/* Field names stand between colons. */
static bool holds_objects(const char *format)
{
	for (bool in_name = false; format && *format; format++) {
		in_name ^= *format == ':';
		if (*format == 'O' && !in_name)
			return true;
	}
	return false;
}

int buffer_lock(PyObject *object, Py_buffer *view, bool writable)
{
	if (PyObject_GetBuffer(object, view, PyBUF_RECORDS_RO))
		return -1;
	if (writable && view->readonly)
		return fail(PyExc_TypeError, "cannot receive into a read-only %s",
			    Py_TYPE(object)->tp_name);
	if (holds_objects(view->format))
		return fail(PyExc_TypeError, "the buffer holds Python objects: pickle them first");
	return 0;
}

int buffer_tile(const Py_buffer *view, struct kcomm_tile *tile)
{
	*tile = (struct kcomm_tile){ .size = view->itemsize };
	for (int axis = view->ndim; axis--;) {
		ptrdiff_t count = view->shape[axis], stride = view->strides[axis];
		unsigned last = tile->dims - 1;

		if (count == 1)
			continue;
		if (!tile->dims && stride == (ptrdiff_t)tile->size) {
			tile->size *= count;
		} else if (tile->dims &&
			   stride == tile->stride[last] * (ptrdiff_t)tile->count[last]) {
			tile->count[last] *= count;
		} else if (tile->dims < KCOMM_TILE_DIMS) {
			tile->count[tile->dims] = count;
			tile->stride[tile->dims++] = stride;
		} else {
			return fail(PyExc_ValueError,
				    "the buffer has gaps along more than %d axes: copy it first",
				    KCOMM_TILE_DIMS);
		}
	}
	return 0;
}

static bool is_named(PyObject *object, const char *name)
{
	const char *text = PyUnicode_Check(object) && PyUnicode_IS_COMPACT_ASCII(object) ?
				   PyUnicode_DATA(object) :
				   "";

	return !PyOS_stricmp(text, name);
}

static int find_reduction(PyObject *op, enum kcomm_reduction *reduction)
{
	for (*reduction = 0; *reduction < ARRAY_SIZE(reduction_names); ++*reduction)
		if (is_named(op, reduction_names[*reduction]))
			return 0;
	return fail(PyExc_ValueError,
		    "op is %R, but must be 'sum', 'prod', 'min', 'max', 'and', 'or' or 'xor'", op);
}

static int find_named_type(PyObject *dtype, enum kcomm_type *type)
{
	for (*type = 0; *type < ARRAY_SIZE(types); ++*type)
		if (is_named(dtype, types[*type].name))
			return 0;
	return fail(PyExc_ValueError,
		    "dtype is %R, but must be a name such as 'uint8', 'float64' or 'bfloat16'",
		    dtype);
}

static int find_type(const Py_buffer *view, enum kcomm_reduction reduction, enum kcomm_type *type)
{
	const char *format = view->format ? view->format : "B";
	const char *code = format + strspn(format, "@=<");
	size_t size = view->itemsize;

	/* A sum of complex numbers is the sums of their parts. */
	if (*code == 'Z' && reduction == KCOMM_SUM) {
		code++;
		size /= 2;
	}
	if (*code == '?' && reduction == KCOMM_SUM)
		return fail(PyExc_TypeError, "cannot sum booleans: use op='or', or integers");
	for (*type = 0; *code && !code[1] && *type < ARRAY_SIZE(types); ++*type)
		if (types[*type].size == size && strchr(types[*type].codes, *code))
			return 0;
	return fail(PyExc_TypeError, "cannot take the %s of elements whose format is '%s'",
		    reduction_names[reduction], format);
}

int buffer_reduction(const Py_buffer *view, PyObject *op, PyObject *dtype, struct kcomm_coll *coll,
		     size_t *unit)
{
	if (op && find_reduction(op, &coll->reduction))
		return -1;
	if (dtype ? find_named_type(dtype, &coll->type) :
		    find_type(view, coll->reduction, &coll->type))
		return -1;
	*unit = types[coll->type].size;
	return 0;
}
