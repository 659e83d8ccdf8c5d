// SPDX-License-Identifier: MIT
/* The library's kernel host, against the contract in host.h. */
#include <poll.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "side.h"

#define RING (64 * KC_KIB)

static void accepted(void *upper, struct kc_link *link)
{
	struct side *side = upper;

	side->accepted = link;
	side->accepts++;
}

static void readable(void *upper, struct kc_link *link)
{
	struct side *side = upper;

	side->readable = link;
	side->readables++;
	if (side->on_readable)
		side->on_readable(side, link);
}

void open_side(struct side *side)
{
	static const struct kc_host_upcalls upcalls = { accepted, readable };
	struct kc_host_config config = { &upcalls, side, &side->stats };

	*side = (struct side){ 0 };
	OK(getrandom(side->name.secret, KC_SECRET_LEN, GRND_INSECURE));
	OK(kc_kernel_open(&config, &side->name, &side->host));
	EXPECT(side->name.context);
	side->ops = side->host->ops;
}

static struct kc_link *dial(struct side *from, const struct side *to)
{
	struct kc_link *link;

	OK(from->ops->connect(from->host, &to->name, &link));
	return link;
}

/* Opens both. The other end is b->accepted. */
static struct kc_link *open_linked(struct side *a, struct side *b)
{
	struct kc_link *link;

	open_side(a);
	open_side(b);
	link = dial(a, b);
	EXPECT_EQ(b->ops->service(b->host), 1);
	EXPECT_EQ(b->accepts, 1);
	return link;
}

static int send_byte(struct kc_link *link, uint8_t byte, int segment)
{
	uint8_t note[KC_NOTE_LEN];

	memset(note, byte, sizeof(note));
	return link->host->ops->send(link, note, segment);
}

/* Returns the note's segment. */
static int expect_note(struct kc_link *link, uint8_t byte)
{
	uint8_t note[KC_NOTE_LEN];
	int segment;

	EXPECT_EQ(link->host->ops->recv(link, note, &segment), 1);
	EXPECT(all_bytes(note, sizeof(note), byte));
	return segment;
}

static int recv_nothing(struct kc_link *link)
{
	uint8_t note[KC_NOTE_LEN];
	int segment;

	return link->host->ops->recv(link, note, &segment);
}

static bool has_work(const struct side *side)
{
	bool attention = kc_load(side->host->attention);

	EXPECT_EQ(is_readable(side->host->fd), attention);
	return attention;
}

static char *map_ring(int fd)
{
	return map_file(fd, RING, PROT_READ | PROT_WRITE, MAP_SHARED);
}

TEST(user, host_notes_flow_both_ways_in_order)
{
	struct side a, b;
	struct kc_link *link = open_linked(&a, &b);

	EXPECT_EQ(link->pid, getpid());
	EXPECT_EQ(b.accepted->pid, getpid());
	for (int i = 0; i < 10; i++)
		OK(send_byte(link, i, -1));
	OK(send_byte(b.accepted, 99, -1));
	EXPECT(has_work(&b));
	EXPECT_EQ(b.ops->service(b.host), 1);
	EXPECT(b.readable == b.accepted && !has_work(&b));
	for (int i = 0; i < 10; i++)
		EXPECT_EQ(expect_note(b.accepted, i), -1);
	EXPECT_EQ(recv_nothing(b.accepted), 0);
	expect_note(link, 99);

	a.ops->disconnect(link);
	EXPECT_EQ(send_byte(b.accepted, 0, -1), -ECONNRESET);
	EXPECT_EQ(b.ops->service(b.host), 1);
	EXPECT_EQ(recv_nothing(b.accepted), -ECONNRESET);
	EXPECT_EQ(recv_nothing(b.accepted), -ECONNRESET);
}

TEST(user, host_refuses_wrong_names)
{
	struct kc_host_name wrong;
	struct kc_link *link;
	struct side a, b;

	open_side(&a);
	open_side(&b);
	for (int i = 0; i < KC_SECRET_LEN; i++) {
		wrong = b.name;
		wrong.secret[i] ^= 1;
		EXPECT_EQ(a.ops->connect(a.host, &wrong, &link), -ECONNREFUSED);
	}
	EXPECT(!has_work(&b));
	b.ops->close(b.host);
	EXPECT_EQ(a.ops->connect(a.host, &b.name, &link), -ECONNREFUSED);
}

TEST(user, host_idle_costs_no_ioctl)
{
	struct side a, b;
	struct kc_link *link = open_linked(&a, &b);
	uint64_t before = b.stats.module_calls;

	EXPECT_EQ(b.ops->service(b.host), 0);
	EXPECT_EQ(recv_nothing(b.accepted), 0);
	EXPECT_EQ(b.stats.module_calls, before);

	a.ops->wake(link);
	a.ops->wake(link);
	EXPECT(has_work(&b));
	EXPECT_EQ(b.ops->service(b.host), 1);
	EXPECT_EQ(recv_nothing(b.accepted), 0);
	EXPECT(!has_work(&b));
	EXPECT_EQ(b.stats.module_calls, before + 1);
	/* The module leaves out the set-up call. */
	EXPECT_EQ(counter(&(struct context){ .id = b.name.context }, "ioctls"), before);
}

