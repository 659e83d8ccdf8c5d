// SPDX-License-Identifier: MIT
/* The command line: which jobs there are, and which of them to run. */
#include <err.h>
#include <getopt.h>
#include <stdio.h>

#include "harness.h"

static const char usage[] =
	"Usage: job-test [--list] [--subset vm|threads|network] [--once] [--timeout SECONDS]\n"
	"                [PREFIX...]\n"
	"Runs the cases whose names begin with a PREFIX, or all, each as a job under kcomm-run.\n"
	"With --once, as in the vm subset, a case runs with only its first number of ranks.\n"
	"TEST_FULL=1 raises the counts, sizes and times.\n"
	"TEST_EMULATOR names a program that runs each rank, such as qemu-x86_64.\n";

/* In the order of their bits. */
static const struct {
	const char *suffix;
	const char *env;
} variants[] = {
	{ "", NULL },
	{ "+alloc", NULL },
	{ "+no_cma", "KCOMM_CMA=off" },
	{ "+streaming", "KCOMM_COPY=streaming" },
	{ "+safe", NULL },
	{ "+background", NULL },
};

static struct {
	bool list;
	bool once;
	unsigned subset;
	int64_t timeout_ns;
	char **prefixes;
} options;

struct job_case *cases;
static size_t verdicts[VERDICT_SKIP + 1];

void case_add(struct job_case *test)
{
	static struct job_case **tail = &cases;

	test->variants = test->variants ?: PLAIN;
	test->ranks[0] = test->ranks[0] ?: 2;
	*tail = test;
	tail = &test->next;
}

int64_t scaled(int64_t quick, int64_t full)
{
	return strcmp(getenv("TEST_FULL") ?: "", "1") ? quick : full;
}

static bool begins(const char *name, const char *prefix)
{
	return !strncmp(name, prefix, strlen(prefix));
}

bool prefers(const char *transport)
{
	const char *transports = getenv("KCOMM_TRANSPORTS") ?: "";

	transports += strspn(transports, " ");
	return !strncasecmp(*transports ? transports : "shm", transport, strlen(transport));
}

const char *fabric(void)
{
	return prefers("verbs") ? "verbs" : prefers("ofi") ? "ofi" : prefers("ucx") ? "ucx" : NULL;
}

bool over_a_library(void)
{
	return prefers("ofi") || prefers("ucx");
}

bool over_an_adapter(void)
{
	return prefers("verbs") ||
	       (prefers("ofi") && strstr(getenv("KCOMM_OFI_PROVIDER") ?: "", "verbs"));
}

bool over_shared_memory(void)
{
	return !getenv(NODES_VARIABLE) && prefers("shm");
}

static bool selected(const struct job *job)
{
	if ((job->test->flags & options.subset) != options.subset)
		return false;
	if (job->test->flags & NETWORK && options.subset != NETWORK)
		return false;
	if (job->test->flags & SHM_ONLY && !over_shared_memory())
		return false;
	if (job->test->flags & NO_FABRIC && fabric())
		return false;
	if (job->test->flags & NO_ADAPTER && over_an_adapter())
		return false;
	if (job->test->flags & NO_SANITIZER && SANITIZED)
		return false;
	if ((options.once || options.subset == VM) && job->ranks != job->test->ranks[0])
		return false;
	for (char **prefix = options.prefixes; *prefix; prefix++)
		if (begins(job->name, *prefix))
			return true;
	return !*options.prefixes;
}

/* FILE/CASE[+VARIANT][@RANKS] */
static void name_job(struct job *job, const char *suffix)
{
	const char *file = basename(job->test->file);
	char count[16] = "";

	if (job->test->ranks[1])
		snprintf(count, sizeof(count), "@%d", job->ranks);
	snprintf(job->name, sizeof(job->name), "%.*s/%s%s%s", (int)strcspn(file, "."), file,
		 job->test->name, suffix, count);
}

static void for_each_job(void (*visit)(const struct job *job))
{
	struct job job = { 0 };

	for (job.test = cases; job.test; job.test = job.test->next, job.index++) {
		for (size_t v = 0; v < COUNT(variants); v++) {
			job.variant = job.test->variants & 1U << v;
			job.variant_env = variants[v].env;
			for (size_t r = 0; job.variant && r < COUNT(job.test->ranks); r++) {
				job.ranks = job.test->ranks[r];
				name_job(&job, variants[v].suffix);
				if (job.ranks && selected(&job))
					visit(&job);
			}
		}
	}
}

static void run(const struct job *job)
{
	if (options.list)
		puts(job->name);
	else
		verdicts[job_run(job, options.timeout_ns)]++;
}

static const char *unmatched;

static void match(const struct job *job)
{
	if (unmatched && begins(job->name, unmatched))
		unmatched = NULL;
}

static unsigned subset_named(const char *name)
{
	if (!strcasecmp(name, "vm"))
		return VM;
	if (!strcasecmp(name, "threads"))
		return THREADS;
	if (!strcasecmp(name, "network"))
		return NETWORK;
	errx(2, "the subsets are vm, threads and network, not '%s'", name);
}

static void parse(int argc, char **argv)
{
	static const struct option known[] = {
		{ "list", no_argument, NULL, 'l' },
		{ "once", no_argument, NULL, 'o' },
		{ "subset", required_argument, NULL, 's' },
		{ "timeout", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	options.timeout_ns = scaled(60, 1200) * SEC;
	while ((option = getopt_long(argc, argv, "h", known, NULL)) != -1) {
		char *end;

		switch (option) {
		case 'l':
			options.list = true;
			break;
		case 'o':
			options.once = true;
			break;
		case 's':
			options.subset = subset_named(optarg);
			break;
		case 't':
			options.timeout_ns = strtol(optarg, &end, 10);
			if (*end || options.timeout_ns <= 0 || options.timeout_ns > INT_MAX)
				errx(2, "--timeout takes a number of seconds, not '%s'", optarg);
			options.timeout_ns *= SEC;
			break;
		default:
			fputs(usage, option == 'h' ? stdout : stderr);
			exit(option == 'h' ? 0 : 2);
		}
	}
	options.prefixes = argv + optind;
	for (char **prefix = options.prefixes; *prefix; prefix++) {
		unmatched = *prefix;
		for_each_job(match);
		if (unmatched)
			errx(2, "no case's name begins with '%s'; see --list", unmatched);
	}
}

int main(int argc, char **argv)
{
	const char *page_path = getenv(JOB_VARIABLE);

	if (page_path)
		return rank_main(page_path);
	parse(argc, argv);
	setlinebuf(stdout);
	for_each_job(run);
	if (options.list)
		return 0;
	printf("%zu passed, %zu failed, %zu skipped\n", verdicts[VERDICT_OK],
	       verdicts[VERDICT_FAIL], verdicts[VERDICT_SKIP]);
	if (verdicts[VERDICT_FAIL])
		return 1;
	return verdicts[VERDICT_OK] ? 0 : 77;
}
