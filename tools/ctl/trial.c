// SPDX-License-Identifier: MIT
/* The ranks of a trial are siblings, as a job's are: Yama lets a parent do what they may not. */
#include "trial.h"

#include <kcomm.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define MESSAGE_LEN KC_MIB
#define MESSAGES 4
#define PATIENCE_S 30

/* In memory that the parent shares. */
struct rank {
	const struct trial *trial;
	int number;
	int socket; /* to the other */
	bool finished;
	struct outcome outcome;
};

static void say(char text[TRIAL_TEXT_LEN], const char *words)
{
	snprintf(text, TRIAL_TEXT_LEN, "%s", words);
}

/* The library logs a path that it gives up as "WHAT: WHY". */
static void hear(enum kcomm_log_level level, const char *line, void *context)
{
	struct rank *rank = context;
	const char *cue = rank->trial->cue, *why = strstr(line, ": ");

	if (cue && !strncmp(line, cue, strlen(cue)))
		say(rank->outcome.heard, line + strlen(cue));
	else if ((level == KCOMM_LOG_INFO || level == KCOMM_LOG_WARN) && why &&
		 !*rank->outcome.cause)
		say(rank->outcome.cause, why + 2);
}

static void check(struct rank *rank, int result)
{
	if (result >= 0)
		return;
	rank->outcome.error = -result;
	if (!*rank->outcome.cause)
		say(rank->outcome.cause, kcomm_last_error());
	_exit(EXIT_FAILURE);
}

static int allgather(const void *mine, void *all, size_t len, void *context)
{
	const struct rank *rank = context;
	char *slots = all;

	memcpy(slots + rank->number * len, mine, len);
	return send(rank->socket, mine, len, MSG_NOSIGNAL) != (ssize_t)len ||
	       recv(rank->socket, slots + !rank->number * len, len, MSG_WAITALL) != (ssize_t)len;
}

static void pass_message(struct rank *rank, struct kcomm_ep *ep, char *buf, char fill)
{
	if (!rank->number) {
		memset(buf, fill, MESSAGE_LEN);
		check(rank, kcomm_send(ep, 1, 0, buf, MESSAGE_LEN));
		return;
	}
	check(rank, kcomm_recv(ep, 0, 0, buf, MESSAGE_LEN, NULL));
	if (*buf != fill || memcmp(buf, buf + 1, MESSAGE_LEN - 1)) {
		say(rank->outcome.cause, "a message arrived damaged");
		check(rank, -EIO);
	}
}

/* The first messages go over TCP while another library makes its link. */
static void await_link(struct rank *rank, struct kcomm_ep *ep)
{
	uint64_t links = 0, fallbacks = 0;

	check(rank, kcomm_barrier(kcomm_world(ep)));
	while (*rank->outcome.heard && !links && !fallbacks) {
		check(rank, kcomm_progress(ep));
		check(rank, kcomm_stat(ep, rank->trial->counter, &links));
		check(rank, kcomm_stat(ep, "fallbacks", &fallbacks));
		usleep(100);
	}
}

static void exchange(struct rank *rank)
{
	static char plain[MESSAGE_LEN];
	struct kcomm_attr attr = { .size = sizeof(attr),
				   .context = rank,
				   .allgather = allgather,
				   .rank = rank->number,
				   .ranks = 2 };
	struct kcomm_ep *ep;
	void *buf = plain;
	uint64_t count;

	check(rank, kcomm_init(&attr, &ep));
	if (rank->trial->shared_heap)
		check(rank, kcomm_alloc(ep, MESSAGE_LEN, &buf));
	if (rank->trial->slow_link)
		await_link(rank, ep);
	for (char fill = 1; fill <= MESSAGES; fill++)
		pass_message(rank, ep, buf, fill);
	check(rank, kcomm_stat(ep, rank->trial->counter, &count));
	check(rank, kcomm_finalize(ep));
	rank->outcome.works = count;
}

static void open_to_nodes(struct rank *rank)
{
	struct kcomm_attr attr = { .size = sizeof(attr), .flags = KCOMM_NETWORK };
	struct kcomm_ep *ep;

	check(rank, kcomm_open(&attr, &ep));
	check(rank, kcomm_finalize(ep));
	rank->outcome.works = true;
}

static void play(struct rank *rank)
{
	const struct trial *trial = rank->trial;

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	alarm(PATIENCE_S);
	setenv("KCOMM_TRANSPORTS", "shm", true);
	setenv("KCOMM_MODULE", "off", true);
	setenv("KCOMM_CMA", "off", true);
	for (size_t i = 0; i < ARRAY_SIZE(trial->settings) && trial->settings[i]; i++)
		putenv((char *)trial->settings[i]);
	kcomm_log_set_hook(hear, rank);
	kcomm_log_set_level(KCOMM_LOG_DEBUG);
	(trial->counter ? exchange : open_to_nodes)(rank);
	rank->finished = true;
	_exit(EXIT_SUCCESS);
}

static pid_t start(struct rank *rank, const int sockets[2])
{
	pid_t pid = fork();

	if (pid < 0)
		err(EXIT_FAILURE, "cannot start a process");
	if (pid)
		return pid;
	close(sockets[!rank->number]);
	rank->socket = sockets[rank->number];
	play(rank);
	return 0;
}

static void await(struct rank *rank, pid_t pid)
{
	int status = 0;

	if (waitpid(pid, &status, 0) < 0 || !WIFSIGNALED(status))
		return;
	rank->outcome.signal = WTERMSIG(status);
	if (rank->outcome.signal == SIGALRM)
		snprintf(rank->outcome.cause, TRIAL_TEXT_LEN, "no result in %d s", PATIENCE_S);
	else
		snprintf(rank->outcome.cause, TRIAL_TEXT_LEN, "trying it kills the process: %s",
			 strsignal(rank->outcome.signal));
}

/* How much a rank's outcome explains. A lost peer is only an echo of the other's trouble. */
static int weight(const struct rank *rank)
{
	const struct outcome *outcome = &rank->outcome;

	if (!rank->finished)
		return outcome->error == ECONNRESET ? 3 : 4;
	return outcome->works ? 2 : !!*outcome->cause;
}

struct outcome run_trial(const struct trial *trial)
{
	struct rank *ranks = mmap(NULL, 2 * sizeof(*ranks), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int count = trial->counter ? 2 : 1, sockets[2];
	struct outcome outcome;
	pid_t pids[2];

	if (ranks == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
		err(EXIT_FAILURE, "cannot prepare a trial");
	signal(SIGCHLD, SIG_DFL);
	for (int i = 0; i < count; i++) {
		ranks[i] = (struct rank){ .trial = trial, .number = i };
		pids[i] = start(&ranks[i], sockets);
	}
	close(sockets[0]);
	close(sockets[1]);
	for (int i = 0; i < count; i++)
		await(&ranks[i], pids[i]);

	outcome = ranks[count == 2 && weight(&ranks[1]) > weight(&ranks[0])].outcome;
	munmap(ranks, 2 * sizeof(*ranks));
	if (!*outcome.cause)
		say(outcome.cause, "the library took another path");
	return outcome;
}
