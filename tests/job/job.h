/* SPDX-License-Identifier: MIT */
/*
 * What a case is written with. A case is a function that every rank of a real job runs:
 *
 *	CASE(echo, .ranks = { 2, 5 }, .variants = PLAIN | ALLOC, .flags = VM)
 *	{
 *		send_pattern(next, 7, 100);
 *		expect_pattern(prev, 7, 100);
 *	}
 *
 * That is four jobs, all named FILE/echo. Each rank joins before the function, and after it
 * serves the others until they are done too, finalizes, and must hold nothing of the
 * library's any more. A job that prints anything fails, unless it has DEATHS.
 */
#ifndef JOB_H
#define JOB_H

#include <kcomm.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define USEC INT64_C(1000)
#define MSEC (1000 * USEC)
#define SEC (1000 * MSEC)
#define FOREVER KCOMM_FOREVER
#define LARGE (MIB + 3) /* past every threshold, and a multiple of no piece */
#define READ_WRITE (KCOMM_REMOTE_READ | KCOMM_REMOTE_WRITE)
#define MAX_RANKS 64

/* ---- Cases ---- */

enum {
	VM = 1 << 0, /* in the subset for emulated guests, with its first number of ranks */
	THREADS = 1 << 1, /* in the subset for ThreadSanitizer */
	SHM_ONLY = 1 << 2, /* about shared memory: left out over other transports */
	DEATHS = 1 << 3, /* ranks are killed, and the job goes on */
	NO_JOIN = 1 << 4, /* calls join() itself, or not at all */
	NO_SANITIZER = 1 << 5, /* left out of sanitized builds, whose runtime would spoil it */
	NETWORK = 1 << 6, /* builds a network, and runs only in that subset: see tests/net */
	NO_FABRIC = 1 << 7, /* left out over a fabric(), whose libraries it would starve */
	NO_ADAPTER = 1 << 8, /* left out over_an_adapter(), whose pools it would starve */
};

enum {
	PLAIN = 1 << 0,
	ALLOC = 1 << 1, /* buffer() comes from kcomm_alloc() */
	NO_CMA = 1 << 2,
	STREAMING = 1 << 3,
	SAFE = 1 << 4, /* the endpoint is thread-safe */
	BACKGROUND = 1 << 5, /* it has a progress thread */
	PATHS = PLAIN | ALLOC | NO_CMA,
};

struct job_case {
	const char *name;
	const char *file;
	void (*run)(void);
	unsigned flags;
	unsigned variants; /* a job for each; the default is PLAIN */
	int ranks[10]; /* a job for each; the default is 2 */
	const char *env[2];
	struct kcomm_attr attr;
	struct job_case *next;
};

void case_add(struct job_case *test);

#define CASE(id, ...)                                                                  \
	static void case_##id(void);                                                   \
	__attribute__((constructor)) static void add_##id(void)                        \
	{                                                                              \
		static struct job_case test = {                                        \
			.name = #id, .file = __FILE__, .run = case_##id, ##__VA_ARGS__ \
		};                                                                     \
		case_add(&test);                                                       \
	}                                                                              \
	static void case_##id(void)

extern struct kcomm_ep *ep;
extern int rank, ranks, next, prev; /* next and prev make a ring */
extern unsigned variant;

/* kcomm_init() with the case's attr. */
void join(void);
/* The same, but over a fabric() the ranks are not connected ahead of the case. */
void join_unlinked(void);
/* Over a fabric(), waits until this rank has so many links, and the others have theirs. */
void await_links(int count);
/* As nodes of 2, 1, 3, 1, 3... ranks: every fourth has only the suite's network, or else tcp. */
void join_both_ways(void);
/* The same, but it skips the case if the suite has a network. */
void join_mixed(void);
/* kcomm_open(), for an endpoint that the other ranks can call even from other nodes. */
struct kcomm_ep *open_to_ranks(const struct kcomm_attr *attr);
/* Whether all ranks reach each other so. */
bool over_shared_memory(void);
/* Whether KCOMM_TRANSPORTS puts this one first. */
bool prefers(const char *transport);
/* That one, if it is verbs, ofi or ucx; or NULL. */
const char *fabric(void);
/* Whether it is ofi or ucx, whose libraries have descriptors and threads of their own. */
bool over_a_library(void);
/* Whether it is verbs, or ofi on that. */
bool over_an_adapter(void);
/* kcomm_finalize(), ahead of the end of the case. */
int leave(void);
/* The second if TEST_FULL=1. */
int64_t scaled(int64_t quick, int64_t full);
/* A figure to show beside the verdict. */
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);
__attribute__((noreturn)) void skip(const char *why);

