// SPDX-License-Identifier: MIT
/* Processes, files and calls on the module, for its tests. */
#include "support.h"

#include <grp.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>

#define HANG_MS 30000

void fail_at(const char *file, int line, const char *what, long long got, long long wanted)
{
	printf("%s:%d: %s is %lld, not %lld (errno %d)\n", file, line, what, got, wanted, errno);
	(void)fflush(stdout);
	_exit(1);
}

bool keep_waiting(int *tries)
{
	usleep(1000);
	return ++*tries < HANG_MS;
}

pid_t fork_child(void)
{
	pid_t child = OK(fork());

	if (!child)
		OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	return child;
}

static int await(pid_t child, int options)
{
	int status;

	EXPECT_EQ(waitpid(child, &status, options), child);
	return status;
}

void await_stop(pid_t child)
{
	EXPECT_EQ(await(child, WUNTRACED), W_STOPCODE(SIGSTOP));
}

void resume_until_stop(pid_t child)
{
	OK(kill(child, SIGCONT));
	await_stop(child);
}

void await_exit(pid_t child)
{
	OK(kill(child, SIGCONT));
	EXPECT_EQ(await(child, 0), 0);
}

void kill_child(pid_t child)
{
	OK(kill(child, SIGKILL));
	EXPECT_EQ(await(child, 0), SIGKILL);
}

void become_user(uid_t uid)
{
	const struct group *group = getgrnam("kcomm");

	EXPECT(group);
	OK(setgroups(1, &group->gr_gid));
	OK(setgid(uid));
	OK(setuid(uid));
	OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
}

pthread_t start_thread(void *(*body)(void *arg), void *arg)
{
	pthread_t thread;

	EXPECT_EQ(pthread_create(&thread, NULL, body, arg), 0);
	return thread;
}

void *map_file(int fd, size_t len, int prot, int flags)
{
	void *map = mmap(NULL, len, prot, flags, fd, 0);

	EXPECT(map != MAP_FAILED);
	return map;
}

void *map_anonymous(size_t len, int flags)
{
	return map_file(-1, len, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS);
}

int make_memfd(size_t len)
{
	int fd = OK(memfd_create("test", MFD_CLOEXEC));

	OK(ftruncate(fd, len));
	return fd;
}

bool all_bytes(const void *memory, size_t len, uint8_t value)
{
	const uint8_t *bytes = memory;

	return bytes[0] == value && !memcmp(bytes, bytes + 1, len - 1);
}

bool is_readable(int fd)
{
	return OK(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0));
}

const char *read_text(const char *format, ...)
{
	static char text[1 << 16];
	size_t len = 0;
	va_list args;
	ssize_t got;
	int fd;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fd = open(text, O_RDONLY);
	if (fd < 0)
		return NULL;
	while ((got = read(fd, text + len, sizeof(text) - 1 - len)) > 0)
		len += got;
	close(fd);
	text[len - (len && text[len - 1] == '\n')] = '\0';
	return got < 0 ? NULL : text;
}

void write_text(const char *path, const char *text)
{
	int fd = OK(open(path, O_WRONLY));

	EXPECT_EQ(write(fd, text, strlen(text)), strlen(text));
	close(fd);
}

static long long number_in(const char *text)
{
	EXPECT(text);
	return strtoll(text, NULL, 10);
}

long long total(const char *name)
{
	return number_in(read_text(KCDEV_SYSFS "/totals/%s", name));
}

long long counter(const struct context *context, const char *name)
{
	return number_in(read_text(KCDEV_SYSFS "/contexts/%lu/%s", context->id, name));
}

int call(int fd, unsigned long request, void *args)
{
	int ret = ioctl(fd, request, args);

	return ret < 0 ? -errno : ret;
}

int open_device(void)
{
	return OK(open(KCDEV_PATH, O_RDWR));
}

struct context open_context(void)
{
	struct context context = { .fd = open_device() };
	struct kcdev_setup setup = { .version = KCDEV_VERSION };

	OK(getrandom(context.secret, sizeof(context.secret), GRND_INSECURE));
	memcpy(setup.secret, context.secret, sizeof(setup.secret));
	OK(call(context.fd, KCDEV_IOC_SETUP, &setup));
	context.id = setup.context;
	context.status = map_file(context.fd, sizeof(*context.status), PROT_READ, MAP_SHARED);
	context.queue = mmap(NULL, sizeof(*context.queue), PROT_READ | PROT_WRITE, MAP_SHARED,
			     context.fd, KCDEV_MAP_QUEUE);
	EXPECT(context.queue != MAP_FAILED);
	return context;
}

