// SPDX-License-Identifier: MIT
/* The host that uses the module. Links are numbers in one context, and cost no descriptor. */
#include "host/kernel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "host/segment.h"
#include "util/fd.h"
#include "util/log.h"

#define BATCH 64

_Static_assert(KC_SECRET_LEN == KCDEV_SECRET_LEN && KC_NOTE_LEN == KCDEV_NOTE_LEN,
	       "the module carries secrets and notes as they are");

struct kc_kernel_link {
	struct kc_link link;
	uint32_t number;
	bool pending; /* a note or its end awaits recv(), and attention no longer says so */
};

static struct kc_kernel_link *link_of(struct kc_link *link)
{
	return container_of(link, struct kc_kernel_link, link);
}

static int fail_call(int err, const char *what, const char *parameter)
{
	if (err == -EDQUOT)
		return kc_fail(err, "cannot %s: over the limit in /sys/module/kcomm/parameters/%s",
			       what, parameter);
	errno = -err;
	return kc_fail_errno(what);
}

static int call_on_link(struct kc_kernel *kernel, unsigned long request, uint32_t number)
{
	return kc_kernel_call(kernel, request, &(struct kcdev_link){ .link = number });
}

static struct kc_kernel_link *find_link(struct kc_kernel *kernel, uint32_t number)
{
	return number < kernel->link_slots ? kernel->links[number] : NULL;
}

static bool make_slot(struct kc_kernel *kernel, size_t number)
{
	size_t slots = kc_max(2 * number, BATCH);
	struct kc_kernel_link **links;

	if (number < kernel->link_slots)
		return true;
	links = reallocarray(kernel->links, slots, sizeof(void *));
	if (!links)
		return false;
	while (kernel->link_slots < slots)
		links[kernel->link_slots++] = NULL;
	kernel->links = links;
	return true;
}

/* Takes over the module's link. */
static int add_link(struct kc_kernel *kernel, uint32_t number, pid_t pid)
{
	struct kc_kernel_link *link = make_slot(kernel, number) ? malloc(sizeof(*link)) : NULL;

	if (!link) {
		call_on_link(kernel, KCDEV_IOC_DISCONNECT, number);
		return fail_call(-ENOMEM, "allocate a link", NULL);
	}
	*link = (struct kc_kernel_link){ { .host = &kernel->host, .pid = pid }, number, false };
	kernel->links[number] = link;
	return 0;
}

static int kernel_connect(struct kc_host *host, const struct kc_host_name *name,
			  struct kc_link **link)
{
	struct kc_kernel *kernel = kc_kernel_of(host);
	struct kcdev_connect args = { .context = name->context };
	int number, err;

	memcpy(args.secret, name->secret, sizeof(args.secret));
	number = kc_kernel_call(kernel, KCDEV_IOC_CONNECT, &args);
	if (number == -EAGAIN || number == -ECONNREFUSED)
		return number;
	if (number == -ENOSPC)
		return kc_fail(number, "cannot reach a peer: an endpoint may have only %d links",
			       KCDEV_MAX_LINKS);
	if (number < 0)
		return fail_call(number, "reach a peer", "user_links");
	err = add_link(kernel, number, args.pid);
	if (!err)
		*link = &kernel->links[number]->link;
	return err;
}

/* The whole batch is noted before any upcall, which may call recv() on any link. */
static int note_events(struct kc_kernel *kernel, const struct kcdev_link_event *events, int count)
{
	int err = 0;

	for (const struct kcdev_link_event *event = events; event < events + count; event++) {
		struct kc_kernel_link *link;

		if (event->events & KCDEV_LINK_NEW)
			err = add_link(kernel, event->link, event->pid) ?: err;
		link = find_link(kernel, event->link);
		if (link && (event->events & (KCDEV_LINK_NOTE | KCDEV_LINK_ENDED)))
			link->pending = true;
	}
	return err;
}

