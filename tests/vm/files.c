// SPDX-License-Identifier: MIT
/* Segments, the files that a link may carry, and descriptors that reach other processes. */
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "support.h"

#define RING (64 * KC_KIB)
#define READ_WRITE (PROT_READ | PROT_WRITE)

static int make_segment(const struct context *context, size_t len)
{
	return OK(CALL(context, SEGMENT, segment, .len = len));
}

static int mmap_error(int fd, size_t len, int prot, int flags, off_t offset)
{
	return mmap(NULL, len, prot, flags, fd, offset) == MAP_FAILED ? errno : 0;
}

TEST(user, segment_is_lazy_and_outlives_its_maker)
{
	struct context context = open_context();
	int fd = make_segment(&context, 4 * KC_MIB);
	char *map = map_file(fd, 4 * KC_MIB, READ_WRITE, MAP_SHARED);
	struct stat st;

	OK(fstat(fd, &st));
	EXPECT_EQ(st.st_size, 4 * KC_MIB);
	EXPECT_EQ(counter(&context, "queue_bytes"), 4 * KC_MIB);
	EXPECT_EQ(counter(&context, "queue_resident_bytes"), 0);
	EXPECT(all_bytes(map + KC_MIB, PAGE, 0));
	map[0] = 1;
	EXPECT_EQ(counter(&context, "queue_resident_bytes"), 2 * PAGE);

	close_context(&context);
	if (!fork_child()) {
		((char *)map_file(fd, PAGE, READ_WRITE, MAP_SHARED))[0]++;
		_exit(0);
	}
	close(fd);
	EVENTUALLY(kc_load(map) == 2);
	EXPECT_EQ(used(KCDEV_LIMIT_QUEUE_BYTES), 4 * KC_MIB);
	OK(munmap(map, 4 * KC_MIB));
	EVENTUALLY(used(KCDEV_LIMIT_QUEUE_BYTES) == 0);
}

TEST(user, segment_keeps_its_size)
{
	struct context context = open_context();
	int fd = make_segment(&context, RING);
	char *map = map_file(fd, RING, READ_WRITE, MAP_SHARED);

	EXPECT_EQ(mmap_error(fd, RING + 1, READ_WRITE, MAP_SHARED, 0), EINVAL);
	EXPECT_EQ(mmap_error(fd, PAGE, READ_WRITE, MAP_SHARED, RING), EINVAL);
	EXPECT_EQ(mmap_error(fd, RING, READ_WRITE, MAP_PRIVATE, 0), EINVAL);
	EXPECT(mmap_error(fd, RING, PROT_READ | PROT_EXEC, MAP_SHARED, 0));
	EXPECT(mremap(map, RING, 2 * RING, MREMAP_MAYMOVE) == MAP_FAILED);
	EXPECT_EQ(ftruncate(fd, 0), -1);
	map[RING - 1] = 1;
	OK(madvise(map, RING, MADV_DONTNEED));
	EXPECT_EQ(map[RING - 1], 1);
}

TEST(user, segments_are_listed)
{
	struct context a = open_context(), b = open_context(), query = { .fd = open_device() };
	int link = OK(connect_to(&a, &b)), ring = make_segment(&a, RING);
	struct kcdev_segment_info infos[3];

	OK(CALL(&a, SEGMENT, segment, .len = 1, .kind = KCDEV_SEGMENT_HOME));
	OK(CALL(&a, SEND, send, .link = link, .fd = ring));
	memset(map_file(ring, RING, READ_WRITE, MAP_SHARED), 1, 3 * PAGE);

	EXPECT_EQ(CALL(&query, LIST_SEGMENTS, list_segments, a.id, 0, (uintptr_t)infos, 3, 0), 2);
	EXPECT(infos[0].kind == KCDEV_SEGMENT_RING && infos[0].peer == b.id);
	EXPECT(infos[0].bytes == RING && infos[0].resident_bytes == 3 * PAGE);
	EXPECT_EQ(CALL(&query, LIST_SEGMENTS, list_segments, a.id, infos[0].id + 1,
		       (uintptr_t)infos, 3, 0),
		  1);
	EXPECT(infos[0].kind == KCDEV_SEGMENT_HOME && !infos[0].peer && infos[0].bytes == PAGE);
}

/* Untouched segments cost nothing, so a few large ones stand for all the rings and homes. */
TEST(user, default_caps_fit_an_all_to_all)
{
	const size_t ranks = 256, needed = ranks * ((ranks - 1) * RING + 4 * KC_MIB);
	struct context context = open_context();
	struct kcdev_query query;

	for (size_t made = 0; made < needed; made += KCDEV_MAX_SEGMENT)
		make_segment(&context, KCDEV_MAX_SEGMENT);
	OK(call(context.fd, KCDEV_IOC_QUERY, &query));
	EXPECT(query.limit[KCDEV_LIMIT_CONTEXTS] >= ranks);
	EXPECT(query.limit[KCDEV_LIMIT_LINKS] >= ranks * ranks);
	EXPECT(query.limit[KCDEV_LIMIT_NOTES] >= 4 * ranks * ranks);
}

