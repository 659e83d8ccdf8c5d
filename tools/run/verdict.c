// SPDX-License-Identifier: MIT
/*
 * Picks the failure to report. The order of reaping will not do: a dying rank's descriptors
 * close before its parent hears of it, and a peer that notices can fail and be reaped first.
 */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "run.h"

/* How much sooner than the launcher a rank's peers may learn that it has vanished. */
#define HEAD_START_NS (100 * KC_MS)

static bool has_failed(const struct rank *rank)
{
	return rank->status || rank->deserted;
}

static bool is_consequence(const struct job *job, const struct rank *rank)
{
	return rank->blames != NO_RANK && has_failed(&job->ranks[rank->blames]);
}

/* A shell around the rank turns death by a signal into 128 plus its number. */
static int exit_code(const struct rank *rank)
{
	if (WIFSIGNALED(rank->status))
		return 128 + WTERMSIG(rank->status);
	return rank->status ? WEXITSTATUS(rank->status) : EXIT_FAILURE;
}

/*
 * A rank that exits in good order says finalize before any peer can notice. One that does not
 * was gone a little before it seemed; all the more if killed, as abort() is often a reaction.
 */
static int64_t failed_at_ns(const struct rank *rank)
{
	bool killed = exit_code(rank) > 128 && exit_code(rank) != 128 + SIGABRT;

	if (!rank->joined || rank->aborted)
		return rank->left_ns;
	return rank->left_ns - (killed ? 2 : 1) * HEAD_START_NS;
}

static bool comes_before(const struct job *job, const struct rank *a, const struct rank *b)
{
	if (is_consequence(job, a) != is_consequence(job, b))
		return is_consequence(job, b);
	return failed_at_ns(a) < failed_at_ns(b);
}

static void describe(const struct rank *rank, char *text, size_t room)
{
	if (rank->aborted)
		snprintf(text, room, "aborted the job with status %d", exit_code(rank));
	else if (WIFSIGNALED(rank->status))
		snprintf(text, room, "was killed by signal %d (%s)%s", WTERMSIG(rank->status),
			 strsignal(WTERMSIG(rank->status)),
			 WCOREDUMP(rank->status) ? " and dumped core" : "");
	else if (rank->status)
		snprintf(text, room, "exited with status %d", exit_code(rank));
	else
		snprintf(text, room, "left while the others were waiting for it to join");
}

int verdict(const struct job *job)
{
	const struct rank *first = NULL;
	int others = -1;
	char how[128];

	if (*job->exec_error) {
		warnx("cannot run %s: %s", job->options->argv[0], strerror(*job->exec_error));
		return *job->exec_error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	}
	for (const struct rank *rank = job->ranks; rank < job->ranks + job->options->size; rank++) {
		if (!has_failed(rank))
			continue;
		others++;
		if (!first || comes_before(job, rank, first))
			first = rank;
	}
	if (!first)
		return EXIT_SUCCESS;

	describe(first, how, sizeof(how));
	if (others)
		warnx("rank %td %s; then %d more failed", first - job->ranks, how, others);
	else
		warnx("rank %td %s", first - job->ranks, how);
	return exit_code(first);
}