/* An upcall may close any link, so each looks it up afresh. Returns how many it made. */
static int upcall(struct kc_kernel *kernel, uint32_t number,
		  void (*callee)(void *upper, struct kc_link *link))
{
	struct kc_kernel_link *link = find_link(kernel, number);

	if (!link)
		return 0;
	callee(kernel->config.upper, &link->link);
	return 1;
}

static int service_batch(struct kc_kernel *kernel, uint32_t most)
{
	const struct kc_host_upcalls *upcalls = kernel->config.upcalls;
	struct kcdev_link_event events[BATCH];
	struct kcdev_events args = { .events = (uintptr_t)events, .count = most };
	int count = kc_kernel_call(kernel, KCDEV_IOC_EVENTS, &args);
	int err, made = 0;

	if (count < 0)
		return kc_fail_errno("read the module's events");
	err = note_events(kernel, events, count);
	for (int i = 0; i < count; i++) {
		if (events[i].events & KCDEV_LINK_NEW)
			made += upcall(kernel, events[i].link, upcalls->accepted);
		if (events[i].events & ~KCDEV_LINK_NEW)
			made += upcall(kernel, events[i].link, upcalls->readable);
	}
	return err ?: made;
}

/* Only the links that have events now, or busy peers could keep it here. */
static int kernel_service(struct kc_host *host)
{
	int made = 0;

	for (int left = kc_load(host->attention); left > 0; left -= BATCH) {
		int ret = service_batch(kc_kernel_of(host), kc_min(left, BATCH));

		if (ret < 0)
			return ret;
		made += ret;
	}
	return made;
}

static int kernel_segment(struct kc_host *host, enum kc_segment_kind kind, size_t len)
{
	struct kc_kernel *kernel = kc_kernel_of(host);
	struct kcdev_segment args = {
		.len = len,
		.kind = kind == KC_SEGMENT_RING ? KCDEV_SEGMENT_RING : KCDEV_SEGMENT_HOME,
	};
	int fd;

	kc_fd_begin();
	fd = kc_fd_end(kc_kernel_call(kernel, KCDEV_IOC_SEGMENT, &args));
	if (fd >= 0 || errno != EDQUOT)
		return fd >= 0 ? fd : kc_fail_errno("create a queue");

	/* A link carries a memfd just as well, and the module's cap must not break a program. */
	kernel->config.stats->fallbacks++;
	return kc_segment_create("kcomm-queue", len);
}

static int kernel_send(struct kc_link *link, const uint8_t note[KC_NOTE_LEN], int segment)
{
	struct kcdev_send args = { .link = link_of(link)->number, .fd = segment };
	int err;

	memcpy(args.note, note, sizeof(args.note));
	err = kc_kernel_call(kc_kernel_of(link->host), KCDEV_IOC_SEND, &args);
	/* Both pass as peers take their notes. */
	if (err == -EDQUOT || err == -ENOMEM)
		return -EAGAIN;
	if (err && err != -EAGAIN && err != -ECONNRESET)
		return kc_fail_errno("send a note to a peer");
	return err;
}

static int kernel_recv(struct kc_link *link, uint8_t note[KC_NOTE_LEN], int *segment)
{
	struct kc_kernel_link *self = link_of(link);
	struct kcdev_recv args = { .link = self->number, .fd = -1 };
	int err;

	*segment = -1;
	if (!self->pending && !kc_load(link->host->attention))
		return 0;

	kc_fd_begin();
	err = kc_kernel_call(kc_kernel_of(link->host), KCDEV_IOC_RECV, &args);
	*segment = kc_fd_end(args.fd);
	self->pending = err ? err != -EAGAIN : args.more;
	if (err == -EAGAIN || err == -ECONNRESET)
		return err == -EAGAIN ? 0 : err;
	if (err || *segment != args.fd)
		return kc_fail_errno("take a peer's queue");
	memcpy(note, args.note, sizeof(args.note));
	return 1;
}

