/* SPDX-License-Identifier: MIT */
/* A second process, for libraries that come with no launcher. */
#ifndef BENCH_BACKEND_TWIN_H
#define BENCH_BACKEND_TWIN_H

#include <stddef.h>

/* Forks, binds each process to a core, and returns its rank. If one fails, so does the other. */
int twin_start(void);
/* Each gives len bytes and gets the other's. */
void twin_swap(const void *mine, void *theirs, size_t len);
/* Returns once both have called it. */
void twin_meet(void);
/* Rank 0 waits here for rank 1 to exit. */
void twin_finish(void);

#endif
