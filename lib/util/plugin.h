/* SPDX-License-Identifier: MIT */
/*
 * Plug-ins hold the code that needs other libraries, so that only a job that uses it loads
 * them. One is kcomm-NAME.so, links libkcplugin.la, and defines kc_plugin_table. It may
 * then call what util/log.h and util/fd.h declare, and the calls reach the library's own.
 */
#ifndef KC_UTIL_PLUGIN_H
#define KC_UTIL_PLUGIN_H

#include "util/log.h"

struct kc_services {
	void (*log)(enum kcomm_log_level level, const char *format, ...);
	void (*set_error)(const char *format, ...);
	const char *(*last_error)(void);
	void (*set_errno_error)(const char *what);
	void (*fd_begin)(void);
	int (*fd_end)(int fd);
	void (*fd_forget)(int fd);
	void (*fd_close)(int fd);
};

/* What the plug-in offers. Its type is agreed with whoever loads it. */
extern const void *const kc_plugin_table;

/* A plug-in's only symbol. Returns its table, or NULL if it is of another release. */
__attribute__((visibility("default"))) const void *kcomm_plugin(const char *release,
								const struct kc_services *services);

/* Loads a plug-in for good. -ENOENT: it is not installed. -ELIBACC: it cannot be loaded. */
int kc_plugin_load(const char *name, const void **table);

#endif
