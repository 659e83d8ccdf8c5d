// SPDX-License-Identifier: MIT
/* Finds plug-ins from the library's own place, so that any prefix works with no setting. */
#include "util/plugin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/fd.h"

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

/* They are installed in a folder beside the library, and built next to it. */
static int find(const char *name, char path[PATH_MAX])
{
	static const char *const folders[] = { "", "kcomm/" };
	Dl_info library;
	int len;

	if (!dladdr(&services, &library))
		return kc_fail(-ENOENT, "a static program cannot load the %s plug-in", name);
	len = (int)(basename(library.dli_fname) - library.dli_fname);
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		snprintf(path, PATH_MAX, "%.*s%skcomm-%s.so", len, library.dli_fname, folders[i],
			 name);
		if (!access(path, F_OK))
			return 0;
	}
	return kc_fail(-ENOENT, "the plug-in %s is not installed", path);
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
