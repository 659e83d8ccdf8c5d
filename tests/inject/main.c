// SPDX-License-Identifier: MIT
/* Counts each scenario's calls, and then runs a trial for each way in which each can fail. */
#include <err.h>
#include <stdio.h>
#include <sys/mman.h>

#include "inject.h"
#include "util/parse.h"

#define FAILURES_MAX 5 /* of one scenario, after which it is given up */

static const char usage[] =
	"Usage: inject shm|tcp|ofi|ucx|verbs [SCENARIO [CALL]]\n"
	"Fails each call in turn, in every scenario or in one; or only the calls of one function.\n"
	"TEST_FULL=1 goes further in loops. TEST_TIMEOUT is the seconds that make a hang.\n";

static const char *only_call;
static int timeout_s = 60;
static char label[64];

struct tally {
	unsigned trials, struck, failures;
};

const char *__asan_default_options(void);
int __lsan_is_turned_off(void);

/* What the driver has freed would otherwise pile up, and slow each fork. */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=4";
}

/* It is slow, and needed only for what libnl allocates, since the ledger has the rest. */
int __lsan_is_turned_off(void)
{
	return !trial || !trial->scenario || !(trial->scenario->flags & TCP_ONLY);
}

static void report(const char *wrong)
{
	const struct site *target = &trial->target;
	const struct fault *fault = target->fault;

	printf("FAIL %s/%s\n    %s", label, trial->scenario->name, wrong);
	if (fault)
		printf(", with %s %s call %u of %s() at %s in rank %d%s",
		       fault->name ?: strerrorname_np(fault->error), trial->lasting ? "from" : "at",
		       target->count, fault->call, place_name(target->place), trial->victim,
		       trial->struck ? "" : ", which it did not reach");
	putchar('\n');
	for (int i = 0; i < trial->scenario->ranks; i++)
		printf("%s    rank %d had reached line %d\n", trial->members[i].log, i,
		       trial->members[i].line);
}

static bool passes(struct tally *tally, struct site target, bool lasting)
{
	const char *wrong;

	trial->target = target;
	trial->lasting = lasting;
	wrong = trial_run(timeout_s);
	tally->trials++;
	tally->struck += trial->struck;
	tally->failures += wrong != NULL;
	if (wrong)
		report(wrong);
	return !wrong;
}

/* A place that is reached very often is in a loop, whose later turns are sampled. */
static void fail_at(struct tally *tally, const struct site *site)
{
	unsigned dense = trial->full ? 256 : 8;
	struct site target = *site;

	if ((only_call && strcmp(site->fault->call, only_call) != 0) ||
	    (subject.alone && !strstr(place_name(site->place), subject.object)))
		return;
	for (target.count = 1; target.count <= site->count;
	     target.count += target.count < dense ? 1 : target.count / 2)
		if (!passes(tally, target, false) ||
		    (site->fault->flags & SHORTAGE && !passes(tally, target, true)))
			return;
}

static bool run_scenario(const struct scenario *scenario)
{
	static struct member counted[RANKS_MAX];
	/* A third rank does little that the second does not. */
	int victims = scenario->ranks > 2 && !trial->full ? 2 : scenario->ranks;
	struct tally tally = { 0 };

	trial->scenario = scenario;
	if (!passes(&tally, (struct site){ 0 }, false))
		return false;
	memcpy(counted, trial->members, sizeof(counted));
	for (trial->victim = 0; trial->victim < victims; trial->victim++) {
		const struct member *member = &counted[trial->victim];

		for (size_t i = 0; i < member->site_count && tally.failures < FAILURES_MAX; i++)
			fail_at(&tally, &member->sites[i]);
	}
	if (tally.failures)
		return false;
	printf("%s %s/%s # %u trials, of which %u met their fault\n",
	       tally.struck || only_call ? "ok" : "FAIL", label, scenario->name, tally.trials,
	       tally.struck);
	return tally.struck || only_call;
}

int main(int argc, char **argv)
{
	const char *timeout = getenv("TEST_TIMEOUT");
	bool shm = argc > 1 && !strcmp(argv[1], "shm"), passed = true, any = false;

	if (argc < 2 || argc > 4 || (timeout && kc_parse_int(timeout, 1, 1000000, &timeout_s))) {
		fputs(usage, stderr);
		return 2;
	}
	only_call = argc > 3 ? argv[3] : NULL;
	trial = mmap(NULL, sizeof(*trial), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	if (trial == MAP_FAILED)
		err(2, "mmap");
	trial->transport = argv[1];
	trial->full = !strcmp(getenv("TEST_FULL") ?: "", "1");
	setlinebuf(stdout);
	passed = !imports_divert();
	snprintf(label, sizeof(label), "inject/%s%s%s", subject.name ?: "", subject.name ? "/" : "",
		 argv[1]);
	printf("%s %s/imports\n", passed ? "ok" : "FAIL", label);
	if (subject.prepare)
		subject.prepare();

	for (const struct scenario *scenario = subject.scenarios; scenario->name; scenario++) {
		if (scenario->flags & (shm ? TCP_ONLY : SHM_ONLY) ||
		    (argc > 2 ? strcmp(argv[2], scenario->name) != 0 :
				!is_among(subject.chosen ?: "* ", scenario->name)))
			continue;
		passed &= run_scenario(scenario);
		any = true;
	}
	if (!any)
		errx(2, "there is no scenario '%s' over %s", argv[2], argv[1]);
	return !passed;
}