static bool kernel_wake(struct kc_link *link)
{
	call_on_link(kc_kernel_of(link->host), KCDEV_IOC_WAKE, link_of(link)->number);
	return true;
}

static void kernel_disconnect(struct kc_link *link)
{
	struct kc_kernel *kernel = kc_kernel_of(link->host);

	call_on_link(kernel, KCDEV_IOC_DISCONNECT, link_of(link)->number);
	kernel->links[link_of(link)->number] = NULL;
	free(link_of(link));
}

static void kernel_close(struct kc_host *host)
{
	struct kc_kernel *kernel = kc_kernel_of(host);

	if (kernel->status)
		munmap((void *)kernel->status, sizeof(*kernel->status));
	kc_fd_close(host->fd);
	free(kernel->links);
	free(kernel);
}

static const struct kc_host_ops kernel_ops = {
	.close = kernel_close,
	.connect = kernel_connect,
	.service = kernel_service,
	.segment_create = kernel_segment,
	.send = kernel_send,
	.recv = kernel_recv,
	.wake = kernel_wake,
	.disconnect = kernel_disconnect,
};

void *kc_kernel_map(struct kc_kernel *kernel, uint64_t offset, size_t len, bool writable)
{
	void *map = mmap(NULL, len, writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED,
			 kernel->host.fd, (off_t)offset);

	return map == MAP_FAILED ? NULL : map;
}

static int open_device(void)
{
	int fd;

	kc_fd_begin();
	fd = kc_fd_end(open(KCDEV_PATH, O_RDWR | O_CLOEXEC));
	if (fd >= 0)
		return fd;
	switch (errno) {
	case ENOENT:
	case ENODEV:
	case ENXIO:
		return kc_fail(
			-errno,
			"cannot open %s: %m; run `modprobe kcomm`, and in a container pass the device in",
			KCDEV_PATH);
	case EACCES:
	case EPERM:
		return kc_fail(
			-errno,
			"cannot open %s: %m; join the group kcomm, and in a container allow the device",
			KCDEV_PATH);
	default:
		return kc_fail_errno("open " KCDEV_PATH);
	}
}

static int fail_version(struct kc_kernel *kernel)
{
	struct kcdev_query query = { 0 };

	kc_kernel_call(kernel, KCDEV_IOC_QUERY, &query);
	return kc_fail(
		-EPROTO,
		"the module has interface version %u and the library %u; install matching ones",
		query.version, KCDEV_VERSION);
}

static int open_context(struct kc_kernel *kernel, struct kc_host_name *name)
{
	struct kcdev_setup setup = { .version = KCDEV_VERSION };
	int err;

	kernel->host.fd = open_device();
	if (kernel->host.fd < 0)
		return kernel->host.fd;

	memcpy(setup.secret, name->secret, sizeof(setup.secret));
	err = kc_kernel_call(kernel, KCDEV_IOC_SETUP, &setup);
	if (err == -EPROTO || err == -ENOTTY)
		return fail_version(kernel);
	if (err)
		return fail_call(err, "open a context on the module", "user_contexts");

	kernel->status = kc_kernel_map(kernel, KCDEV_MAP_STATUS, sizeof(*kernel->status), false);
	if (!kernel->status)
		return kc_fail_errno("map the module's status");
	kernel->host.attention = &kernel->status->attention;
	name->context = setup.context;
	return 0;
}

int kc_kernel_open(const struct kc_host_config *config, struct kc_host_name *name,
		   struct kc_host **host)
{
	struct kc_kernel *kernel = calloc(1, sizeof(*kernel));
	int err;

	if (!kernel)
		return kc_fail_errno("allocate an endpoint");
	kernel->host.ops = &kernel_ops;
	kernel->config = *config;
	err = open_context(kernel, name);
	if (err) {
		kernel_close(&kernel->host);
		return err;
	}
	*host = &kernel->host;
	return 0;
}
