// SPDX-License-Identifier: MIT
/* Users, namespaces, cgroups and caps. */
#include <dirent.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "host/grant.h"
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

static struct kcomm_ep *open_endpoint(void)
{
	struct kcomm_ep *ep;

	OK(kcomm_open(NULL, &ep));
	return ep;
}

static uint64_t stat_of(struct kcomm_ep *ep, const char *name)
{
	uint64_t value;

	OK(kcomm_stat(ep, name, &value));
	return value;
}

/* Returns the sender, once its word has reached a second endpoint. */
static struct kcomm_ep *pass_a_word(void)
{
	struct kcomm_ep *from = open_endpoint(), *to = open_endpoint();
	uint8_t address[KCOMM_ADDRESS_LEN];
	struct kcomm_req req;
	char word[5] = "";

	OK(kcomm_peer_address(to, 0, address));
	OK(kcomm_irecv(to, KCOMM_ANY_PEER, 0, word, sizeof(word), &req));
	OK(kcomm_inject(from, OK(kcomm_peer_add(from, address)), 0, "word", sizeof(word)));
	EVENTUALLY(kcomm_progress(from) >= 0 && kcomm_progress(to) >= 0 && kcomm_done(&req));
	EXPECT(!strcmp(word, "word"));
	return from;
}

static void pass_contexts(struct context *context)
{
	struct kcomm_ep *ep = pass_a_word();

	EXPECT(stat_of(ep, "portable_links") && !stat_of(ep, "module_links"));
	setenv("KCOMM_MODULE", "require", 1);
	EXPECT_EQ(kcomm_open(NULL, &ep), -EDQUOT);
	EXPECT(strstr(kcomm_last_error(), "user_contexts"));
}

static void pass_links(struct context *context)
{
	struct kcomm_ep *ep;

	OK(connect_to(context, context));
	ep = pass_a_word();
	EXPECT(stat_of(ep, "portable_links") && stat_of(ep, "fallbacks"));
	EXPECT_EQ(used(KCDEV_LIMIT_CONTEXTS), 3);
}

static void pass_queues(struct context *context)
{
	struct kcomm_ep *ep;

	OK(CALL(context, SEGMENT, segment, .len = KC_MIB));
	ep = pass_a_word();
	EXPECT(stat_of(ep, "module_links") && !stat_of(ep, "portable_links"));
	EXPECT_EQ(stat_of(ep, "fallbacks"), 2); /* its home and its ring */
}

TEST(root, the_library_goes_on_past_each_cap)
{
	setenv("KCOMM_MODULE", "auto", 1);
	setenv("KCOMM_TRANSPORTS", "shm", 1);
	with_cap(PARAMETERS "user_contexts", "2", pass_contexts);
	with_cap(PARAMETERS "user_links", "1", pass_links);
	with_cap(PARAMETERS "user_queue_mb", "1", pass_queues);
}

TEST(user, a_region_has_a_limit_of_bytes)
{
	size_t len = KCDEV_MAX_REGION + 1;
	void *memory = map_file(-1, len, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS);
	struct kcomm_ep *ep = open_endpoint();
	struct kcomm_mr *mr;

	ASSERT_FAILS(kcomm_mr_register(ep, memory, len, KCOMM_REMOTE_READ | KCOMM_PIN, &mr),
		     -EINVAL, "64 GiB");
	OK(kcomm_mr_register(ep, memory, len, KCOMM_REMOTE_READ, &mr));
}

TEST(full, a_context_has_a_limit_of_links)
{
	struct context late = open_context(), target;
	struct kc_link *link;
	struct side side;
	struct kc_host_name name;

	open_side(&side);
	target = open_context();
	name.context = target.id;
	memcpy(name.secret, target.secret, sizeof(name.secret));
	for (int i = 0; i < KCDEV_MAX_LINKS; i++)
		OK(side.ops->connect(side.host, &name, &link));
	ASSERT_FAILS(side.ops->connect(side.host, &name, &link), -ENOSPC, "65536 links");
	EXPECT_EQ(connect_to(&late, &target), -EAGAIN);
	OK(CALL(&target, DISCONNECT, link, .link = await_event(&target, KCDEV_LINK_NEW)));
	OK(connect_to(&late, &target));
}

TEST(full, a_context_has_a_limit_of_handles)
{
	void *page = map_anonymous(PAGE, MAP_PRIVATE);
	struct kc_grants *grants;
	struct context raw = { 0 };
	struct kc_pin pin, more;
	struct side side;

	open_side(&side);
	raw.fd = side.host->fd;
	OK(kc_grants_open(side.host, &grants));
	for (int i = 0; i < KCDEV_MAX_HANDLES; i++)
		OK(i % 1000 ? try_attach(&raw, pin.grant) : kc_pin(grants, page, PAGE, RW, &pin));
	EXPECT_EQ(try_attach(&raw, pin.grant), -ENOSPC);
	ASSERT_FAILS(kc_pin(grants, page, PAGE, RW, &more), -ENOSPC, "16384 regions");
	kc_unpin(grants, &pin);
	OK(kc_pin(grants, page, PAGE, RW, &more));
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
