/* SPDX-License-Identifier: MIT */
/* Reads the command line. */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "options.h"
#include "util/parse.h"

#define MS 1000000LL

const char *const mode_names[] = { "plain", "thread-safe", "clones", "shared", NULL };

static const char usage[] =
	"Usage: kcomm-run -n 2 kcomm-bench [OPTION]... [WORKLOAD]...\n"
	"Times workloads between ranks, and checks their data. With no WORKLOAD it runs\n"
	"those that --list marks with a star; \"all\" runs every one that the job allows.\n"
	"\n"
	"  -s, --sizes LIST     such as 8,4k,1M; a range such as 8-16M doubles at each step\n"
	"  -n, --samples N      samples for each row (7)\n"
	"  -t, --time TIME      length of a sample (20ms)\n"
	"  -q, --quick          the same as --samples 3 --time 4ms\n"
	"  -i, --iterations N   one sample of exactly N rounds, with no warm-up and no hop\n"
	"  -m, --mode MODE      plain, or thread-safe; or, with no launcher, two threads as\n"
	"                       the sides: clones (an endpoint each) or shared (one for both)\n"
	"      --far TIME       the cache-line hop from which cores count as far (150ns)\n"
	"      --startup        only join the job, pass a barrier and leave\n"
	"  -j, --json           print JSON, with every sample and counter\n"
	"  -l, --list           list the workloads and their usual sizes\n"
	"  -h, --help           print this\n"
	"\n"
	"Example:\n"
	"  kcomm-run -n 2 kcomm-bench --sizes 8,1M pingpong\n";

