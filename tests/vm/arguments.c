// SPDX-License-Identifier: MIT
/* Every ioctl and command, with each field wrong in turn. */
#include <sys/ioctl.h>

#include "support.h"

#define BAD_POINTER 8
#define KERNEL_POINTER 0xffff888000000000
#define UNUSED 1000 /* as a link, a handle or a descriptor */

/* The arguments of one call of each kind, which succeed if they are made in this order. */
struct calls {
	struct context context;
	int fresh_fd;
	struct kcdev_query QUERY;
	struct kcdev_list_segments LIST_SEGMENTS;
	struct kcdev_setup SETUP;
	struct kcdev_connect CONNECT;
	struct kcdev_send SEND;
	struct kcdev_recv RECV;
	struct kcdev_link WAKE;
	struct kcdev_events EVENTS;
	struct kcdev_segment SEGMENT;
	struct kcdev_register REGISTER;
	struct kcdev_attach ATTACH;
	struct kcdev_handle CHECK;
	struct kcdev_enter ENTER;
	struct kcdev_poll POLL;
	struct kcdev_link DISCONNECT;
	struct kcdev_handle RELEASE;
};

struct request {
	unsigned long number;
	size_t args; /* where they are in struct calls */
};

struct mistake {
	int line;
	const char *name;
	struct request request;
	size_t field, size;
	uint64_t value;
	int error;
};

/* clang-format off */
#define REQUEST(name) { KCDEV_IOC_##name, offsetof(struct calls, name) }
#define FIELD(path) offsetof(struct calls, path), sizeof(((struct calls *)NULL)->path)
#define WRONG(name, field, value, error) \
	{ __LINE__, #field, REQUEST(name), \
	  FIELD(name.field), value, error } /* NOLINT(bugprone-macro-parentheses): a member */
/* clang-format on */

static const struct request requests[] = {
	REQUEST(QUERY),	  REQUEST(LIST_SEGMENTS), REQUEST(SETUP),      REQUEST(CONNECT),
	REQUEST(SEND),	  REQUEST(RECV),	  REQUEST(WAKE),       REQUEST(EVENTS),
	REQUEST(SEGMENT), REQUEST(REGISTER),	  REQUEST(ATTACH),     REQUEST(CHECK),
	REQUEST(ENTER),	  REQUEST(POLL),	  REQUEST(DISCONNECT), REQUEST(RELEASE),
};

