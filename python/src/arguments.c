// SPDX-License-Identifier: MIT
/* Reads the arguments of a vectorcall, with no tuple, dictionary or format string. */
#include "module.h"

static const char *const names[ARG_END] = {
	[ARG_BUFFER] = "buffer",
	[ARG_COLOR] = "color",
	[ARG_COUNTS] = "counts",
	[ARG_DTYPE] = "dtype",
	[ARG_KEY] = "key",
	[ARG_OP] = "op",
	[ARG_PEER] = "peer",
	[ARG_RECV] = "recv",
	[ARG_RECV_COUNTS] = "recv_counts",
	[ARG_REQUESTS] = "requests",
	[ARG_ROOT] = "root",
	[ARG_SEND] = "send",
	[ARG_SEND_COUNTS] = "send_counts",
	[ARG_SYNC] = "sync",
	[ARG_TAG] = "tag",
	[ARG_TIMEOUT] = "timeout",
};

static int parse_keyword(const struct signature *signature, PyObject *keyword, PyObject *value,
			 PyObject *arg[ARG_END])
{
	for (const uint8_t *parameter = signature->parameters; *parameter; parameter++) {
		if (PyUnicode_CompareWithASCIIString(keyword, names[*parameter]))
			continue;
		if (arg[*parameter])
			return fail(PyExc_TypeError, "%s() got multiple values for argument %R",
				    signature->name, keyword);
		arg[*parameter] = value;
		return 0;
	}
	return fail(PyExc_TypeError, "%s() got an unexpected keyword argument %R", signature->name,
		    keyword);
}

int parse(const struct signature *signature, struct call call, PyObject *arg[ARG_END])
{
	const uint8_t *parameters = signature->parameters;

	for (int i = 0; parameters[i]; i++)
		arg[parameters[i]] = NULL;
	for (Py_ssize_t i = 0; i < call.count; i++) {
		if (!parameters[i])
			return fail(PyExc_TypeError, "%s() takes at most %zd arguments (%zd given)",
				    signature->name, i, call.count);
		arg[parameters[i]] = call.args[i];
	}
	for (Py_ssize_t i = 0; call.keywords && i < PyTuple_GET_SIZE(call.keywords); i++)
		if (parse_keyword(signature, PyTuple_GET_ITEM(call.keywords, i),
				  call.args[call.count + i], arg))
			return -1;
	for (int i = 0; parameters[i]; i++) {
		if (i < signature->required && !arg[parameters[i]])
			return fail(PyExc_TypeError, "%s() missing required argument '%s'",
				    signature->name, names[parameters[i]]);
		if (i >= signature->required && arg[parameters[i]] == Py_None)
			arg[parameters[i]] = NULL;
	}
	return 0;
}

int to_int(PyObject *object, const char *what, int *value)
{
	int overflow;
	long wide;

	if (!object)
		return 0;
	wide = PyLong_AsLongAndOverflow(object, &overflow);
	if (wide == -1 && PyErr_Occurred())
		return -1;
	if (overflow || wide <= INT_MIN || wide > INT_MAX)
		return fail(PyExc_ValueError, "%s is %R, which is out of range", what, object);
	*value = (int)wide;
	return 0;
}

int to_tag(PyObject *object, uint64_t *tag)
{
	PyObject *number;

	if (!object)
		return 0;
	number = PyNumber_Index(object);
	if (!number)
		return -1;
	*tag = PyLong_AsUnsignedLong(number);
	Py_DECREF(number);
	if (*tag != UINT64_MAX || !PyErr_Occurred())
		return 0;
	return fail(PyExc_ValueError, "tag is %R, but must be from 0 to 2**64 - 1", object);
}

int to_timeout(PyObject *object, int64_t *timeout_ns)
{
	double seconds;

	if (!object)
		return 0;
	seconds = PyFloat_AsDouble(object);
	if (seconds == -1 && PyErr_Occurred())
		return -1;
	if (isnan(seconds))
		return fail(PyExc_ValueError, "timeout is not a number");
	*timeout_ns = seconds <= 0 ? 0 : seconds < 1e9 ? (int64_t)(seconds * 1e9) : KCOMM_FOREVER;
	return 0;
}
