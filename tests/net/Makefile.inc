# SPDX-License-Identifier: MIT
TESTS += tests/net/cases.sh tests/net/nodes.sh tests/net/tcp.sh
EXTRA_DIST += tests/net/cases.sh tests/net/lib.sh tests/net/nodes.sh tests/net/tcp.sh
EXTRA_tests_job_job_test_DEPENDENCIES += kcomm-tcp.la
tests_job_job_test_SOURCES += \
	tests/net/faults.c \
	tests/net/routes.c
tests_job_libharness_a_SOURCES += tests/net/topology.c tests/net/topology.h
