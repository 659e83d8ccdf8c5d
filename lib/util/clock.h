/* SPDX-License-Identifier: MIT */
/* Clocks that cost no system call. */
#ifndef KC_UTIL_CLOCK_H
#define KC_UTIL_CLOCK_H

#include <time.h>

#include "util/base.h"

#define KC_US ((int64_t)1000)
#define KC_MS (1000 * KC_US)
#define KC_SECOND (1000 * KC_MS)

kc_inline int64_t kc_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * KC_SECOND + now.tv_nsec;
}

kc_inline int64_t kc_now_ns(void)
{
	return kc_clock_ns(CLOCK_MONOTONIC);
}

/* Cheaper, and changes only with the kernel's tick. */
kc_inline int64_t kc_coarse_ns(void)
{
	return kc_clock_ns(CLOCK_MONOTONIC_COARSE);
}

/* For comparing short durations with each other: the unit is the machine's. */
kc_inline uint64_t kc_ticks(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return kc_now_ns();
#endif
}

/* Of two times, where 0 is never. */
kc_inline int64_t kc_sooner(int64_t a_ns, int64_t b_ns)
{
	return !a_ns || (b_ns && b_ns < a_ns) ? b_ns : a_ns;
}

kc_inline struct timespec kc_timespec(int64_t ns)
{
	return (struct timespec){ .tv_sec = ns / KC_SECOND, .tv_nsec = ns % KC_SECOND };
}

kc_inline void kc_nap(int64_t ns)
{
	struct timespec time = kc_timespec(ns);

	nanosleep(&time, NULL);
}

#endif
