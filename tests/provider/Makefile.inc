# SPDX-License-Identifier: MIT
EXTRA_DIST += \
	tests/provider/api.sh \
	tests/provider/lib.sh \
	tests/provider/mpi_program.c \
	tests/provider/mpich.sh \
	tests/provider/programs.sh

if HAVE_LIBFABRIC
TESTS += tests/provider/programs.sh
if HAVE_CUNIT
TESTS += tests/provider/api.sh
check_PROGRAMS += tests/provider/api
endif
endif
tests_provider_api_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib $(CUNIT_CFLAGS) $(LIBFABRIC_CFLAGS)
tests_provider_api_LDADD = $(CUNIT_LIBS) $(LIBFABRIC_LIBS)
tests_provider_api_SOURCES = \
	tests/provider/access.c \
	tests/provider/collectives.c \
	tests/provider/messages.c \
	tests/provider/objects.c \
	tests/provider/support.c \
	tests/provider/support.h \
	tests/provider/waiting.c \
	tests/unit/main.c
