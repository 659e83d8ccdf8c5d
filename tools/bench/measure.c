/* SPDX-License-Identifier: MIT */
/* Takes a row's samples. Rank 0 decides how many rounds each has, and the others follow. */
#include "measure.h"
#include "median.h"
#include "team.h"

#define HOP_TOLERANCE 1.3

/* Returns the time on the clock, which leaves out what the workload does between loops. */
static int64_t run_rounds(struct run *run, uint64_t rounds)
{
	run->elapsed_ns = 0;
	while (rounds) {
		uint64_t part = kc_min(rounds, run->rounds_max);

		run->workload->loop(run, part);
		rounds -= part;
	}
	return run->elapsed_ns > 0 ? run->elapsed_ns : 1;
}

/* Whether rank 0 wants to go on; if so, all get its number of rounds. */
static bool agree(struct run *run, uint64_t *rounds, bool more)
{
	uint64_t word = more ? *rounds : 0;

	team_share(run->net, &word, sizeof(word));
	if (word)
		*rounds = word;
	return word;
}

/* Never more than sixteen times as many, in case the last ones were quick by chance. */
static uint64_t rounds_to_fill(int64_t wanted_ns, uint64_t rounds, int64_t took_ns)
{
	double fitting = (double)rounds * (double)wanted_ns / (double)took_ns;

	return kc_max(1, kc_min((size_t)fitting, 16 * rounds));
}

/* Warms up, and returns the number of rounds for the first sample. */
static uint64_t calibrate(struct run *run, int64_t sample_ns)
{
	uint64_t rounds = 1;
	int64_t took_ns, warm_ns = 0;

	run_rounds(run, 1); /* connections and registrations */
	/* For two samples' time, since libraries fault their buffers in as they go. */
	do {
		took_ns = run_rounds(run, rounds);
		warm_ns += took_ns;
		rounds = rounds_to_fill(sample_ns, rounds, took_ns);
	} while (agree(run, &rounds, warm_ns < 2 * sample_ns));
	return rounds;
}

static double value_of(const struct run *run, uint64_t rounds, int64_t took_ns)
{
	double each_ns = (double)took_ns / (double)rounds / (double)run->window;

	switch (run->workload->unit) {
	case UNIT_US:
		return each_ns / 1e3;
	case UNIT_MESSAGES:
		return 1e3 / each_ns;
	case UNIT_BYTES:
		return (double)run->size / each_ns;
	default:
		return each_ns;
	}
}

static bool hops_agree(double one_ns, double other_ns)
{
	return one_ns <= other_ns * HOP_TOLERANCE && other_ns <= one_ns * HOP_TOLERANCE;
}

static enum placement place(double before_ns, double after_ns, double far_ns)
{
	if (before_ns == 0)
		return PLACEMENT_UNKNOWN;
	if (!hops_agree(before_ns, after_ns) || (before_ns < far_ns) != (after_ns < far_ns))
		return PLACEMENT_UNSTEADY;
	return before_ns < far_ns ? PLACEMENT_NEAR : PLACEMENT_FAR;
}

static void take_samples(struct row *row, struct run *run, struct hop *hop,
			 const struct options *options, uint64_t rounds)
{
	size_t wanted = options->samples, steady = 0;

	while (agree(run, &rounds, steady < wanted && row->sample_count < 2 * wanted)) {
		double before_ns = hop_time(hop, run->net);
		int64_t took_ns = run_rounds(run, rounds);
		double after_ns = hop_time(hop, run->net);
		struct sample *sample = &row->samples[row->sample_count++];

		sample->value = value_of(run, rounds, took_ns);
		sample->hop_ns = (before_ns + after_ns) / 2;
		sample->placement = place(before_ns, after_ns, (double)options->far_ns);
		steady += sample->placement != PLACEMENT_UNSTEADY;
		rounds = rounds_to_fill(options->sample_ns, rounds, took_ns);
	}
}

/* One label can cover two placements: two threads of a core are nearer than any two cores. */
static void drop_strays(struct row *row, enum placement placement)
{
	double hops_ns[ARRAY_SIZE(row->samples)], usual_ns;
	size_t count = 0;

	for (size_t i = 0; i < row->sample_count; i++)
		if (row->samples[i].placement == placement)
			hops_ns[count++] = row->samples[i].hop_ns;
	if (!count)
		return;
	usual_ns = median(hops_ns, count - !(count % 2)); /* of an odd number, so one of them */
	for (size_t i = 0; i < row->sample_count; i++)
		if (row->samples[i].placement == placement &&
		    !hops_agree(row->samples[i].hop_ns, usual_ns))
			row->samples[i].placement = PLACEMENT_UNSTEADY;
}

static void take_fixed_sample(struct row *row, struct run *run, uint64_t rounds)
{
	row->samples[row->sample_count++] = (struct sample){
		.value = value_of(run, rounds, run_rounds(run, rounds)),
		.placement = PLACEMENT_UNKNOWN,
	};
}

static void release(struct run *run)
{
	if (run->workload->release)
		run->workload->release(run);
	free(run->out);
	free(run->in);
	free(run->reqs);
	free(run->state);
}

void measure(struct row *row, struct net *net, struct hop *hop, const struct options *options)
{
	struct run run = {
		.workload = row->workload,
		.net = net,
		.leads = net->rank == 0,
		.size = row->size,
		.stamp = clock_ns(),
		.window = 1,
		.rounds_max = UINT64_MAX,
		.stride = kc_round_up(kc_max(row->size, 1), sizeof(uint64_t)),
	};
	uint64_t rounds = options->iterations;

	team_share(net, &run.stamp, sizeof(run.stamp));
	if (run.workload->prepare)
		run.workload->prepare(&run);
	row->size = run.size;
	row->sample_count = 0;
	if (!options->iterations)
		rounds = calibrate(&run, options->sample_ns);
	counters_start(&row->counters, net);
	if (options->iterations)
		take_fixed_sample(row, &run, rounds);
	else
		take_samples(row, &run, hop, options, rounds);
	counters_stop(&row->counters, net, options->mode);
	drop_strays(row, PLACEMENT_NEAR);
	drop_strays(row, PLACEMENT_FAR);
	release(&run);
}
