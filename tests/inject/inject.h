/* SPDX-License-Identifier: MIT */
/*
 * Failure injection. A trial is one run of a scenario, as a job of forked ranks, in which one
 * call that the library makes in one rank fails.
 *
 * That call is named by its place in the library and by how often that place has been reached,
 * so timing, which changes how often ranks poll, does not shift the other calls. A trial that
 * never reaches its call is a run without a fault, and must pass as one.
 */
#ifndef INJECT_H
#define INJECT_H

#include <kcomm.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MSEC INT64_C(1000000)
#define RANKS_MAX 3
#define SITES_MAX 512
#define ARGUMENTS 14
#define LARGE (300 * 1024 + 3)
#define SMALL 100
#define OTHER (1 - rank)

/* ---- faults.c: what can go wrong ---- */

enum {
	HARMLESS = 1 << 0, /* no operation may fail for it */
	SHORTAGE = 1 << 1, /* it can last, and then strikes each call that has this error */
	MADE = 1 << 2, /* the call is made, once twist() has changed its arguments */
};

struct fault {
	const char *call;
	int error;
	unsigned flags;
	bool (*applies)(const long *args); /* NULL: always */
	void (*twist)(long *args);
	const char *name; /* instead of the error's */
};

extern const struct fault faults[];

bool cannot_fail(const char *call);
/* Each of the patterns is followed by a space. */
bool is_among(const char *patterns, const char *name);

/* ---- Scenarios ---- */

enum {
	JOINS = 1 << 0, /* it opens its own endpoints, so that is under test too */
	SHM_ONLY = 1 << 1,
	TCP_ONLY = 1 << 2,
	COLD = 1 << 3, /* its ranks have not spoken before it; with TEST_FULL=1 that goes for all */
	STAGED = 1 << 4, /* a sender that cannot stage its bytes fails the receive with -EIO */
};

struct scenario {
	const char *name;
	void (*run)(void);
	int ranks;
	unsigned flags;
	unsigned attr_flags;
	const char *env;
};

extern const struct scenario scenarios[];
/* It takes no tiles. */
extern const struct kcomm_device_ops plain_device;

/* A message each way between two ranks. */
void break_the_ice(void);
void *fill(void *buf, size_t len, uint64_t seed);
bool holds(const void *buf, size_t len, uint64_t seed);

/* A device of the kind that the subject is named for. Its buffers last as long as the rank. */
struct accelerator {
	void *native;
	void *(*upload)(const void *bytes, size_t len);
	void (*download)(void *buf, void *bytes, size_t len);
};

void use_accelerator(const struct accelerator *accelerator);

/* ---- What a program tests: the library itself, or one plug-in with it ---- */

extern const struct subject {
	const char *name; /* before those of its scenarios */
	const char *object; /* beside the library */
	bool alone; /* trials begin only at the object's own calls */
	bool keeps_descriptors; /* a library that it calls does, for good */
	bool leaves_no_message; /* for kcomm_last_error() */
	const char *infallible; /* more of its imports */
	const struct scenario *scenarios;
	const char *chosen; /* of those; NULL for all */

	/* All are optional. The first is for the driver, and the rest for each rank. */
	void (*prepare)(void);
	void (*enter)(void); /* before its descriptors are counted */
	void (*join)(void); /* instead of kcomm_init() */
	void (*leave)(void); /* after kcomm_finalize() */
} subject;

/* ---- trial.c ---- */

struct site {
	const void *place; /* a return address in the library */
	const struct fault *fault;
	unsigned count;
};

struct member {
	struct site sites[SITES_MAX];
	size_t site_count;
	int line; /* of the scenario */
	atomic_bool left;
	atomic_bool passed;
	atomic_bool has_address;
	uint8_t address[KCOMM_ADDRESS_LEN];
	char log[2048];
	_Alignas(8) char scratch[8192]; /* the subject's own */
};

/* Shared by the driver and the ranks. */
extern struct trial {
	const struct scenario *scenario;
	const char *transport;
	bool full;
	int victim;
	struct site target; /* zeroed, nothing fails */
	bool lasting;
	atomic_bool struck;
	atomic_bool gave_up;
	struct member members[RANKS_MAX];
} * trial;

/* Runs it. Returns NULL, or what went wrong. */
const char *trial_run(int timeout_s);

/* ---- imports.c, calls.c, ledger.c ---- */

/* Sends the calls of the library and of its plug-ins to wrappers. Returns how many have none. */
int imports_divert(void);
/* As "libkcomm.so.0+0x1234", for addr2line. The text lasts until the next call. */
const char *place_name(const void *place);
/* One that calls symbol, or NULL if there is none. */
void *wrapper_for(const char *name, const char *symbol);
/* The same for a function that is reached through a pointer. */
void *wrapper_around(const char *name, void *real);
/* From now on, this rank's calls are counted, and may fail. */
void faults_begin(void);

/* What the library holds: blocks of the heap and handles, with len 0, and mappings. */
void ledger_add(const void *start, size_t len, const void *place);
void ledger_remove(const void *start, size_t len);
/* Fails the rank if anything is left but what a static variable of the library points to. */
void ledger_check(void);
bool library_points_to(const void *block);

/* ---- rank.c: what a scenario is written with ---- */

extern struct kcomm_ep *ep, *second_ep;
extern int rank;

__attribute__((noreturn)) void rank_main(int number);
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
/* Finalizes, checks that nothing is left, and ends the rank. */
__attribute__((noreturn)) void leave(void);
int settle_for(int result);
bool must_repeat(int result);

#define HERE (trial->members[rank].line = __LINE__)
/* If it fails, and the fault explains that, the rank leaves. */
#define STEP(call) settle_for((HERE, (call)))
/* For a call that has done nothing if it fails. After a passing fault it is made again. */
#define TRY(call)                           \
	do {                                \
		HERE;                       \
		while (must_repeat((call))) \
			;                   \
	} while (0)
#define CHECK(condition) (HERE, (condition) ? (void)0 : fail("%s is false", #condition))

#endif