TEST(user, link_carries_only_segments_and_memfds)
{
	struct context a = open_context(), b = open_context();
	int link = OK(connect_to(&a, &b)), pipe_ends[2], memfd = make_memfd(PAGE);
	struct kcdev_recv received = { .link = await_event(&b, KCDEV_LINK_NEW) };
	const int others[] = {
		a.fd,
		b.fd,
		pipe(pipe_ends) ?: pipe_ends[0],
		eventfd(0, 0),
		socket(AF_UNIX, SOCK_STREAM, 0),
		open("/proc/self/exe", O_RDONLY),
		open("/dev/shm", O_RDONLY),
		open("/dev/shm", O_TMPFILE | O_RDWR, 0600),
		memfd_create("huge", MFD_HUGETLB),
	};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		EXPECT_EQ(CALL(&a, SEND, send, .link = link, .fd = OK(others[i])), -EBADFD);
	EXPECT_EQ(call(b.fd, KCDEV_IOC_RECV, &received), -EAGAIN);

	EXPECT_EQ(write(memfd, "heap", 5), 5);
	OK(CALL(&a, SEND, send, .link = link, .fd = memfd));
	close(memfd);
	OK(call(b.fd, KCDEV_IOC_RECV, &received));
	EXPECT(!strcmp(map_file(received.fd, PAGE, PROT_READ, MAP_SHARED), "heap"));
}

TEST(user, unread_notes_are_freed)
{
	struct context a = open_context(), b = open_context();
	int link = OK(connect_to(&a, &b)), ring = make_segment(&a, RING);

	OK(CALL(&a, SEND, send, .link = link, .fd = ring));
	close(ring);
	close_context(&a);
	EVENTUALLY(used(KCDEV_LIMIT_QUEUE_BYTES) == RING && used(KCDEV_LIMIT_NOTES) == 1);
	close_context(&b);
	for (int limit = 0; limit < KCDEV_LIMIT_COUNT; limit++)
		EVENTUALLY(used(limit) == 0);
}

TEST(user, status_is_read_only)
{
	struct context context = open_context();
	int memory = OK(open("/proc/self/mem", O_RDWR));

	EXPECT_EQ(mmap_error(context.fd, PAGE, READ_WRITE, MAP_SHARED, 0), EACCES);
	EXPECT_EQ(mmap_error(context.fd, PAGE, READ_WRITE, MAP_PRIVATE, 0), EINVAL);
	EXPECT_EQ(mmap_error(context.fd, KC_MIB, PROT_READ, MAP_SHARED, 0), EINVAL);
	EXPECT_EQ(mmap_error(context.fd, KC_MIB, PROT_READ, MAP_SHARED, KCDEV_MAP_QUEUE), EINVAL);
	EXPECT_EQ(mmap_error(context.fd, PAGE, PROT_READ, MAP_SHARED, 2 * KCDEV_MAP_QUEUE), EINVAL);
	EXPECT_EQ(mprotect((void *)context.status, PAGE, READ_WRITE), -1);
	EXPECT_EQ(pwrite(memory, "x", 1, (off_t)context.status), -1);
}

static bool is_mapped(const volatile void *addr)
{
	return !msync((void *)addr, PAGE, MS_ASYNC);
}

static void expect_powerless(const struct context *context, struct kcdev_grant grant)
{
	EXPECT_EQ(try_attach(context, grant), -EPERM);
	EXPECT_EQ(CALL(context, RELEASE, handle, 0), -EPERM);
	EXPECT_EQ(CALL(context, ENTER, enter, 0), -EPERM);
	EXPECT_EQ(mmap_error(context->fd, PAGE, PROT_READ, MAP_SHARED, KCDEV_MAP_STATUS), EPERM);
	EXPECT_EQ(mmap_error(context->fd, PAGE, PROT_READ, MAP_SHARED, KCDEV_MAP_HANDLE(0)), EPERM);
}

TEST(user, forked_child_gets_nothing)
{
	struct pair pair = open_pair(map_anonymous(PAGE, MAP_PRIVATE), PAGE, RW);
	pid_t child;

	EXPECT_EQ(madvise(pair.view.map, PAGE, MADV_DOFORK), -1);
	child = fork_child();
	if (!child) {
		EXPECT(!is_mapped(pair.view.map));
		EXPECT(!is_mapped(pair.peer.status) && !is_mapped(pair.peer.queue));
		expect_powerless(&pair.owner, pair.grant);
		expect_powerless(&pair.peer, pair.grant);
		_exit(0);
	}
	await_exit(child);
	EXPECT_EQ(CALL(&pair.peer, CHECK, handle, .handle = pair.view.handle), KCDEV_VALID);
}

static int pass_descriptor(int socket, int fd)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(fd))];
	} control = { { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	OK(fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0));
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

/* The receiver then holds the file open, and that must not hide the death. */
TEST(user, passed_descriptor_gives_nothing)
{
	struct context watcher = open_context(), passed;
	struct kcdev_grant grant;
	int sockets[2];
	pid_t child;

	OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets));
	OK(try_pin(&watcher, map_anonymous(PAGE, MAP_PRIVATE), PAGE, RW, &grant));
	child = fork_child();
	if (!child) {
		passed = open_context();
		OK(connect_to(&passed, &watcher));
		open_view(&passed, grant);
		pass_descriptor(sockets[0], passed.fd);
		pause();
	}
	passed.fd = pass_descriptor(sockets[1], -1);
	expect_powerless(&passed, grant);
	kill_child(child);
	await_event(&watcher, KCDEV_LINK_ENDED);
	expect_powerless(&passed, grant);
	EXPECT(!strcmp(read_text(KCDEV_SYSFS "/regions/%llu/mapped_by", grant.region), ""));
}

TEST(user, exec_is_a_death)
{
	struct context watcher = open_context();
	pid_t child = fork_child();

	if (!child) {
		struct context context = open_context(); /* not close-on-exec */

		OK(connect_to(&context, &watcher));
		OK(try_pin(&context, map_anonymous(PAGE, MAP_PRIVATE), PAGE, RW, NULL));
		execl("/bin/sleep", "sleep", "300", NULL);
		_exit(1);
	}
	OK(CALL(&watcher, DISCONNECT, link, .link = await_event(&watcher, KCDEV_LINK_ENDED)));
	EVENTUALLY(used(KCDEV_LIMIT_PINNED_BYTES) == 0);
	kill_child(child);
}
