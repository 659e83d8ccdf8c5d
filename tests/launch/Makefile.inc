# SPDX-License-Identifier: MIT
TESTS += tests/launch/mpi.sh
EXTRA_DIST += \
	tests/launch/mpi_program.c \
	tests/launch/isolate.sh \
	tests/launch/leaks.txt tests/launch/lib.sh \
	tests/launch/mpi.sh \
	tests/launch/slurm.sh

check_PROGRAMS += tests/launch/joiner
tests_launch_joiner_SOURCES = tests/launch/joiner.c tests/launch/ring.h
tests_launch_joiner_LDADD = libkcomm.la
tests_launch_joiner_LDFLAGS = -no-install
