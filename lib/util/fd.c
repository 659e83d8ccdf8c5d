// SPDX-License-Identifier: MIT
/* The set of descriptors to close in a forked child. */
#include "util/fd.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/base.h"

/* fork() takes it too, so a child sees each descriptor either open and listed, or neither. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool *listed; /* by descriptor */
static size_t capacity;

void kc_fd_begin(void)
{
	pthread_mutex_lock(&lock);
}

static void unlock(void)
{
	pthread_mutex_unlock(&lock);
}

static void close_all(void)
{
	for (size_t fd = 0; fd < capacity; fd++)
		if (listed[fd]) {
			close((int)fd);
			listed[fd] = false;
		}
	unlock();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(kc_fd_begin, unlock, close_all);
}

static bool list(size_t fd)
{
	if (fd >= capacity) {
		size_t wanted = kc_max(2 * fd, 256);
		bool *grown = realloc(listed, wanted);

		if (!grown)
			return false;
		memset(grown + capacity, 0, wanted - capacity);
		listed = grown;
		capacity = wanted;
	}
	listed[fd] = true;
	return true;
}

int kc_fd_end(int fd)
{
	int error = errno;

	if (fd >= 0 && !list(fd)) {
		close(fd);
		fd = -1;
		error = ENOMEM;
	}
	unlock();
	errno = error;
	return fd;
}

static void unlist(int fd)
{
	if ((size_t)fd < capacity)
		listed[fd] = false;
}

void kc_fd_forget(int fd)
{
	kc_fd_begin();
	unlist(fd);
	unlock();
}

void kc_fd_close(int fd)
{
	int saved = errno;

	if (fd < 0)
		return;
	kc_fd_begin();
	unlist(fd);
	close(fd);
	unlock();
	errno = saved;
}
