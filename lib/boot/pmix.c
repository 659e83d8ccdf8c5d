// SPDX-License-Identifier: MIT
/*
 * Joins a job through the PMIx plug-in. As with PMI-1, the connection belongs to the process
 * and lasts until exit.
 */
#include "boot/pmix.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/plugin.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	pid_t owner; /* the process that connected; read without the lock */
	const struct kc_pmix_plugin *plugin;
	int rank;
	int size;
	bool awaited; /* the other ranks expect this one in an exchange */
	bool broken; /* an exchange failed, so the ranks are out of step */
} pmix;

enum kc_pmi_offer kc_pmix_offer(void)
{
	return kc_pmi_offer_of("PMIX_RANK", kc_load_acquire(&pmix.owner));
}

/* The same mark as PMI_FD gets, and for the same reasons. */
int kc_pmix_take_offer(void)
{
	const char *rank = getenv("PMIX_RANK");
	char marked[32];

	if (!rank || !*rank || *rank == '+')
		return 0;
	snprintf(marked, sizeof(marked), "+%s", rank);
	return setenv("PMIX_RANK", marked, 1) ? kc_fail_errno("update PMIX_RANK") : 0;
}

static int allgather(struct kc_boot *boot, const void *mine, void *all, size_t len)
{
	int err;

	pthread_mutex_lock(&lock);
	if (pmix.broken)
		err = kc_fail(-ECONNRESET, "an earlier kcomm_init() failed to reach every rank");
	else
		err = pmix.plugin->allgather(mine, all, len, boot->timeout_ns);
	pmix.awaited = pmix.broken = err != 0;
	pthread_mutex_unlock(&lock);
	return err;
}

static int connect_once(void)
{
	const void *table;
	char cause[256];
	int err;

	if (pmix.owner)
		return 0;
	if (kc_plugin_load("pmix", &table)) {
		snprintf(cause, sizeof(cause), "%s", kcomm_last_error());
		return kc_fail(
			-ENOTSUP,
			"the launcher offers PMIx, but %s: build kcomm with libpmix, or use MPICH's mpiexec or srun --mpi=pmi2",
			cause);
	}
	pmix.plugin = table;
	err = pmix.plugin->connect(&pmix.rank, &pmix.size);
	if (!err)
		kc_store_release(&pmix.owner, getpid());
	return err;
}

int kc_pmix_open(struct kc_boot *boot)
{
	int err;

	pthread_mutex_lock(&lock);
	err = connect_once() ?: kc_pmix_take_offer();
	if (!err) {
		pmix.awaited = pmix.size > 1;
		boot->rank = pmix.rank;
		boot->size = pmix.size;
		boot->allgather = allgather;
	}
	pthread_mutex_unlock(&lock);
	return err;
}

/* A rank that leaves without a word ends the job, which is what any that await it need. */
__attribute__((destructor)) static void say_farewell(void)
{
	if (kc_load_acquire(&pmix.owner) != getpid() || pthread_mutex_trylock(&lock))
		return;
	if (!pmix.awaited)
		pmix.plugin->leave();
	pthread_mutex_unlock(&lock);
}
