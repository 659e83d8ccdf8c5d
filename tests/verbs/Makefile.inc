# SPDX-License-Identifier: MIT
# Cases on the job suite's harness. Only a guest can run them, through run.sh.
if HAVE_VERBS
check_PROGRAMS += tests/verbs/verbs-test
endif
EXTRA_DIST += tests/verbs/run.sh
tests_verbs_verbs_test_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
# The plug-in finds strict.c's functions before those of libibverbs.
tests_verbs_verbs_test_LDFLAGS = -no-install -export-dynamic -Wl,--no-as-needed
tests_verbs_verbs_test_LDADD = tests/job/libharness.a libkcomm.la $(VERBS_LIBS)
EXTRA_tests_verbs_verbs_test_DEPENDENCIES = tools/kcomm-run
tests_verbs_verbs_test_SOURCES = \
	tests/verbs/cut.c \
	tests/verbs/links.c \
	tests/verbs/paths.c \
	tests/verbs/strict.c \
	tests/verbs/support.c \
	tests/verbs/verbs.h
