# SPDX-License-Identifier: MIT
# One Makefile for the tree; each folder adds to these lists in its own fragment.
ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wno-unused-parameter -Wshadow \
	-Wmissing-prototypes -Wstrict-prototypes -Wformat=2 -Wvla $(WERROR)

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
TESTS =
AM_TESTS_ENVIRONMENT =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md LICENSE README.md

include lib/Makefile.inc
include lib/provider/Makefile.inc
include kmod/Makefile.inc
include udev/Makefile.inc
include tools/run/Makefile.inc
include tools/ctl/Makefile.inc
include tools/bench/Makefile.inc
include docs/man/Makefile.inc
include tools/completion/Makefile.inc
include examples/Makefile.inc
include python/Makefile.inc
include tests/unit/Makefile.inc
include tests/tools/Makefile.inc
include tests/launch/Makefile.inc
include tests/vm/Makefile.inc
include tests/docs/Makefile.inc
include tests/install/Makefile.inc
include tests/job/Makefile.inc
include tests/net/Makefile.inc
include tests/device/Makefile.inc
include tests/chaos/Makefile.inc
include tests/fuzz/Makefile.inc
include tests/inject/Makefile.inc
include tests/model/Makefile.inc
include tests/verbs/Makefile.inc
include tests/carrier/Makefile.inc
include tests/provider/Makefile.inc
include scripts/Makefile.inc