TEST(user, host_full_mailbox_pushes_back)
{
	struct side a, b;
	struct kc_link *link = open_linked(&a, &b);

	for (int i = 0; i < KCDEV_MAX_NOTES; i++)
		OK(send_byte(link, i, -1));
	EXPECT_EQ(send_byte(link, 0, -1), -EAGAIN);
	EXPECT(!has_work(&a));
	expect_note(b.accepted, 0);
	EXPECT(has_work(&a));
	OK(send_byte(link, 0, -1));
}

TEST(user, host_sender_dies_before_it_is_accepted)
{
	struct side a, b;
	pid_t child;

	open_side(&b);
	child = fork_child();
	if (!child) {
		int ring;

		open_side(&a);
		ring = OK(a.ops->segment_create(a.host, KC_SEGMENT_RING, RING));
		memset(map_ring(ring), 7, RING);
		OK(send_byte(dial(&a, &b), 1, ring));
		raise(SIGSTOP);
	}
	await_stop(child);
	kill_child(child);
	EVENTUALLY(total("contexts") == 1);

	EXPECT_EQ(b.ops->service(b.host), 2);
	EXPECT_EQ(b.accepted->pid, child);
	EXPECT(all_bytes(map_ring(OK(expect_note(b.accepted, 1))), RING, 7));
	EVENTUALLY(recv_nothing(b.accepted) == -ECONNRESET);
}

TEST(user, host_wake_ends_a_sleep)
{
	struct side a, b;
	pid_t child;

	open_side(&b);
	child = fork_child();
	if (!child) {
		struct kc_link *link;

		open_side(&a);
		link = dial(&a, &b);
		raise(SIGSTOP);
		usleep(50000);
		a.ops->wake(link);
		pause();
	}
	await_stop(child);
	EXPECT_EQ(b.ops->service(b.host), 1);
	OK(kill(child, SIGCONT));
	EXPECT_EQ(poll(&(struct pollfd){ .fd = b.host->fd, .events = POLLIN }, 1, 30000), 1);
	EXPECT_EQ(b.ops->service(b.host), 1);
	EXPECT_EQ(recv_nothing(b.accepted), 0);
	kill_child(child);
}

TEST(user, host_note_waits_for_a_descriptor)
{
	struct side a, b;
	struct kc_link *link = open_linked(&a, &b);
	struct rlimit limit;

	OK(send_byte(link, 1, -1));
	OK(send_byte(link, 2, make_memfd(RING)));
	OK(getrlimit(RLIMIT_NOFILE, &limit));
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1, limit.rlim_max }));
	EXPECT_EQ(b.ops->service(b.host), 1);
	expect_note(b.accepted, 1);
	EXPECT_EQ(recv_nothing(b.accepted), -EMFILE);
	EXPECT(strstr(kcomm_last_error(), "ulimit -n"));
	EXPECT(has_work(&b));

	OK(setrlimit(RLIMIT_NOFILE, &limit));
	EXPECT_EQ(fcntl(expect_note(b.accepted, 2), F_GETFD), FD_CLOEXEC);
}

static void close_both(struct side *side, struct kc_link *link)
{
	side->ops->disconnect(link->owner);
	side->ops->disconnect(link);
}

TEST(user, host_upcall_may_close_other_links)
{
	struct side a, b;
	struct kc_link *first = open_linked(&a, &b), *first_far = b.accepted;
	struct kc_link *second = dial(&a, &b);

	EXPECT_EQ(b.ops->service(b.host), 1);
	first_far->owner = b.accepted;
	a.ops->wake(first);
	a.ops->wake(second);
	b.on_readable = close_both;
	EXPECT_EQ(b.ops->service(b.host), 1);
	EXPECT_EQ(a.ops->service(a.host), 2);
}

TEST(user, host_many_links)
{
	size_t count = kc_min(unit_rounds(2000), 32768);
	struct side a, b;
	struct kc_link *link = open_linked(&a, &b);
	uint64_t before;

	for (size_t i = 1; i < count; i++)
		link = dial(&a, &b);
	EXPECT_EQ(b.ops->service(b.host), count - 1);

	before = b.stats.module_calls;
	a.ops->wake(link);
	EXPECT_EQ(b.ops->service(b.host), 1);
	EXPECT(b.readable == b.accepted);
	EXPECT_EQ(b.stats.module_calls, before + 1);
}

static void ignore(int signal)
{
}

/* The many mappings make set-up slow enough to be hit. */
TEST(user, host_opens_amid_signals)
{
	const size_t pages = 1000;
	char *memory = map_anonymous(pages * PAGE, MAP_PRIVATE);

	for (size_t page = 0; page < pages; page += 2)
		OK(mprotect(memory + page * PAGE, PAGE, PROT_READ));
	for (int delay_us = 200; delay_us < 4000; delay_us += delay_us / 4) {
		pid_t child = fork_child();
		struct side side;

		if (!child) {
			OK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL));
			OK(setitimer(ITIMER_REAL,
				     &(struct itimerval){ .it_value.tv_usec = delay_us }, NULL));
			open_side(&side);
			_exit(0);
		}
		await_exit(child);
	}
}
