// SPDX-License-Identifier: MIT
/* Linked into each plug-in: its entry, and the library's utilities by way of the services. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "util/fd.h"
#include "util/plugin.h"

#define LINE_LEN 1024

static const struct kc_services *library;

const void *kcomm_plugin(const char *release, const struct kc_services *services)
{
	const struct kc_services *none = NULL;

	if (strcmp(release, PACKAGE_VERSION) != 0)
		return NULL;
	/* Written once, since other threads may be using the plug-in already. */
	__atomic_compare_exchange_n(&library, &none, services, false, __ATOMIC_ACQ_REL,
				    __ATOMIC_ACQUIRE);
	return kc_plugin_table;
}

void kc_log(enum kcomm_log_level level, const char *format, ...)
{
	char line[LINE_LEN];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	kc_load(&library)->log(level, "%s", line);
}

void kc_set_error(const char *format, ...)
{
	char line[LINE_LEN];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	kc_load(&library)->set_error("%s", line);
}

const char *kcomm_last_error(void)
{
	return kc_load(&library)->last_error();
}

void kc_set_errno_error(const char *what)
{
	kc_load(&library)->set_errno_error(what);
}

void kc_fd_begin(void)
{
	kc_load(&library)->fd_begin();
}

int kc_fd_end(int fd)
{
	return kc_load(&library)->fd_end(fd);
}

void kc_fd_forget(int fd)
{
	kc_load(&library)->fd_forget(fd);
}

void kc_fd_close(int fd)
{
	kc_load(&library)->fd_close(fd);
}
