/* SPDX-License-Identifier: MIT */
/* The results, gathered as JSON and printed as that or as a table. Only rank 0 has them. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include <jansson.h>

#include "measure.h"

/* Appends a result to the array for each placement that the row met. */
void report_add(json_t *results, const struct row *row);
/* Takes the array over. */
void report_print(json_t *results, struct net *net, const struct options *options);

#endif
