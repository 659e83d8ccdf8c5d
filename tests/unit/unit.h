/* SPDX-License-Identifier: MIT */
/* What unit tests share. Each runs in a process of its own, so it may change anything. */
#ifndef KC_TESTS_UNIT_H
#define KC_TESTS_UNIT_H

#include <CUnit/CUnit.h>
#include <kcomm.h>
#include <stdlib.h>
#include <string.h>

#include "util/base.h"

void unit_register(const char *suite, const char *name, void (*test)(void));

/* TEST(parse, sizes) { ... } defines a test, and is all that it takes to have it run. */
#define TEST(suite, name)                                                        \
	static void suite##_##name(void);                                        \
	__attribute__((constructor)) static void register_##suite##_##name(void) \
	{                                                                        \
		unit_register(#suite, #name, suite##_##name);                    \
	}                                                                        \
	static void suite##_##name(void)

/* The call returns error, and the last error mentions text. */
#define ASSERT_FAILS(call, error, text)                                   \
	do {                                                              \
		CU_ASSERT_EQUAL(call, error);                             \
		CU_ASSERT_PTR_NOT_NULL(strstr(kcomm_last_error(), text)); \
	} while (0)

/* Runs body in a forked child, which then calls exit(). Its assertions count. */
void unit_in_child(void (*body)(void));
/* Below bound, from the same sequence in every run. */
size_t unit_random(size_t bound);
/* quick, or twenty times as many with TEST_FULL=1. */
size_t unit_rounds(size_t quick);

#endif