static const struct option long_options[] = {
	{ "sizes", required_argument, NULL, 's' },
	{ "samples", required_argument, NULL, 'n' },
	{ "time", required_argument, NULL, 't' },
	{ "quick", no_argument, NULL, 'q' },
	{ "iterations", required_argument, NULL, 'i' },
	{ "mode", required_argument, NULL, 'm' },
	{ "far", required_argument, NULL, 'F' },
	{ "startup", no_argument, NULL, 'S' },
	{ "json", no_argument, NULL, 'j' },
	{ "list", no_argument, NULL, 'l' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static size_t parse_size(const char *text)
{
	size_t size;

	if (kc_parse_size(text, &size) || size > RUN_SIZE_MAX)
		errx(EXIT_USAGE, "--sizes: \"%s\" is not a size from 0 to 1G, such as 8 or 64k",
		     text);
	return size;
}

static void add_size(struct sizes *sizes, size_t size)
{
	if (sizes->count == SIZES_MAX)
		errx(EXIT_USAGE, "--sizes: there are more than %d", SIZES_MAX);
	sizes->items[sizes->count++] = size;
}

static void add_range(struct sizes *sizes, char *text)
{
	char *dash = strchr(text, '-');
	size_t size, last;

	if (!dash || dash == text || !dash[1]) {
		add_size(sizes, parse_size(text));
		return;
	}
	*dash = '\0';
	size = parse_size(text);
	last = parse_size(dash + 1);
	if (size > last)
		errx(EXIT_USAGE, "--sizes: the range %s-%s runs backwards", text, dash + 1);
	for (; size < last; size = kc_max(1, 2 * size))
		add_size(sizes, size);
	add_size(sizes, last);
}

static void add_sizes(struct sizes *sizes, const char *list)
{
	char *copy = strdup(list), *rest = copy;

	if (!copy)
		err(EXIT_FAILURE, "--sizes");
	while (rest)
		add_range(sizes, strsep(&rest, ","));
	free(copy);
}

static int parse_count(const char *option, const char *text, int max)
{
	int count;

	if (kc_parse_int(text, 1, max, &count))
		errx(EXIT_USAGE, "%s: \"%s\" is not a number from 1 to %d", option, text, max);
	return count;
}

static int64_t parse_time(const char *option, const char *text)
{
	int64_t time_ns;

	if (kc_parse_time(text, &time_ns) || !time_ns || time_ns > 3600000 * MS)
		errx(EXIT_USAGE, "%s: \"%s\" is not a time from 1ns to 60min, such as 20ms", option,
		     text);
	return time_ns;
}

static enum net_mode parse_mode(const char *text)
{
	int mode = kc_parse_word(text, strlen(text), mode_names);

	if (mode < 0)
		errx(EXIT_USAGE, "--mode: \"%s\" is not plain, thread-safe, clones or shared",
		     text);
	return mode;
}

static void list_workloads(void)
{
	const struct workload *workload;

	for (size_t i = 0; (workload = workload_at(i)); i++)
		printf("%-14s %c %-20s %s\n", workload->name,
		       workload->flags & WORKLOAD_DEFAULT ? '*' : ' ', workload->sizes,
		       workload->help);
}

static void add_workload(struct options *options, const struct workload *workload)
{
	for (size_t i = 0; i < options->workload_count; i++)
		if (options->workloads[i] == workload)
			return;
	options->workloads[options->workload_count++] = workload;
}

static void add_flagged(struct options *options, unsigned flags)
{
	const struct workload *workload;

	options->named = false;
	for (size_t i = 0; (workload = workload_at(i)); i++)
		if ((workload->flags & flags) == flags)
			add_workload(options, workload);
}

static const struct workload *find_workload(const char *name)
{
	const struct workload *workload;

	for (size_t i = 0; (workload = workload_at(i)); i++)
		if (!strcasecmp(name, workload->name))
			return workload;
	errx(EXIT_USAGE, "there is no workload \"%s\"; --list shows them", name);
}

static void apply(struct options *options, int letter, const char *text)
{
	switch (letter) {
	case 's':
		add_sizes(&options->sizes, text);
		break;
	case 'n':
		options->samples = parse_count("--samples", text, SAMPLES_MAX);
		break;
	case 't':
		options->sample_ns = parse_time("--time", text);
		break;
	case 'q':
		options->samples = 3;
		options->sample_ns = 4 * MS;
		break;
	case 'i':
		options->iterations = parse_count("--iterations", text, INT_MAX);
		break;
	case 'm':
		options->mode = parse_mode(text);
		break;
	case 'F':
		options->far_ns = parse_time("--far", text);
		break;
	case 'S':
		options->startup = true;
		break;
	case 'j':
		options->json = true;
		break;
	case 'l':
		list_workloads();
		exit(EXIT_SUCCESS);
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		errx(EXIT_USAGE, "--help lists the options");
	}
}

void options_parse(struct options *options, int argc, char **argv)
{
	int letter;

	*options = (struct options){
		.named = true, .samples = 7, .sample_ns = 20 * MS, .far_ns = 150
	};
	while ((letter = getopt_long(argc, argv, "s:n:t:qi:m:jlh", long_options, NULL)) != -1)
		apply(options, letter, optarg);
	if (optind == argc)
		add_flagged(options, WORKLOAD_DEFAULT);
	for (int i = optind; i < argc; i++) {
		if (!strcasecmp(argv[i], "all"))
			add_flagged(options, 0);
		else
			add_workload(options, find_workload(argv[i]));
	}
}

static size_t size_max(const struct workload *workload)
{
	return workload->size_max ? workload->size_max : RUN_SIZE_MAX;
}

struct sizes options_sizes(const struct options *options, const struct workload *workload)
{
	struct sizes sizes = { 0 };

	if (!options->sizes.count || workload->flags & WORKLOAD_ONE_SIZE) {
		add_sizes(&sizes, workload->sizes);
		return sizes;
	}
	for (size_t i = 0; i < options->sizes.count; i++) {
		size_t size = options->sizes.items[i];

		if (size >= workload->size_min && size <= size_max(workload))
			add_size(&sizes, size);
	}
	return sizes;
}

static bool can_run(const struct options *options, const struct workload *workload, int ranks,
		    char *why, size_t len)
{
	char min[KC_FORMAT_LEN], max[KC_FORMAT_LEN];

	if (net_mode_has_threads(options->mode) && !(workload->flags & WORKLOAD_THREADS))
		snprintf(why, len, "%s needs processes, so not --mode %s", workload->name,
			 mode_names[options->mode]);
	else if (ranks != 2 && !(workload->flags & WORKLOAD_ANY_RANKS))
		snprintf(why, len, "%s needs 2 ranks, not %d", workload->name, ranks);
	else if (!options_sizes(options, workload).count)
		snprintf(why, len, "%s takes sizes from %s to %s", workload->name,
			 kc_format_size(workload->size_min, min),
			 kc_format_size(size_max(workload), max));
	else
		return true;
	return false;
}

void options_fit(struct options *options, int ranks)
{
	char why[128] = "";
	size_t kept = 0;

	if (ranks < 2)
		errx(EXIT_USAGE, "there is only one rank; try kcomm-run -n 2 kcomm-bench");
	for (size_t i = 0; i < options->workload_count; i++) {
		if (can_run(options, options->workloads[i], ranks, why, sizeof(why)))
			options->workloads[kept++] = options->workloads[i];
		else if (options->named)
			errx(EXIT_USAGE, "%s", why);
	}
	if (!kept)
		errx(EXIT_USAGE, "nothing is left to run: %s", why);
	options->workload_count = kept;
}
