// SPDX-License-Identifier: MIT
/*
 * The wrappers. All that these functions take and return are integers and pointers, which 64-bit
 * Linux passes alike, so one prototype serves for all.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <time.h>

#include "inject.h"

/* A shortage ends at whichever comes first. */
#define SHORTAGE_CALLS 32
#define SHORTAGE_NS (5 * MSEC)

/* What a call returns for a failure. */
enum failure { MINUS_ONE, NOTHING, THE_ERROR };

/* What it does to the ledger. */
enum effect { NO_EFFECT, ALLOCATES, PRINTS, REALLOCATES, FREES, MAPS, REMAPS, UNMAPS };

#define CALLS(X)                                        \
	X(accept4, MINUS_ONE, NO_EFFECT)                \
	X(access, MINUS_ONE, NO_EFFECT)                 \
	X(aligned_alloc, NOTHING, ALLOCATES)            \
	X(asprintf, MINUS_ONE, PRINTS)                  \
	X(bind, MINUS_ONE, NO_EFFECT)                   \
	X(calloc, NOTHING, ALLOCATES)                   \
	X(connect, MINUS_ONE, NO_EFFECT)                \
	X(dlopen, NOTHING, NO_EFFECT)                   \
	X(epoll_create1, MINUS_ONE, NO_EFFECT)          \
	X(epoll_ctl, MINUS_ONE, NO_EFFECT)              \
	X(epoll_wait, MINUS_ONE, NO_EFFECT)             \
	X(eventfd, MINUS_ONE, NO_EFFECT)                \
	X(fallocate, MINUS_ONE, NO_EFFECT)              \
	X(free, NOTHING, FREES)                         \
	X(ftruncate, MINUS_ONE, NO_EFFECT)              \
	X(getrandom, MINUS_ONE, NO_EFFECT)              \
	X(glob, MINUS_ONE, NO_EFFECT)                   \
	X(ioctl, MINUS_ONE, NO_EFFECT)                  \
	X(listen, MINUS_ONE, NO_EFFECT)                 \
	X(madvise, MINUS_ONE, NO_EFFECT)                \
	X(malloc, NOTHING, ALLOCATES)                   \
	X(memfd_create, MINUS_ONE, NO_EFFECT)           \
	X(mmap, MINUS_ONE, MAPS)                        \
	X(mremap, MINUS_ONE, REMAPS)                    \
	X(munmap, MINUS_ONE, UNMAPS)                    \
	X(nanosleep, MINUS_ONE, NO_EFFECT)              \
	X(nl_connect, MINUS_ONE, NO_EFFECT)             \
	X(nl_socket_alloc, NOTHING, NO_EFFECT)          \
	X(open, MINUS_ONE, NO_EFFECT)                   \
	X(poll, MINUS_ONE, NO_EFFECT)                   \
	X(ppoll, MINUS_ONE, NO_EFFECT)                  \
	X(process_vm_readv, MINUS_ONE, NO_EFFECT)       \
	X(process_vm_writev, MINUS_ONE, NO_EFFECT)      \
	X(pthread_create, THE_ERROR, NO_EFFECT)         \
	X(pthread_setname_np, THE_ERROR, NO_EFFECT)     \
	X(read, MINUS_ONE, NO_EFFECT)                   \
	X(realloc, NOTHING, REALLOCATES)                \
	X(reallocarray, NOTHING, REALLOCATES)           \
	X(recv, MINUS_ONE, NO_EFFECT)                   \
	X(recvmsg, MINUS_ONE, NO_EFFECT)                \
	X(rtnl_addr_alloc_cache, MINUS_ONE, NO_EFFECT)  \
	X(rtnl_link_alloc_cache, MINUS_ONE, NO_EFFECT)  \
	X(rtnl_route_alloc_cache, MINUS_ONE, NO_EFFECT) \
	X(send, MINUS_ONE, NO_EFFECT)                   \
	X(sendmsg, MINUS_ONE, NO_EFFECT)                \
	X(setenv, MINUS_ONE, NO_EFFECT)                 \
	X(setsockopt, MINUS_ONE, NO_EFFECT)             \
	X(socket, MINUS_ONE, NO_EFFECT)                 \
	X(stat, MINUS_ONE, NO_EFFECT)                   \
	X(strdup, NOTHING, ALLOCATES)                   \
	X(syscall, MINUS_ONE, NO_EFFECT)                \
	X(timerfd_create, MINUS_ONE, NO_EFFECT)         \
	X(tsearch, NOTHING, NO_EFFECT)

