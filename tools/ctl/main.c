// SPDX-License-Identifier: MIT
/* kcommctl's command line and help. */
#include <getopt.h>
#include <locale.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "ctl.h"
#include "util/parse.h"

/* The first is the default. */
static const struct command *const commands[] = {
	&contexts_command, &peers_command,   &queues_command, &regions_command,
	&stats_command,	   &top_command,     &why_command,    &doctor_command,
	&limits_command,   &monitor_command, &config_command,
};

static const struct flag {
	char letter;
	const char *name;
	const char *argument;
	const char *help;
} flags[] = {
	{ 'p', "pid", "PID", "only this process" },
	{ 'j', "job", "JOB", "only this job, as the JOB column has it" },
	{ 'a', "all-users", NULL, "every user's processes; only root may" },
	{ 'z', "zeros", NULL, "also the counters that are 0" },
	{ 'i', "interval", "TIME", "between samples (1s)" },
	{ 'c', "count", "N", "stop after this many" },
	{ 'J', "json", NULL, "print JSON" },
	{ 'h', "help", NULL, "show this text" },
};

static bool takes(const struct command *command, char letter)
{
	return strchr(command->takes, letter) || strchr("Jh", letter);
}

static int show_commands(void)
{
	puts("Usage: kcommctl [COMMAND] [OPTION]...\n"
	     "Show what your kcomm programs are doing, with or without the kernel module.\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-9s %s\n", commands[i]->name, commands[i]->summary);
	puts("\nThe default is contexts. `kcommctl COMMAND --help` explains each.\n"
	     "\nExample:\n  kcommctl peers --pid 4242");
	return EXIT_SUCCESS;
}

static int show_help(const struct command *command)
{
	printf("Usage: kcommctl %s [OPTION]...\nShow %s.\n\n%s\n\n", command->name,
	       command->summary, command->details);
	for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++)
		if (takes(command, flag->letter))
			printf("  -%c, --%s %-*s %s\n", flag->letter, flag->name,
			       14 - (int)strlen(flag->name), flag->argument ?: "", flag->help);
	printf("\nExample:\n  %s\n", command->example);
	return EXIT_SUCCESS;
}

static int positive(const char *option)
{
	int value;

	if (kc_parse_int(optarg, 1, INT_MAX, &value))
		errx(EXIT_USAGE, "%s takes a positive number, not \"%s\"", option, optarg);
	return value;
}

static void set_option(struct options *options, const struct command *command, int letter)
{
	char *end;

	switch (letter) {
	case 'p':
		options->pid = positive("--pid");
		break;
	case 'j':
		errno = 0;
		options->job = strtoull(optarg, &end, 16);
		if (errno || *end || !options->job)
			errx(EXIT_USAGE, "--job takes a job's hexadecimal id, not \"%s\"", optarg);
		break;
	case 'a':
		if (geteuid())
			errx(EXIT_FAILURE, "only root may use --all-users");
		options->all_users = true;
		break;
	case 'z':
		options->zeros = true;
		break;
	case 'i':
		if (kc_parse_time(optarg, &options->interval_ns) || !options->interval_ns)
			errx(EXIT_USAGE, "--interval takes a time such as 500ms, not \"%s\"",
			     optarg);
		break;
	case 'c':
		options->count = positive("--count");
		break;
	case 'J':
		options->json = true;
		break;
	default:
		errx(EXIT_USAGE, "see kcommctl %s --help", command->name);
	}
}

static int run(const struct command *command, int argc, char **argv)
{
	struct option names[ARRAY_SIZE(flags) + 1] = { 0 }, *name = names;
	char letters[2 * ARRAY_SIZE(flags) + 1] = "", *at = letters;
	struct options options = { .interval_ns = KC_SECOND };
	int letter;

	for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++) {
		if (!takes(command, flag->letter))
			continue;
		*name++ = (struct option){ flag->name, !!flag->argument, NULL, flag->letter };
		*at++ = flag->letter;
		if (flag->argument)
			*at++ = ':';
	}
	while ((letter = getopt_long(argc, argv, letters, names, NULL)) != -1) {
		if (letter == 'h')
			return show_help(command);
		set_option(&options, command, letter);
	}
	if (optind < argc)
		errx(EXIT_USAGE, "unexpected \"%s\"; see kcommctl %s --help", argv[optind],
		     command->name);
	return command->run(&options);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcasecmp(name, commands[i]->name))
			return commands[i];
	errx(EXIT_USAGE, "there is no command \"%s\"; see kcommctl --help", name);
}

static int dispatch(int argc, char **argv)
{
	int at = 1 + (argc > 2 && (!strcmp(argv[1], "--json") || !strcmp(argv[1], "-J")));
	const struct command *command = commands[0];
	const char *word = argc > 1 ? argv[at] : "-";

	if (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help"))
		return argc > at + 1 ? show_help(find_command(argv[at + 1])) : show_commands();
	if (!strcmp(word, "--version") || !strcmp(word, "-V"))
		return puts("kcommctl " PACKAGE_VERSION) < 0;
	if (*word != '-') {
		command = find_command(word);
		memmove(argv + at, argv + at + 1, (argc-- - at) * sizeof(*argv));
	}
	return run(command, argc, argv);
}

int main(int argc, char **argv)
{
	int status;

	/* So that names show in the user's script; numbers stay the same everywhere. */
	setlocale(LC_CTYPE, "");
	status = dispatch(argc, argv);
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the output");
	return status;
}
