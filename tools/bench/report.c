/* SPDX-License-Identifier: MIT */
/* Medians for each placement, and the two ways to print them. */
#include <libsmartcols.h>
#include <stdio.h>

#include "median.h"
#include "report.h"
#include "util/parse.h"

static const char *const unit_names[] = {
	[UNIT_NS] = "ns",
	[UNIT_US] = "us",
	[UNIT_MESSAGES] = "M msg/s",
	[UNIT_BYTES] = "GB/s",
};

static const char *const placement_names[] = { "near", "far", "unknown", "unsteady" };

static void *made(void *object)
{
	if (!object)
		errx(EXIT_FAILURE, "out of memory for the report");
	return object;
}

static size_t count_samples(const struct row *row, enum placement placement)
{
	size_t count = 0;

	for (size_t i = 0; i < row->sample_count; i++)
		count += row->samples[i].placement == placement;
	return count;
}

static json_t *changed_counters(const struct counters *counters)
{
	json_t *object = made(json_object());

	for (size_t i = 0; counters_name(i); i++)
		if (counters->values[i])
			json_object_set_new(object, counters_name(i),
					    json_integer(counters->values[i]));
	return object;
}

static json_t *summarise(const struct row *row, enum placement placement)
{
	double values[ARRAY_SIZE(row->samples)], hops_ns[ARRAY_SIZE(row->samples)];
	json_t *samples = made(json_array());
	size_t count = 0;
	char paths[128];

	for (size_t i = 0; i < row->sample_count; i++) {
		if (row->samples[i].placement != placement)
			continue;
		values[count] = row->samples[i].value;
		hops_ns[count++] = row->samples[i].hop_ns;
		json_array_append_new(samples, json_real(row->samples[i].value));
	}
	counters_describe_paths(&row->counters, paths, sizeof(paths));
	return made(json_pack(
		"{ss sI ss ss sf so so sI ss so}", "workload", row->workload->name, "size",
		(json_int_t)row->size, "placement", placement_names[placement], "unit",
		unit_names[row->workload->unit], "median", median(values, count), "hop_ns",
		placement == PLACEMENT_UNKNOWN ? json_null() : json_real(median(hops_ns, count)),
		"samples", samples, "dropped", (json_int_t)count_samples(row, PLACEMENT_UNSTEADY),
		"paths", paths, "counters", changed_counters(&row->counters)));
}

/* Unsteady samples are shown only when there are no others. */
void report_add(json_t *results, const struct row *row)
{
	for (enum placement placement = 0; placement < PLACEMENT_COUNT; placement++) {
		size_t count = count_samples(row, placement);

		if (count && (placement != PLACEMENT_UNSTEADY || count == row->sample_count))
			json_array_append_new(results, summarise(row, placement));
	}
}

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static double number_of(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

/* At least three significant digits, and no exponent. */
static char *format_figure(double value, char text[KC_FORMAT_LEN])
{
	int decimals = (value < 100) + (value < 10) + (value < 1) + (value < 0.1);

	snprintf(text, KC_FORMAT_LEN, "%.*f", decimals, value);
	return text;
}

static void add_line(struct libscols_table *table, const json_t *result)
{
	struct libscols_line *line = made(scols_table_new_line(table, NULL));
	double hop_ns = number_of(result, "hop_ns");
	char size[KC_FORMAT_LEN], value[KC_FORMAT_LEN], hop[KC_FORMAT_LEN], count[KC_FORMAT_LEN];
	const char *cells[] = {
		text_of(result, "workload"),
		kc_format_size((size_t)number_of(result, "size"), size),
		format_figure(number_of(result, "median"), value),
		text_of(result, "unit"),
		text_of(result, "placement"),
		hop_ns > 0 ? format_figure(hop_ns, hop) : "",
		count,
		text_of(result, "paths"),
	};

	snprintf(count, sizeof(count), "%zu", json_array_size(json_object_get(result, "samples")));
	for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
		scols_line_set_data(line, i, cells[i]);
}

static void print_table(const json_t *report)
{
	static const struct {
		const char *title;
		int flags;
	} columns[] = {
		{ "WORKLOAD", 0 },
		{ "SIZE", SCOLS_FL_RIGHT },
		{ "MEDIAN", SCOLS_FL_RIGHT },
		{ "UNIT", 0 },
		{ "CORES", 0 },
		{ "HOP NS", SCOLS_FL_RIGHT },
		{ "SAMPLES", SCOLS_FL_RIGHT },
		{ "PATHS", 0 },
	};
	struct libscols_table *table = made(scols_new_table());
	const char *host = text_of(report, "host");
	json_t *result;
	size_t i;

	printf("%s, %.0f ranks, %s mode", text_of(report, "library"), number_of(report, "ranks"),
	       text_of(report, "mode"));
	if (host)
		printf(", %s host", host);
	putchar('\n');
	scols_table_set_column_separator(table, "  ");
	for (i = 0; i < ARRAY_SIZE(columns); i++)
		made(scols_table_new_column(table, columns[i].title, 0, columns[i].flags));
	json_array_foreach(json_object_get(report, "results"), i, result)
		add_line(table, result);
	scols_print_table(table);
	scols_unref_table(table);
}

void report_print(json_t *results, struct net *net, const struct options *options)
{
	json_t *report = made(json_pack("{ss ss? si ss so}", "library", net_library(), "host",
					counters_host(net), "ranks", net->ranks, "mode",
					mode_names[options->mode], "results", results));

	if (options->json) {
		json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(5));
		putchar('\n');
	} else {
		print_table(report);
	}
	json_decref(report);
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the results");
}
