// SPDX-License-Identifier: MIT
/* A kind of device whose buffers are host memory, and whose copies are over when they return. */
#include "inject.h"

static int copy_out(void *context, const struct kcomm_box *from, void *host)
{
	memcpy(host, (char *)from->buf + from->offset, from->width);
	return 0;
}

static int copy_in(void *context, const struct kcomm_box *to, const void *host)
{
	memcpy((char *)to->buf + to->offset, host, to->width);
	return 0;
}

static int mark(void *context, void **event)
{
	*event = event;
	return 0;
}

static int test(void *context, void *event)
{
	return 1;
}

static void release(void *context, void *event)
{
}

const struct kcomm_device_ops plain_device = { .size = sizeof(plain_device),
					       .kind = "plain",
					       .copy_out = copy_out,
					       .copy_in = copy_in,
					       .mark = mark,
					       .test = test,
					       .release = release };
