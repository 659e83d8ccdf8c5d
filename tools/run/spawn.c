// SPDX-License-Identifier: MIT
/* Starts the ranks. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "run.h"

/* Above the descriptors that shell scripts name. */
#define LOWEST_PMI_FD 10

struct launch {
	struct job *job;
	const struct inheritance *inheritance;
	struct cpus *cpus;
	pid_t supervisor;
	int null_fd;
	int pmi_fd; /* the number that every rank gets, kept free here */
};

static bool set_number(const char *name, int value)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", value);
	return !setenv(name, text, 1);
}

static void become_rank(const struct launch *launch, int rank, int socket, const int output[2])
{
	const struct options *options = launch->job->options;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != launch->supervisor)
		_exit(EXIT_LAUNCHER);
	/* A rank that cannot be bound is only slower. */
	if (launch->cpus)
		sched_setaffinity(0, sizeof(launch->cpus[rank]), launch->cpus[rank].sets);

	if ((!rank || dup2(launch->null_fd, STDIN_FILENO) >= 0) &&
	    dup2(output[0], STDOUT_FILENO) >= 0 && dup2(output[1], STDERR_FILENO) >= 0 &&
	    dup2(socket, launch->pmi_fd) >= 0 && set_number("PMI_FD", launch->pmi_fd) &&
	    set_number("PMI_RANK", rank) && set_number("PMI_SIZE", options->size)) {
		setrlimit(RLIMIT_NOFILE, &launch->inheritance->files);
		sigprocmask(SIG_SETMASK, &launch->inheritance->mask, NULL);
		execvp(options->argv[0], options->argv);
	}
	*launch->job->exec_error = errno;
	_exit(EXIT_CANNOT_RUN);
}

void spawn_ranks(struct job *job, const struct inheritance *inheritance, struct pmi_server *server,
		 struct output *output)
{
	struct launch launch = {
		.job = job,
		.inheritance = inheritance,
		.cpus = job->options->bind ? bind_plan(job->options->size) : NULL,
		.supervisor = getpid(),
		.null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC),
	};

	if (launch.null_fd < 0)
		err(EXIT_LAUNCHER, "cannot open /dev/null");
	launch.pmi_fd = fcntl(launch.null_fd, F_DUPFD_CLOEXEC, LOWEST_PMI_FD);
	if (launch.pmi_fd < 0)
		err(EXIT_LAUNCHER, "cannot reserve a descriptor");

	for (int rank = 0; rank < job->options->size; rank++) {
		int socket = pmi_add(server, rank), fds[2];
		pid_t pid;

		output_add(output, fds);
		pid = fork();
		if (pid < 0)
			err(EXIT_LAUNCHER, "cannot start rank %d (see ulimit -u)", rank);
		if (!pid)
			become_rank(&launch, rank, socket, fds);
		job->ranks[rank] = (struct rank){ .pid = pid, .blames = NO_RANK };
		close(socket);
		close(fds[0]);
		if (fds[1] != fds[0])
			close(fds[1]);
	}
	close(launch.pmi_fd);
	close(launch.null_fd);
	free(launch.cpus);
}
