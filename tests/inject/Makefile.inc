# SPDX-License-Identifier: MIT
# They are at their best under the sanitizers, so ./dev test runs them there, and `make check` only builds them.
EXTRA_DIST += tests/inject/run.sh
check_LIBRARIES += tests/inject/libinject.a
tests_inject_libinject_a_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib
tests_inject_libinject_a_SOURCES = \
	lib/util/parse.c \
	tests/inject/calls.c \
	tests/inject/calls.h \
	tests/inject/device.c \
	tests/inject/faults.c \
	tests/inject/imports.c \
	tests/inject/inject.h \
	tests/inject/ledger.c \
	tests/inject/main.c \
	tests/inject/plugged.c \
	tests/inject/rank.c \
	tests/inject/scenarios.c \
	tests/inject/trial.c \
	tools/run/pmi_server.c
INJECT_LINK = -no-install -export-dynamic
INJECT_LIBS = tests/inject/libinject.a libkcomm.la

check_PROGRAMS += tests/inject/inject
tests_inject_inject_LDFLAGS = $(INJECT_LINK)
tests_inject_inject_LDADD = $(INJECT_LIBS)
tests_inject_inject_SOURCES = tests/inject/library.c
EXTRA_tests_inject_inject_DEPENDENCIES = kcomm-tcp.la

if HAVE_LIBFABRIC
check_PROGRAMS += tests/inject/inject-provider
endif
tests_inject_inject_provider_CPPFLAGS = $(AM_CPPFLAGS) $(LIBFABRIC_CFLAGS)
tests_inject_inject_provider_LDFLAGS = $(INJECT_LINK)
tests_inject_inject_provider_LDADD = $(INJECT_LIBS) $(LIBFABRIC_LIBS)
tests_inject_inject_provider_SOURCES = tests/inject/provider.c

if HAVE_VERBS
check_PROGRAMS += tests/inject/inject-verbs
endif
tests_inject_inject_verbs_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
tests_inject_inject_verbs_LDFLAGS = $(INJECT_LINK)
tests_inject_inject_verbs_LDADD = $(INJECT_LIBS) $(VERBS_LIBS)
tests_inject_inject_verbs_SOURCES = tests/inject/verbs.c

if HAVE_OPENCL
check_PROGRAMS += tests/inject/inject-opencl
endif
tests_inject_inject_opencl_CPPFLAGS = $(AM_CPPFLAGS) $(OPENCL_CFLAGS)
tests_inject_inject_opencl_LDFLAGS = $(INJECT_LINK)
tests_inject_inject_opencl_LDADD = $(INJECT_LIBS) $(OPENCL_LIBS)
tests_inject_inject_opencl_SOURCES = tests/inject/opencl.c

check_PROGRAMS += tests/inject/inject-cuda
tests_inject_inject_cuda_LDFLAGS = $(INJECT_LINK)
tests_inject_inject_cuda_LDADD = $(INJECT_LIBS) tests/device/libcuda.la
tests_inject_inject_cuda_SOURCES = tests/inject/cuda.c

if HAVE_PMIX
check_PROGRAMS += tests/inject/inject-pmix
endif
tests_inject_inject_pmix_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS)
tests_inject_inject_pmix_LDFLAGS = $(INJECT_LINK)
tests_inject_inject_pmix_LDADD = $(INJECT_LIBS)
tests_inject_inject_pmix_SOURCES = tests/inject/pmix.c