static const struct mistake mistakes[] = {
	WRONG(LIST_SEGMENTS, context, 0, -ESRCH),
	WRONG(LIST_SEGMENTS, context, UINT64_MAX, -ESRCH),
	WRONG(LIST_SEGMENTS, infos, BAD_POINTER, -EFAULT),
	WRONG(LIST_SEGMENTS, infos, KERNEL_POINTER, -EFAULT),
	WRONG(LIST_SEGMENTS, first, UINT64_MAX, 0),
	WRONG(LIST_SEGMENTS, count, 0, 0),
	WRONG(LIST_SEGMENTS, flags, 1, -EINVAL),
	WRONG(SETUP, version, 0, -EPROTO),
	WRONG(SETUP, version, KCDEV_VERSION + 1, -EPROTO),
	WRONG(SETUP, flags, 1, -EINVAL),
	WRONG(CONNECT, context, 0, -ECONNREFUSED),
	WRONG(CONNECT, context, UINT64_MAX, -ECONNREFUSED),
	WRONG(CONNECT, secret, 0, -ECONNREFUSED),
	WRONG(CONNECT, flags, 1, -EINVAL),
	WRONG(SEND, link, UNUSED, -ENOENT),
	WRONG(SEND, link, UINT32_MAX, -ENOENT),
	WRONG(SEND, fd, UNUSED, -EBADF),
	WRONG(SEND, fd, (uint32_t)-2, -EBADF),
	WRONG(SEND, flags, 1, -EINVAL),
	WRONG(SEND, reserved, 1, -EINVAL),
	WRONG(RECV, link, UNUSED, -ENOENT),
	WRONG(RECV, flags, 1, -EINVAL),
	WRONG(WAKE, link, UNUSED, -ENOENT),
	WRONG(WAKE, flags, 1, -EINVAL),
	WRONG(EVENTS, events, BAD_POINTER, -EFAULT),
	WRONG(EVENTS, events, KERNEL_POINTER, -EFAULT),
	WRONG(EVENTS, count, KCDEV_MAX_EVENTS + 1, -EINVAL),
	WRONG(EVENTS, flags, 1, -EINVAL),
	WRONG(SEGMENT, len, 0, -EINVAL),
	WRONG(SEGMENT, len, KCDEV_MAX_SEGMENT + 1, -EINVAL),
	WRONG(SEGMENT, len, UINT64_MAX, -EINVAL),
	WRONG(SEGMENT, kind, KCDEV_SEGMENT_KINDS, -EINVAL),
	WRONG(SEGMENT, flags, 1, -EINVAL),
	WRONG(REGISTER, addr, 0, -EFAULT),
	WRONG(REGISTER, addr, KERNEL_POINTER, -EFAULT),
	WRONG(REGISTER, addr, UINT64_MAX, -EFAULT),
	WRONG(REGISTER, len, 0, -EINVAL),
	WRONG(REGISTER, len, 2 * PAGE, -EFAULT),
	WRONG(REGISTER, len, KC_MIB * 9, -EDQUOT),
	WRONG(REGISTER, len, KCDEV_MAX_REGION + 1, -EINVAL),
	WRONG(REGISTER, len, UINT64_MAX, -EINVAL),
	WRONG(REGISTER, rights, 0, -EINVAL),
	WRONG(REGISTER, rights, RW + 1, -EINVAL),
	WRONG(REGISTER, flags, 1, -EINVAL),
	WRONG(ATTACH, grant.region, 0, -ESTALE),
	WRONG(ATTACH, grant.region, UINT64_MAX, -ESTALE),
	WRONG(ATTACH, grant.key[0], 0, -ESTALE),
	WRONG(ATTACH, grant.key[1], 0, -ESTALE),
	WRONG(ATTACH, flags, 1, -EINVAL),
	WRONG(CHECK, handle, UNUSED, -ENOENT),
	WRONG(CHECK, handle, UINT32_MAX, -ENOENT),
	WRONG(CHECK, flags, 1, -EINVAL),
	WRONG(ENTER, flags, KCDEV_ENTER_WAKE << 1, -EINVAL),
	WRONG(ENTER, reserved, 1, -EINVAL),
	WRONG(POLL, spin_ns, KCDEV_MAX_SPIN_NS + 1, -EINVAL),
	WRONG(POLL, flags, 1, -EINVAL),
	WRONG(POLL, reserved, 1, -EINVAL),
	WRONG(DISCONNECT, link, UNUSED, -ENOENT),
	WRONG(DISCONNECT, flags, 1, -EINVAL),
	WRONG(RELEASE, handle, UNUSED, -ENOENT),
	WRONG(RELEASE, flags, 1, -EINVAL),
};

static struct calls good_calls(void)
{
	static struct kcdev_segment_info info;
	static struct kcdev_link_event event;
	struct calls calls = { .context = open_context(), .fresh_fd = open_device() };
	const struct context *context = &calls.context;
	char *page = map_anonymous(2 * PAGE, MAP_PRIVATE);

