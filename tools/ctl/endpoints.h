/* SPDX-License-Identifier: MIT */
/* The user's endpoints, as their status pages describe them. */
#ifndef KCOMMCTL_ENDPOINTS_H
#define KCOMMCTL_ENDPOINTS_H

#include <sys/types.h>

#include "report.h"
#include "util/status_page.h"

struct endpoint {
	int pid;
	ino_t inode; /* the page's */
	bool selected; /* by --pid and --job */
	bool stopped; /* by a signal or a debugger */
	uint64_t pinned_bytes; /* by the whole process, for the module and for adapters */
	/* A private copy, with its name ended and its counts of rows and notes in bounds. */
	struct kc_status_page page;
	size_t waits, unmatched;
};

/* By job, then rank. */
struct endpoints {
	struct endpoint *list; /* the caller frees it */
	size_t count;
};

/* Finds those that were not selected too, since they may be the peers of some that were. */
struct endpoints find_endpoints(const struct options *options);

/* The endpoint that from knows as peer, or NULL. */
const struct endpoint *find_peer(const struct endpoints *endpoints, const struct endpoint *from,
				 int peer);
const struct endpoint *find_context(const struct endpoints *endpoints, uint64_t context);

/* "stopped", "asleep" or "running". */
const char *state_of(const struct endpoint *endpoint);

/* Appends a row that says which endpoint it is about: pid, name, endpoint, job and rank. */
json_t *add_endpoint_row(json_t *rows, const struct endpoint *endpoint);
#define ENDPOINT_COLUMNS                     \
	{ "pid", NUMBER }, { "name", TEXT }, \
	{                                    \
		"rank", NUMBER               \
	}

#define for_each_selected(at, endpoints)                                      \
	for (const struct endpoint *(at) = next_selected(endpoints, 0); (at); \
	     (at) = next_selected(endpoints, (at) - (endpoints)->list + 1))
const struct endpoint *next_selected(const struct endpoints *endpoints, size_t first);

#endif
