// SPDX-License-Identifier: MIT
/*
 * A kind of the test's own. A buffer's name is no address, and a copy happens only after its event
 * has been tested a few times, so whoever does not wait for one gets the wrong bytes.
 */
#include "rig.h"

#define TESTS_TO_FINISH 3

struct buffer {
	uint8_t *bytes;
	size_t len;
};

struct copy {
	struct kcomm_box box;
	uint8_t *host;
	bool out;
};

struct event {
	bool held;
	int tests_left;
	size_t copies;
};

struct mock mock;

static struct copy *queue;
static size_t queued, queue_size, copied, retired;

static struct buffer *buffer_of(void *buf)
{
	return (struct buffer *)~(uintptr_t)buf;
}

static int enqueue(const struct kcomm_box *box, void *host, bool out)
{
	size_t last = box->offset + (box->planes - 1) * box->plane_pitch +
		      (box->rows - 1) * box->row_pitch;

	CHECK(box->width && box->rows && box->planes && box->row_pitch >= box->width);
	CHECK(box->plane_pitch >= box->rows * box->row_pitch &&
	      !(box->plane_pitch % box->row_pitch));
	GE(buffer_of(box->buf)->len, last + box->width);
	if (mock.copies_until_failure && !--mock.copies_until_failure)
		return -EHWPOISON;
	if (queued == queue_size) {
		queue_size = 2 * queue_size + 16;
		CHECK(queue = reallocarray(queue, queue_size, sizeof(*queue)));
	}
	queue[queued++] = (struct copy){ *box, host, out };
	return 0;
}

static void carry_out(const struct copy *copy)
{
	const struct kcomm_box *box = &copy->box;
	uint8_t *host = copy->host;

	for (size_t i = 0; i < box->rows * box->planes; i++, host += box->width) {
		uint8_t *there = buffer_of(box->buf)->bytes + box->offset +
				 i / box->rows * box->plane_pitch + i % box->rows * box->row_pitch;

		memcpy(copy->out ? host : there, copy->out ? there : host, box->width);
	}
}

static int copy_out(void *context, const struct kcomm_box *from, void *host)
{
	return enqueue(from, host, true);
}

static int copy_in(void *context, const struct kcomm_box *to, const void *host)
{
	return enqueue(to, (void *)host, false);
}

static int make_event(void *context, void **out)
{
	struct event *event = malloc(sizeof(*event));

	if (!event)
		return -ENOMEM;
	*event = (struct event){ .tests_left = TESTS_TO_FINISH, .copies = retired + queued };
	mock.events++;
	*out = event;
	return 0;
}

static int test(void *context, void *arg)
{
	struct event *event = arg;

	if (__atomic_load_n(&event->held, __ATOMIC_ACQUIRE) || mock.frozen ||
	    event->tests_left-- > 0)
		return 0;
	while (retired + copied < event->copies)
		carry_out(&queue[copied++]);
	if (copied == queued) {
		retired += queued;
		copied = queued = 0;
	}
	return mock.events_fail ? -EHWPOISON : 1;
}

static void release(void *context, void *event)
{
	mock.events--;
	free(event);
}

static int pin(void *context, void *host, size_t len, void **pinned)
{
	*pinned = (void *)len;
	mock.pinned_bytes += mock.cannot_pin ? 0 : len;
	return mock.cannot_pin ? -ENOMEM : 0;
}

static void unpin(void *context, void *host, void *pinned)
{
	mock.pinned_bytes -= (size_t)pinned;
}

static void close_device(void *context)
{
	EQ(queued, 0);
	EQ(mock.events, 0);
	EQ(mock.pinned_bytes, 0);
	mock.closed = true;
}

const struct kcomm_device_ops mock_ops = { .size = sizeof(mock_ops),
					   .kind = "mock",
					   .copy_out = copy_out,
					   .copy_in = copy_in,
					   .mark = make_event,
					   .test = test,
					   .release = release,
					   .pin = pin,
					   .unpin = unpin,
					   .close = close_device };

static struct kcomm_device *open_mock(void)
{
	struct kcomm_device *opened;

	OK(kcomm_device_register(ep, &mock_ops, NULL, &opened));
	return opened;
}

static void *upload(const void *bytes, size_t len)
{
	struct buffer *buffer = malloc(sizeof(*buffer) + len);

	CHECK(buffer);
	*buffer = (struct buffer){ memcpy(buffer + 1, bytes, len), len };
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): download() frees it by this name */
	return buffer_of(buffer);
}

static void download(void *buf, void *bytes, size_t len)
{
	memcpy(bytes, buffer_of(buf)->bytes, len);
	free(buffer_of(buf));
}

static void *hold(void)
{
	static struct event events[16];
	static size_t used;

	LT(used, COUNT(events));
	events[used].held = true;
	return &events[used++];
}

static void fire(void *event)
{
	__atomic_store_n(&((struct event *)event)->held, false, __ATOMIC_RELEASE);
}

const struct rig mock_rig = { false, open_mock, upload, download, hold, fire };
