// SPDX-License-Identifier: MIT
/* Finds plug-ins from the library's own place, so that any prefix works with no setting. */
#include "util/plugin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/fd.h"

/* Defined only in libkcomm.a: see lib/Makefile.inc. */
extern const char kc_plugin_folder[] __attribute__((weak, visibility("hidden")));

static const struct kc_services services = {
	.log = kc_log,
	.set_error = kc_set_error,
	.last_error = kcomm_last_error,
	.set_errno_error = kc_set_errno_error,
	.fd_begin = kc_fd_begin,
	.fd_end = kc_fd_end,
	.fd_forget = kc_fd_forget,
	.fd_close = kc_fd_close,
};

static bool is_in(const char *folder, size_t len, const char *below, const char *name,
		  char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%.*s%skcomm-%s.so", (int)len, folder, below, name);
	/* If it cannot be told, dlopen() will. */
	return !access(path, F_OK) || kc_is_shortage(errno);
}

/* They are installed in a folder beside the shared library, and built next to it. */
static int find(const char *name, char path[PATH_MAX])
{
	Dl_info library;
	size_t len;
	bool found;

	/* A plug-in would bring in a second C library, with a heap and an errno of its own. */
	if (!dladdr(&services, &library))
		return kc_fail(-ENOENT, "a program linked with -static cannot load the %s plug-in",
			       name);
	len = basename(library.dli_fname) - library.dli_fname;
	if (kc_plugin_folder)
		found = is_in(kc_plugin_folder, strlen(kc_plugin_folder), "/", name, path);
	else
		found = is_in(library.dli_fname, len, "", name, path) ||
			is_in(library.dli_fname, len, "kcomm/", name, path);
	return found ? 0 : kc_fail(-ENOENT, "the plug-in %s is not installed", path);
}

static bool no_descriptor_is_free(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		close(fd);
	return fd < 0 && errno == EMFILE;
}

int kc_plugin_load(const char *name, const void **table)
{
	__typeof__(kcomm_plugin) *start;
	char path[PATH_MAX];
	void *handle;
	int err = find(name, path);

	if (err)
		return err;
	handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	start = handle ? dlsym(handle, "kcomm_plugin") : NULL;
	/* dlopen() gives no errno, and this cause has a remedy. */
	if (!start && no_descriptor_is_free(path))
		return kc_fail_errno("load a plug-in");
	if (!start)
		return kc_fail(-ELIBACC, "cannot load the %s plug-in: %s", name, dlerror());
	*table = start(PACKAGE_VERSION, &services);
	return *table ? 0 : kc_fail(-ELIBACC, "%s is not from kcomm %s", path, PACKAGE_VERSION);
}
