// SPDX-License-Identifier: MIT
/* The OpenCL plug-in. A buffer is a cl_mem, and an event a cl_event. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#include "device/plugin.h"
#include "util/plugin.h"

struct opencl {
	cl_context context; /* the queue holds it */
	cl_command_queue queue; /* its own, so that no copy waits behind a kernel */
	cl_event last; /* of the latest copy that no mark has taken */
	char why[80];
};

static int check(struct opencl *cl, const char *call, cl_int code)
{
	if (code == CL_SUCCESS)
		return 0;
	snprintf(cl->why, sizeof(cl->why), "%s gave OpenCL error %d", call, code);
	return -EIO;
}

static int open_device(void *native, void **context)
{
	struct opencl *cl = calloc(1, sizeof(*cl));
	cl_device_id device;
	cl_int code;

	if (!cl)
		return kc_fail_errno("open an OpenCL device");
	code = clGetCommandQueueInfo(native, CL_QUEUE_CONTEXT, sizeof(cl_context), &cl->context,
				     NULL);
	if (!code)
		code = clGetCommandQueueInfo(native, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device,
					     NULL);
	if (!code)
		cl->queue = clCreateCommandQueue(cl->context, device, 0, &code);
	if (!code) {
		*context = cl;
		return 0;
	}
	free(cl);
	if (code == CL_INVALID_COMMAND_QUEUE)
		return kc_fail(-EINVAL, "an opencl device is opened with a cl_command_queue");
	return kc_fail(-EIO, "cannot make a queue on the device: OpenCL error %d", code);
}

static void close_device(void *context)
{
	struct opencl *cl = context;

	clFinish(cl->queue);
	clReleaseCommandQueue(cl->queue);
	free(cl);
}

static int copy(struct opencl *cl, const struct kcomm_box *box, void *host, bool out)
{
	const size_t zero[3] = { 0 }, region[3] = { box->width, box->rows, box->planes };
	const size_t origin[3] = { box->offset };
	cl_event event;
	cl_int code;

	/* Drivers have a faster way for a plain range. */
	if (box->rows == 1 && out)
		code = clEnqueueReadBuffer(cl->queue, box->buf, CL_FALSE, box->offset, box->width,
					   host, 0, NULL, &event);
	else if (box->rows == 1)
		code = clEnqueueWriteBuffer(cl->queue, box->buf, CL_FALSE, box->offset, box->width,
					    host, 0, NULL, &event);
	else if (out)
		code = clEnqueueReadBufferRect(cl->queue, box->buf, CL_FALSE, origin, zero, region,
					       box->row_pitch, box->plane_pitch, 0, 0, host, 0,
					       NULL, &event);
	else
		code = clEnqueueWriteBufferRect(cl->queue, box->buf, CL_FALSE, origin, zero, region,
						box->row_pitch, box->plane_pitch, 0, 0, host, 0,
						NULL, &event);
	if (code != CL_SUCCESS)
		return check(cl, out ? "reading the buffer" : "writing the buffer", code);
	if (cl->last)
		clReleaseEvent(cl->last);
	cl->last = event;
	return 0;
}

static int copy_out(void *context, const struct kcomm_box *from, void *host)
{
	return copy(context, from, host, true);
}

static int copy_in(void *context, const struct kcomm_box *to, const void *host)
{
	return copy(context, to, (void *)host, false);
}

/* The queue runs in order, so the last copy's event stands for all. */
static int mark(void *context, void **event)
{
	struct opencl *cl = context;
	int err = cl->last ? 0 :
			     check(cl, "clEnqueueMarkerWithWaitList",
				   clEnqueueMarkerWithWaitList(cl->queue, 0, NULL, &cl->last));

	if (err)
		return err;
	*event = cl->last;
	cl->last = NULL;
	clFlush(cl->queue);
	return 0;
}

static int test(void *context, void *event)
{
	cl_command_queue queue = NULL;
	cl_int status, code = clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS,
					     sizeof(status), &status, NULL);

	if (code != CL_SUCCESS) {
		/* The copies count as over from here on. */
		clFinish(((struct opencl *)context)->queue);
		return check(context, "clGetEventInfo", code);
	}
	if (status < 0)
		return check(context, "the event's command", status);
	/* A command that its queue has not sent to the device might wait for ever. */
	if (status == CL_QUEUED)
		clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &queue,
			       NULL);
	if (queue)
		clFlush(queue);
	return status == CL_COMPLETE;
}

static void release(void *context, void *event)
{
	clReleaseEvent(event);
}

/* OpenCL has no call for this, but drivers pin what backs a buffer while it is mapped. */
static int pin(void *context, void *host, size_t len, void **pinned)
{
	struct opencl *cl = context;
	cl_int code;
	cl_mem buffer = clCreateBuffer(cl->context, CL_MEM_USE_HOST_PTR, len, host, &code);

	if (code != CL_SUCCESS)
		return -ENOMEM;
	clEnqueueMapBuffer(cl->queue, buffer, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, len, 0,
			   NULL, NULL, &code);
	if (code != CL_SUCCESS) {
		clReleaseMemObject(buffer);
		return -ENOMEM;
	}
	*pinned = buffer;
	return 0;
}

static void unpin(void *context, void *host, void *pinned)
{
	struct opencl *cl = context;

	clEnqueueUnmapMemObject(cl->queue, pinned, host, 0, NULL, NULL);
	clFinish(cl->queue);
	clReleaseMemObject(pinned);
}

static const char *why(void *context)
{
	return ((struct opencl *)context)->why;
}

const void *const kc_plugin_table = &(const struct kc_device_plugin){
	.open = open_device,
	.ops = { .size = sizeof(struct kcomm_device_ops),
		 .kind = "opencl",
		 .copy_out = copy_out,
		 .copy_in = copy_in,
		 .mark = mark,
		 .test = test,
		 .release = release,
		 .pin = pin,
		 .unpin = unpin,
		 .why = why,
		 .close = close_device },
};
