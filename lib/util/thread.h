/* SPDX-License-Identifier: MIT */
/* The library's own threads. */
#ifndef KC_UTIL_THREAD_H
#define KC_UTIL_THREAD_H

#include <pthread.h>
#include <signal.h>

/* It takes no signals, which are for the program's threads. Returns 0 or a positive errno. */
static inline int kc_spawn(pthread_t *thread, const char *name, void *(*run)(void *), void *arg)
{
	sigset_t all, old;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!error)
		pthread_setname_np(*thread, name);
	return error;
}

#endif
