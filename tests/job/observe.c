// SPDX-License-Identifier: MIT
/* Settings, counters and the log. */
#include <stdio.h>

#include "job.h"

static int look_up(const char *name, struct kcomm_setting *setting)
{
	for (size_t i = 0;; i++) {
		int error = kcomm_setting(i, setting);

		CHECK(error != -ENOENT);
		if (!strcmp(setting->name, name))
			return error;
	}
}

CASE(settings_as_people_type_them, .ranks = { 1 }, .flags = NO_JOIN)
{
	static const char *const typed[][3] = {
		{ "KCOMM_UNEXPECTED_MAX", "512k", "512KiB" },
		{ "KCOMM_UNEXPECTED_MAX", "512K", "512KiB" },
		{ "KCOMM_UNEXPECTED_MAX", " 512 KiB ", "512KiB" },
		{ "KCOMM_UNEXPECTED_MAX", "1048576", "1MiB" },
		{ "KCOMM_TRANSPORTS", "SHM", "shm" },
		{ "KCOMM_TRANSPORTS", " shm, shm ", "shm" },
		{ "KCOMM_TRANSPORTS", "TCP", "tcp" },
		{ "KCOMM_TRANSPORTS", " tcp, shm ", "tcp,shm" },
		{ "KCOMM_PIN_CACHE", "64k", "64KiB" },
		{ "KCOMM_PIN_CACHE", "64K", "64KiB" },
		{ "KCOMM_PIN_CACHE", "64KiB", "64KiB" },
		{ "KCOMM_MODULE", "Off", "off" },
		{ "KCOMM_CMA", "0", "off" },
		{ "KCOMM_SPIN", "2000us", "2ms" },
	};
	struct kcomm_setting setting;

	for (size_t i = 0; i < COUNT(typed); i++) {
		OK(setenv(typed[i][0], typed[i][1], 1));
		OK(look_up(typed[i][0], &setting));
		check_same(setting.value, typed[i][2], strlen(typed[i][2]) + 1);
		OK(kcomm_open(NULL, &ep));
		OK(leave());
	}
}

CASE(each_setting_refuses_nonsense, .ranks = { 1 }, .flags = NO_JOIN)
{
	struct kcomm_setting setting;
	struct kcomm_ep *never;
	size_t i;

	for (i = 0; kcomm_setting(i, &setting) != -ENOENT; i++) {
		CHECK(*setting.accepts && *setting.help);
		OK(setenv(setting.name, "12 bananas", 1));
		EQ(kcomm_setting(i, &setting), -EINVAL);
		FAILS(kcomm_init(NULL, &never), -EINVAL, setting.name);
		FAILS(kcomm_open(NULL, &never), -EINVAL, setting.accepts);
		OK(setenv(setting.name, setting.fallback, 1));
		OK(kcomm_setting(i, &setting));
	}
	GE(i, 8);
	join();
}

static void count_suggestions(enum kcomm_log_level level, const char *line, void *context)
{
	EQ(level, KCOMM_LOG_WARN);
	CHECK(strstr(line, "KCOMM_TRANSPROTS") && strstr(line, "KCOMM_TRANSPORTS"));
	board[0]++;
}

CASE(one_suggestion_for_the_job, .ranks = { 4 }, .flags = NO_JOIN,
     .env = { "KCOMM_TRANSPROTS=shm" })
{
	kcomm_log_set_hook(count_suggestions, NULL);
	for (int i = 0; i < 2; i++) {
		join();
		OK(leave());
	}
	meet();
	EQ(board[0], 1);
}

static void count_lines(enum kcomm_log_level level, const char *line, void *context)
{
	CHECK(*line && !strchr(line, '\n'));
	((size_t *)context)[level]++;
}

static void short_job(void)
{
	join();
	exchange(!rank, 8);
	OK(leave());
}

/* Nothing may reach standard error here, or the job fails. */
CASE(log_hook_and_level, .flags = NO_JOIN, .env = { "KCOMM_LOG=debug" })
{
	static size_t lines[KCOMM_LOG_DEBUG + 1];

	kcomm_log_set_hook(count_lines, lines);
	short_job();
	LT(0, lines[KCOMM_LOG_INFO] + lines[KCOMM_LOG_DEBUG]);
	memset(lines, 0, sizeof(lines));
	kcomm_log_set_level(KCOMM_LOG_WARN);
	short_job();
	EQ(lines[KCOMM_LOG_INFO] + lines[KCOMM_LOG_DEBUG], 0);
}

static void log_to_a_file(void)
{
	FILE *file = tmpfile();

	CHECK(file);
	EQ(dup2(fileno(file), STDERR_FILENO), STDERR_FILENO);
	kcomm_log_set_hook(count_lines, NULL);
	kcomm_log_set_hook(NULL, NULL);
	OK(kcomm_open(NULL, &ep));
	LT(0, lines_with("/proc/self/fd/2", "did you mean KCOMM_SPIN"));
}

CASE(default_hook_writes_to_stderr, .ranks = { 1 }, .flags = NO_JOIN, .env = { "KCOMM_SPINS=1" })
{
	in_child(log_to_a_file);
}

CASE(counters)
{
	struct region region = share_region(1, 8, READ_WRITE);
	size_t names = 0;

	for (const char *name; (name = kcomm_stat_name(names)); names++)
		counted(name);
	GE(names, 20);
	CHECK(strchr(kcomm_version(), '.'));
	EQ(counted("registrations"), rank);

	if (rank == 0) {
		send_pattern(1, 0, 100);
		send_pattern(1, 1, 8);
		send_pattern(1, 2, LARGE);
		EQ(counted("eager_sent"), 2);
		EQ(counted("eager_sent_bytes"), 108);
		EQ(counted("large_sent"), 1);
		EQ(counted("large_sent_bytes"), LARGE);
		OK(perform(OP(ATOMIC, .key = &region.key, .type = KCOMM_U64)));
		meet();
		return;
	}
	expect_pattern(0, 2, LARGE);
	GE(counted("unexpected"), 2);
	GE(counted("unexpected_bytes"), 108);
	expect_pattern(0, 1, 8);
	expect_pattern(0, 0, 100);
	meet_serving();
	EQ(counted("unexpected_bytes"), 0);
	GE(counted("unexpected_peak"), 108);
	EQ(counted("eager_received"), 2);
	EQ(counted("eager_received_bytes"), 108);
	EQ(counted("large_received"), 1);
	EQ(counted("large_received_bytes"), LARGE);
	EQ(counted("rma_served"), !counted("pins") || !over_shared_memory());
}
