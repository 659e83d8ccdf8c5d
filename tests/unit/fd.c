// SPDX-License-Identifier: MIT
/* Descriptors across fork(). */
#include "util/fd.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "unit.h"

enum { LOW = 100, REUSED, CHURNED, HIGH = 900 };

static int open_listed(int fd)
{
	kc_fd_begin();
	return kc_fd_end(dup2(STDOUT_FILENO, fd));
}

static bool is_open(int fd)
{
	return fcntl(fd, F_GETFD) >= 0;
}

static void keeps_its_own(void)
{
	CU_ASSERT(is_open(LOW));
}

static void has_only_the_unlisted(void)
{
	CU_ASSERT(!is_open(LOW) && !is_open(HIGH) && is_open(REUSED));
	dup2(STDOUT_FILENO, LOW);
	unit_in_child(keeps_its_own);
}

TEST(fd, a_child_loses_the_listed_ones)
{
	CU_ASSERT_EQUAL(open_listed(LOW), LOW);
	CU_ASSERT_EQUAL(open_listed(HIGH), HIGH);
	kc_fd_close(open_listed(REUSED));
	CU_ASSERT_FALSE(is_open(REUSED));
	dup2(STDOUT_FILENO, REUSED);
	unit_in_child(has_only_the_unlisted);
	CU_ASSERT(is_open(LOW) && is_open(HIGH));
}

TEST(fd, errno_survives)
{
	kc_fd_begin();
	CU_ASSERT_EQUAL(kc_fd_end(open("/no/such/file", O_RDONLY)), -1);
	kc_fd_close(-1);
	kc_fd_close(HIGH);
	CU_ASSERT_EQUAL(errno, ENOENT);
}

static void *churn(void *stop)
{
	while (!kc_load((bool *)stop)) {
		kc_fd_close(open_listed(CHURNED));
		sched_yield();
	}
	return NULL;
}

static void lacks_the_churned(void)
{
	CU_ASSERT_FALSE(is_open(CHURNED));
	CU_ASSERT_EQUAL(open_listed(LOW), LOW);
	/* Leak checkers would look for the parent's other thread at exit. */
	if (!CU_get_number_of_failures())
		_exit(0);
}

TEST(fd, no_fork_falls_in_between)
{
	pthread_t thread;
	bool stop = false;

	pthread_create(&thread, NULL, churn, &stop);
	for (size_t i = 0; i < unit_rounds(50); i++)
		unit_in_child(lacks_the_churned);
	kc_store(&stop, true);
	pthread_join(thread, NULL);
}
