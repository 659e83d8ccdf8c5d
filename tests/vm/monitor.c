// SPDX-License-Identifier: MIT
/* What the module tells of itself: sysfs, netlink events and tracepoints. */
#include <linux/genetlink.h>
#include <sys/socket.h>

#include "support.h"

#define TRACING "/sys/kernel/tracing/"

struct message {
	struct nlmsghdr header;
	struct genlmsghdr generic;
	char attrs[1024];
};

static void expect_file(struct kcdev_grant grant, const char *name, const char *text)
{
	const char *found = read_text(KCDEV_SYSFS "/regions/%llu/%s", grant.region, name);

	expect_at(__FILE__, __LINE__, name, found && !strcmp(found, text), true);
}

TEST(user, sysfs_says_who_pins_and_who_maps)
{
	char *memory = map_anonymous(4 * PAGE, MAP_PRIVATE), text[64];
	struct pair pair = open_pair(memory + 1, 3 * PAGE, RW);
	struct context third = open_context();

	OK(try_attach(&third, pair.grant));
	OK(put(&pair.peer, pair.grant, 0, "abc", 3));
	snprintf(text, sizeof(text), "%lu %lu", pair.peer.id, third.id);
	expect_file(pair.grant, "mapped_by", text);
	snprintf(text, sizeof(text), "%lu", pair.owner.id);
	expect_file(pair.grant, "context", text);
	snprintf(text, sizeof(text), "%d", getpid());
	expect_file(pair.grant, "pid", text);
	expect_file(pair.grant, "bytes", "12288");
	expect_file(pair.grant, "pinned_bytes", "16384");
	expect_file(pair.grant, "rights", "rw");
	expect_file(pair.grant, "state", "valid");

	EXPECT(!strcmp(read_text(KCDEV_SYSFS "/contexts/%lu/comm", third.id), "module-test"));
	EXPECT(counter(&third, "pid") == getpid() && counter(&third, "uid") == getuid());
	EXPECT(counter(&pair.owner, "regions") == 1 && counter(&pair.peer, "attachments") == 1);
	EXPECT_EQ(counter(&pair.owner, "pinned_bytes"), 4 * PAGE);
	EXPECT(counter(&pair.peer, "commands") == 1 && counter(&pair.peer, "copied_bytes") == 3);
	EVENTUALLY(total("pinned_bytes") == 4 * PAGE && total("attachments") == 2);

	close_pair(&pair);
	EXPECT(!read_text(KCDEV_SYSFS "/regions/%llu/bytes", pair.grant.region));
	EXPECT(!read_text(KCDEV_SYSFS "/contexts/%lu/pid", pair.owner.id));
}

/* An attribute of up to 64 bits, or UINT64_MAX. */
static uint64_t attribute(const struct message *message, int type)
{
	const char *at = message->attrs, *end = (const char *)message + message->header.nlmsg_len;
	uint64_t value = 0;

	while (at < end) {
		const struct nlattr *attr = (const struct nlattr *)at;

		if (attr->nla_type == type) {
			memcpy(&value, attr + 1, kc_min(attr->nla_len - NLA_HDRLEN, sizeof(value)));
			return value;
		}
		at += NLA_ALIGN(attr->nla_len);
	}
	return UINT64_MAX;
}

static void exchange(int fd, struct message *message)
{
	OK(send(fd, message, message->header.nlmsg_len, 0));
	OK(recv(fd, message, sizeof(*message), 0));
}

/* Returns a socket, or the module's refusal. */
static int subscribe(void)
{
	const struct nlattr name = { NLA_HDRLEN + sizeof(KCDEV_GENL_NAME), CTRL_ATTR_FAMILY_NAME };
	int fd = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC)), error;
	struct message message = {
		.header = { NLMSG_LENGTH(GENL_HDRLEN + NLA_ALIGN(name.nla_len)), GENL_ID_CTRL,
			    .nlmsg_flags = NLM_F_REQUEST },
		.generic = { .cmd = CTRL_CMD_GETFAMILY },
	};

	memcpy(message.attrs, &name, sizeof(name));
	memcpy(message.attrs + sizeof(name), KCDEV_GENL_NAME, sizeof(KCDEV_GENL_NAME));
	exchange(fd, &message);
	message = (struct message){
		.header = { NLMSG_LENGTH(GENL_HDRLEN), attribute(&message, CTRL_ATTR_FAMILY_ID),
			    .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK },
		.generic = { .cmd = KCDEV_GENL_SUBSCRIBE, .version = KCDEV_GENL_VERSION },
	};
	exchange(fd, &message);
	EXPECT_EQ(message.header.nlmsg_type, NLMSG_ERROR);
	memcpy(&error, &message.generic, sizeof(error));
	return error ?: fd;
}

static struct message expect_event(int fd, enum kcdev_genl_command what, pid_t pid)
{
	struct message message;

	EVENTUALLY(is_readable(fd));
	OK(recv(fd, &message, sizeof(message), 0));
	EXPECT_EQ(message.generic.cmd, what);
	EXPECT_EQ(attribute(&message, KCDEV_ATTR_PID), pid);
	return message;
}

