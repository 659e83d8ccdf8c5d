/* SPDX-License-Identifier: MIT */
/* Compiler hints and arithmetic that every layer uses. */
#ifndef KC_UTIL_BASE_H
#define KC_UTIL_BASE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KC_LINE 64
#define KC_KIB ((size_t)1 << 10)
#define KC_MIB ((size_t)1 << 20)

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define kc_inline static inline __attribute__((always_inline))
#define kc_cold __attribute__((cold, noinline))
#define kc_noinline __attribute__((noinline))
#define kc_line_aligned __attribute__((aligned(KC_LINE)))
#define kc_apart __attribute__((aligned(2 * KC_LINE))) /* since lines are prefetched in pairs */
#define kc_printf(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))

/* Words that another thread or process also touches. */
#define kc_load(ptr) __atomic_load_n(ptr, __ATOMIC_RELAXED)
#define kc_load_acquire(ptr) __atomic_load_n(ptr, __ATOMIC_ACQUIRE)
#define kc_store(ptr, value) __atomic_store_n(ptr, value, __ATOMIC_RELAXED)
#define kc_store_release(ptr, value) __atomic_store_n(ptr, value, __ATOMIC_RELEASE)
#define kc_exchange(ptr, value) __atomic_exchange_n(ptr, value, __ATOMIC_SEQ_CST)

/* Orders earlier stores before later loads. */
kc_inline void kc_fence(void)
{
#ifdef __x86_64__
	/* Several times cheaper than mfence, and as strong for ordinary stores. */
	__asm__ volatile("lock addl $0, -132(%%rsp)" ::: "memory", "cc");
#else
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

/* Orders earlier stores before later stores. */
kc_inline void kc_order_stores(void)
{
#ifdef __x86_64__
	__atomic_signal_fence(__ATOMIC_RELEASE);
#else
	__atomic_thread_fence(__ATOMIC_RELEASE);
#endif
}

kc_inline void kc_cpu_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

kc_inline void kc_prefetch_to_write(const void *ptr)
{
#ifdef __x86_64__
	/* The compiler would emit this only for a newer baseline; older CPUs ignore it. */
	__asm__("prefetchw %0" : : "m"(*(const char *)ptr));
#else
	__builtin_prefetch(ptr, 1);
#endif
}

kc_inline size_t kc_min(size_t a, size_t b)
{
	return a < b ? a : b;
}

kc_inline size_t kc_max(size_t a, size_t b)
{
	return a > b ? a : b;
}

/* unit is a power of two. */
kc_inline size_t kc_round_up(size_t value, size_t unit)
{
	return (value + unit - 1) & ~(unit - 1);
}

/* Whether [offset, offset + len) lies inside [0, size), without overflow. */
kc_inline bool kc_within(uint64_t offset, uint64_t len, uint64_t size)
{
	return offset <= size && len <= size - offset;
}

#endif
