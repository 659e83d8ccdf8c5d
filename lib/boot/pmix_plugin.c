// SPDX-License-Identifier: MIT
/*
 * The plug-in that speaks to a launcher through libpmix.
 *
 * Each exchange is a put under a new key, a fence, and a get from every rank. Launchers end
 * the job if a connected rank dies, but a fence waits for ever for one that has left in good
 * order. So a rank that leaves says which exchange it will miss, and those that wait look for
 * that word from the ranks of their node. Only the timeout reveals one that never connected.
 */
#include <pmix.h>
#include <semaphore.h>
#include <signal.h>

#include "boot/pmix.h"
#include "util/clock.h"
#include "util/plugin.h"

#define LOOK_NS (250 * KC_MS)

#define FLAG(name) (&(pmix_info_t){ .key = { name }, .value = { PMIX_BOOL, { .flag = true } } })

static bool initialized;
static pmix_proc_t self;
static unsigned ranks;
static unsigned exchanges; /* so far */

/* Static, since libpmix may still answer after the wait has been given up. */
static struct {
	sem_t over;
	pmix_status_t status;
} fence;

static int fail(const char *what, pmix_status_t status)
{
	return kc_fail(-ECONNRESET, "cannot %s through PMIx: %s", what, PMIx_Error_string(status));
}

static pmix_status_t get(pmix_rank_t rank, const char *name, const pmix_info_t *flag,
			 pmix_value_t **value)
{
	pmix_proc_t proc = self;
	pmix_key_t key;

	proc.rank = rank;
	snprintf(key, sizeof(key), "%s", name);
	return PMIx_Get(&proc, key, flag, flag ? 1 : 0, value);
}

static void release(pmix_value_t *value)
{
	PMIX_VALUE_RELEASE(value);
}

static const char *key_of(const char *subject, pmix_key_t key)
{
	snprintf(key, sizeof(pmix_key_t), "kcomm.%s.%u", subject, exchanges);
	return key;
}

static pmix_status_t publish(const char *subject, pmix_scope_t scope, const void *bytes, size_t len)
{
	pmix_value_t value = { PMIX_BYTE_OBJECT, { .bo = { (char *)bytes, len } } };
	pmix_key_t key;
	pmix_status_t status = PMIx_Put(scope, key_of(subject, key), &value);

	return status ? status : PMIx_Commit();
}

/* libpmix starts a thread, and the program's signals are for the program's threads. */
static pmix_status_t init_without_signals(void)
{
	pmix_status_t status;
	sigset_t all, old;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	status = PMIx_Init(&self, NULL, 0);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return status;
}

static int connect_to_launcher(int *rank, int *size)
{
	pmix_status_t status;
	pmix_value_t *value;

	/* Without these, libpmix makes up a job of one rank. */
	if (!getenv("PMIX_NAMESPACE"))
		return kc_fail(
			-EINVAL,
			"PMIX_RANK is set, but not PMIX_NAMESPACE: pass on all the launcher's variables, or to run alone unset PMIX_RANK");
	/* libpmix counts its initializations, and would not leave after two. */
	status = initialized ? PMIX_SUCCESS : init_without_signals();
	if (status)
		return fail("reach the launcher", status);
	initialized = true;
	status = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, NULL, &value);
	if (status)
		return fail("learn the job's size", status);
	ranks = value->type == PMIX_UINT32 ? value->data.uint32 : 0;
	release(value);
	if (self.rank >= ranks || ranks > INT_MAX)
		return kc_fail(-EPROTO, "the launcher calls this rank %u of %u", self.rank, ranks);
	sem_init(&fence.over, 0, 0);
	*rank = (int)self.rank;
	*size = (int)ranks;
	return 0;
}

static int check_neighbours(void)
{
	pmix_proc_t *neighbours = NULL;
	pmix_value_t *value;
	size_t count = 0;
	pmix_key_t key;
	int err = 0;

	if (PMIx_Resolve_peers(NULL, self.nspace, &neighbours, &count))
		return 0;
	for (size_t i = 0; i < count && !err; i++) {
		pmix_rank_t rank = neighbours[i].rank;

		if (rank == self.rank ||
		    get(rank, key_of("left", key), FLAG(PMIX_IMMEDIATE), &value))
			continue;
		release(value);
		err = kc_fail(-ECONNRESET, "rank %u has exited without this call of kcomm_init()",
			      rank);
	}
	free(neighbours);
	return err;
}

static void end_fence(pmix_status_t status, void *unused)
{
	fence.status = status;
	sem_post(&fence.over);
}

static int await_fence(int64_t timeout_ns)
{
	for (int64_t start_ns = kc_now_ns();;) {
		struct timespec next_look = kc_timespec(kc_now_ns() + LOOK_NS);
		int err;

		if (!TEMP_FAILURE_RETRY(sem_clockwait(&fence.over, CLOCK_MONOTONIC, &next_look)))
			return fence.status ? fail("meet the other ranks", fence.status) : 0;
		err = check_neighbours();
		if (err)
			return err;
		if (kc_now_ns() - start_ns >= timeout_ns)
			return kc_boot_fail_timeout(timeout_ns);
	}
}

static int meet(int64_t timeout_ns)
{
	pmix_status_t status = PMIx_Fence_nb(NULL, 0, FLAG(PMIX_COLLECT_DATA), 1, end_fence, NULL);

	if (status == PMIX_OPERATION_SUCCEEDED)
		return 0;
	return status ? fail("meet the other ranks", status) : await_fence(timeout_ns);
}

/* The fence has brought every value to this node, so one that is missing will never come. */
static int read_rank(unsigned rank, void *bytes, size_t len)
{
	pmix_value_t *value;
	pmix_key_t key;
	bool fits;

	if (get(rank, key_of("address", key), FLAG(PMIX_IMMEDIATE), &value))
		return kc_fail(-ECONNRESET,
			       "rank %u gave no address: has it died, or left out a kcomm_init()?",
			       rank);
	fits = value->type == PMIX_BYTE_OBJECT && value->data.bo.size == len;
	if (fits)
		memcpy(bytes, value->data.bo.bytes, len);
	release(value);
	return fits ? 0 :
		      kc_fail(-EPROTO,
			      "rank %u sent a malformed address: do all ranks run the same kcomm?",
			      rank);
}

static int allgather(const void *mine, void *all, size_t len, int64_t timeout_ns)
{
	pmix_status_t status = publish("address", PMIX_GLOBAL, mine, len);
	int err = status ? fail("publish this rank's address", status) : meet(timeout_ns);

	for (unsigned rank = 0; !err && rank < ranks; rank++)
		err = read_rank(rank, (char *)all + rank * len, len);
	/* A rank that leaves during the fence fails it, and the launcher does not say which. */
	if (err)
		check_neighbours();
	exchanges++;
	return err;
}

static void leave(void)
{
	publish("left", PMIX_LOCAL, "", 1);
	PMIx_Finalize(NULL, 0);
}

const void *const kc_plugin_table =
	&(const struct kc_pmix_plugin){ connect_to_launcher, allgather, leave };
