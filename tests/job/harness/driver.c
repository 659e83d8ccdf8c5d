// SPDX-License-Identifier: MIT
/* Runs one job under the launcher, and judges it. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "harness.h"

#define TICK_MS 20

static int scratch_file(size_t len)
{
	int fd = memfd_create("job-test", MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, (off_t)len) || fcntl(fd, F_SETFL, O_APPEND))
		err(2, "cannot make a memfd");
	return fd;
}

static void exec_launcher(const struct job *job, int page_fd, int output)
{
	const char *env[] = { job->test->env[0], job->test->env[1], job->variant_env };
	const char *emulator = getenv("TEST_EMULATOR");
	char *self = realpath("/proc/self/exe", NULL);
	char count[16], path[64];

	snprintf(count, sizeof(count), "%d", job->ranks);
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getppid(), page_fd);
	setenv(JOB_VARIABLE, path, 1);
	for (size_t i = 0; i < COUNT(env); i++)
		if (env[i])
			putenv((char *)env[i]);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	/* Unbound, a rank's threads run side by side and a busy core holds up nobody. */
	execl(LAUNCHER, LAUNCHER, "-n", count, "--bind", "none", "--keep-going", emulator ?: self,
	      emulator ? self : NULL, NULL);
	err(127, "cannot run %s", LAUNCHER);
}

/* Waits for the launcher, and ends it once the outcome is clear. Returns whether it hung. */
static bool watch(pid_t launcher, int64_t patience_ns, int *status)
{
	struct pollfd end = { .fd = (int)syscall(SYS_pidfd_open, launcher, 0), .events = POLLIN };
	bool hung = false;

	if (end.fd < 0)
		err(2, "pidfd_open");
	while (poll(&end, 1, TICK_MS) <= 0) {
		/* Counted in ticks, so that time spent suspended is not. */
		patience_ns -= TICK_MS * MSEC;
		hung = patience_ns < 0;
		if (hung || page->verdict != VERDICT_OK) {
			/* The last words of a rank are still on their way. */
			poll(&end, 1, 5 * TICK_MS);
			kill(launcher, SIGTERM);
			if (poll(&end, 1, 5000) <= 0)
				kill(launcher, SIGKILL);
			break;
		}
	}
	waitpid(launcher, status, 0);
	close(end.fd);
	return hung;
}

static const char *fault(const struct job *job, bool hung, int status, const char *output)
{
	if (page->verdict == VERDICT_FAIL)
		return "a check failed";
	if (hung)
		return "it hung";
	for (int i = 0; i < job->ranks; i++)
		if (page->members[i].state < STATE_PASSED)
			return "a rank ended early";
	if (job->test->flags & DEATHS)
		return strstr(output, "Sanitizer") ? "a sanitizer spoke" : NULL;
	if (status)
		return "the launcher reported a failure";
	return *output ? "it printed something" : NULL;
}

static enum verdict report(const struct job *job, bool hung, int status, int output_fd)
{
	static char output[64 * KIB];
	ssize_t len = pread(output_fd, output, sizeof(output) - 1, 0);
	const char *why;

	output[len > 0 ? len : 0] = '\0';
	if (page->verdict == VERDICT_SKIP) {
		printf("skip %s: %s\n", job->name, page->note);
		return VERDICT_SKIP;
	}
	why = fault(job, hung, status, output);
	if (!why) {
		printf("ok %s%s%s\n", job->name, *page->note ? " # " : "", page->note);
		return VERDICT_OK;
	}
	printf("FAIL %s\n    %s\n", job->name, why);
	for (char *rest = output, *line; (line = strtok_r(rest, "\n", &rest));)
		printf("    %s\n", line);
	for (int i = 0; i < job->ranks; i++)
		if (page->members[i].state < STATE_PASSED && page->verdict == VERDICT_OK)
			printf("    rank %d had reached %s\n", i, place_of(i));
	return VERDICT_FAIL;
}

enum verdict job_run(const struct job *job, int64_t timeout_ns)
{
	int page_fd = scratch_file(sizeof(*page)), output = scratch_file(0), status = 0;
	enum verdict verdict;
	pid_t launcher;
	bool hung;

	page = mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_SHARED, page_fd, 0);
	if (page == MAP_FAILED)
		err(2, "mmap");
	page->index = job->index;
	page->variant = job->variant;
	page->ranks = job->ranks;

	launcher = fork();
	if (launcher < 0)
		err(2, "fork");
	if (!launcher)
		exec_launcher(job, page_fd, output);
	hung = watch(launcher, timeout_ns, &status);
	verdict = report(job, hung, status, output);

	munmap(page, sizeof(*page));
	close(page_fd);
	close(output);
	return verdict;
}
