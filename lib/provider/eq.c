// SPDX-License-Identifier: MIT
/* Event queues. They carry the caller's own events, and the joining of groups. */
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "provider.h"

struct kf_event {
	STAILQ_ENTRY(kf_event) node;
	uint32_t kind;
	size_t len;
	char bytes[];
};

struct kf_eq {
	struct fid_eq fid;
	struct kf_fabric *fabric;
	pthread_mutex_t lock;
	STAILQ_HEAD(, kf_event) events;
	int fd; /* readable exactly while there are events */
	unsigned users; /* atomic */
};

static struct kf_event *make_event(uint32_t kind, const void *buf, size_t len)
{
	struct kf_event *event = len < SSIZE_MAX ? malloc(sizeof(*event) + len) : NULL;

	if (!event)
		return NULL;
	event->kind = kind;
	event->len = len;
	memcpy(event->bytes, buf, len);
	return event;
}

struct kf_event *kf_event_new(uint32_t kind, struct fid *fid)
{
	struct fi_eq_entry entry = { .fid = fid, .context = fid->context };

	return make_event(kind, &entry, sizeof(entry));
}

void kf_eq_post(struct kf_eq *eq, struct kf_event *event)
{
	pthread_mutex_lock(&eq->lock);
	STAILQ_INSERT_TAIL(&eq->events, event, node);
	eventfd_write(eq->fd, 1);
	pthread_mutex_unlock(&eq->lock);
}

static ssize_t eq_write(struct fid_eq *fid, uint32_t kind, const void *buf, size_t len,
			uint64_t flags)
{
	struct kf_event *event = make_event(kind, buf, len);

	if (!event)
		return -FI_ENOMEM;
	kf_eq_post((struct kf_eq *)fid, event);
	return (ssize_t)len;
}

static void drop_first(struct kf_eq *eq)
{
	struct kf_event *event = STAILQ_FIRST(&eq->events);
	eventfd_t one;

	STAILQ_REMOVE_HEAD(&eq->events, node);
	eventfd_read(eq->fd, &one);
	free(event);
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *kind, void *buf, size_t len, uint64_t flags)
{
	struct kf_eq *eq = (struct kf_eq *)fid;
	ssize_t result = -FI_EAGAIN;
	struct kf_event *event;

	pthread_mutex_lock(&eq->lock);
	event = STAILQ_FIRST(&eq->events);
	if (event)
		result = event->len > len ? -FI_ETOOSMALL : (ssize_t)event->len;
	if (result >= 0) {
		*kind = event->kind;
		memcpy(buf, event->bytes, event->len);
		if (!(flags & FI_PEEK))
			drop_first(eq);
	}
	pthread_mutex_unlock(&eq->lock);
	return result;
}

static bool await(struct kf_eq *eq, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = eq->fd, .events = POLLIN }, 1, timeout_ms) > 0;
}

static ssize_t eq_sread(struct fid_eq *fid, uint32_t *kind, void *buf, size_t len, int timeout_ms,
			uint64_t flags)
{
	int64_t deadline_ns = kf_deadline_ns(timeout_ms);
	ssize_t result;

	do
		result = eq_read(fid, kind, buf, len, flags);
	while (result == -FI_EAGAIN && await((struct kf_eq *)fid, kf_timeout_ms(deadline_ns)));
	return result;
}

int kf_eq_trywait(struct kf_eq *eq)
{
	return await(eq, 0) ? -FI_EAGAIN : 0;
}

/* Whatever can fail does so in its call. */
static ssize_t eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *entry, uint64_t flags)
{
	return -FI_EAGAIN;
}

static const char *eq_strerror(struct fid_eq *fid, int error, const void *data, char *buf,
			       size_t len)
{
	return kf_error_text(error, buf, len);
}

static int eq_control(struct fid *fid, int command, void *arg)
{
	return kf_wait_control(((struct kf_eq *)fid)->fd, command, arg);
}

void kf_eq_use(struct kf_eq *eq, int change)
{
	__atomic_fetch_add(&eq->users, change, __ATOMIC_RELEASE);
}

static int eq_close(struct fid *fid)
{
	struct kf_eq *eq = (struct kf_eq *)fid;

	if (__atomic_load_n(&eq->users, __ATOMIC_ACQUIRE))
		return kf_fail(-FI_EBUSY, "an endpoint is still bound to it");
	while (!STAILQ_EMPTY(&eq->events))
		drop_first(eq);
	close(eq->fd);
	__atomic_fetch_sub(&eq->fabric->users, 1, __ATOMIC_RELEASE);
	free(eq);
	return 0;
}

static struct fi_ops fid_ops = KF_FID_OPS(eq_close, KF_UNSUPPORTED, eq_control);

static struct fi_ops_eq eq_ops = {
	.size = sizeof(eq_ops),
	.read = eq_read,
	.readerr = eq_readerr,
	.write = eq_write,
	.sread = eq_sread,
	.strerror = eq_strerror,
};

int kf_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **out,
	       void *context)
{
	int err = attr ? kf_wait_check(attr->wait_obj) : 0;
	struct kf_eq *eq = err ? NULL : malloc(sizeof(*eq));

	if (!eq)
		return err ?: -FI_ENOMEM;
	*eq = (struct kf_eq){ .fid = { { FI_CLASS_EQ, context, &fid_ops }, &eq_ops },
			      .fabric = (struct kf_fabric *)fabric,
			      .lock = PTHREAD_MUTEX_INITIALIZER,
			      .events = STAILQ_HEAD_INITIALIZER(eq->events),
			      .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE) };
	if (eq->fd < 0) {
		err = kf_fail(-errno, "cannot set up a wait object: %m");
		free(eq);
		return err;
	}
	__atomic_fetch_add(&eq->fabric->users, 1, __ATOMIC_RELAXED);
	*out = &eq->fid;
	return 0;
}
