# SPDX-License-Identifier: MIT
check_LIBRARIES = tests/job/libharness.a
tests_job_libharness_a_CPPFLAGS = $(AM_CPPFLAGS) -DLAUNCHER='"$(abs_top_builddir)/tools/kcomm-run"'
tests_job_libharness_a_SOURCES = \
	tests/job/harness/data.c \
	tests/job/harness/driver.c \
	tests/job/harness/harness.h \
	tests/job/harness/host.c \
	tests/job/harness/layout.c \
	tests/job/harness/main.c \
	tests/job/harness/process.c \
	tests/job/harness/rank.c \
	tests/job/harness/sequence.c \
	tests/job/harness/steps.c \
	tests/job/harness/syscalls.c \
	tests/job/job.h

check_PROGRAMS += tests/job/job-test
TESTS += tests/job/job-test
tests_job_job_test_CPPFLAGS = $(AM_CPPFLAGS)
# Not a wrapper script, which each of thousands of ranks would have to run.
tests_job_job_test_LDFLAGS = -no-install
tests_job_job_test_LDADD = tests/job/libharness.a libkcomm.la
EXTRA_tests_job_job_test_DEPENDENCIES = tools/kcomm-run
tests_job_job_test_SOURCES = \
	tests/job/am.c \
	tests/job/arguments.c \
	tests/job/atomics.c \
	tests/job/buffers.c \
	tests/job/cancel.c \
	tests/job/coll_failure.c \
	tests/job/coll_model.c \
	tests/job/coll_order.c \
	tests/job/collectives.c \
	tests/job/completion.c \
	tests/job/container.c \
	tests/job/cost.c \
	tests/job/empty.c \
	tests/job/event_loop.c \
	tests/job/failure.c \
	tests/job/flow.c \
	tests/job/granted.c \
	tests/job/groups.c \
	tests/job/guest.c \
	tests/job/large.c \
	tests/job/leased.c \
	tests/job/lifecycle.c \
	tests/job/limits.c \
	tests/job/model.c \
	tests/job/modes.c \
	tests/job/module.c \
	tests/job/observe.c \
	tests/job/peers.c \
	tests/job/poller.c \
	tests/job/probe.c \
	tests/job/rma.c \
	tests/job/scale.c \
	tests/job/tagged.c \
	tests/job/threads.c \
	tests/job/trust.c \
	tests/job/wait.c
