// SPDX-License-Identifier: MIT
/* Users, namespaces, cgroups and caps. */
#include <dirent.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "side.h"

#define PARAMETERS "/sys/module/kcomm/parameters/"
#define CGROUP "/sys/fs/cgroup/kcomm-test"

static void expect_private(const char *kind, uint64_t id)
{
	const struct dirent *entry;
	char path[64];
	int files = 0;
	DIR *dir;

	snprintf(path, sizeof(path), KCDEV_SYSFS "/%s/%lu", kind, id);
	dir = opendir(path);
	EXPECT(dir);
	while ((entry = readdir(dir)))
		if (entry->d_type == DT_REG) {
			EXPECT(!read_text("%s/%s", path, entry->d_name) && errno == EACCES);
			files++;
		}
	EXPECT(files > 0);
	closedir(dir);
}

TEST(root, another_user_gets_nothing_even_with_the_keys)
{
	struct pair *alices = map_anonymous(PAGE, MAP_SHARED);
	struct kcdev_segment_info info;
	pid_t alice = fork_child(), bob;

	if (!alice) {
		become_user(ALICE);
		*alices = open_pair(map_anonymous(PAGE, MAP_PRIVATE), PAGE, RW);
		raise(SIGSTOP);
		EXPECT(!is_readable(alices->owner.fd) && all_bytes(alices->view.map, PAGE, 0));
		_exit(0);
	}
	await_stop(alice);
	bob = fork_child();
	if (!bob) {
		struct context context;

		become_user(BOB);
		context = open_context();
		EXPECT_EQ(connect_to(&context, &alices->owner), -ECONNREFUSED);
		EXPECT_EQ(try_attach(&context, alices->grant), -ESTALE);
		EXPECT_EQ(put(&context, alices->grant, 0, "x", 1), -ESTALE);
		EXPECT_EQ(CALL(&context, LIST_SEGMENTS, list_segments, alices->owner.id, 0,
			       (uintptr_t)&info, 1, 0),
			  -ESRCH);
		expect_private("contexts", alices->owner.id);
		expect_private("regions", alices->grant.region);
		EXPECT(used(KCDEV_LIMIT_CONTEXTS) == 1 && total("contexts") >= 3);
		_exit(0);
	}
	await_exit(bob);
	EXPECT_EQ(counter(&alices->owner, "uid"), ALICE);
	await_exit(alice);
}

/* Returns in a process that is number 1 of its namespaces. The caller exits as that one does. */
static void enter_namespaces(void)
{
	pid_t init;

	OK(unshare(CLONE_NEWUSER | CLONE_NEWPID));
	init = fork_child();
	if (init) {
		await_exit(init);
		_exit(0);
	}
	EXPECT_EQ(getpid(), 1);
}

TEST(user, grants_cross_pid_and_user_namespaces)
{
	struct {
		struct context context;
		struct kcdev_grant grant;
		bool ready;
	} *owner = map_anonymous(PAGE, MAP_SHARED);
	char *memory = map_anonymous(9 * KC_MIB, MAP_PRIVATE);
	pid_t first = fork_child(), second;

	if (!first) {
		enter_namespaces();
		owner->context = open_context();
		/* Being root of a namespace lifts no limit. */
		EXPECT_EQ(try_pin(&owner->context, memory, 9 * KC_MIB, RW, NULL), -EDQUOT);
		OK(try_pin(&owner->context, memset(memory, 'a', PAGE), PAGE, RW, &owner->grant));
		kc_store_release(&owner->ready, true);
		await_event(&owner->context, KCDEV_LINK_ENDED);
		_exit(memory[0] != 'b');
	}
	EVENTUALLY(kc_load_acquire(&owner->ready));
	second = fork_child();
	if (!second) {
		struct kcdev_connect args = { .context = owner->context.id, .pid = -1 };
		struct context context;

		enter_namespaces();
		context = open_context();
		memcpy(args.secret, owner->context.secret, sizeof(args.secret));
		OK(call(context.fd, KCDEV_IOC_CONNECT, &args));
		EXPECT_EQ(args.pid, 0);
		EXPECT_EQ(open_view(&context, owner->grant).map[0]++, 'a');
		_exit(0);
	}
	await_exit(second);
	await_exit(first);
}

