// SPDX-License-Identifier: MIT
/* The OpenCL plug-in, on the first device. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <err.h>

#include "calls.h"

/* Of those that return an object, and their error through the last argument. */
static void refuse_queue(long *args)
{
	*(cl_int *)args[3] = CL_OUT_OF_HOST_MEMORY;
}

static void refuse_buffer(long *args)
{
	*(cl_int *)args[4] = CL_OUT_OF_HOST_MEMORY;
}

static void refuse_map(long *args)
{
	*(cl_int *)args[9] = CL_MAP_FAILURE;
}

/* The plug-in reports every error of the driver's so. */
#define REFUSED(...) FAILS(EIO, __VA_ARGS__)

CALL(clGetCommandQueueInfo, MINUS_ONE, REFUSED());
CALL(clCreateCommandQueue, NOTHING, ALLOCATES, REFUSED(.twist = refuse_queue));
CALL(clReleaseCommandQueue, MINUS_ONE, FREES);
CALL(clCreateBuffer, NOTHING, ALLOCATES, REFUSED(.flags = HARMLESS, .twist = refuse_buffer));
CALL(clEnqueueMapBuffer, NOTHING, REFUSED(.flags = HARMLESS, .twist = refuse_map));
CALL(clEnqueueUnmapMemObject, MINUS_ONE, REFUSED(.flags = HARMLESS));
CALL(clReleaseMemObject, MINUS_ONE, FREES);
CALL(clEnqueueReadBuffer, MINUS_ONE, GIVES, 8, REFUSED(.flags = SHORTAGE));
CALL(clEnqueueWriteBuffer, MINUS_ONE, GIVES, 8, REFUSED(.flags = SHORTAGE));
CALL(clEnqueueReadBufferRect, MINUS_ONE, GIVES, 13, REFUSED(.flags = SHORTAGE));
CALL(clEnqueueWriteBufferRect, MINUS_ONE, GIVES, 13, REFUSED(.flags = SHORTAGE));
CALL(clEnqueueMarkerWithWaitList, MINUS_ONE, GIVES, 3, REFUSED(.flags = SHORTAGE));
CALL(clGetEventInfo, MINUS_ONE, REFUSED());
CALL(clReleaseEvent, MINUS_ONE, FREES);
CALL(clFlush, MINUS_ONE, REFUSED(.flags = HARMLESS));

static cl_platform_id platform;
static cl_context context;

static void *upload(const void *bytes, size_t len)
{
	cl_mem buf = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, len, (void *)bytes, NULL);

	CHECK(buf);
	return buf;
}

static void download(void *buf, void *bytes, size_t len);

static struct accelerator accelerator = { .upload = upload, .download = download };

static void download(void *buf, void *bytes, size_t len)
{
	CHECK(!clEnqueueReadBuffer(accelerator.native, buf, CL_TRUE, 0, len, bytes, 0, NULL, NULL));
}

/* Asking for a device starts threads, which would not survive the fork. Sorting platforms asks. */
static void load_driver(void)
{
	setenv("OCL_ICD_PLATFORM_SORT", "none", 1);
	if (clGetPlatformIDs(1, &platform, NULL))
		errx(77, "there is no OpenCL platform");
}

static void make_queue(void)
{
	cl_device_id id;

	CHECK(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, NULL));
	CHECK(context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL));
	CHECK(accelerator.native = clCreateCommandQueue(context, id, 0, NULL));
}

static void messages(void)
{
	use_accelerator(&accelerator);
}

const struct subject subject = {
	.name = "opencl",
	.object = "kcomm-opencl",
	.alone = true,
	/* After this there is nothing left to wait with. */
	.infallible = "clFinish ",
	.scenarios =
		(const struct scenario[]){ { "messages", messages, 2, .flags = STAGED }, { 0 } },
	.prepare = load_driver,
	.enter = make_queue,
};