/* ---- Checks: the first to fail ends the job ---- */

#define QUOTE(x) #x
#define PLACE(line) __FILE__ ":" QUOTE(line)
#define HERE mark(PLACE(__LINE__))

#define COMPARE(a, op, b, text)                                 \
	do {                                                    \
		HERE;                                           \
		int64_t a_ = (int64_t)(a), b_ = (int64_t)(b);   \
		check(a_ op b_, PLACE(__LINE__), text, a_, b_); \
	} while (0)
#define CHECK(condition) COMPARE(!!(condition), ==, 1, #condition)
#define EQ(a, b) COMPARE(a, ==, b, #a " == " #b)
#define LT(a, b) COMPARE(a, <, b, #a " < " #b)
#define GE(a, b) COMPARE(a, >=, b, #a " >= " #b)
#define OK(call) COMPARE(call, ==, 0, #call)
/* The call fails so, and kcomm_last_error() has this word. */
#define FAILS(call, error, word)                               \
	do {                                                   \
		COMPARE(call, ==, error, #call " == " #error); \
		check_last_error(PLACE(__LINE__), word);       \
	} while (0)

/* Remembers a place, for the report of a failure or a hang. */
void mark(const char *place);
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
__attribute__((noreturn)) void fail_check(const char *place, const char *text, int64_t a,
					  int64_t b);
void check_last_error(const char *place, const char *word);

static inline void check(bool holds, const char *place, const char *text, int64_t a, int64_t b)
{
	if (!holds)
		fail_check(place, text, a, b);
}

/* ---- Sequencing, without the library ---- */

/* Words that all ranks share, for a case's own use. */
extern _Atomic uint64_t *board;

/* Each nudge ends one await() or serve() for its sender. */
void nudge(int to);
bool nudged(int from);
void await(int from);
/* The same, but driving progress meanwhile. */
void serve(int from);
/* A barrier of all ranks that are still running; and the same, driving progress. */
void meet(void);
void meet_serving(void);
/* Drives progress for long enough that what can happen without a peer's help has. */
void settle(void);
/* One turn of a polling loop. */
void spin(void);

#define PROGRESS_UNTIL(condition)    \
	do {                         \
		HERE;                \
		while (!(condition)) \
			spin();      \
	} while (0)

/* ---- Processes ---- */

/* Each returns once it has taken effect. */
void kill_rank(int victim);
void pause_rank(int victim);
void resume_rank(int victim);
/* Ends this rank at once, with no finalize. */
__attribute__((noreturn)) void vanish(void);
void await_exit(int other);
/* Waits for its nudge, and then until it has blocked in the kernel. */
void await_asleep(int other);
/* Runs a function in a forked child, which must pass its checks. */
void in_child(void (*function)(void));
/* Moves this thread into the network namespace at path. */
void enter_node(const char *path);
/* If root, becomes nobody. */
void drop_root(void);
void set_limit(int resource, uint64_t value);
/* From now on this thread's process_vm_readv and process_vm_writev fail with EPERM. */
void deny_cma(void);
/* Skips the case unless this rank may use them on the other. */
void need_cma(int other);
/* Counts this thread's system calls from now on, by number; a negative one means all. */
void syscalls_watch(void);
uint64_t syscalls_made(int number);
/* An emulated guest has no clock that can be read without one. */
uint64_t syscalls_but_the_clock(void);

size_t open_descriptors(void);
/* How many lines of the file have this text. */
size_t lines_with(const char *path, const char *text);
/* A number from /proc/self/status, such as "Threads:". */
size_t self_status(const char *field);
struct sockaddr_un;
/* The name that this process's only endpoint listens under. Returns the address's length. */
unsigned own_listener(struct sockaddr_un *address);
int64_t clock_ns(clockid_t clock);
int64_t now(void);
void nap(int64_t ns);
/* Like nap(), but keeps the core. */
void dawdle(int64_t ns);

/* ---- The kernel ---- */

/* The flags of a case about the module: for guests that run the whole suite, and for all. */
#define WITH_MODULE_FULL (NO_JOIN | SHM_ONLY)
#define WITH_MODULE (WITH_MODULE_FULL | VM)
#define PAGES_LEN (2 * MIB)
#define REPLACEMENTS 4

bool module_is_usable(void);
/* Each skips the case if it is not. */
void need_module(void);
void join_with_module(void);
/* PAGES_LEN anonymous bytes; flags are mmap()'s. */
void *map_pages(void *at, int flags);
/* Gives their address new pages, in one of REPLACEMENTS ways. */
void replace_pages(void *at, int how);
/* A new user namespace, and these CLONE_NEW* others. */
void enter_namespaces(int namespaces);
/* For this rank, the folder becomes an empty one with room for a page. */
void cover(const char *folder);
/* The rank goes on as process 1 of a new PID namespace. */
void become_init(void);

/* ---- Data ---- */

#define POISON 0xee

/* Either side of each threshold. */
extern const size_t sizes[30];
#define MAX_SIZE (3 * MIB + 5)

/* Poisoned memory of the variant's kind. A buffer() lasts until the rank leaves. */
void *buffer(size_t len);
void *memory_get(size_t len);
void memory_put(void *memory);
void poison(void *buf, size_t len);
void check_poison(const void *buf, size_t len);
/* Bytes that depend on the seed and on their position. Returns buf. */
void *fill(void *buf, size_t len, uint64_t seed);
void check_pattern(const void *buf, size_t len, uint64_t seed);
void check_same(const void *got, const void *want, size_t len);
uint64_t random_next(uint64_t *state);
uint64_t random_below(uint64_t *state, uint64_t limit);

enum shape { SHAPE_PLAIN, SHAPE_IOV, SHAPE_TILE, SHAPES };

/* len bytes, scattered at random over a larger poisoned area. */
struct layout {
	enum shape shape;
	size_t len;
	uint8_t *area;
	size_t area_len;
	size_t origin; /* of the plain buffer, or of the tile's first element */
	struct kcomm_tile tile;
	struct iovec iov[12];
};

void layout_make(struct layout *layout, enum shape shape, size_t len, uint64_t *random);
/* A tile as a stencil has them: rows and planes of a larger array, with strides that go forwards. */
void layout_make_block(struct layout *layout, size_t len, uint64_t *random);
void layout_free(struct layout *layout);
/* Makes it op's local buffer. Returns op. */
struct kcomm_op *layout_use(const struct layout *layout, struct kcomm_op *op);
void layout_fill(const struct layout *layout, uint64_t seed);
/* Its first len bytes are the pattern, and all else in the area is still poison. */
void layout_check(const struct layout *layout, size_t len, uint64_t seed);

/* ---- Common steps ---- */

#define OP(kind, ...) (&(struct kcomm_op){ .opcode = KCOMM_OP_##kind, __VA_ARGS__ })
#define POST(req, kind, ...) OK(kcomm_post(ep, OP(kind, __VA_ARGS__), req))
#define WAIT(req) OK(kcomm_wait(ep, req, FOREVER))
#define WAITALL(reqs, count) OK(kcomm_waitall(ep, reqs, count, FOREVER))
#define ATTR(...) (&(struct kcomm_attr){ .size = sizeof(struct kcomm_attr), __VA_ARGS__ })

/* Posts and waits. Returns the error of either. */
int perform(const struct kcomm_op *op);
/* The same for an operation that must succeed. */
struct kcomm_status complete(const struct kcomm_op *op);
/* Blocking messages, whose tag is their pattern's seed. */
void send_pattern(int to, uint64_t tag, size_t len);
void expect_pattern(int from, uint64_t tag, size_t len);
/* Posts such a message from a new buffer(). */
void isend_pattern(int to, uint64_t tag, size_t len, struct kcomm_req *req);
void send_word(int to, uint64_t tag, uint64_t word);
uint64_t recv_word(int from, uint64_t tag);
/* A message each way; both sides call it. */
void exchange(int other, size_t len);
/* A message between each pair, all at once. Returns the first error. */
int all_to_all(size_t len);
/* Whether a message with this tag is waiting on channel 0. */
bool waiting(int from, uint64_t tag);
/* Sends eager messages, tagged from 0, until the next would wait in line. Returns how many. */
uint64_t fill_queue(int to, size_t len);
/* Gives every rank the root's bytes, without the library. */
void share(int root, void *bytes, size_t len);

struct region {
	uint8_t *memory; /* a buffer(); NULL except at the owner */
	struct kcomm_mr *mr;
	struct kcomm_key key;
};

/* Every rank calls it, and gets the key to a poisoned region of the owner's. */
struct region share_region(int owner, size_t len, unsigned flags);
uint64_t counted(const char *stat);
struct kcomm_cq *new_cq(void);
struct kcomm_event next_event(struct kcomm_cq *cq);
struct kcomm_counter *new_counter(void);

/* An on_peer handler that records what it is told. */
void record_peer(struct kcomm_ep *at, int peer, enum kcomm_peer_event event, void *context);

extern struct peer_log {
	size_t counts[KCOMM_PEER_DIED + 1];
	int peer; /* of the latest event */
} peer_log;

#endif
