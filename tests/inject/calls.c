// SPDX-License-Identifier: MIT
/* The wrappers of what the library calls, and what every wrapper does. */
#include "calls.h"

#include <dlfcn.h>
#include <pthread.h>
#include <time.h>

/* A shortage ends at whichever comes first. */
#define SHORTAGE_CALLS 32
#define SHORTAGE_NS (5 * MSEC)

CALL(accept4, MINUS_ONE, NO_EFFECT);
CALL(access, MINUS_ONE, NO_EFFECT);
CALL(aligned_alloc, NOTHING, ALLOCATES);
CALL(asprintf, MINUS_ONE, PRINTS);
CALL(bind, MINUS_ONE, NO_EFFECT);
CALL(calloc, NOTHING, ALLOCATES);
CALL(connect, MINUS_ONE, NO_EFFECT);
CALL(dlopen, NOTHING, NO_EFFECT);
CALL(epoll_create1, MINUS_ONE, NO_EFFECT);
CALL(epoll_ctl, MINUS_ONE, NO_EFFECT);
CALL(epoll_wait, MINUS_ONE, NO_EFFECT);
CALL(eventfd, MINUS_ONE, NO_EFFECT);
CALL(fallocate, MINUS_ONE, NO_EFFECT);
CALL(free, NOTHING, FREES);
CALL(ftruncate, MINUS_ONE, NO_EFFECT);
CALL(getrandom, MINUS_ONE, NO_EFFECT);
CALL(glob, MINUS_ONE, NO_EFFECT);
CALL(ioctl, MINUS_ONE, NO_EFFECT);
CALL(listen, MINUS_ONE, NO_EFFECT);
CALL(madvise, MINUS_ONE, NO_EFFECT);
CALL(malloc, NOTHING, ALLOCATES);
CALL(memfd_create, MINUS_ONE, NO_EFFECT);
CALL(mmap, MINUS_ONE, MAPS);
CALL(mremap, MINUS_ONE, REMAPS);
CALL(munmap, MINUS_ONE, UNMAPS);
CALL(nanosleep, MINUS_ONE, NO_EFFECT);
CALL(nl_connect, MINUS_ONE, NO_EFFECT);
CALL(nl_socket_alloc, NOTHING, NO_EFFECT);
CALL(open, MINUS_ONE, NO_EFFECT);
CALL(poll, MINUS_ONE, NO_EFFECT);
CALL(ppoll, MINUS_ONE, NO_EFFECT);
CALL(process_vm_readv, MINUS_ONE, NO_EFFECT);
CALL(process_vm_writev, MINUS_ONE, NO_EFFECT);
CALL(pthread_create, THE_ERROR, NO_EFFECT);
CALL(pthread_setname_np, THE_ERROR, NO_EFFECT);
CALL(read, MINUS_ONE, NO_EFFECT);
CALL(realloc, NOTHING, REALLOCATES);
CALL(reallocarray, NOTHING, REALLOCATES);
CALL(recv, MINUS_ONE, NO_EFFECT);
CALL(recvmsg, MINUS_ONE, NO_EFFECT);
CALL(rtnl_addr_alloc_cache, MINUS_ONE, NO_EFFECT);
CALL(rtnl_link_alloc_cache, MINUS_ONE, NO_EFFECT);
CALL(rtnl_route_alloc_cache, MINUS_ONE, NO_EFFECT);
CALL(send, MINUS_ONE, NO_EFFECT);
CALL(sendmsg, MINUS_ONE, NO_EFFECT);
CALL(setenv, MINUS_ONE, NO_EFFECT);
CALL(setsockopt, MINUS_ONE, NO_EFFECT);
CALL(socket, MINUS_ONE, NO_EFFECT);
CALL(stat, MINUS_ONE, NO_EFFECT);
CALL(strdup, NOTHING, ALLOCATES);
CALL(syscall, MINUS_ONE, NO_EFFECT);
CALL(timerfd_create, MINUS_ONE, NO_EFFECT);
CALL(tsearch, NOTHING, NO_EFFECT);

static struct call *calls;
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

static bool has_worked(enum effect effect, long result)
{
	if (effect == MAPS || effect == REMAPS || effect == UNMAPS)
		return result != -1;
	if (effect == GIVES || effect == PRINTS)
		return effect == GIVES ? !(int)result : (int)result >= 0;
	return effect == FREES || (effect && result);
}

static void record(const struct call *call, const long *args, long result, const void *place)
{
	enum effect effect = call->effect;
	bool maps = effect == MAPS || effect == REMAPS || effect == UNMAPS;

	if (effect == REALLOCATES || effect == FREES || effect == REMAPS || effect == UNMAPS)
		ledger_remove((void *)args[call->handle], maps ? args[1] : 0);
	if (effect == GIVES || effect == PRINTS)
		ledger_add(*(void **)args[call->handle], 0, place);
	else if (effect != FREES && effect != UNMAPS)
		ledger_add((void *)result, maps ? args[effect == MAPS ? 1 : 2] : 0, place);
}

static long make(const struct call *call, const long *a)
{
	return call->real(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11],
			  a[12], a[13]);
}

long intercept(const struct call *call, long *args, const void *place)
{
	const struct fault *fault = choose_fault(call, args, place);
	long result;

	if (fault && fault->twist)
		fault->twist(args);
	if (fault && !(fault->flags & MADE)) {
		errno = fault->error;
		return call->failure == THE_ERROR ? errno : call->failure == NOTHING ? 0 : -1;
	}
	if (!call->effect && !call->after)
		return make(call, args);
	/* Or another thread could be given an address that the ledger still has. */
	pthread_mutex_lock(&lock);
	result = make(call, args);
	if (has_worked(call->effect, result))
		record(call, args, result, place);
	if (call->after)
		result = call->after(args, result, place);
	pthread_mutex_unlock(&lock);
	return result;
}

void call_add(struct call *call)
{
	call->fault->call = call->name;
	call->faults = call->fault->error ? call->fault : faults;
	while (call->faults->call && strcmp(call->faults->call, call->name) != 0)
		call->faults++;
	call->next = calls;
	calls = call;
}

static struct call *find(const char *name)
{
	struct call *call = calls;

	while (call && strcmp(call->name, name) != 0)
		call = call->next;
	return call;
}

void *wrapper_around(const char *name, void *real)
{
	struct call *call = find(name);

	if (!call)
		return NULL;
	call->real = real;
	return call->wrapper;
}

void *wrapper_for(const char *name, const char *symbol)
{
	const struct call *call = find(name);

	if (!call ||
	    (!call->faults->call && !call->after && call->effect != FREES && !cannot_fail(name)))
		return NULL;
	/* Of the fortified functions, only this one takes its arguments in other places. */
	return wrapper_around(name, dlsym(RTLD_DEFAULT, call->effect == PRINTS ? symbol : name));
}
