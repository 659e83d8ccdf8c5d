// SPDX-License-Identifier: MIT
/* What the library says: log lines, each thread's last error, and its version. */
#include "util/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define LINE_LEN 512
#define LEVEL_UNSET (-1)

static __thread char last_error[LINE_LEN];

static size_t descriptors_wanted;
static int default_level = KCOMM_LOG_WARN;
static int chosen_level = LEVEL_UNSET;

/* Keeps a hook and its context together. It is not held while the hook runs. */
static pthread_mutex_t sink_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sink {
	kcomm_log_hook *hook;
	void *context;
} sink;

static void lock_sink(void)
{
	pthread_mutex_lock(&sink_lock);
}

static void unlock_sink(void)
{
	pthread_mutex_unlock(&sink_lock);
}

__attribute__((constructor)) static void survive_fork(void)
{
	pthread_atfork(lock_sink, unlock_sink, unlock_sink);
}

/* One write, so that ranks sharing a terminal do not mix their lines. */
static void write_to_stderr(enum kcomm_log_level level, const char *line)
{
	static const char *const names[] = { "", "error", "warning", "info", "debug" };

	dprintf(STDERR_FILENO, "kcomm[%d]: %s: %s\n", getpid(), names[level], line);
}

/* Messages quote what users and peers wrote, which must not steer a terminal or add lines. */
__attribute__((format(printf, 2, 0))) static void format_line(char *line, const char *format,
							      va_list args)
{
	vsnprintf(line, LINE_LEN, format, args);
	for (; *line; line++)
		if ((unsigned char)*line < ' ' || *line == '\x7f')
			*line = '?';
}

void kc_log(enum kcomm_log_level level, const char *format, ...)
{
	int limit = kc_load(&chosen_level), saved = errno;
	char line[LINE_LEN];
	struct sink to;
	va_list args;

	if ((int)level > (limit == LEVEL_UNSET ? kc_load(&default_level) : limit))
		return;
	va_start(args, format);
	format_line(line, format, args);
	va_end(args);

	lock_sink();
	to = sink;
	unlock_sink();
	if (to.hook)
		to.hook(level, line, to.context);
	else
		write_to_stderr(level, line);
	errno = saved;
}

void kc_log_default_level(enum kcomm_log_level level)
{
	kc_store(&default_level, level);
}

void kcomm_log_set_level(enum kcomm_log_level level)
{
	kc_store(&chosen_level, (int)level < 0 ? KCOMM_LOG_OFF : level);
}

void kcomm_log_set_hook(kcomm_log_hook *hook, void *context)
{
	lock_sink();
	sink = (struct sink){ hook, context };
	unlock_sink();
}

void kc_set_error(const char *format, ...)
{
	char line[LINE_LEN]; /* an argument may be the last error itself */
	int saved = errno;
	va_list args;

	va_start(args, format);
	format_line(line, format, args);
	va_end(args);
	memcpy(last_error, line, strlen(line) + 1);
	errno = saved;
}

void kc_expect_descriptors(size_t count)
{
	kc_store(&descriptors_wanted, count);
}

static void set_descriptors_error(const char *what)
{
	size_t wanted = kc_load(&descriptors_wanted);
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (wanted)
		kc_set_error(
			"cannot %s: %m; raise the limit of %lu descriptors to what this job may need (ulimit -n %zu)",
			what, limit.rlim_cur, limit.rlim_cur + wanted);
	else
		kc_set_error("cannot %s: %m; raise the limit of %lu descriptors (ulimit -n)", what,
			     limit.rlim_cur);
}

void kc_set_errno_error(const char *what)
{
	switch (errno) {
	case EMFILE:
	case ETOOMANYREFS:
		set_descriptors_error(what);
		break;
	case ENFILE:
		kc_set_error("cannot %s: %m; raise the sysctl fs.file-max", what);
		break;
	case ENOMEM:
		kc_set_error("cannot %s: %m; check free memory, ulimit -v and vm.max_map_count",
			     what);
		break;
	case EFBIG:
		kc_set_error("cannot %s: %m; raise the file size limit (ulimit -f)", what);
		break;
	default:
		kc_set_error("cannot %s: %m", what);
	}
}

const char *kcomm_last_error(void)
{
	return *last_error ? last_error : "no error";
}

const char *kcomm_version(void)
{
	return PACKAGE_VERSION;
}