	OK(mprotect(page + PAGE, PAGE, PROT_NONE));
	calls.LIST_SEGMENTS =
		(struct kcdev_list_segments){ context->id, 0, (uintptr_t)&info, 1, 0 };
	calls.SETUP.version = KCDEV_VERSION;
	calls.CONNECT.context = context->id;
	memcpy(calls.CONNECT.secret, context->secret, sizeof(context->secret));
	calls.SEND.link = calls.WAKE.link = calls.DISCONNECT.link =
		OK(connect_to(context, context));
	calls.RECV.link = await_event(context, KCDEV_LINK_NEW);
	calls.EVENTS = (struct kcdev_events){ .events = (uintptr_t)&event, .count = 1 };
	calls.SEGMENT.len = PAGE;
	calls.SEND.fd = OK(call(context->fd, KCDEV_IOC_SEGMENT, &calls.SEGMENT));
	calls.REGISTER = (struct kcdev_register){ .addr = (uintptr_t)page, PAGE, RW };
	calls.CHECK.handle = OK(try_pin(context, page, PAGE, RW, &calls.ATTACH.grant));
	calls.RELEASE = calls.CHECK;
	context->queue->stop = 1;
	return calls;
}

static int fd_for(const struct calls *calls, const struct request *request)
{
	return request->number == KCDEV_IOC_SETUP ? calls->fresh_fd : calls->context.fd;
}

static int make(struct calls *calls, const struct request *request)
{
	return call(fd_for(calls, request), request->number, (char *)calls + request->args);
}

/* Shows that each refusal was for the one mistake, and cost nothing. */
static void expect_all_to_work(struct calls *calls)
{
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		OK(make(calls, &requests[i]));
}

TEST(user, ioctls_with_each_field_wrong)
{
	struct calls good = good_calls();

	for (const struct mistake *m = mistakes; m < mistakes + ARRAY_SIZE(mistakes); m++) {
		struct calls wrong = good;

		memcpy((char *)&wrong + m->field, &m->value, kc_min(m->size, sizeof(m->value)));
		expect_at(__FILE__, m->line, m->name, make(&wrong, &m->request), m->error);
	}
	expect_all_to_work(&good);
}

static unsigned long resized(unsigned long number, size_t size)
{
	return _IOC(_IOC_DIR(number), _IOC_TYPE(number), _IOC_NR(number), size);
}

TEST(user, ioctls_with_wrong_pointers_and_sizes)
{
	struct calls good = good_calls();
	char *args = map_anonymous(PAGE, MAP_PRIVATE);

	for (const struct request *r = requests; r < requests + ARRAY_SIZE(requests); r++) {
		size_t size = _IOC_SIZE(r->number);
		int fd = fd_for(&good, r);

		memset(args, 1, PAGE);
		memcpy(args, (char *)&good + r->args, size);
		EXPECT_EQ(call(fd, r->number, NULL), -EFAULT);
		EXPECT_EQ(call(fd, r->number, (void *)KERNEL_POINTER), -EFAULT);
		EXPECT_EQ(call(fd, resized(r->number, size - 1), args), -ENOTTY);
		EXPECT_EQ(call(fd, r->number ^ IOC_OUT, args), -ENOTTY);
		EXPECT_EQ(call(fd, r->number + (1 << _IOC_TYPESHIFT), args), -ENOTTY);
		EXPECT_EQ(call(fd, r->number + ARRAY_SIZE(requests), args), -ENOTTY);
		if (r->number & IOC_IN)
			EXPECT_EQ(call(fd, resized(r->number, size + 8), args), -E2BIG);
		OK(mprotect(args, PAGE, PROT_READ));
		if (r->number & IOC_OUT)
			EXPECT_EQ(call(fd, r->number, args), -EFAULT);
		OK(mprotect(args, PAGE, PROT_READ | PROT_WRITE));
	}
	EXPECT_EQ(counter(&good.context, "regions"), 1);
	EXPECT_EQ(counter(&good.context, "links"), 2);
	expect_all_to_work(&good);

	memset(args, 0, PAGE);
	OK(call(good.context.fd, resized(KCDEV_IOC_ENTER, PAGE), args));
}

