# SPDX-License-Identifier: MIT
# The ofi and ucx transports, on the job suite's harness.
check_PROGRAMS += tests/carrier/carrier-test
TESTS += tests/carrier/ofi.sh tests/carrier/ucx.sh
EXTRA_DIST += tests/carrier/guest.sh tests/carrier/ofi.sh tests/carrier/ucx.sh
tests_carrier_carrier_test_CPPFLAGS = $(AM_CPPFLAGS) $(OFI_CFLAGS)
# The plug-in finds strict.c's functions before those of libfabric.
tests_carrier_carrier_test_LDFLAGS = -no-install -export-dynamic
tests_carrier_carrier_test_LDADD = tests/job/libharness.a libkcomm.la
EXTRA_tests_carrier_carrier_test_DEPENDENCIES = tools/kcomm-run
tests_carrier_carrier_test_SOURCES = \
	tests/carrier/carrier.h \
	tests/carrier/faults.c \
	tests/carrier/manners.c \
	tests/carrier/paths.c
if HAVE_OFI
tests_carrier_carrier_test_SOURCES += tests/carrier/provider.c tests/carrier/strict.c
endif
