// SPDX-License-Identifier: MIT
/* Reads the module's sysfs tree, and asks its device. */
#include "module.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATH_LEN 128

static char *path_of(const char *folder, uint64_t entry, const char *file, char path[PATH_LEN])
{
	snprintf(path, PATH_LEN, KCDEV_SYSFS "/%s/%" PRIu64 "/%s", folder, entry, file);
	return path;
}

char *module_text(const char *folder, uint64_t entry, const char *file, char text[SYSFS_TEXT_LEN])
{
	char path[PATH_LEN];
	int fd = open(path_of(folder, entry, file, path), O_RDONLY | O_CLOEXEC);
	ssize_t len = 0;

	if (fd >= 0) {
		len = read(fd, text, SYSFS_TEXT_LEN - 1);
		close(fd);
	}
	text[len > 0 ? len - (text[len - 1] == '\n') : 0] = '\0';
	return text;
}

uint64_t module_number(const char *folder, uint64_t entry, const char *file)
{
	char text[SYSFS_TEXT_LEN];

	return strtoull(module_text(folder, entry, file, text), NULL, 10);
}

static bool is_selected(const char *folder, uint64_t entry, const struct options *options,
			const struct endpoints *endpoints)
{
	uint64_t context =
		strcmp(folder, "contexts") ? module_number(folder, entry, "context") : entry;
	const struct endpoint *endpoint = find_context(endpoints, context);
	char path[PATH_LEN];
	struct stat info;

	if (stat(path_of(folder, entry, "pid", path), &info) ||
	    (!options->all_users && info.st_uid != geteuid()))
		return false;
	if (options->pid && module_number(folder, entry, "pid") != (uint64_t)options->pid)
		return false;
	return !options->job || (endpoint && endpoint->selected);
}

static int is_entry(const struct dirent *entry)
{
	return *entry->d_name != '.';
}

uint64_t *module_list(const char *folder, const struct options *options,
		      const struct endpoints *endpoints)
{
	struct dirent **names = NULL;
	uint64_t *list, *end;
	char path[PATH_LEN];
	int count;

	snprintf(path, sizeof(path), KCDEV_SYSFS "/%s", folder);
	count = scandir(path, &names, is_entry, versionsort);
	end = list = must(calloc(count < 0 ? 1 : count + 1, sizeof(*list)));
	for (int i = 0; i < count; i++) {
		uint64_t entry = strtoull(names[i]->d_name, NULL, 10);

		if (is_selected(folder, entry, options, endpoints))
			*end++ = entry;
		free(names[i]);
	}
	free(names);
	return list;
}

int module_open(struct kcdev_query *query)
{
	int fd = open(KCDEV_PATH, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (!ioctl(fd, KCDEV_IOC_QUERY, query) && query->version == KCDEV_VERSION)
		return fd;
	close(fd);
	return -EPROTO;
}

const char *module_trouble(int error)
{
	switch (error) {
	case ENOENT:
	case ENXIO:
		return "not loaded";
	case ENODEV:
		return "not open on both sides";
	case ENOTSUP:
		return "turned off by KCOMM_MODULE";
	case EACCES:
	case EPERM:
		return "no permission for " KCDEV_PATH;
	case EPROTO:
		return "of another version";
	case EDQUOT:
		return "over a limit";
	default:
		return strerror(error);
	}
}

const char *module_limit_name(uint32_t limit)
{
	static const char *const names[KCDEV_LIMIT_COUNT] = {
		[KCDEV_LIMIT_CONTEXTS] = "contexts",
		[KCDEV_LIMIT_LINKS] = "links",
		[KCDEV_LIMIT_NOTES] = "notes",
		[KCDEV_LIMIT_QUEUE_BYTES] = "queue_bytes",
		[KCDEV_LIMIT_PINNED_BYTES] = "pinned_bytes",
	};

	return NAME_OF(names, limit);
}
