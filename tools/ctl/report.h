/* SPDX-License-Identifier: MIT */
/* Commands build rows as JSON objects, and this prints them in either form. */
#ifndef KCOMMCTL_REPORT_H
#define KCOMMCTL_REPORT_H

#include <jansson.h>

#include "ctl.h"

enum style {
	TEXT,
	NUMBER,
	BYTES, /* in a table, rounded to a unit */
};

/* A list ends with a NULL key. The heading is the key in capitals; JSON may have more keys. */
struct column {
	const char *key;
	enum style style;
};

/* Appends an empty row. */
json_t *add_row(json_t *rows);
/* NULL is null. Bytes that are not UTF-8 are spelt \xNN. */
void set_text(json_t *row, const char *key, const char *text);
/* As a string, for 64-bit values that a JSON reader would round. */
kc_printf(3) void set_formatted(json_t *row, const char *key, const char *format, ...);
void set_number(json_t *row, const char *key, uint64_t value);
/* Null unless known. */
void set_number_if(json_t *row, const char *key, bool known, uint64_t value);

/* As a BYTES column has it. The caller frees it; NULL without memory. */
char *format_bytes(json_int_t bytes);

/* These consume their JSON. A stream has one document a line. */
void print_json(json_t *document, bool stream);
void print_table(const struct column *columns, json_t *rows);
/* {"name": rows}, or a table; with no rows, a note on standard error instead. */
int report(const struct options *options, const char *name, const struct column *columns,
	   json_t *rows);

#endif
