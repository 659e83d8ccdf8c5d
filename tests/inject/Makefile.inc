# SPDX-License-Identifier: MIT
# It is at its best under the sanitizers, so ./dev test runs it there, and `make check` only builds it.
check_PROGRAMS += tests/inject/inject
EXTRA_DIST += tests/inject/run.sh
tests_inject_inject_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib
tests_inject_inject_LDFLAGS = -no-install -export-dynamic
tests_inject_inject_LDADD = libkcomm.la
EXTRA_tests_inject_inject_DEPENDENCIES = kcomm-tcp.la
tests_inject_inject_SOURCES = \
	lib/util/parse.c \
	tests/inject/calls.c \
	tests/inject/device.c \
	tests/inject/faults.c \
	tests/inject/imports.c \
	tests/inject/inject.h \
	tests/inject/ledger.c \
	tests/inject/main.c \
	tests/inject/rank.c \
	tests/inject/scenarios.c \
	tests/inject/trial.c \
	tools/run/pmi_server.c
