// SPDX-License-Identifier: MIT
/* The libraries leave signals, the allocator and the environment as they found them. */
#include <dlfcn.h>
#include <signal.h>

#include "carrier.h"

#define CODE_LEN 16
#define UCM_EVENT_VM_UNMAPPED (1 << 17)

/* Both libraries hook these by overwriting their first instructions. */
static const char *const hooked[] = { "mmap", "munmap", "mremap", "madvise", "brk", "shmdt" };

struct process {
	void (*handlers[NSIG])(int);
	void *stack;
	char code[COUNT(hooked)][CODE_LEN];
	size_t variables;
};

static void describe(struct process *process)
{
	struct sigaction action;
	stack_t stack;

	memset(process, 0, sizeof(*process));
	for (int number = 1; number < NSIG; number++)
		if (!sigaction(number, NULL, &action))
			process->handlers[number] = action.sa_handler;
	OK(sigaltstack(NULL, &stack));
	process->stack = stack.ss_sp;
	for (size_t i = 0; i < COUNT(hooked); i++)
		memcpy(process->code[i], dlsym(RTLD_DEFAULT, hooked[i]), CODE_LEN);
	while (environ[process->variables])
		process->variables++;
}

static void ignore_event(void)
{
}

/* Over TCP nothing in UCX wants its hooks, so this asks as an adapter's cache would. */
static void ask_ucx_for_hooks(void)
{
	void *library = dlopen("libucm.so.0", RTLD_NOW | RTLD_NOLOAD);
	int (*set_handler)(int events, int priority, void (*handler)(void), void *arg);

	if (!prefers("ucx"))
		return;
	CHECK(library);
	set_handler = dlsym(library, "ucm_set_event_handler");
	set_handler(UCM_EVENT_VM_UNMAPPED, 0, ignore_event, NULL);
}

static void use_the_library(struct process *before, struct process *after)
{
	describe(before);
	join();
	exchange(!rank, LARGE);
	ask_ucx_for_hooks();
	describe(after);
}

CASE(no_handlers_and_no_hooks, .flags = NO_JOIN | NO_SANITIZER)
{
	struct process before, after;

	use_the_library(&before, &after);
	check_same(after.handlers, before.handlers, sizeof(after.handlers));
	check_same(after.code, before.code, sizeof(after.code));
	CHECK(after.stack == before.stack);
	CHECK(!getenv("UCX_MEM_EVENTS") && !getenv("FI_MR_CACHE_MONITOR"));
	GE(after.variables, before.variables);
}

/* Which also shows that the case above would see them. */
CASE(ucx_obeys_its_own_variables, .flags = NO_JOIN | NO_SANITIZER,
     .env = { "UCX_MEM_EVENTS=yes", "UCX_HANDLE_ERRORS=bt" })
{
	struct process before, after;

	use_the_library(&before, &after);
	CHECK(after.handlers[SIGSEGV] != before.handlers[SIGSEGV]);
	CHECK(memcmp(after.code, before.code, sizeof(after.code)) != 0);
	CHECK(getenv("UCX_MEM_EVENTS"));
}

CASE(no_descriptor_is_left, .flags = NO_JOIN)
{
	size_t before = open_descriptors();

	join();
	exchange(!rank, LARGE);
	meet_serving();
	OK(leave());
	EQ(open_descriptors(), before);
}
