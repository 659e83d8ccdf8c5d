/* SPDX-License-Identifier: MIT */
/* Turns kcomm's counters into the names of the host and the data paths that were used. */
#include <stdio.h>
#include <string.h>

#include "counters.h"

#if !NET_HAS_COUNTERS
#define net_counter_name(index) NULL
#define net_counter(net, index) 0
#endif

/* Below this in all, the bytes are only the benchmark's own bookkeeping. */
#define PAYLOAD_MIN 4096

const char *counters_name(size_t index)
{
	return index < COUNTERS_MAX ? net_counter_name(index) : NULL;
}

static int64_t value_of(const struct counters *counters, const char *name)
{
	const char *known;

	for (size_t i = 0; (known = counters_name(i)); i++)
		if (!strcmp(known, name))
			return counters->values[i];
	return 0;
}

void counters_start(struct counters *counters, struct net *net)
{
	*counters = (struct counters){ 0 };
	for (size_t i = 0; counters_name(i); i++)
		counters->values[i] = (int64_t)net_counter(net, i);
}

void counters_stop(struct counters *counters, struct net *net, enum net_mode mode)
{
	struct counters other;

	for (size_t i = 0; counters_name(i); i++)
		counters->values[i] = (int64_t)net_counter(net, i) - counters->values[i];
	if (net->ranks != 2 || mode == NET_SHARED)
		return;
	net_swap(net, counters, &other, sizeof(other));
	for (size_t i = 0; counters_name(i); i++)
		counters->values[i] += other.values[i];
}

void counters_describe_paths(const struct counters *counters, char *text, size_t len)
{
	int64_t streaming = value_of(counters, "streaming_bytes"), total = 0;
	const struct {
		const char *name;
		int64_t bytes;
	} paths[] = {
		{ "eager", value_of(counters, "eager_sent_bytes") },
		{ "pipelined", value_of(counters, "pipelined_bytes") - streaming },
		{ "streaming", streaming },
		{ "mapped", value_of(counters, "mapped_bytes") },
		{ "command", value_of(counters, "command_bytes") },
		{ "cma", value_of(counters, "cma_bytes") },
	};
	size_t used = 0;

	*text = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		total += paths[i].bytes;
	for (size_t i = 0; total >= PAYLOAD_MIN && i < ARRAY_SIZE(paths) && used < len; i++) {
		double percent = 100.0 * (double)paths[i].bytes / (double)total;

		if (percent >= 99)
			snprintf(text, len, "%s", paths[i].name);
		else if (percent > 1)
			used += snprintf(text + used, len - used, "%s%s %.0f%%", used ? ", " : "",
					 paths[i].name, percent);
	}
}

const char *counters_host(struct net *net)
{
	struct counters now;
	bool module, portable;

	counters_start(&now, net);
	module = value_of(&now, "module_links");
	portable = value_of(&now, "portable_links");
	if (module)
		return portable ? "mixed" : "module";
	return portable ? "portable" : NULL;
}
