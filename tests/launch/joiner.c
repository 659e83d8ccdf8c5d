// SPDX-License-Identifier: MIT
/*
 * Takes the steps that its arguments name, in order. A step that begins with a digit is only
 * for that rank, as in "1exit".
 */
#include <ctype.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "ring.h"

#define MAX_ENDPOINTS 8

static struct kcomm_ep *endpoints[MAX_ENDPOINTS];
static int count;

static void join(void)
{
	if (count == MAX_ENDPOINTS)
		errx(EXIT_FAILURE, "too many joins");
	check(kcomm_init(NULL, &endpoints[count]));
	pass_round(endpoints[count++]);
}

/* For a job that cannot form. It takes its time over the errors. */
static void fail_to_join_twice(void)
{
	for (int i = 0; i < 2; i++) {
		if (!kcomm_init(NULL, &endpoints[0]))
			errx(EXIT_FAILURE, "joined");
		usleep(300000);
		warnx("%s", kcomm_last_error());
	}
	exit(EXIT_FAILURE);
}

static void leave(void)
{
	while (count)
		check(kcomm_finalize(endpoints[--count]));
	exit(EXIT_SUCCESS);
}

static void run_child(void)
{
	if (system("joiner join")) /* NOLINT(cert-env33-c): a rank's child is the test */
		errx(EXIT_FAILURE, "the child failed");
}

static void take(const char *step)
{
	if (!strcmp(step, "join"))
		join();
	else if (!strcmp(step, "fail"))
		fail_to_join_twice();
	else if (!strcmp(step, "child"))
		run_child();
	else if (!strcmp(step, "nap"))
		sleep(1);
	else if (!strcmp(step, "exit"))
		leave();
	else if (!strcmp(step, "die"))
		raise(SIGKILL);
	else
		errx(EXIT_FAILURE, "unknown step %s", step);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (!isdigit(*argv[i]))
			take(argv[i]);
		else if (*argv[i] - '0' == kcomm_rank(endpoints[0]))
			take(argv[i] + 1);
	}
	leave();
}
