/* SPDX-License-Identifier: MIT */
/* kcommctl's commands, and the options that they get. */
#ifndef KCOMMCTL_CTL_H
#define KCOMMCTL_CTL_H

#include <err.h>
#include <stdlib.h>

#include "util/clock.h"

#define EXIT_USAGE 2

struct options {
	bool json;
	bool all_users;
	bool zeros;
	int pid; /* 0 for any */
	uint64_t job; /* 0 for any */
	int count; /* 0 for no end */
	int64_t interval_ns;
};

struct command {
	const char *name;
	const char *summary;
	const char *details;
	const char *example;
	const char *takes; /* the letters of its options */
	int (*run)(const struct options *options); /* returns the exit status */
};

extern const struct command config_command, contexts_command, doctor_command, limits_command,
	monitor_command, peers_command, queues_command, regions_command, stats_command, top_command,
	why_command;

static inline void *must(void *allocated)
{
	if (!allocated)
		errx(EXIT_FAILURE, "out of memory");
	return allocated;
}

/* names[index] for an index that another process chose. */
#define NAME_OF(names, index) \
	((size_t)(index) < ARRAY_SIZE(names) && (names)[index] ? (names)[index] : "unknown")

#endif
