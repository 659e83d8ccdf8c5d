// SPDX-License-Identifier: MIT
/* Runs one trial. Its ranks are forked, and join through kcomm-run's PMI server. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../tools/run/run.h"
#include "inject.h"

#define TICK_MS 20

struct trial *trial;

static void set_number(const char *name, int value)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", value);
	setenv(name, text, 1);
}

static __attribute__((noreturn)) void become_rank(int number, int launcher)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	fcntl(launcher, F_SETFD, 0);
	set_number("PMI_FD", launcher);
	set_number("PMI_RANK", number);
	set_number("PMI_SIZE", trial->scenario->ranks);
	setenv("KCOMM_TRANSPORTS", trial->transport, 1);
	/* Waits sleep, so that a lost wake is a hang; and no time limit hides one. */
	setenv("KCOMM_SPIN", "0", 1);
	setenv("KCOMM_LINGER", "forever", 1);
	if (trial->scenario->env)
		putenv((char *)trial->scenario->env);
	rank_main(number);
}

/* Returns a descriptor that is readable once the rank has ended. */
static int start(struct job *job, struct pmi_server *server, int number)
{
	int launcher = pmi_add(server, number), end;
	pid_t pid = fork();

	if (!pid)
		become_rank(number, launcher);
	end = pid < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
	if (end < 0)
		err(2, "cannot start a rank");
	close(launcher);
	job->ranks[number].pid = pid;
	return end;
}

static bool reap(struct job *job, int number, struct pollfd *end)
{
	int status = -1;

	waitpid(job->ranks[number].pid, &status, 0);
	close(end->fd);
	end->fd = -1;
	return !status && trial->members[number].passed;
}

/* Time is counted in ticks, so that time spent suspended is not. */
static const char *serve(struct job *job, struct pmi_server *server, struct pollfd *fds, int ticks)
{
	int ranks = job->options->size;

	for (int running = ranks; running;) {
		pmi_prepare(server, fds + ranks);
		if (!poll(fds, 2 * (size_t)ranks, TICK_MS) && !--ticks)
			return "it hung";
		pmi_serve(server, fds + ranks);
		for (int i = 0; i < ranks; i++) {
			if (!fds[i].revents)
				continue;
			running--;
			pmi_rank_ended(server, i);
			if (!reap(job, i, &fds[i]))
				return "a rank failed";
		}
	}
	return NULL;
}

const char *trial_run(int timeout_s)
{
	struct options options = { .size = trial->scenario->ranks };
	struct rank ranks[RANKS_MAX] = { 0 };
	struct job job = { .options = &options, .ranks = ranks };
	struct pmi_server *server = pmi_create(&job);
	struct pollfd fds[2 * RANKS_MAX];
	const char *wrong;

	trial->struck = trial->gave_up = false;
	memset(trial->members, 0, sizeof(trial->members));
	for (int i = 0; i < options.size; i++)
		fds[i] = (struct pollfd){ start(&job, server, i), POLLIN, 0 };
	wrong = serve(&job, server, fds, timeout_s * (1000 / TICK_MS));
	/* Stopped first, so that none reports the others' ends. */
	for (int i = 0; i < options.size; i++)
		if (fds[i].fd >= 0)
			kill(ranks[i].pid, SIGSTOP);
	for (int i = 0; i < options.size; i++)
		if (fds[i].fd >= 0 && !kill(ranks[i].pid, SIGKILL))
			reap(&job, i, &fds[i]);
	pmi_destroy(server);
	return wrong;
}
