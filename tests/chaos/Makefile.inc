# SPDX-License-Identifier: MIT
check_PROGRAMS += tests/chaos/chaos-test
TESTS += tests/chaos/run.sh
EXTRA_DIST += tests/chaos/run.sh
tests_chaos_chaos_test_LDFLAGS = -no-install
tests_chaos_chaos_test_LDADD = tests/job/libharness.a libkcomm.la
EXTRA_tests_chaos_chaos_test_DEPENDENCIES = tools/kcomm-run kcomm-tcp.la
tests_chaos_chaos_test_SOURCES = \
	tests/chaos/access.c \
	tests/chaos/chaos.h \
	tests/chaos/conductor.c \
	tests/chaos/groups.c \
	tests/chaos/ledger.c \
	tests/chaos/messages.c \
	tests/chaos/ops.c \
	tests/chaos/player.c \
	tests/chaos/round.c
