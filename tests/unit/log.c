// SPDX-License-Identifier: MIT
/* The log and the last error. */
#include "util/log.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "heard.h"

TEST(log, a_chosen_level_outranks_the_default)
{
	struct heard heard = { 0 };

	kcomm_log_set_hook(hear, &heard);
	kc_log(KCOMM_LOG_INFO, "hidden");
	kc_log(KCOMM_LOG_WARN, "one");
	kc_log_default_level(KCOMM_LOG_DEBUG);
	kc_log(KCOMM_LOG_DEBUG, "two");
	kcomm_log_set_level(KCOMM_LOG_OFF);
	kc_log_default_level(KCOMM_LOG_DEBUG);
	kc_log(KCOMM_LOG_ERROR, "hidden");
	CU_ASSERT_STRING_EQUAL(heard.text, "one\ntwo\n");
	CU_ASSERT_EQUAL(heard.level, KCOMM_LOG_DEBUG);
}

TEST(log, the_default_hook_writes_one_plain_line)
{
	int file = memfd_create("stderr", 0);
	char text[128] = "";

	dup2(file, STDERR_FILENO);
	errno = EPERM;
	kc_log(KCOMM_LOG_WARN, "%s: %m", "a\n\033[2Jb");
	CU_ASSERT_EQUAL(errno, EPERM);
	CU_ASSERT(pread(file, text, sizeof(text) - 1, 0) > 0);
	CU_ASSERT_PTR_NOT_NULL(strstr(text, "]: warning: a??[2Jb: Operation not permitted\n"));
}

static void *fail_elsewhere(void *unused)
{
	kc_set_error("another thread's");
	return NULL;
}

TEST(log, the_last_error_is_the_threads_own)
{
	pthread_t thread;

	ASSERT_FAILS(kc_fail(-EIO, "inner %d", 1), -EIO, "inner 1");
	pthread_create(&thread, NULL, fail_elsewhere, NULL);
	pthread_join(thread, NULL);
	kc_set_error("outer: %s", kcomm_last_error());
	CU_ASSERT_STRING_EQUAL(kcomm_last_error(), "outer: inner 1");
}

TEST(log, a_limit_comes_with_its_remedy)
{
	errno = EMFILE;
	ASSERT_FAILS(kc_fail_errno("make a socket"), -EMFILE, "ulimit -n");
	errno = ENOENT;
	ASSERT_FAILS(kc_fail_errno("open it"), -ENOENT, "cannot open it: No such file");
}
