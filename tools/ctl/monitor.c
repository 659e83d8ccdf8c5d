// SPDX-License-Identifier: MIT
/* kcommctl monitor: the module's events, from generic netlink. */
#include <errno.h>
#include <inttypes.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <time.h>
#include <unistd.h>

#include "module.h"

#define BUFFER_LEN (1 << 20)

struct monitor {
	const struct options *options;
	int family;
	int shown;
	uint64_t lost;
};

static const char *const events[] = {
	[KCDEV_GENL_CONTEXT_OPENED] = "context-opened",
	[KCDEV_GENL_CONTEXT_CLOSED] = "context-closed",
	[KCDEV_GENL_PEER_DEAD] = "peer-dead",
	[KCDEV_GENL_REGION_INVALIDATED] = "region-invalidated",
	[KCDEV_GENL_LIMIT_HIT] = "limit-hit",
};

static const struct nla_policy policy[KCDEV_ATTR_COUNT] = {
	[KCDEV_ATTR_CONTEXT] = { .type = NLA_U64 }, [KCDEV_ATTR_PID] = { .type = NLA_U32 },
	[KCDEV_ATTR_UID] = { .type = NLA_U32 },	    [KCDEV_ATTR_LOST] = { .type = NLA_U64 },
	[KCDEV_ATTR_REGION] = { .type = NLA_U64 },  [KCDEV_ATTR_BYTES] = { .type = NLA_U64 },
	[KCDEV_ATTR_LIMIT] = { .type = NLA_U32 },
};

static json_t *make_event(uint8_t command, struct nlattr **attrs)
{
	json_t *event = must(json_object());
	struct timespec now;
	char date[32];

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(date, sizeof(date), "%FT%T", gmtime(&now.tv_sec));
	set_formatted(event, "time", "%s.%03ldZ", date, now.tv_nsec / 1000000);
	set_text(event, "event", NAME_OF(events, command));
	set_number(event, "pid", nla_get_u32(attrs[KCDEV_ATTR_PID]));
	set_number(event, "uid", nla_get_u32(attrs[KCDEV_ATTR_UID]));
	set_number(event, "context", nla_get_u64(attrs[KCDEV_ATTR_CONTEXT]));
	if (attrs[KCDEV_ATTR_REGION])
		set_number(event, "region", nla_get_u64(attrs[KCDEV_ATTR_REGION]));
	if (attrs[KCDEV_ATTR_BYTES])
		set_number(event, "bytes", nla_get_u64(attrs[KCDEV_ATTR_BYTES]));
	if (attrs[KCDEV_ATTR_LIMIT])
		set_text(event, "limit", module_limit_name(nla_get_u32(attrs[KCDEV_ATTR_LIMIT])));
	return event;
}

/* The time and the event, then name=value for the rest. */
static void print_line(json_t *event)
{
	size_t field = 0;
	const char *key;
	json_t *value;

	json_object_foreach(event, key, value) {
		if (field++ >= 2)
			printf("%s=", key);
		if (json_is_string(value))
			fputs(json_string_value(value), stdout);
		else
			printf("%lld", json_integer_value(value));
		putchar(field < json_object_size(event) ? ' ' : '\n');
	}
	json_decref(event);
}

static bool is_wanted(const struct options *options, struct nlattr **attrs)
{
	return (options->all_users || nla_get_u32(attrs[KCDEV_ATTR_UID]) == geteuid()) &&
	       (!options->pid || nla_get_u32(attrs[KCDEV_ATTR_PID]) == (uint32_t)options->pid);
}

static bool is_done(const struct monitor *monitor)
{
	return monitor->options->count && monitor->shown >= monitor->options->count;
}

static int on_message(struct nl_msg *message, void *argument)
{
	struct nlmsghdr *header = nlmsg_hdr(message);
	struct nlattr *attrs[KCDEV_ATTR_COUNT];
	struct monitor *monitor = argument;
	uint64_t lost;
	json_t *event;

	if (is_done(monitor) || nlmsg_get_src(message)->nl_pid ||
	    header->nlmsg_type != monitor->family ||
	    genlmsg_parse(header, 0, attrs, KCDEV_ATTR_COUNT - 1, policy) ||
	    !attrs[KCDEV_ATTR_PID] || !attrs[KCDEV_ATTR_UID])
		return NL_SKIP;

	lost = nla_get_u64(attrs[KCDEV_ATTR_LOST]);
	if (lost > monitor->lost)
		warnx("missed %" PRIu64 " events", lost - monitor->lost);
	monitor->lost = lost;
	if (!is_wanted(monitor->options, attrs))
		return NL_SKIP;

	event = make_event(genlmsg_hdr(header)->cmd, attrs);
	if (monitor->options->json)
		print_json(event, true);
	else
		print_line(event);
	monitor->shown++;
	return NL_OK;
}

static void check(int result, const char *what)
{
	if (result < 0)
		errx(EXIT_FAILURE, "cannot %s: %s", what, nl_geterror(result));
}

/* libnl has no code of its own for this one. */
static int on_error(struct sockaddr_nl *from, struct nlmsgerr *answer, void *argument)
{
	if (answer->error == -EDQUOT)
		errx(EXIT_FAILURE, "a user may run only %d monitors at once",
		     KCDEV_MAX_SUBSCRIBERS);
	return NL_STOP;
}

static void subscribe(struct nl_sock *socket, struct monitor *monitor)
{
	check(genl_connect(socket), "open a netlink socket");
	monitor->family = genl_ctrl_resolve(socket, KCDEV_GENL_NAME);
	if (monitor->family == -NLE_OBJ_NOTFOUND)
		errx(EXIT_FAILURE, "events come from the kernel module, which is not loaded");
	check(monitor->family, "find the module's netlink family");

	nl_socket_set_buffer_size(socket, BUFFER_LEN, 0);
	nl_socket_disable_seq_check(socket);
	nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, on_message, monitor);
	nl_socket_modify_err_cb(socket, NL_CB_CUSTOM, on_error, NULL);
	check(genl_send_simple(socket, monitor->family, KCDEV_GENL_SUBSCRIBE, KCDEV_GENL_VERSION,
			       0),
	      "subscribe");
	check(nl_wait_for_ack(socket), "subscribe");
}

static int run(const struct options *options)
{
	struct monitor monitor = { .options = options };
	struct nl_sock *socket = must(nl_socket_alloc());

	subscribe(socket, &monitor);
	warnx("listening");
	while (!fflush(stdout) && !is_done(&monitor)) {
		int result = nl_recvmsgs_default(socket);

		/* That is how libnl reports an overrun, which the next event counts. */
		if (result != -NLE_NOMEM)
			check(result, "receive an event");
	}
	nl_socket_free(socket);
	return EXIT_SUCCESS;
}

const struct command monitor_command = {
	.name = "monitor",
	.summary = "the module's events as they happen",
	.details =
		"The events are context-opened, context-closed, peer-dead, region-invalidated and\n"
		"limit-hit, one a line. It says `listening` on standard error once it has subscribed.",
	.example = "kcommctl monitor --json | jq 'select(.event == \"peer-dead\").pid'",
	.takes = "pac",
	.run = run,
};
