// SPDX-License-Identifier: MIT
/* Runs the unit tests: all of them, or those whose "suite.name" matches a shell pattern. */
#include <fnmatch.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

#define HANG_S 300

void unit_register(const char *suite, const char *name, void (*test)(void))
{
	if (!CU_registry_initialized() && CU_initialize_registry())
		abort();
	if (!CU_add_test(CU_get_suite(suite) ?: CU_add_suite(suite, NULL, NULL), name, test))
		abort();
}

size_t unit_random(size_t bound)
{
	static unsigned short state[3] = { 0x6b63, 0x6f6d, 0x6d21 };
	uint64_t high = (uint32_t)jrand48(state);

	return (high << 32 | (uint32_t)jrand48(state)) % bound;
}

size_t unit_rounds(size_t quick)
{
	const char *full = getenv("TEST_FULL");

	return full && !strcmp(full, "1") ? 20 * quick : quick;
}

static _Noreturn void report_and_exit(void)
{
	unsigned shown = 0;

	for (CU_pFailureRecord at = CU_get_failure_list(); at && shown++ < 10; at = at->pNext)
		printf("%s:%u: %s\n", at->strFileName, at->uiLineNumber, at->strCondition);
	if (!CU_get_number_of_asserts())
		puts("the test asserted nothing");
	exit(CU_get_number_of_failures() || !CU_get_number_of_asserts());
}

static pid_t fork_with_deadline(void)
{
	pid_t pid;

	fflush(stdout);
	pid = fork();
	if (!pid)
		alarm(HANG_S);
	return pid;
}

static bool succeeds(pid_t pid)
{
	int status;

	if (pid < 0 || waitpid(pid, &status, 0) != pid)
		return false;
	if (WIFSIGNALED(status))
		printf("killed: %s\n", strsignal(WTERMSIG(status)));
	return !status;
}

void unit_in_child(void (*body)(void))
{
	pid_t child = fork_with_deadline();

	if (!child) {
		body();
		report_and_exit();
	}
	CU_ASSERT(succeeds(child));
}

static bool passes(CU_pSuite suite, CU_pTest test)
{
	pid_t child = fork_with_deadline();

	if (!child) {
		CU_run_test(suite, test);
		report_and_exit();
	}
	return succeeds(child);
}

int main(int argc, char **argv)
{
	unsigned ran = 0, failed = 0;

	for (CU_pSuite suite = CU_get_registry()->pSuite; suite; suite = suite->pNext)
		for (CU_pTest test = suite->pTest; test; test = test->pNext) {
			char name[128];
			bool passed;

			snprintf(name, sizeof(name), "%s.%s", suite->pName, test->pName);
			if (argc > 1 && fnmatch(argv[1], name, 0))
				continue;
			passed = passes(suite, test);
			printf("%s %s\n", passed ? "ok  " : "FAIL", name);
			ran++;
			failed += !passed;
		}
	printf("%u tests, %u failed\n", ran, failed);
	CU_cleanup_registry();
	return failed || !ran;
}
