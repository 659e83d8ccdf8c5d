// SPDX-License-Identifier: MIT
/* kcomm-scale: how the time of an operation, and a rank's memory, grow with the job. */
#include <getopt.h>
#include <stdio.h>
#include <strings.h>

#include "../median.h"
#include "scale.h"

#define EXIT_USAGE 2
#define SAMPLES_MIN 3
#define SAMPLES_MAX 31
#define ENOUGH_NS (200 * KC_MS)

static const char usage[] =
	"Usage: kcomm-scale [--once] [OPERATION]...\n"
	"  or:  kcomm-run -n RANKS kcomm-scale --memory\n"
	"Times each operation, or those named, at a usual scale and at 10 and 100 times that.\n"
	"\n"
	"  -o, --once     one sample, at the usual scale only\n"
	"  -m, --memory   measure each rank's memory instead, idle and after all-to-all\n"
	"  -l, --list     list the operations\n"
	"  -h, --help     print this\n";

static const struct option long_options[] = {
	{ "once", no_argument, NULL, 'o' },
	{ "memory", no_argument, NULL, 'm' },
	{ "list", no_argument, NULL, 'l' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static bool once;

/* NULL past the last. */
static const struct probe *probe_at(size_t index)
{
	const struct probe *const kinds[] = { depth_probes, peer_probes, object_probes };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		for (const struct probe *probe = kinds[i]; probe->name; probe++)
			if (!index--)
				return probe;
	return NULL;
}

static const struct probe *find_probe(const char *name)
{
	const struct probe *probe;

	for (size_t i = 0; (probe = probe_at(i)); i++)
		if (strcasecmp(name, probe->name) == 0)
			return probe;
	errx(EXIT_USAGE, "there is no operation \"%s\"; --list shows them", name);
}

static double measure(const struct probe *probe, size_t count)
{
	int64_t end_ns = kc_now_ns() + ENOUGH_NS;
	double samples[SAMPLES_MAX];
	struct pair pair = pair_open(open_endpoint());
	size_t taken = 0;

	do
		samples[taken++] = probe->run(&pair, count);
	while (!once && taken < SAMPLES_MAX && (taken < SAMPLES_MIN || kc_now_ns() < end_ns));
	check(kcomm_finalize(pair.there));
	check(kcomm_finalize(pair.here));
	return median(samples, taken);
}

static void print_row(const struct probe *probe)
{
	printf("%-15s %5zu %-9s", probe->name, probe->usual, probe->things);
	for (size_t factor = 1; factor <= (once ? 1 : 100); factor *= 10)
		printf(" %9.0f", measure(probe, factor * probe->usual));
	putchar('\n');
	fflush(stdout);
}

static void report_times(char **names, int count)
{
	const struct probe *probe;

	for (int i = 0; i < count; i++)
		find_probe(names[i]);
	printf("OPERATION       USUAL              NS AT 1X%s\n",
	       once ? "" : "       10X      100X");
	for (int i = 0; i < count; i++)
		print_row(find_probe(names[i]));
	for (size_t i = 0; !count && (probe = probe_at(i)); i++)
		print_row(probe);
}

static void list_probes(void)
{
	const struct probe *probe;

	for (size_t i = 0; (probe = probe_at(i)); i++)
		printf("%-15s %-9s %s\n", probe->name, probe->things, probe->help);
}

int main(int argc, char **argv)
{
	int letter, action = 0;

	while ((letter = getopt_long(argc, argv, "omlh", long_options, NULL)) != -1) {
		if (letter == '?')
			errx(EXIT_USAGE, "--help lists the options");
		if (letter == 'o')
			once = true;
		else
			action = letter;
	}
	if (action == 'h')
		fputs(usage, stdout);
	else if (action == 'l')
		list_probes();
	else if (action == 'm' && optind < argc)
		errx(EXIT_USAGE, "--memory takes no operation");
	else if (action == 'm')
		report_memory();
	else
		report_times(argv + optind, argc - optind);
	return EXIT_SUCCESS;
}
