# SPDX-License-Identifier: MIT
bin_PROGRAMS += tools/kcomm-run
tools_kcomm_run_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib $(HWLOC_CFLAGS)
tools_kcomm_run_LDADD = $(HWLOC_LIBS)
tools_kcomm_run_SOURCES = \
	lib/util/parse.c \
	tools/run/bind.c \
	tools/run/job.c \
	tools/run/main.c \
	tools/run/output.c \
	tools/run/pmi_server.c \
	tools/run/run.h \
	tools/run/spawn.c \
	tools/run/tree.c \
	tools/run/verdict.c
