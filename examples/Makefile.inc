# SPDX-License-Identifier: MIT
noinst_PROGRAMS += examples/heat examples/wordcount
examples_heat_LDADD = libkcomm.la
examples_heat_LDFLAGS = -no-install
examples_wordcount_LDADD = libkcomm.la
examples_wordcount_LDFLAGS = -no-install
examples_heat_SOURCES = examples/heat.c examples/heat_opencl.h
examples_heat_CPPFLAGS = $(AM_CPPFLAGS)
if HAVE_OPENCL
examples_heat_CPPFLAGS += -DHEAT_OPENCL $(OPENCL_CFLAGS)
examples_heat_LDADD += $(OPENCL_LIBS)
endif
