/* SPDX-License-Identifier: MIT */
/* What the driver and the ranks of its jobs have in common. */
#ifndef JOB_HARNESS_H
#define JOB_HARNESS_H

#include "../job.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#elif defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define SANITIZED false
#endif

#define NODES_VARIABLE "TEST_NODES" /* a folder of namespaces: 0 for even ranks, 1 for odd */
#define JOB_VARIABLE "JOB_TEST_PAGE" /* set in ranks: the path of struct page */

enum state { STATE_RUNNING, STATE_DONE, STATE_PASSED, STATE_KILLED };
enum verdict { VERDICT_OK, VERDICT_FAIL, VERDICT_SKIP };

struct member {
	_Alignas(128) _Atomic ptrdiff_t place; /* see place_of() */
	_Alignas(128) _Atomic uint32_t state;
	_Atomic uint32_t meetings;
	_Atomic uint32_t nudges[MAX_RANKS]; /* from each rank */
	_Atomic uint32_t bell; /* a futex, rung after any change that this rank may await */
	pid_t pid;
	void *self; /* where this struct is in that process */
};

/* The memory that the driver shares with all ranks of one job. */
struct page {
	size_t index; /* of the case */
	unsigned variant;
	int ranks;
	_Atomic uint32_t verdict; /* only the first to leave VERDICT_OK counts */
	char note[256];
	uint8_t parcel[256];
	_Atomic uint64_t board[512];
	struct member members[MAX_RANKS];
};

struct job {
	char name[96];
	const struct job_case *test;
	size_t index;
	unsigned variant;
	const char *variant_env;
	int ranks;
};

extern struct job_case *cases;
extern struct page *page;
extern size_t descriptors_kept; /* opened by the harness, for good */

/* Runs the job under the launcher, and prints its verdict. */
enum verdict job_run(const struct job *job, int64_t timeout_ns);
int rank_main(const char *page_path);
/* Where that rank was last marked. */
const char *place_of(int member);
void set_state(int member, enum state state);
void buffers_release(void);

#endif
