# SPDX-License-Identifier: MIT
TESTS += tests/tools/doctor.sh tests/tools/examples.sh tests/tools/help.sh tests/tools/kcommctl.sh \
	tests/tools/launcher.sh tests/tools/leftovers.sh
EXTRA_DIST += \
	tests/tools/doctor.sh \
	tests/tools/examples.sh \
	tests/tools/help.sh \
	tests/tools/kcommctl.sh \
	tests/tools/launcher.sh \
	tests/tools/leftovers.sh \
	tests/tools/lib.sh \
	tests/vm/kcommctl.sh

check_PROGRAMS += tests/tools/actor
tests_tools_actor_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib
tests_tools_actor_LDADD = libkcomm.la
tests_tools_actor_LDFLAGS = -no-install