void close_context(struct context *context)
{
	OK(munmap((void *)context->status, sizeof(*context->status)));
	OK(munmap(context->queue, sizeof(*context->queue)));
	OK(close(context->fd));
}

uint64_t used(enum kcdev_limit limit)
{
	struct kcdev_query query;
	int fd = open_device();

	OK(call(fd, KCDEV_IOC_QUERY, &query));
	close(fd);
	return query.used[limit];
}

int connect_to(const struct context *from, const struct context *to)
{
	struct kcdev_connect args = { .context = to->id };

	memcpy(args.secret, to->secret, sizeof(args.secret));
	return call(from->fd, KCDEV_IOC_CONNECT, &args);
}

int await_event(const struct context *context, uint32_t events)
{
	struct kcdev_link_event event = { 0 };

	while (!(event.events & events)) {
		EXPECT_EQ(poll(&(struct pollfd){ .fd = context->fd, .events = POLLIN }, 1, HANG_MS),
			  1);
		EXPECT_EQ(CALL(context, EVENTS, events, .events = (uintptr_t)&event, .count = 1),
			  1);
	}
	return event.link;
}

int try_pin(const struct context *context, const void *addr, size_t len, unsigned rights,
	    struct kcdev_grant *grant)
{
	struct kcdev_register args = { .addr = (uintptr_t)addr, .len = len, .rights = rights };
	int handle = call(context->fd, KCDEV_IOC_REGISTER, &args);

	if (grant)
		*grant = args.grant;
	return handle;
}

int try_attach(const struct context *context, struct kcdev_grant grant)
{
	return CALL(context, ATTACH, attach, .grant = grant);
}

char *map_handle(const struct context *context, int handle, size_t len, int prot)
{
	return mmap(NULL, len, prot, MAP_SHARED, context->fd, KCDEV_MAP_HANDLE(handle));
}

struct view open_view(const struct context *context, struct kcdev_grant grant)
{
	struct kcdev_attach args = { .grant = grant };
	struct view view = { .handle = OK(call(context->fd, KCDEV_IOC_ATTACH, &args)) };

	view.len = args.map_len;
	view.map = map_handle(context, view.handle, view.len,
			      args.rights & KCDEV_WRITE ? PROT_READ | PROT_WRITE : PROT_READ);
	EXPECT(view.map != MAP_FAILED);
	return view;
}

void close_view(const struct context *context, const struct view *view)
{
	OK(munmap(view->map, view->len));
	OK(CALL(context, RELEASE, handle, .handle = view->handle));
}

int run_command(const struct context *context, struct kcdev_command command, uint64_t *value)
{
	uint32_t slot = context->queue->tail % KCDEV_QUEUE_DEPTH;

	context->queue->commands[slot] = command;
	context->queue->tail++;
	OK(CALL(context, ENTER, enter, 0));
	EXPECT_EQ(context->status->head, context->queue->tail);
	if (value)
		*value = context->status->completions[slot].value;
	return context->status->completions[slot].error;
}

static int copy(const struct context *context, enum kcdev_op op, struct kcdev_grant grant,
		size_t offset, const void *buf, size_t len)
{
	struct kcdev_command command = {
		.op = op, .grant = grant, .offset = offset, .len = len, .local = (uintptr_t)buf
	};

	return run_command(context, command, NULL);
}

int get(const struct context *context, struct kcdev_grant grant, size_t offset, void *buf,
	size_t len)
{
	return copy(context, KCDEV_OP_GET, grant, offset, buf, len);
}

int put(const struct context *context, struct kcdev_grant grant, size_t offset, const void *buf,
	size_t len)
{
	return copy(context, KCDEV_OP_PUT, grant, offset, buf, len);
}

struct pair open_pair(void *memory, size_t len, unsigned rights)
{
	struct pair pair = { .owner = open_context(), .peer = open_context() };

	pair.pin = OK(try_pin(&pair.owner, memory, len, rights, &pair.grant));
	pair.view = open_view(&pair.peer, pair.grant);
	return pair;
}

void close_pair(struct pair *pair)
{
	close_view(&pair->peer, &pair->view);
	close_context(&pair->peer);
	close_context(&pair->owner);
}
