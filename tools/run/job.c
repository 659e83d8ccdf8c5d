// SPDX-License-Identifier: MIT
/* The supervisor's loop: serves ranks, reaps them, and winds the job down in stages. */
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run.h"

/* How long an interrupted job's last output may wait for its reader. */
#define LAST_OUTPUT_NS KC_SECOND

enum stage {
	RUNNING,
	GRACE, /* a rank failed, or all have ended: what is left may finish by itself */
	STOPPING, /* it has been signalled */
	OVER,
};

struct supervisor {
	struct job job;
	struct pmi_server *server;
	enum stage stage;
	int64_t deadline_ns; /* of this stage */
	int running;
	int signal_fd;
	int interrupt; /* the signal that ended the job, or 0 */
};

static void enter(struct supervisor *self, enum stage stage)
{
	if (stage <= self->stage)
		return;
	self->stage = stage;
	if (__builtin_add_overflow(kc_now_ns(), self->job.options->grace_ns, &self->deadline_ns))
		self->deadline_ns = NEVER;
}

static void signal_ranks(const struct job *job, int signal)
{
	for (int i = 0; i < job->options->size; i++)
		if (job->ranks[i].pid)
			kill(job->ranks[i].pid, signal);
}

static void signal_everything(const struct job *job, int signal)
{
	if (!tree_signal(signal))
		signal_ranks(job, signal);
}

static void rank_ended(struct supervisor *self, int index, int status)
{
	struct rank *rank = &self->job.ranks[index];

	rank->pid = 0;
	self->running--;
	if (self->stage >= STOPPING)
		return;
	pmi_rank_ended(self->server, index);
	if (!rank->aborted)
		rank->status = status;
	self->job.failed |= status != 0;
}

static void reap(struct supervisor *self)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		for (int i = 0; i < self->job.options->size; i++)
			if (self->job.ranks[i].pid == pid)
				rank_ended(self, i, status);
	if (pid < 0)
		enter(self, OVER);
}

static void take_signal(struct supervisor *self, int signal, int code)
{
	if (signal == SIGUSR1 || signal == SIGUSR2) {
		signal_ranks(&self->job, signal);
	} else if (signal == SIGORPHANED) {
		self->interrupt = SIGKILL;
		enter(self, OVER);
	} else if (signal != SIGCHLD && !self->interrupt) {
		self->interrupt = signal;
		if (!from_keyboard(signal, code))
			signal_everything(&self->job, signal);
		enter(self, STOPPING);
	}
}

static void take_signals(struct supervisor *self)
{
	struct signalfd_siginfo info;

	while (read(self->signal_fd, &info, sizeof(info)) > 0)
		take_signal(self, (int)info.ssi_signo, info.ssi_code);
	reap(self);
}

static void check_stage(struct supervisor *self)
{
	const struct job *job = &self->job;

	if (!self->running || *job->exec_error || (job->failed && !job->options->keep_going))
		enter(self, GRACE);
	if (self->stage == OVER || kc_now_ns() < self->deadline_ns)
		return;
	if (self->stage == GRACE)
		signal_everything(job, SIGTERM);
	enter(self, self->stage + 1);
}

static void supervise(struct supervisor *self)
{
	size_t size = self->job.options->size;
	struct pollfd *fds = must(calloc(size + 1, sizeof(*fds)));

	fds[size] = (struct pollfd){ .fd = self->signal_fd, .events = POLLIN };
	while (self->stage != OVER) {
		pmi_prepare(self->server, fds);
		poll_until(fds, size + 1, self->deadline_ns);
		if (fds[size].revents)
			take_signals(self);
		/* Ranks that are being stopped are neither served nor blamed. */
		if (self->stage < STOPPING)
			pmi_serve(self->server, fds);
		else
			pmi_hang_up(self->server);
		check_stage(self);
	}
	signal_ranks(&self->job, SIGKILL);
	tree_kill_and_reap();
	for (size_t i = 0; i < size; i++)
		self->job.ranks[i].pid = 0;
	free(fds);
}

/* A slow reader gets all the time it needs, unless the user wants the launcher gone. */
static void await_output(struct supervisor *self, int done_fd)
{
	struct pollfd fds[] = { { done_fd, POLLIN, 0 }, { self->signal_fd, POLLIN, 0 } };
	int64_t deadline_ns = NEVER;

	while (!fds[0].revents) {
		if (self->interrupt && deadline_ns == NEVER)
			deadline_ns = kc_now_ns() + LAST_OUTPUT_NS;
		if (kc_now_ns() >= deadline_ns)
			_exit(128 + self->interrupt);
		poll_until(fds, ARRAY_SIZE(fds), deadline_ns);
		if (fds[1].revents)
			take_signals(self);
	}
}

int job_run(const struct options *options, const struct inheritance *inheritance,
	    const sigset_t *signals)
{
	struct supervisor self = {
		.job.options = options,
		.job.ranks = must(calloc(options->size, sizeof(struct rank))),
		.job.exec_error = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0),
		.deadline_ns = NEVER,
		.running = options->size,
		.signal_fd = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK),
	};
	struct output *output = output_create(options->size);
	int done_fd, code;
	bool whole;

	if (self.job.exec_error == MAP_FAILED || self.signal_fd < 0)
		err(EXIT_LAUNCHER, "cannot set up the supervisor");
	self.server = pmi_create(&self.job);
	spawn_ranks(&self.job, inheritance, self.server, output);
	done_fd = output_start(output);

	supervise(&self);
	output_finish(output);
	await_output(&self, done_fd);
	whole = output_destroy(output, self.job.failed);

	code = verdict(&self.job);
	pmi_destroy(self.server);
	free(self.job.ranks);
	if (self.interrupt)
		return 128 + self.interrupt;
	return code || whole ? code : EXIT_LAUNCHER;
}