TEST(user, ioctls_out_of_order)
{
	struct calls good = good_calls();

	for (const struct request *r = requests; r < requests + ARRAY_SIZE(requests); r++)
		if (_IOC_NR(r->number) > _IOC_NR(KCDEV_IOC_SETUP))
			EXPECT_EQ(call(good.fresh_fd, r->number, (char *)&good + r->args), -EBADFD);
	EXPECT(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, good.fresh_fd, 0) == MAP_FAILED);

	expect_all_to_work(&good);
	EXPECT_EQ(good.QUERY.version, KCDEV_VERSION);
	EXPECT_EQ(call(good.fresh_fd, KCDEV_IOC_SETUP, &good.SETUP), -EALREADY);
	EXPECT_EQ(call(good.context.fd, KCDEV_IOC_DISCONNECT, &good.DISCONNECT), -ENOENT);
	EXPECT_EQ(call(good.context.fd, KCDEV_IOC_RELEASE, &good.RELEASE), -ENOENT);
}

#define EXPECT_REFUSED(good, field, value, error)                       \
	do {                                                            \
		struct kcdev_command wrong = good;                      \
		wrong.field = value;                                    \
		EXPECT_EQ(run_command(&pair.peer, wrong, NULL), error); \
	} while (0)

TEST(user, commands_with_each_field_wrong)
{
	char *memory = map_anonymous(PAGE, MAP_PRIVATE), local[8] = "1234567";
	struct pair pair = open_pair(memory, PAGE, RW);
	struct kcdev_command copy = { KCDEV_OP_PUT, .grant = pair.grant, .len = 8,
				      .local = (uintptr_t)local };
	struct kcdev_command add = { KCDEV_OP_ADD, .grant = pair.grant, .len = 8, .operand = 1 };

	EXPECT_REFUSED(copy, op, KCDEV_OP_COUNT, -EINVAL);
	EXPECT_REFUSED(copy, flags, KCDEV_COMMAND_SIGNED, -EINVAL);
	EXPECT_REFUSED(copy, reserved, 1, -EINVAL);
	EXPECT_REFUSED(copy, grant.region, pair.grant.region + 1, -ESTALE);
	EXPECT_REFUSED(copy, grant.key[0], pair.grant.key[0] ^ 1, -ESTALE);
	EXPECT_REFUSED(copy, grant.key[1], pair.grant.key[1] ^ 1, -ESTALE);
	EXPECT_REFUSED(copy, offset, PAGE - 7, -ERANGE);
	EXPECT_REFUSED(copy, offset, UINT64_MAX - 3, -ERANGE);
	EXPECT_REFUSED(copy, len, PAGE + 1, -ERANGE);
	EXPECT_REFUSED(copy, len, UINT64_MAX, -ERANGE);
	EXPECT_REFUSED(copy, local, BAD_POINTER, -EFAULT);
	EXPECT_REFUSED(copy, local, KERNEL_POINTER, -EFAULT);
	EXPECT_REFUSED(copy, compare, 1, -EINVAL);
	EXPECT_REFUSED(add, flags, KCDEV_COMMAND_SIGNED << 1, -EINVAL);
	EXPECT_REFUSED(add, offset, 4, -EINVAL);
	EXPECT_REFUSED(add, offset, PAGE, -ERANGE);
	EXPECT_REFUSED(add, len, 0, -EINVAL);
	EXPECT_REFUSED(add, len, 2, -EINVAL);
	EXPECT_REFUSED(add, len, 16, -EINVAL);
	EXPECT_REFUSED(add, compare, 1, -EINVAL);
	EXPECT_EQ(get(&pair.peer, pair.grant, 0, (void *)"read-only", 8), -EFAULT);
	EXPECT(all_bytes(memory, PAGE, 0));

	OK(put(&pair.peer, pair.grant, PAGE, NULL, 0));
	OK(run_command(&pair.peer, copy, NULL));
	OK(run_command(&pair.peer, add, NULL));
	EXPECT(!strcmp(memory, "2234567"));
}
