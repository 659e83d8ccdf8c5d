// SPDX-License-Identifier: MIT
/*
 * The PMIx plug-in and the library above it. This program stands in for libpmix and its launcher,
 * since a real one would end the whole job at the first trial.
 */
#include <pmix.h>
#include <poll.h>

#include "calls.h"

#define RANKS 2

/* What the launcher knows of each rank. */
struct client {
	struct entry {
		pmix_key_t key;
		size_t len;
		char bytes[1024];
	} entries[4];
	atomic_uint count;
	atomic_uint fences;
};

_Static_assert(sizeof(struct client) <= sizeof(trial->members->scratch), "it is kept there");

static int connections;

static struct client *client(unsigned number)
{
	return (struct client *)trial->members[number].scratch;
}

/* ---- The stand-in ---- */

pmix_status_t PMIx_Init(pmix_proc_t *proc, pmix_info_t info[], size_t count)
{
	CHECK(!connections++);
	*proc = (pmix_proc_t){ "job", rank };
	return PMIX_SUCCESS;
}

pmix_status_t PMIx_Finalize(const pmix_info_t info[], size_t count)
{
	connections--;
	return PMIX_SUCCESS;
}

pmix_status_t PMIx_Put(pmix_scope_t scope, const char key[], pmix_value_t *value)
{
	struct client *self = client(rank);
	struct entry *entry = &self->entries[self->count];

	CHECK(self->count < COUNT(self->entries) && value->data.bo.size <= sizeof(entry->bytes));
	memcpy(entry->key, key, strlen(key) + 1);
	entry->len = value->data.bo.size;
	memcpy(entry->bytes, value->data.bo.bytes, entry->len);
	self->count++;
	return PMIX_SUCCESS;
}

pmix_status_t PMIx_Commit(void)
{
	return PMIX_SUCCESS;
}

/* It fails once the other rank has gone, as if the launcher had ended the job. */
pmix_status_t PMIx_Fence_nb(const pmix_proc_t procs[], size_t proc_count, const pmix_info_t info[],
			    size_t count, pmix_op_cbfunc_t callback, void *context)
{
	unsigned fences = ++client(rank)->fences;

	while (!trial->members[OTHER].left && client(OTHER)->fences < fences)
		poll(NULL, 0, 1);
	callback(client(OTHER)->fences < fences ? PMIX_ERR_UNREACH : PMIX_SUCCESS, context);
	return PMIX_SUCCESS;
}

static pmix_status_t give(pmix_value_t **to, pmix_value_t value)
{
	CHECK(*to = malloc(sizeof(value)));
	**to = value;
	return PMIX_SUCCESS;
}

pmix_status_t PMIx_Get(const pmix_proc_t *proc, const char key[], const pmix_info_t info[],
		       size_t count, pmix_value_t **value)
{
	if (proc->rank == PMIX_RANK_WILDCARD)
		return give(value, (pmix_value_t){ PMIX_UINT32, { .uint32 = RANKS } });
	for (unsigned i = 0; i < client(proc->rank)->count; i++) {
		struct entry *entry = &client(proc->rank)->entries[i];

		if (!strcmp(entry->key, key))
			return give(value,
				    (pmix_value_t){ PMIX_BYTE_OBJECT,
						    { .bo = { entry->bytes, entry->len } } });
	}
	return PMIX_ERR_NOT_FOUND;
}

void PMIx_Value_destruct(pmix_value_t *value)
{
}

const char *PMIx_Error_string(pmix_status_t status)
{
	return "an error";
}

pmix_status_t PMIx_Resolve_peers(const char *node, const pmix_nspace_t nspace, pmix_proc_t **procs,
				 size_t *count)
{
	CHECK(*procs = calloc(RANKS, sizeof(**procs)));
	for (*count = 0; *count < RANKS; ++*count)
		(*procs)[*count].rank = *count;
	return PMIX_SUCCESS;
}

/* ---- The subject ---- */

/* The plug-in reports every error of libpmix's so. */
#define REFUSED(...) FAILS(ECONNRESET, __VA_ARGS__)

CALL(PMIx_Init, MINUS_ONE, REFUSED());
CALL(PMIx_Put, MINUS_ONE, REFUSED());
CALL(PMIx_Commit, MINUS_ONE, REFUSED());
CALL(PMIx_Fence_nb, MINUS_ONE, REFUSED());
CALL(PMIx_Get, MINUS_ONE, GIVES, 4, REFUSED(.flags = SHORTAGE));
CALL(PMIx_Resolve_peers, MINUS_ONE, GIVES, 2, REFUSED(.flags = SHORTAGE));
CALL(sem_clockwait, MINUS_ONE, FAILS(EINTR, .flags = HARMLESS));

static void change_launcher(void)
{
	setenv("PMIX_RANK", rank ? "1" : "0", 1);
	setenv("PMIX_NAMESPACE", "job", 1);
	unsetenv("PMI_FD");
	unsetenv("PMI_RANK");
	unsetenv("PMI_SIZE");
}

/* Until it has reached the other rank, a call that has failed may be made again. */
static void init(void)
{
	int result = kcomm_init(NULL, &ep);

	if (result && trial->struck && !client(rank)->count)
		result = kcomm_init(NULL, &ep);
	STEP(result);
	CHECK(kcomm_rank(ep) == rank && kcomm_size(ep) == RANKS);
	CHECK(*(getenv("PMIX_RANK") ?: "") == '+');
	break_the_ice();
}

const struct subject subject = {
	.name = "pmix",
	.object = "kcomm-pmix",
	.infallible = "PMIx_Error_string PMIx_Finalize PMIx_Value_destruct sem_init sem_post ",
	.scenarios = (const struct scenario[]){ { "init", init, RANKS, .flags = JOINS }, { 0 } },
	.enter = change_launcher,
};
