/* SPDX-License-Identifier: MIT */
/* The log, and each thread's last error. */
#ifndef KC_UTIL_LOG_H
#define KC_UTIL_LOG_H

#include <kcomm.h>

#include "util/base.h"

/* Hands one line to the hook if level is on. Like kc_fail(), it keeps errno and knows %m. */
kc_cold kc_printf(2) void kc_log(enum kcomm_log_level level, const char *format, ...);
/* The level from KCOMM_LOG, which yields to kcomm_log_set_level(). */
void kc_log_default_level(enum kcomm_log_level level);

kc_cold kc_printf(1) void kc_set_error(const char *format, ...);

/* Sets kcomm_last_error(), and has the value error, a negative errno. */
#define kc_fail(error, ...) (kc_set_error(__VA_ARGS__), (error))

/* "cannot <what>: <reason>", with the remedy where errno has a known one. */
kc_cold void kc_set_errno_error(const char *what);
/* So many more than the process has will do, and the remedy for a lack of them is to say so. */
void kc_expect_descriptors(size_t count);

/* Whether a call that failed with this errno may succeed once memory or descriptors are free. */
kc_inline bool kc_is_shortage(int error)
{
	return error == ENOMEM || error == ENOBUFS || error == EMFILE || error == ENFILE;
}

/* For a failed call. Returns -errno, and an error even if the call has not set that. */
kc_inline int kc_fail_errno(const char *what)
{
	int error = -errno;

	kc_set_errno_error(what);
	return error < 0 ? error : -EIO;
}

#endif
