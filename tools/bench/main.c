/* SPDX-License-Identifier: MIT */
/* kcomm-bench: opens the library, and has each side go through the rows. */
#include <pthread.h>

#include "bind.h"
#include "report.h"
#include "team.h"

static struct options options;

static void run_side(struct net *net)
{
	struct row *row = data_alloc(sizeof(*row));
	json_t *results = net->rank == 0 ? json_array() : NULL;
	struct hop hop;

	hop_open(&hop, net);
	for (size_t i = 0; i < options.workload_count; i++) {
		struct sizes sizes = options_sizes(&options, options.workloads[i]);

		for (size_t k = 0; k < sizes.count; k++) {
			row->workload = options.workloads[i];
			row->size = sizes.items[k];
			measure(row, net, &hop, &options);
			if (net->rank == 0)
				report_add(results, row);
		}
	}
	/* Nothing is printed until every side has checked its last message. */
	team_meet(net);
	if (net->rank == 0)
		report_print(results, net, &options);
	hop_close(&hop);
	free(row);
}

static void *run_bound_side(void *side)
{
	struct net *net = side;

	bind_to_core(net->rank);
	run_side(net);
	return NULL;
}

static void run_threads(struct net sides[2])
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, run_bound_side, &sides[1]);
	if (errno)
		err(EXIT_FAILURE, "cannot start the second thread");
	run_bound_side(&sides[0]);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	static struct net sides[2];
	unsigned uses = 0;

	options_parse(&options, argc, argv);
	for (size_t i = 0; i < options.workload_count; i++)
		uses |= options.workloads[i]->uses;
	net_open(sides, options.mode, uses);
	if (options.startup) {
		if (net_mode_has_threads(options.mode))
			errx(EXIT_USAGE, "--startup needs processes, so not --mode %s",
			     mode_names[options.mode]);
		net_barrier(&sides[0]);
	} else {
		options_fit(&options, sides[0].ranks);
		if (net_mode_has_threads(options.mode))
			run_threads(sides);
		else
			run_side(&sides[0]);
	}
	net_close(sides, options.mode);
	return EXIT_SUCCESS;
}
