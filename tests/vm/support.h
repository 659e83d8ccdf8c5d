/* SPDX-License-Identifier: MIT */
/*
 * What the module's tests share. They use the unit tests' runner, in suites that run.sh starts
 * apart: "user", "root", the slow "full", and "faults", which needs a kernel with fault injection.
 */
#ifndef KC_TESTS_VM_SUPPORT_H
#define KC_TESTS_VM_SUPPORT_H

#include <fcntl.h>
#include <kcomm_uapi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../unit/unit.h"

#define PAGE ((size_t)4096)
#define RW (KCDEV_READ | KCDEV_WRITE)
/* Users that nobody else in the guest is. */
#define ALICE 63001
#define BOB 63002

/* ---- Checks, which end the process if they fail, in any thread or child ---- */

_Noreturn void fail_at(const char *file, int line, const char *what, long long got,
		       long long wanted);

static inline void expect_at(const char *file, int line, const char *what, long long got,
			     long long wanted)
{
	if (got != wanted)
		fail_at(file, line, what, got, wanted);
	CU_PASS();
}

#define EXPECT_EQ(got, wanted) \
	expect_at(__FILE__, __LINE__, #got, (long long)(got), (long long)(wanted))
#define EXPECT(condition) expect_at(__FILE__, __LINE__, #condition, !!(condition), 1)

static inline long long ok_at(const char *file, int line, const char *what, long long got)
{
	expect_at(file, line, what, got < 0 ? got : 0, 0);
	return got;
}

/* The value of a call that must not be negative. */
#define OK(call) ok_at(__FILE__, __LINE__, #call, call)

/* Sleeps a little, and returns false once a hang is the only explanation. */
bool keep_waiting(int *tries);

#define EVENTUALLY(condition)               \
	for (int tries_ = 0; !(condition);) \
	expect_at(__FILE__, __LINE__, "eventually " #condition, keep_waiting(&tries_), true)

/* ---- Processes ---- */

/* The child dies with its parent. */
pid_t fork_child(void);
/* A child calls raise(SIGSTOP) to hand over to its parent. */
void await_stop(pid_t child);
void resume_until_stop(pid_t child);
/* Resumes it if need be, and expects status 0. */
void await_exit(pid_t child);
void kill_child(pid_t child);
void become_user(uid_t uid);
pthread_t start_thread(void *(*body)(void *arg), void *arg);

/* ---- Memory and files ---- */

/* Zeroed; flags is MAP_PRIVATE or MAP_SHARED, and perhaps more. */
void *map_anonymous(size_t len, int flags);
void *map_file(int fd, size_t len, int prot, int flags);
int make_memfd(size_t len);
bool all_bytes(const void *memory, size_t len, uint8_t value);
bool is_readable(int fd);
/* Returns a static string without its final newline, or NULL with errno set. */
kc_printf(1) const char *read_text(const char *format, ...);
void write_text(const char *path, const char *text);
long long total(const char *name);

/* ---- The module, by its raw interface ---- */

struct context {
	int fd;
	uint64_t id;
	uint8_t secret[KCDEV_SECRET_LEN];
	const volatile struct kcdev_status *status;
	struct kcdev_queue *queue;
};

/* Returns a negative errno on failure. */
int call(int fd, unsigned long request, void *args);

#define CALL(context, request, type, ...) \
	call((context)->fd, KCDEV_IOC_##request, &(struct kcdev_##type){ __VA_ARGS__ })

int open_device(void);
struct context open_context(void);
void close_context(struct context *context);
long long counter(const struct context *context, const char *name);
uint64_t used(enum kcdev_limit limit);
int connect_to(const struct context *from, const struct context *to);
/* Waits for a link to have one of these events, and returns it. */
int await_event(const struct context *context, uint32_t events);

int try_pin(const struct context *context, const void *addr, size_t len, unsigned rights,
	    struct kcdev_grant *grant);
int try_attach(const struct context *context, struct kcdev_grant grant);
/* MAP_FAILED if it fails. */
char *map_handle(const struct context *context, int handle, size_t len, int prot);

struct view {
	int handle;
	char *map;
	size_t len;
};

/* Attaches a grant, and maps all that can be, with all its rights. */
struct view open_view(const struct context *context, struct kcdev_grant grant);
void close_view(const struct context *context, const struct view *view);

/* These return the command's error. value may be NULL. */
int run_command(const struct context *context, struct kcdev_command command, uint64_t *value);
int get(const struct context *context, struct kcdev_grant grant, size_t offset, void *buf,
	size_t len);
int put(const struct context *context, struct kcdev_grant grant, size_t offset, const void *buf,
	size_t len);

/* A region, and a second context of the same process that has it mapped. */
struct pair {
	struct context owner, peer;
	struct kcdev_grant grant;
	int pin;
	struct view view;
};

struct pair open_pair(void *memory, size_t len, unsigned rights);
void close_pair(struct pair *pair);

#endif
