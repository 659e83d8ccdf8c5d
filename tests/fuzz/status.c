// SPDX-License-Identifier: MIT
/* The input is two status pages, past their headers. kcommctl must show them, and safely. */
#include <sys/mman.h>

#include "fuzz.h"

#define find_endpoints find_in_every_process
/* NOLINTNEXTLINE(bugprone-suspicious-include): so that it looks at no other process */
#include "../../tools/ctl/endpoints.c"
#undef find_endpoints

#define PAGES 2

struct endpoints find_endpoints(const struct options *options);

struct endpoints find_endpoints(const struct options *options)
{
	struct endpoints endpoints = { 0 };

	search_process(&endpoints, options, getpid());
	require(endpoints.count == PAGES);
	qsort(endpoints.list, endpoints.count, sizeof(*endpoints.list), compare);
	return endpoints;
}

static int make_page(struct input *input, size_t len)
{
	struct kc_status_page page = { KC_STATUS_MAGIC, KC_STATUS_VERSION, .size = sizeof(page) };
	const size_t start = offsetof(struct kc_status_page, id);
	int fd = memfd_create(KC_STATUS_NAME, 0);

	take(input, (char *)&page + start, kc_min(len, sizeof(page) - start));
	require(write(fd, &page, sizeof(page)) == sizeof(page));
	return fd;
}

/* JSON must parse, and neither form may steer a terminal. */
static void show(const struct command *command, bool json)
{
	const struct options options = { .json = json, .all_users = true, .count = 1 };
	FILE *real = stdout;
	json_t *document;
	char *text;
	size_t len;

	stdout = must(open_memstream(&text, &len));
	require(command->run(&options) == EXIT_SUCCESS);
	fclose(stdout);
	stdout = real;
	for (size_t i = 0; i < len; i++)
		require((unsigned char)text[i] >= ' ' || text[i] == '\n');
	document = json ? json_loadb(text, len, 0, NULL) : NULL;
	require(document || !json);
	json_decref(document);
	free(text);
}

TARGET(status)
{
	static const struct command *const commands[] = { &why_command, &peers_command,
							  &stats_command, &top_command };
	uint8_t how = take_byte(input);
	size_t len = input->len / PAGES;
	int fds[PAGES];

	for (int i = 0; i < PAGES; i++)
		fds[i] = make_page(input, len);
	show(commands[how / 2 % ARRAY_SIZE(commands)], how % 2);
	for (int i = 0; i < PAGES; i++)
		close(fds[i]);
}
