# SPDX-License-Identifier: MIT
noinst_PROGRAMS += examples/heat examples/wordcount
examples_heat_LDADD = libkcomm.la
examples_heat_LDFLAGS = -no-install
examples_wordcount_LDADD = libkcomm.la
examples_wordcount_LDFLAGS = -no-install
