// SPDX-License-Identifier: MIT
/* The extension's entry point, and its way to the parts of the package that are in Python. */
#include "module.h"

PyObject *call_python(const char *module_name, const char *name, PyObject *args)
{
	PyObject *module = args ? PyImport_ImportModule(module_name) : NULL;
	PyObject *function = module ? PyObject_GetAttrString(module, name) : NULL;
	PyObject *result = function ? PyObject_CallObject(function, args) : NULL;

	Py_XDECREF(function);
	Py_XDECREF(module);
	Py_XDECREF(args);
	return result;
}

int raise_error(int error, const char *message, const struct kcomm_status *status)
{
	PyObject *text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
	PyObject *detail = status ? status_new(status) : Py_NewRef(Py_None);
	PyObject *exception = call_python("kcomm._errors", "make_error",
					  Py_BuildValue("iNN", -error, text, detail));

	if (exception)
		PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
	Py_XDECREF(exception);
	return -1;
}

static PyMethodDef functions[] = {
	METHOD("join", endpoint_join, METH_VARARGS,
	       "(name, progress_thread, allgather=None, rank=0, size=0, /)",
	       "Join the job, deaf to signals."),
	METHOD("wait_any", request_wait_any, FASTCALL, "(requests, timeout=None)",
	       "Wait until one of the requests is complete, and return its index."),
	{ 0 },
};

static struct PyModuleDef definition = {
	PyModuleDef_HEAD_INIT, .m_name = "kcomm._native", .m_doc = "The binding to libkcomm.",
	.m_size = -1,	       .m_methods = functions,
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
	PyObject *module = PyModule_Create(&definition);

	if (!module)
		return NULL;
	open_endpoints = PySet_New(NULL);
	if (PyModule_AddObjectRef(module, "open_endpoints", open_endpoints) ||
	    PyModule_AddType(module, &endpoint_type) || PyModule_AddType(module, &group_type) ||
	    PyModule_AddType(module, &request_type) || PyModule_AddType(module, &status_type) ||
	    PyModule_AddIntConstant(module, "NO_PEER", KCOMM_NO_PEER) ||
	    PyModule_AddStringConstant(module, "VERSION", kcomm_version()))
		Py_CLEAR(module);
	return module;
}
