# SPDX-License-Identifier: MIT
bin_PROGRAMS += tools/kcomm-bench
tools_kcomm_bench_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib $(HWLOC_CFLAGS) \
	$(JANSSON_CFLAGS) $(SMARTCOLS_CFLAGS)
tools_kcomm_bench_LDADD = libkcomm.la $(HWLOC_LIBS) $(JANSSON_LIBS) $(SMARTCOLS_LIBS)
tools_kcomm_bench_SOURCES = \
	lib/util/parse.c \
	tools/bench/backend/kcomm.c \
	tools/bench/backend/kcomm.h \
	tools/bench/bind.c \
	tools/bench/bind.h \
	tools/bench/counters.c \
	tools/bench/counters.h \
	tools/bench/data.c \
	tools/bench/data.h \
	tools/bench/hop.c \
	tools/bench/hop.h \
	tools/bench/main.c \
	tools/bench/measure.c \
	tools/bench/measure.h \
	tools/bench/median.h \
	tools/bench/net.h \
	tools/bench/options.c \
	tools/bench/options.h \
	tools/bench/report.c \
	tools/bench/report.h \
	tools/bench/run.c \
	tools/bench/run.h \
	tools/bench/team.h \
	tools/bench/workload/active.c \
	tools/bench/workload/collective.c \
	tools/bench/workload/onesided.c \
	tools/bench/workload/pingpong.c \
	tools/bench/workload/rate.c \
	tools/bench/workload/scatter.c \
	tools/bench/workload/stream.c

noinst_PROGRAMS += tools/kcomm-scale
tools_kcomm_scale_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib
tools_kcomm_scale_LDADD = libkcomm.la
tools_kcomm_scale_SOURCES = \
	tools/bench/scale/depth.c \
	tools/bench/scale/main.c \
	tools/bench/scale/memory.c \
	tools/bench/scale/objects.c \
	tools/bench/scale/pair.c \
	tools/bench/scale/peers.c \
	tools/bench/scale/scale.h
TESTS += tests/tools/scale.sh
EXTRA_DIST += tests/tools/scale.sh

# ./dev compare builds the other back ends, and the examples on MPI.
EXTRA_DIST += \
	tools/bench/backend/mpi.c \
	tools/bench/backend/mpi.h \
	tools/bench/backend/ofi.c \
	tools/bench/backend/ofi.h \
	tools/bench/backend/pairwise.h \
	tools/bench/backend/twin.c \
	tools/bench/backend/twin.h \
	tools/bench/backend/ucx.c \
	tools/bench/backend/ucx.h \
	tools/bench/examples/on_mpi.c \
	tools/bench/examples/timed.c \
	tools/bench/examples/timed_train.py

TESTS += tests/tools/bench.sh tests/tools/compare.sh
EXTRA_DIST += tests/tools/bench.sh tests/tools/compare.sh

check_PROGRAMS += tests/tools/bench-damaged
tests_tools_bench_damaged_SOURCES = tests/tools/bench_damage.c
tests_tools_bench_damaged_LDADD = $(tools_kcomm_bench_OBJECTS) $(tools_kcomm_bench_LDADD)
tests_tools_bench_damaged_DEPENDENCIES = $(tools_kcomm_bench_OBJECTS) libkcomm.la
tests_tools_bench_damaged_LDFLAGS = \
	-Wl,--wrap=kcomm_send,--wrap=kcomm_isend,--wrap=kcomm_am_inject,--wrap=kcomm_post \
	-Wl,--wrap=kcomm_put,--wrap=kcomm_get,--wrap=kcomm_fetch_add,--wrap=kcomm_allreduce

if HAVE_OPENCL
noinst_PROGRAMS += tools/bench/opencl-bench
endif
tools_bench_opencl_bench_SOURCES = tools/bench/device/opencl.c
tools_bench_opencl_bench_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib $(OPENCL_CFLAGS)
tools_bench_opencl_bench_LDADD = libkcomm.la $(OPENCL_LIBS)
tools_bench_opencl_bench_LDFLAGS = -no-install
