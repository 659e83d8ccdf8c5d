/* SPDX-License-Identifier: MIT */
/*
 * Defining a wrapper. All that these functions take and return are integers and pointers, which
 * 64-bit Linux passes alike, so one prototype serves for all.
 */
#ifndef CALLS_H
#define CALLS_H

#include "inject.h"

/* What a call returns for a failure. */
enum failure { MINUS_ONE, NOTHING, THE_ERROR };

/* What it does to the ledger. One that GIVES returns 0, and a handle through an argument. */
enum effect { NO_EFFECT, ALLOCATES, GIVES, PRINTS, REALLOCATES, FREES, MAPS, REMAPS, UNMAPS };

struct call {
	const char *name;
	enum failure failure;
	enum effect effect;
	int handle; /* the argument that it GIVES through, or FREES */
	/* If it was made. It may use the ledger, and returns the result. */
	long (*after)(const long *args, long result, const void *place);
	struct fault fault[2]; /* one and an end, for a call that faults.c does not know */
	void *wrapper;
	long (*real)(long first, ...);
	const struct fault *faults; /* its first, if it has any */
	struct call *next;
};

void call_add(struct call *call);
long intercept(const struct call *call, long *args, const void *place);

/* After the function come its call's fields. */
#define CALL(function, ...)                                                                 \
	static struct call call_##function;                                                 \
	static long wrap_##function(long a, long b, long c, long d, long e, long f, long g, \
				    long h, long i, long j, long k, long l, long m, long n) \
	{                                                                                   \
		long args[ARGUMENTS] = { a, b, c, d, e, f, g, h, i, j, k, l, m, n };        \
                                                                                            \
		return intercept(&call_##function, args, __builtin_return_address(0));      \
	}                                                                                   \
	__attribute__((constructor)) static void add_##function(void)                       \
	{                                                                                   \
		call_add(&call_##function);                                                 \
	}                                                                                   \
	static struct call call_##function = { #function, __VA_ARGS__, .wrapper = wrap_##function }

/* Among those fields: an error, and then perhaps more of a fault's. */
#define FAILS(...) .fault = { { .error = __VA_ARGS__ } }

#endif
