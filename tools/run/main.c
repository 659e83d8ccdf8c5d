// SPDX-License-Identifier: MIT
/*
 * kcomm-run's options, and its front process.
 *
 * The launcher is two processes, so that ranks do not outlive a SIGKILL to either. The front
 * one passes signals to its child, the supervisor, which runs the job. Each is a subreaper,
 * and kills everything below it if the other dies. Ranks stay in the caller's process group,
 * so the terminal and job control treat them as they would any command.
 */
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run.h"
#include "util/parse.h"

#define MAX_RANKS 65536

static const char help[] =
	"Usage: kcomm-run -n N [OPTION]... PROGRAM [ARGUMENT]...\n"
	"Start N ranks of PROGRAM on this node.\n"
	"\n"
	"  -n, --ranks N        how many ranks to start\n"
	"  -k, --keep-going     let the other ranks run on when one fails\n"
	"      --bind auto|none bind each rank to a core when they fit (auto), or never\n"
	"      --grace TIME     how long the others get to report a failure before SIGTERM,\n"
	"                       and to obey a signal before SIGKILL (2s)\n"
	"  -h, --help           show this text\n"
	"  -V, --version        show the version\n"
	"\n"
	"Rank 0 gets standard input. The exit status is that of the first rank to fail.\n"
	"\n"
	"Example:\n"
	"  kcomm-run -n 4 ./heat 512 512 1000\n";

static void set_option(struct options *options, int option)
{
	static const char *const bind_words[] = { "none", "auto", NULL };
	int word;

	switch (option) {
	case 'n':
		if (kc_parse_int(optarg, 1, MAX_RANKS, &options->size))
			errx(EXIT_LAUNCHER, "-n takes a number from 1 to %d, not \"%s\"", MAX_RANKS,
			     optarg);
		break;
	case 'k':
		options->keep_going = true;
		break;
	case 'b':
		word = kc_parse_word(optarg, strlen(optarg), bind_words);
		if (word < 0)
			errx(EXIT_LAUNCHER, "--bind takes auto or none, not \"%s\"", optarg);
		options->bind = word;
		break;
	case 'g':
		if (kc_parse_time(optarg, &options->grace_ns))
			errx(EXIT_LAUNCHER, "--grace takes a time such as 500ms or 5s, not \"%s\"",
			     optarg);
		break;
	case 'h':
		fputs(help, stdout);
		exit(EXIT_SUCCESS);
	case 'V':
		puts("kcomm-run " PACKAGE_VERSION);
		exit(EXIT_SUCCESS);
	default:
		errx(EXIT_LAUNCHER, "see kcomm-run --help");
	}
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option names[] = {
		{ "ranks", required_argument, NULL, 'n' }, { "np", required_argument, NULL, 'n' },
		{ "keep-going", no_argument, NULL, 'k' },  { "bind", required_argument, NULL, 'b' },
		{ "grace", required_argument, NULL, 'g' }, { "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },	   { 0 },
	};
	struct options options = { .bind = true, .grace_ns = 2 * KC_SECOND };
	int option;

	/* With one dash too, for the -np that users of mpirun type. */
	while ((option = getopt_long_only(argc, argv, "+n:khV", names, NULL)) != -1)
		set_option(&options, option);
	if (optind == argc)
		errx(EXIT_LAUNCHER, "no program to run; see kcomm-run --help");
	if (!options.size)
		errx(EXIT_LAUNCHER, "say how many ranks to start, as in: kcomm-run -n 4 %s",
		     argv[optind]);
	options.argv = argv + optind;
	return options;
}

/* Otherwise a pipe or socket could take the number of a closed standard descriptor. */
static void fill_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			err(EXIT_LAUNCHER, "cannot open /dev/null");
}

static void raise_descriptor_limit(int size, struct rlimit *original)
{
	rlim_t needed = 3 * (rlim_t)size + 16;

	getrlimit(RLIMIT_NOFILE, original);
	if (original->rlim_max < needed)
		errx(EXIT_LAUNCHER,
		     "%d ranks need %lu descriptors, but the hard limit is %lu (ulimit -Hn)", size,
		     needed, original->rlim_max);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ original->rlim_max, original->rlim_max });
}

static void block_signals(sigset_t *signals, sigset_t *original)
{
	const int taken[] = { SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGORPHANED };
	struct sigaction hangup;
	sigset_t blocked;

	sigemptyset(signals);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		sigaddset(signals, taken[i]);
	sigaction(SIGHUP, NULL, &hangup);
	if (hangup.sa_handler != SIG_IGN) /* as under nohup */
		sigaddset(signals, SIGHUP);
	signal(SIGCHLD, SIG_DFL);

	blocked = *signals;
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, original);
}

/* A shell stops its script only if the command died of the signal, not if it exited. */
static void die_of(int number)
{
	sigset_t only;

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	signal(number, SIG_DFL);
	raise(number);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
}

static int attend(pid_t supervisor, const sigset_t *signals)
{
	sigset_t received;
	int status, code;

	sigemptyset(&received);
	while (waitpid(supervisor, &status, WNOHANG) != supervisor) {
		siginfo_t info;
		int number = sigwaitinfo(signals, &info);

		if (number < 0 || number == SIGCHLD)
			continue;
		sigaddset(&received, number);
		if (!from_keyboard(number, info.si_code))
			kill(supervisor, number);
	}

	code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	if (WIFSIGNALED(status) || code == EXIT_LAUNCHER)
		tree_kill_and_reap();
	if (WIFSIGNALED(status))
		warnx("the supervisor was killed by signal %d", WTERMSIG(status));
	else if (code > 128 && sigismember(&received, code - 128) > 0)
		die_of(code - 128);
	return code;
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	struct inheritance inheritance;
	pid_t front = getpid(), supervisor;
	sigset_t signals;

	fill_standard_descriptors();
	raise_descriptor_limit(options.size, &inheritance.files);
	block_signals(&signals, &inheritance.mask);
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	supervisor = fork();
	if (supervisor < 0)
		err(EXIT_LAUNCHER, "cannot fork");
	if (supervisor)
		return attend(supervisor, &signals);

	/* Under another name, killing by name does not take both at once. */
	prctl(PR_SET_NAME, "kcomm-super");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_PDEATHSIG, SIGORPHANED);
	if (getppid() != front)
		return EXIT_LAUNCHER;
	return job_run(&options, &inheritance, &signals);
}