static int subscribe_when_quiet(void)
{
	EVENTUALLY(total("contexts") == 0 && used(KCDEV_LIMIT_CONTEXTS) == 0);
	return OK(subscribe());
}

static pid_t open_and_die(uid_t uid)
{
	pid_t child = fork_child();

	if (!child) {
		if (uid != getuid())
			become_user(uid);
		open_context();
		_exit(0);
	}
	await_exit(child);
	return child;
}

TEST(user, netlink_reports_each_kind_of_event)
{
	int fd = subscribe_when_quiet();
	struct context context = open_context();
	char *memory = map_anonymous(PAGE, MAP_PRIVATE);
	struct kcdev_grant grant;
	struct message message = expect_event(fd, KCDEV_GENL_CONTEXT_OPENED, getpid());
	pid_t child;

	EXPECT_EQ(attribute(&message, KCDEV_ATTR_CONTEXT), context.id);
	EXPECT_EQ(attribute(&message, KCDEV_ATTR_UID), getuid());
	EXPECT_EQ(attribute(&message, KCDEV_ATTR_LOST), 0);

	OK(try_pin(&context, memory, 100, RW, &grant));
	OK(munmap(memory, PAGE));
	message = expect_event(fd, KCDEV_GENL_REGION_INVALIDATED, getpid());
	EXPECT_EQ(attribute(&message, KCDEV_ATTR_REGION), grant.region);
	EXPECT_EQ(attribute(&message, KCDEV_ATTR_BYTES), 100);

	EXPECT_EQ(try_pin(&context, NULL, 9 * KC_MIB, RW, NULL), -EDQUOT);
	message = expect_event(fd, KCDEV_GENL_LIMIT_HIT, getpid());
	EXPECT_EQ(attribute(&message, KCDEV_ATTR_LIMIT), KCDEV_LIMIT_PINNED_BYTES);

	close_context(&context);
	expect_event(fd, KCDEV_GENL_CONTEXT_CLOSED, getpid());
	child = open_and_die(getuid());
	expect_event(fd, KCDEV_GENL_CONTEXT_OPENED, child);
	expect_event(fd, KCDEV_GENL_PEER_DEAD, child);
}

TEST(user, netlink_counts_losses_and_subscribers)
{
	int fd = subscribe_when_quiet(), heard = 0;
	struct context context = open_context();
	struct message message;

	OK(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ 1 }, sizeof(int)));
	for (int i = 1; i < 50; i++)
		EXPECT_EQ(try_pin(&context, NULL, 9 * KC_MIB, RW, NULL), -EDQUOT);
	while (is_readable(fd))
		heard += OK(recv(fd, &message, sizeof(message), 0)) > 0;
	close_context(&context);
	message = expect_event(fd, KCDEV_GENL_CONTEXT_CLOSED, getpid());
	EXPECT(heard < 50);
	EXPECT_EQ(attribute(&message, KCDEV_ATTR_LOST), 50 - heard);

	for (int i = 1; i < 16; i++)
		OK(subscribe());
	EXPECT_EQ(subscribe(), -EDQUOT);
	close(fd);
	OK(subscribe());
}

TEST(root, netlink_tells_only_root_of_other_users)
{
	int fd = subscribe_when_quiet();
	pid_t bob = fork_child(), alice;

	if (!bob) {
		become_user(BOB);
		fd = OK(subscribe());
		raise(SIGSTOP);
		_exit(is_readable(fd));
	}
	await_stop(bob);
	alice = open_and_die(ALICE);
	expect_event(fd, KCDEV_GENL_CONTEXT_OPENED, alice);
	expect_event(fd, KCDEV_GENL_PEER_DEAD, alice);
	await_exit(bob);
}

TEST(root, tracepoints_fire)
{
	static const char *const expected[] = {
		"kcomm_context_open:", "kcomm_connect:", "kcomm_pin:",	 "kcomm_fault:",
		"kcomm_command:",      "state=revoked",	 "kcomm_unpin:", "kcomm_context_close:",
	};
	const char *trace;
	struct pair pair;

	write_text(TRACING "events/kcomm/enable", "1");
	pair = open_pair(map_anonymous(PAGE, MAP_PRIVATE), PAGE, RW);
	OK(connect_to(&pair.peer, &pair.owner));
	OK(put(&pair.peer, pair.grant, 0, pair.view.map + 1, 1));
	close_pair(&pair);
	write_text(TRACING "events/kcomm/enable", "0");

	trace = read_text(TRACING "trace");
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		expect_at(__FILE__, __LINE__, expected[i], !!strstr(trace, expected[i]), true);
}

/* It answers for the whole "user" suite, which has run before. */
TEST(root, totals_return_to_zero)
{
	static const char *const gauges[] = {
		"contexts", "links",	    "notes",
		"queues",   "queue_bytes",  "queue_resident_bytes",
		"regions",  "pinned_bytes", "attachments",
	};

	for (size_t i = 0; i < ARRAY_SIZE(gauges); i++)
		EVENTUALLY(total(gauges[i]) == 0);
}
