// SPDX-License-Identifier: MIT
/* Finds status pages under /proc. They are read, never mapped, so their owner cannot fault us. */
#include "endpoints.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/parse.h"

#define READ_TRIES 8

static int open_page(int fds, const char *name, struct stat *info)
{
	static const char wanted[] = "/memfd:" KC_STATUS_NAME " (deleted)";
	char link[sizeof(wanted) + 1] = "";

	if (readlinkat(fds, name, link, sizeof(link) - 1) < 0 || strcmp(link, wanted) ||
	    fstatat(fds, name, info, 0) || !S_ISREG(info->st_mode))
		return -1;
	return openat(fds, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* The notes are whole if their sequence number was even, and the same before and after. */
static bool copy_page(int fd, struct kc_status_page *page)
{
	const off_t at = offsetof(struct kc_status_page, notes_seq);
	uint32_t before, after;

	for (int tries = 0; tries < READ_TRIES; tries++, sched_yield()) {
		if (pread(fd, &before, sizeof(before), at) != sizeof(before) ||
		    pread(fd, page, sizeof(*page), 0) != sizeof(*page) ||
		    pread(fd, &after, sizeof(after), at) != sizeof(after))
			return false;
		if (before == after && before % 2 == 0)
			return true;
	}
	page->asleep = false;
	return true;
}

static bool read_page(int fd, struct endpoint *endpoint)
{
	struct kc_status_page *page = &endpoint->page;
	const ssize_t header = offsetof(struct kc_status_page, id);

	if (pread(fd, page, header, 0) != header || page->magic != KC_STATUS_MAGIC)
		return false;
	if (page->version != KC_STATUS_VERSION || page->size != sizeof(*page)) {
		if (endpoint->selected)
			warnx("process %d uses another version of kcomm: use that one's kcommctl",
			      endpoint->pid);
		return false;
	}
	if (!copy_page(fd, page))
		return false;

	page->name[sizeof(page->name) - 1] = '\0';
	page->peer_rows = kc_min(page->peer_rows, KC_STATUS_PEERS);
	endpoint->waits = page->asleep ? kc_min(page->waits_total, KC_STATUS_NOTES) : 0;
	endpoint->unmatched = page->asleep ? kc_min(page->unmatched_total, KC_STATUS_NOTES) : 0;
	return true;
}

static void read_process(struct endpoint *endpoint)
{
	char path[32], line[128];
	FILE *status;

	endpoint->stopped = false;
	endpoint->pinned_bytes = 0;
	snprintf(path, sizeof(path), "/proc/%d/status", endpoint->pid);
	status = fopen(path, "re");
	if (!status)
		return;
	while (fgets(line, sizeof(line), status))
		if (!strncasecmp(line, "State:\tT", strlen("State:\tT")))
			endpoint->stopped = true;
		else if (!strncmp(line, "VmPin:", strlen("VmPin:")))
			endpoint->pinned_bytes =
				strtoull(line + strlen("VmPin:"), NULL, 10) * KC_KIB;
	fclose(status);
}

static bool is_known(const struct endpoints *endpoints, ino_t inode)
{
	for (size_t i = 0; i < endpoints->count; i++)
		if (endpoints->list[i].inode == inode)
			return true;
	return false;
}

static void add_page(struct endpoints *endpoints, const struct options *options, int pid, int fd,
		     ino_t inode)
{
	struct endpoint *endpoint;

	endpoints->list =
		must(reallocarray(endpoints->list, endpoints->count + 1, sizeof(*endpoint)));
	endpoint = &endpoints->list[endpoints->count];
	endpoint->pid = pid;
	endpoint->inode = inode;
	endpoint->selected = !options->pid || options->pid == pid;
	if (!read_page(fd, endpoint))
		return;
	endpoint->selected &= !options->job || options->job == endpoint->page.job;
	read_process(endpoint);
	endpoints->count++;
}

static void search_process(struct endpoints *endpoints, const struct options *options, int pid)
{
	struct stat info;
	char path[32];
	DIR *fds;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	fds = opendir(path);
	if (!fds)
		return;
	if (options->all_users ||
	    (!fstatat(dirfd(fds), "..", &info, 0) && info.st_uid == geteuid()))
		for (struct dirent *entry; (entry = readdir(fds));) {
			int fd = open_page(dirfd(fds), entry->d_name, &info);

			if (fd < 0)
				continue;
			if (!is_known(endpoints, info.st_ino))
				add_page(endpoints, options, pid, fd, info.st_ino);
			close(fd);
		}
	closedir(fds);
}

static int compare(const void *left, const void *right)
{
	const struct endpoint *a = left, *b = right;

	if (a->page.job != b->page.job)
		return a->page.job < b->page.job ? -1 : 1;
	if (a->page.rank != b->page.rank)
		return a->page.rank < b->page.rank ? -1 : 1;
	return (a->inode > b->inode) - (a->inode < b->inode);
}

struct endpoints find_endpoints(const struct options *options)
{
	struct endpoints endpoints = { 0 };
	DIR *proc = opendir("/proc");
	int pid;

	if (!proc)
		err(EXIT_FAILURE, "cannot read /proc");
	for (struct dirent *entry; (entry = readdir(proc));)
		if (!kc_parse_int(entry->d_name, 1, INT_MAX, &pid))
			search_process(&endpoints, options, pid);
	closedir(proc);
	if (endpoints.count)
		qsort(endpoints.list, endpoints.count, sizeof(*endpoints.list), compare);
	return endpoints;
}

const struct endpoint *next_selected(const struct endpoints *endpoints, size_t first)
{
	for (size_t i = first; i < endpoints->count; i++)
		if (endpoints->list[i].selected)
			return &endpoints->list[i];
	return NULL;
}

const struct endpoint *find_peer(const struct endpoints *endpoints, const struct endpoint *from,
				 int peer)
{
	const struct kc_status_page *page = &from->page;
	uint64_t id = (uint32_t)peer < page->peer_rows ? page->peers[peer].id : 0;

	for (size_t i = 0; i < endpoints->count; i++) {
		const struct kc_status_page *other = &endpoints->list[i].page;

		if (id ? other->id == id :
			 page->job && other->job == page->job && other->rank == peer)
			return &endpoints->list[i];
	}
	return NULL;
}

const struct endpoint *find_context(const struct endpoints *endpoints, uint64_t context)
{
	for (size_t i = 0; context && i < endpoints->count; i++)
		if (endpoints->list[i].page.context == context)
			return &endpoints->list[i];
	return NULL;
}

const char *state_of(const struct endpoint *endpoint)
{
	if (endpoint->stopped)
		return "stopped";
	return endpoint->page.asleep ? "asleep" : "running";
}

json_t *add_endpoint_row(json_t *rows, const struct endpoint *endpoint)
{
	const struct kc_status_page *page = &endpoint->page;
	json_t *row = add_row(rows);

	set_number(row, "pid", endpoint->pid);
	set_text(row, "name", page->name);
	set_formatted(row, "endpoint", "%016" PRIx64, page->id);
	if (page->job)
		set_formatted(row, "job", "%016" PRIx64, page->job);
	else
		set_text(row, "job", NULL);
	set_number_if(row, "rank", page->job && page->rank >= 0, page->rank);
	return row;
}