struct call {
	const char *name;
	enum failure failure;
	enum effect effect;
	void *wrapper;
	long (*real)(long first, ...);
	const struct fault *faults; /* its first, if it has any */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool begun;
static unsigned shortage_calls; /* that are left */
static int64_t shortage_end_ns;

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MSEC + now.tv_nsec;
}

void faults_begin(void)
{
	pthread_mutex_lock(&lock);
	begun = true;
	pthread_mutex_unlock(&lock);
}

/* Returns how often this rank has been there. */
static unsigned visit(const void *place, const struct fault *fault)
{
	struct member *self = &trial->members[rank];
	struct site *site = self->sites, *end = site + self->site_count;

	while (site < end && (site->place != place || site->fault != fault))
		site++;
	if (site == self->sites + SITES_MAX)
		fail("there are more than %d places to fail at", SITES_MAX);
	if (site == end)
		self->sites[self->site_count++] = (struct site){ place, fault, 0 };
	return ++site->count;
}

static bool strikes(const void *place, const struct fault *fault)
{
	const struct site *target = &trial->target;
	unsigned count = visit(place, fault);

	if (rank == trial->victim && place == target->place && fault == target->fault &&
	    count == target->count) {
		trial->struck = true;
		shortage_calls = trial->lasting ? SHORTAGE_CALLS : 0;
		shortage_end_ns = now_ns() + SHORTAGE_NS;
		return true;
	}
	if (!shortage_calls || !(fault->flags & SHORTAGE) || fault->error != target->fault->error)
		return false;
	shortage_calls--;
	return now_ns() < shortage_end_ns;
}

static const struct fault *choose_fault(const struct call *call, const long *args,
					const void *place)
{
	const struct fault *fault = call->faults, *chosen = NULL;
	int saved = errno;

	pthread_mutex_lock(&lock);
	for (; begun && fault->call && !strcmp(fault->call, call->name); fault++)
		if ((!fault->applies || fault->applies(args)) && strikes(place, fault))
			chosen = fault;
	pthread_mutex_unlock(&lock);
	errno = saved;
	return chosen;
}

static void record(enum effect effect, const long *args, long result, const void *place)
{
	bool maps = effect == MAPS || effect == REMAPS || effect == UNMAPS;

	if (maps ? result == -1 : effect == PRINTS ? (int)result < 0 : effect != FREES && !result)
		return;
	if (effect == REALLOCATES || effect == FREES || effect == REMAPS || effect == UNMAPS)
		ledger_remove((void *)args[0], maps ? args[1] : 0);
	if (effect == PRINTS)
		ledger_add(*(void **)args[0], 0, place);
	else if (effect != FREES && effect != UNMAPS)
		ledger_add((void *)result, maps ? args[effect == MAPS ? 1 : 2] : 0, place);
}

static long make(const struct call *call, const long *a)
{
	return call->real(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
}

static long intercept(const struct call *call, long *args, const void *place)
{
	const struct fault *fault = choose_fault(call, args, place);
	long result;

	if (fault && fault->twist)
		fault->twist(args);
	if (fault && !(fault->flags & MADE)) {
		errno = fault->error;
		return call->failure == THE_ERROR ? errno : call->failure == NOTHING ? 0 : -1;
	}
	if (!call->effect)
		return make(call, args);
	/* Or another thread could be given an address that the ledger still has. */
	pthread_mutex_lock(&lock);
	result = make(call, args);
	record(call->effect, args, result, place);
	pthread_mutex_unlock(&lock);
	return result;
}

#define WRAPPER(name, failure, effect)                                                          \
	static struct call call_##name;                                                         \
	static long wrap_##name(long a, long b, long c, long d, long e, long f, long g, long h) \
	{                                                                                       \
		return intercept(&call_##name, (long[ARGUMENTS]){ a, b, c, d, e, f, g, h },     \
				 __builtin_return_address(0));                                  \
	}                                                                                       \
	static struct call call_##name = { #name, failure, effect, .wrapper = wrap_##name };
CALLS(WRAPPER)

#define ENTRY(name, failure, effect) &call_##name,
static struct call *const calls[] = { CALLS(ENTRY) };

void *wrapper_for(const char *name, const char *symbol)
{
	for (size_t i = 0; i < COUNT(calls); i++) {
		struct call *call = calls[i];

		if (strcmp(call->name, name) != 0)
			continue;
		/* Of the fortified functions, only this one takes its arguments in other places. */
		call->real = dlsym(RTLD_DEFAULT, call->effect == PRINTS ? symbol : name);
		call->faults = faults;
		while (call->faults->call && strcmp(call->faults->call, name) != 0)
			call->faults++;
		return call->faults->call || cannot_fail(name) ? call->wrapper : NULL;
	}
	return NULL;
}
