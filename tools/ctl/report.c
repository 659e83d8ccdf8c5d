// SPDX-License-Identifier: MIT
/* Tables and JSON. libsmartcols and jansson each escape what would not be safe in theirs. */
#include "report.h"

#include <ctype.h>
#include <libsmartcols.h>
#include <stdio.h>
#include <string.h>

json_t *add_row(json_t *rows)
{
	json_t *row = json_object();

	return must(json_array_append_new(rows, row) ? NULL : row);
}

static void set(json_t *row, const char *key, json_t *value)
{
	must(json_object_set_new(row, key, value) ? NULL : row);
}

static json_t *spell_bytes(const char *text)
{
	char *spelt = must(calloc(strlen(text) + 1, strlen("\\xNN"))), *at = spelt;
	json_t *string;

	for (; *text; text++)
		at += sprintf(at, isascii(*text) ? "%c" : "\\x%02x", (unsigned char)*text);
	string = json_string(spelt);
	free(spelt);
	return string;
}

void set_text(json_t *row, const char *key, const char *text)
{
	set(row, key, text ? json_string(text) ?: spell_bytes(text) : json_null());
}

void set_formatted(json_t *row, const char *key, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	set(row, key, json_vsprintf(format, args));
	va_end(args);
}

void set_number(json_t *row, const char *key, uint64_t value)
{
	set(row, key, json_integer((json_int_t)kc_min(value, INT64_MAX)));
}

void set_number_if(json_t *row, const char *key, bool known, uint64_t value)
{
	if (known)
		set_number(row, key, value);
	else
		set(row, key, json_null());
}

void print_json(json_t *document, bool stream)
{
	json_dumpf(must(document), stdout, JSON_ENSURE_ASCII | (stream ? 0 : JSON_INDENT(2)));
	putchar('\n');
	json_decref(document);
}

char *format_bytes(json_int_t bytes)
{
	const char *unit = "KMGTPE";
	double value = (double)bytes / 1024;
	char *text;

	for (; value >= 1023.95; unit++)
		value /= 1024;
	if (bytes < 1024)
		return asprintf(&text, "%lld", bytes) < 0 ? NULL : text;
	return asprintf(&text, "%.1f%c", value, *unit) < 0 ? NULL : text;
}

static char *format_cell(const json_t *value, enum style style)
{
	if (!value || json_is_null(value))
		return strdup("-");
	if (json_is_string(value))
		return strdup(json_string_value(value));
	if (style == BYTES)
		return format_bytes(json_integer_value(value));
	return json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
}

static void add_column(struct libscols_table *table, const struct column *column)
{
	char heading[32] = "";

	for (size_t i = 0; column->key[i] && i < sizeof(heading) - 1; i++)
		heading[i] = (char)toupper((unsigned char)column->key[i]);
	must(scols_table_new_column(table, heading, 0, column->style == TEXT ? 0 : SCOLS_FL_RIGHT));
}

void print_table(const struct column *columns, json_t *rows)
{
	struct libscols_table *table = must(scols_new_table());
	json_t *row;
	size_t index;

	/* Fitting a terminal would drop or cut columns. */
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	scols_table_set_column_separator(table, "  ");
	for (size_t i = 0; columns[i].key; i++)
		add_column(table, &columns[i]);
	json_array_foreach(rows, index, row) {
		struct libscols_line *line = must(scols_table_new_line(table, NULL));

		for (size_t i = 0; columns[i].key; i++) {
			const json_t *value = json_object_get(row, columns[i].key);
			char *cell = must(format_cell(value, columns[i].style));

			must(scols_line_set_data(line, i, cell) ? NULL : cell);
			free(cell);
		}
	}
	scols_print_table(table);
	scols_unref_table(table);
	json_decref(rows);
}

int report(const struct options *options, const char *name, const struct column *columns,
	   json_t *rows)
{
	if (options->json) {
		print_json(json_pack("{so}", name, rows), false);
		return EXIT_SUCCESS;
	}
	if (!json_array_size(rows))
		warnx("no %s to show", name);
	print_table(columns, rows);
	return EXIT_SUCCESS;
}
