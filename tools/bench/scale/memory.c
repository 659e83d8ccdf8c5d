// SPDX-License-Identifier: MIT
/* What a rank holds at each stage of a job, as the kernel counts it. */
#include <dirent.h>
#include <stdio.h>
#include <string.h>

#include "scale.h"

#define BUFFER_LEN KC_MIB
#define WINDOW 64

enum { TAG_DATA, TAG_MEET };
enum { PRIVATE, SHARED, PAGE_TABLES, DESCRIPTORS, KINDS };

static struct kcomm_ep *ep;
static int rank, ranks;
static char out[BUFFER_LEN], in[BUFFER_LEN];

static double read_field(const char *path, const char *name)
{
	FILE *file = fopen(path, "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (strncmp(line, name, strlen(name)) == 0) {
			fclose(file);
			return strtod(line + strlen(name), NULL);
		}
	}
	errx(EXIT_FAILURE, "cannot read %s from %s", name, path);
}

static double count_descriptors(void)
{
	DIR *dir = opendir("/proc/self/fd");
	double count = 0;

	if (!dir)
		err(EXIT_FAILURE, "/proc/self/fd");
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

/* A page that several ranks map is divided among them. */
static void add_usage(double usage[KINDS], double sign)
{
	usage[PRIVATE] += sign * read_field("/proc/self/smaps_rollup", "Pss_Anon:");
	usage[SHARED] += sign * read_field("/proc/self/smaps_rollup", "Pss_Shmem:");
	usage[PAGE_TABLES] += sign * read_field("/proc/self/status", "VmPTE:");
	usage[DESCRIPTORS] += sign * count_descriptors();
}

/* By messages, since a barrier would bring a group's memory with it. */
static void meet(void)
{
	for (int step = 1; step < ranks; step *= 2) {
		check(kcomm_send(ep, (rank + step) % ranks, TAG_MEET, NULL, 0));
		check(kcomm_recv(ep, (rank + ranks - step) % ranks, TAG_MEET, NULL, 0, NULL));
	}
}

/* Each rank sends every other rounds of count messages. */
static void all_to_all(size_t len, size_t count, size_t rounds)
{
	struct kcomm_req reqs[2 * WINDOW];

	for (int step = 1; step < ranks; step++) {
		for (size_t round = 0; round < rounds; round++) {
			for (size_t i = 0; i < count; i++)
				check(kcomm_irecv(ep, (rank + ranks - step) % ranks, TAG_DATA,
						  in + i * len, len, &reqs[i]));
			for (size_t i = 0; i < count; i++)
				check(kcomm_isend(ep, (rank + step) % ranks, TAG_DATA, out, len,
						  &reqs[count + i]));
			check(kcomm_waitall(ep, reqs, 2 * count, KCOMM_FOREVER));
		}
	}
}

static void greet(void)
{
	all_to_all(8, 1, 1);
}

/* Enough of each size to go once round every ring and every shared buffer. */
static void saturate(void)
{
	all_to_all(512, WINDOW, 4);
	all_to_all(4 * KC_KIB, 16, 64 / (ranks - 1) + 1);
}

static void reduce(void)
{
	for (int i = 0; i < 4; i++)
		check(kcomm_allreduce(kcomm_world(ep), out, in, BUFFER_LEN / sizeof(double),
				      KCOMM_F64, KCOMM_SUM));
}

static const struct {
	const char *name;
	void (*run)(void);
} stages[] = {
	{ "idle", NULL },
	{ "greeted", greet },
	{ "saturated", saturate },
	{ "allreduce", reduce },
};

static void print(double usage[][KINDS])
{
	printf("%d ranks; the mean for a rank, in KiB\n", ranks);
	printf("STAGE      PRIVATE   SHARED    TOTAL  PAGE TABLES  DESCRIPTORS\n");
	for (size_t i = 0; i < ARRAY_SIZE(stages); i++)
		printf("%-9s %8.0f %8.0f %8.0f %12.0f %12.1f\n", stages[i].name,
		       usage[i][PRIVATE] / ranks, usage[i][SHARED] / ranks,
		       (usage[i][PRIVATE] + usage[i][SHARED]) / ranks,
		       usage[i][PAGE_TABLES] / ranks, usage[i][DESCRIPTORS] / ranks);
}

void report_memory(void)
{
	double before[KINDS] = { 0 }, usage[ARRAY_SIZE(stages)][KINDS];

	explicit_bzero(out, sizeof(out));
	explicit_bzero(in, sizeof(in));
	add_usage(before, -1);
	check(kcomm_init(NULL, &ep));
	rank = kcomm_rank(ep);
	ranks = kcomm_size(ep);
	if (ranks < 2)
		errx(2, "there is only one rank; try kcomm-run -n 16 kcomm-scale --memory");
	for (size_t i = 0; i < ARRAY_SIZE(stages); i++) {
		if (stages[i].run) {
			meet();
			stages[i].run();
			meet();
		}
		memcpy(usage[i], before, sizeof(before));
		add_usage(usage[i], 1);
	}
	check(kcomm_allreduce(kcomm_world(ep), usage, usage, ARRAY_SIZE(stages) * KINDS, KCOMM_F64,
			      KCOMM_SUM));
	if (rank == 0)
		print(usage);
	check(kcomm_finalize(ep));
}
