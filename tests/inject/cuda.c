// SPDX-License-Identifier: MIT
/* The CUDA plug-in and the library above it, on tests/device's stand-in for the driver. */
#include "calls.h"

int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxGetCurrent(void **context);
int cuMemAlloc_v2(uintptr_t *base, size_t len);
int cuMemFree_v2(uintptr_t base);
int cuMemcpy(uintptr_t to, uintptr_t from, size_t len);

/* The plug-in looks the driver's functions up. */
static long divert(const long *args, long result, const void *place)
{
	const char *name = (const char *)args[1];
	void *wrapper = wrapper_around(name, (void *)result);

	if (!wrapper && !cannot_fail(name))
		fail("the plug-in calls %s: add it to tests/inject/cuda.c", name);
	return wrapper ? (long)wrapper : result;
}

/* The ledger has the memory itself under its address. */
static long note_pin(const long *args, long result, const void *place)
{
	ledger_add((void *)~args[0], 0, place);
	return result;
}

static long note_unpin(const long *args, long result, const void *place)
{
	ledger_remove((void *)~args[0], 0);
	return result;
}

static bool has_stream;

static long note_stream(const long *args, long result, const void *place)
{
	has_stream = true;
	return result;
}

/* Until then, a context that cannot be entered is a wrong argument. */
static bool is_open(const long *args)
{
	return has_stream;
}

/* The plug-in reports every error of the driver's so. */
#define REFUSED(...) FAILS(EIO, __VA_ARGS__)

CALL(dlsym, NOTHING, .after = divert);
CALL(cuCtxPushCurrent_v2, MINUS_ONE, REFUSED(.applies = is_open));
CALL(cuStreamCreate, MINUS_ONE, GIVES, .after = note_stream, REFUSED());
CALL(cuStreamDestroy_v2, MINUS_ONE, FREES);
CALL(cuEventCreate, MINUS_ONE, GIVES, REFUSED(.flags = SHORTAGE));
CALL(cuEventRecord, MINUS_ONE, REFUSED(.flags = SHORTAGE));
CALL(cuEventQuery, MINUS_ONE, REFUSED());
CALL(cuEventDestroy_v2, MINUS_ONE, FREES);
CALL(cuMemHostRegister_v2, MINUS_ONE, .after = note_pin, REFUSED(.flags = HARMLESS));
CALL(cuMemHostUnregister, MINUS_ONE, .after = note_unpin);
CALL(cuMemcpyAsync, MINUS_ONE, REFUSED(.flags = SHORTAGE));
CALL(cuMemcpy3DAsync_v2, MINUS_ONE, REFUSED(.flags = SHORTAGE));
CALL(cuMemGetAddressRange_v2, MINUS_ONE, REFUSED(.flags = HARMLESS));
CALL(cuPointerGetAttribute, MINUS_ONE, REFUSED(.flags = HARMLESS));
CALL(cuIpcGetMemHandle, MINUS_ONE, REFUSED(.flags = HARMLESS));
/* Its handle is passed by value, which takes no more words than a wrapper passes on. */
CALL(cuIpcOpenMemHandle_v2, MINUS_ONE, GIVES, REFUSED(.flags = HARMLESS));
CALL(cuIpcCloseMemHandle, MINUS_ONE, FREES);

static uintptr_t buffers[8];
static size_t buffer_count;

static void *upload(const void *bytes, size_t len)
{
	uintptr_t *buf = &buffers[buffer_count++];

	CHECK(buffer_count <= COUNT(buffers) && !cuMemAlloc_v2(buf, len) &&
	      !cuMemcpy(*buf, (uintptr_t)bytes, len));
	return (void *)*buf;
}

static void download(void *buf, void *bytes, size_t len)
{
	CHECK(!cuMemcpy((uintptr_t)bytes, (uintptr_t)buf, len));
}

static void messages(void)
{
	struct accelerator accelerator = { .upload = upload, .download = download };

	CHECK(!cuDevicePrimaryCtxRetain(&accelerator.native, 0));
	use_accelerator(&accelerator);
}

/* The plug-in must have left every context that it entered. */
static void clean_up(void)
{
	void *context;

	while (buffer_count)
		cuMemFree_v2(buffers[--buffer_count]);
	CHECK(!cuCtxGetCurrent(&context) && !context);
}

const struct subject subject = {
	.name = "cuda",
	.object = "kcomm-cuda",
	.infallible =
		"cuCtxGetCurrent cuCtxPopCurrent_v2 cuGetErrorName cuStreamSynchronize kcomm_plugin ",
	.scenarios =
		(const struct scenario[]){ { "messages", messages, 2, .flags = STAGED }, { 0 } },
	.leave = clean_up,
};
