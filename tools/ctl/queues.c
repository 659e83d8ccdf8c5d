// SPDX-License-Identifier: MIT
/* kcommctl queues: the module's segments, and the rings that processes made without it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "module.h"

#define RING_FILE " /memfd:kcomm-ring (deleted)\n"

static const struct column columns[] = {
	{ "queue", NUMBER },	{ "host", TEXT },  { "kind", TEXT },	  { "pid", NUMBER },
	{ "peer_pid", NUMBER }, { "size", BYTES }, { "resident", BYTES }, { 0 },
};

static void add_segment(json_t *rows, uint64_t pid, const struct kcdev_segment_info *info)
{
	static const char *const kinds[] = {
		[KCDEV_SEGMENT_RING] = "ring",
		[KCDEV_SEGMENT_HOME] = "home",
	};
	uint64_t peer_pid = module_number("contexts", info->peer, "pid");
	json_t *row = add_row(rows);

	set_number(row, "queue", info->id);
	set_text(row, "host", "module");
	set_text(row, "kind", NAME_OF(kinds, info->kind));
	set_number(row, "pid", pid);
	set_number_if(row, "peer_pid", peer_pid && info->kind == KCDEV_SEGMENT_RING, peer_pid);
	set_number(row, "size", info->bytes);
	set_number(row, "resident", info->resident_bytes);
}

static void add_segments(json_t *rows, int device, uint64_t context)
{
	uint64_t pid = module_number("contexts", context, "pid");
	struct kcdev_segment_info infos[64] = { 0 };
	struct kcdev_list_segments request = {
		.context = context,
		.infos = (uintptr_t)infos,
		.count = ARRAY_SIZE(infos),
	};
	int count;

	while ((count = ioctl(device, KCDEV_IOC_LIST_SEGMENTS, &request)) > 0) {
		for (int i = 0; i < count; i++)
			add_segment(rows, pid, &infos[i]);
		request.first = infos[count - 1].id + 1;
	}
}

static void add_module_queues(json_t *rows, const struct options *options,
			      const struct endpoints *endpoints)
{
	uint64_t *contexts = module_list("contexts", options, endpoints);
	struct kcdev_query query;
	int device = module_open(&query);

	if (device >= 0) {
		for (const uint64_t *context = contexts; *context; context++)
			add_segments(rows, device, *context);
		close(device);
	} else if (*contexts) {
		warnx("cannot list the module's queues: %s", module_trouble(-device));
	}
	free(contexts);
}

/* Both ends map a ring, and the first that is selected makes its row. seen is by inode. */
static json_t *note_ring(json_t *rows, json_t *seen, const struct endpoint *endpoint,
			 const char *mapping)
{
	char inode[24], *end;
	uint64_t start = strtoull(mapping, &end, 16);
	json_t *row;

	if (sscanf(mapping, "%*s %*s %*s %*s %23s", inode) != 1)
		return NULL;
	row = json_object_get(seen, inode);
	if (row) {
		set_number(row, "peer_pid", endpoint->pid);
	} else if (endpoint->selected) {
		row = add_row(rows);
		json_object_set(seen, inode, row);
		set_number(row, "queue", strtoull(inode, NULL, 10));
		set_text(row, "host", "portable");
		set_text(row, "kind", "ring");
		set_number(row, "pid", endpoint->pid);
		set_text(row, "peer_pid", NULL);
		set_number(row, "size", strtoull(end + 1, NULL, 16) - start);
	}
	return row;
}

static void add_mapped_rings(json_t *rows, json_t *seen, const struct endpoint *endpoint)
{
	char path[32], *line = NULL;
	json_t *row = NULL;
	size_t room = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/smaps", endpoint->pid);
	/* Once for a process, however many endpoints it has. */
	if (json_object_get(seen, path) || !(maps = fopen(path, "re")))
		return;
	json_object_set_new(seen, path, json_true());

	while (getline(&line, &room, maps) > 0)
		if (strstr(line, RING_FILE)) {
			row = note_ring(rows, seen, endpoint, line);
		} else if (row && !strncmp(line, "Rss:", 4)) {
			size_t other_end = json_integer_value(json_object_get(row, "resident"));

			set_number(row, "resident",
				   kc_max(other_end, strtoull(line + 4, NULL, 10) * KC_KIB));
			row = NULL;
		}
	free(line);
	fclose(maps);
}

static int run(const struct options *options)
{
	struct endpoints endpoints = find_endpoints(options);
	json_t *rows = json_array(), *seen = must(json_object());

	add_module_queues(rows, options, &endpoints);
	for_each_selected(endpoint, &endpoints)
		add_mapped_rings(rows, seen, endpoint);
	for (size_t i = 0; i < endpoints.count; i++)
		add_mapped_rings(rows, seen, &endpoints.list[i]);
	json_decref(seen);
	free(endpoints.list);
	return report(options, "queues", columns, rows);
}

const struct command queues_command = {
	.name = "queues",
	.summary = "the shared queues between processes",
	.details =
		"A ring carries one direction of one pair; RESIDENT is the part that has been\n"
		"touched. Of the module's queues PID is the maker, and a home holds its doorbell\n"
		"and bulk buffers. Of a portable ring PID is either end.",
	.example = "kcommctl queues --pid 4242",
	.takes = "pja",
	.run = run,
};