/* The parameter is restored even if body fails. */
static void with_cap(const char *path, const char *value, void (*body)(struct context *context))
{
	char *before = strdup(read_text("%s", path));
	pid_t child;
	siginfo_t end;

	write_text(path, value);
	child = fork_child();
	if (!child) {
		struct context context;

		become_user(ALICE);
		EVENTUALLY(used(KCDEV_LIMIT_CONTEXTS) == 0);
		context = open_context();
		body(&context);
		_exit(0);
	}
	OK(waitid(P_PID, child, &end, WEXITED | WNOWAIT));
	write_text(path, before);
	free(before);
	await_exit(child);
}

static void fill_contexts(struct context *context)
{
	struct context second = open_context(), third = { .fd = open_device() };

	EXPECT_EQ(CALL(&third, SETUP, setup, .version = KCDEV_VERSION), -EDQUOT);
	close_context(&second);
	open_context();
}

static void fill_links(struct context *context)
{
	struct context other = open_context();

	OK(connect_to(context, &other));
	OK(connect_to(&other, context));
	EXPECT_EQ(connect_to(context, &other), -EDQUOT);
	EXPECT_EQ(counter(context, "limit_hits"), 1);
}

static void fill_notes(struct context *context)
{
	int link = OK(connect_to(context, context));

	OK(CALL(context, SEND, send, .link = link, .fd = -1));
	EXPECT_EQ(CALL(context, SEND, send, .link = link, .fd = -1), -EDQUOT);
	OK(CALL(context, RECV, recv, .link = await_event(context, KCDEV_LINK_NOTE)));
	OK(CALL(context, SEND, send, .link = link, .fd = -1));
}

static void fill_queues(struct context *context)
{
	int fd = OK(CALL(context, SEGMENT, segment, .len = KC_MIB));
	struct side side;

	EXPECT_EQ(CALL(context, SEGMENT, segment, .len = 1), -EDQUOT);
	open_side(&side);
	OK(fcntl(OK(side.ops->segment_create(side.host, KC_SEGMENT_RING, PAGE)), F_GET_SEALS));
	EXPECT_EQ(side.stats.fallbacks, 1);
	close(fd);
	OK(CALL(context, SEGMENT, segment, .len = 1));
}

TEST(root, each_users_caps_bind)
{
	struct context roots = open_context();

	OK(CALL(&roots, SEGMENT, segment, .len = 2 * KC_MIB));
	with_cap(PARAMETERS "user_contexts", "2", fill_contexts);
	with_cap(PARAMETERS "user_links", "2", fill_links);
	with_cap(PARAMETERS "user_notes", "1", fill_notes);
	with_cap(PARAMETERS "user_queue_mb", "1", fill_queues);
}

TEST(user, a_region_has_a_limit_of_holders)
{
	struct context context = open_context();
	struct kcdev_grant grant;

	OK(try_pin(&context, map_anonymous(PAGE, MAP_PRIVATE), PAGE, RW, &grant));
	for (int i = 1; i < KCDEV_MAX_HOLDERS; i++)
		OK(try_attach(&context, grant));
	EXPECT_EQ(try_attach(&context, grant), -ENOSPC);
	EXPECT(strlen(read_text(KCDEV_SYSFS "/regions/%llu/mapped_by", grant.region)) > PAGE - 32);
}

static long long cgroup_bytes(void)
{
	return strtoll(read_text(CGROUP "/memory.current"), NULL, 10);
}

TEST(root, segments_are_charged_to_the_cgroup)
{
	const long long len = 16 * KC_MIB;
	pid_t child;

	OK(mkdir(CGROUP, 0755));
	child = fork_child();
	if (!child) {
		struct context context = open_context();
		int fd = OK(CALL(&context, SEGMENT, segment, .len = len));

		write_text(CGROUP "/cgroup.procs", "0");
		EXPECT(cgroup_bytes() < len / 4);
		memset(map_file(fd, len, PROT_READ | PROT_WRITE, MAP_SHARED), 1, len);
		EXPECT(cgroup_bytes() >= len);
		_exit(0);
	}
	await_exit(child);
	EVENTUALLY(cgroup_bytes() < len / 4);
	OK(rmdir(CGROUP));
}
