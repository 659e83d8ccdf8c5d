/* SPDX-License-Identifier: MIT */
/* What the parts of kcomm-run share: the job, its ranks, and each part's entry points. */
#ifndef KCOMM_RUN_H
#define KCOMM_RUN_H

#include <err.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "util/clock.h"

#define NEVER INT64_MAX
#define NO_RANK (-1)

/* Exit statuses of the launcher's own, as env and timeout have them. */
enum { EXIT_LAUNCHER = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct options {
	int size;
	bool keep_going;
	bool bind;
	int64_t grace_ns;
	char **argv;
};

/* What the launcher was started with, and ranks get back. */
struct inheritance {
	sigset_t mask;
	struct rlimit files;
};

struct rank {
	pid_t pid; /* 0 once it has ended */
	int status; /* from wait(); stays 0 if the launcher ended it */
	int64_t left_ns; /* when it began to leave, as far as can be told */
	int blames; /* a rank whose end it saw, or NO_RANK */
	bool joined; /* between init and finalize */
	bool deserted; /* gone while others awaited it in a barrier */
	bool aborted; /* by PMI's abort, which gave the status */
};

struct job {
	const struct options *options;
	struct rank *ranks;
	int *exec_error; /* shared with ranks until they exec */
	bool failed;
};

static inline void poll_until(struct pollfd *fds, size_t count, int64_t deadline_ns)
{
	int64_t left_ms = (deadline_ns - kc_now_ns()) / KC_MS;

	if (poll(fds, count,
		 left_ms >= INT_MAX ? -1 :
		 left_ms < 0	    ? 0 :
				      (int)left_ms + 1) < 0 &&
	    errno != EINTR)
		err(EXIT_LAUNCHER, "poll");
}

/* The terminal sends these to the whole process group, so they need no passing on. */
static inline bool from_keyboard(int signal, int code)
{
	return code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);
}

/* The launcher may give up anywhere: its other process then clears the ranks away. */
static inline void *must(void *allocated)
{
	if (!allocated)
		errx(EXIT_LAUNCHER, "out of memory");
	return allocated;
}

/* job.c: runs the job, and returns the exit status. signals are blocked. */
int job_run(const struct options *options, const struct inheritance *inheritance,
	    const sigset_t *signals);
/* Comes to the supervisor when the front process dies. */
#define SIGORPHANED SIGRTMIN

/* bind.c: a CPU set for each rank, or NULL if they do not fit. The caller frees it. */
#define MAX_CPUS 8192
struct cpus {
	cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
};
struct cpus *bind_plan(int size);

/* output.c: relays ranks' output, line by line, on a thread of its own. */
struct output *output_create(int size);
/* Makes a rank's standard output and error, which may be one descriptor. */
void output_add(struct output *output, int fds[2]);
/* Returns a descriptor that becomes readable once output_finish() has had its effect. */
int output_start(struct output *output);
/* No rank will write again: relay what is left. */
void output_finish(struct output *output);
/* After that. Starts a fresh line if there is more to say; false if output was lost. */
bool output_destroy(struct output *output, bool more);

/* pmi_server.c */
struct pmi_server *pmi_create(struct job *job);
/* Returns the rank's end of its socket. */
int pmi_add(struct pmi_server *server, int rank);
/* Fills one entry for each rank; then acts on what poll() found there. */
void pmi_prepare(const struct pmi_server *server, struct pollfd *fds);
void pmi_serve(struct pmi_server *server, const struct pollfd *fds);
void pmi_rank_ended(struct pmi_server *server, int rank);
void pmi_hang_up(struct pmi_server *server);
void pmi_destroy(struct pmi_server *server);

/* spawn.c */
void spawn_ranks(struct job *job, const struct inheritance *inheritance, struct pmi_server *server,
		 struct output *output);

/* tree.c: every process below this one, which is their subreaper. False without /proc. */
bool tree_signal(int signal);
void tree_kill_and_reap(void);

/* verdict.c: reports the first real failure, and returns the exit status. */
int verdict(const struct job *job);

#endif
