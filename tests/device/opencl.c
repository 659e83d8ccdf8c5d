// SPDX-License-Identifier: MIT
/* The first OpenCL device. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "rig.h"

static cl_context context;
static cl_command_queue queue;

static struct kcomm_device *open_first(void)
{
	struct kcomm_device *opened;
	cl_platform_id platform;
	cl_device_id id;

	if (clGetPlatformIDs(1, &platform, NULL) ||
	    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, NULL))
		skip("there is no OpenCL device");
	CHECK(context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL));
	CHECK(queue = clCreateCommandQueue(context, id, 0, NULL));
	FAILS(kcomm_device_open(ep, "opencl", NULL, &opened), -EINVAL, "cl_command_queue");
	OK(kcomm_device_open(ep, "OpenCL", queue, &opened));
	return opened;
}

static void *upload(const void *bytes, size_t len)
{
	cl_mem buf = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, len, (void *)bytes, NULL);

	CHECK(buf);
	return buf;
}

static void download(void *buf, void *bytes, size_t len)
{
	OK(clEnqueueReadBuffer(queue, buf, CL_TRUE, 0, len, bytes, 0, NULL, NULL));
	OK(clReleaseMemObject(buf));
}

static void *hold(void)
{
	cl_event event = clCreateUserEvent(context, NULL);

	CHECK(event);
	return event;
}

static void fire(void *event)
{
	OK(clSetUserEventStatus(event, CL_COMPLETE));
}

const struct rig opencl_rig = { false, open_first, upload, download, hold, fire };
