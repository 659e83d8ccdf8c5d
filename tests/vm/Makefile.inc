# SPDX-License-Identifier: MIT
# Built by `make check`, but run only in a guest, by run.sh.
if HAVE_CUNIT
check_PROGRAMS += tests/vm/module-test
endif
EXTRA_DIST += tests/vm/run.sh
tests_vm_module_test_CPPFLAGS = $(tests_unit_unit_CPPFLAGS)
tests_vm_module_test_LDADD = $(tests_unit_unit_LDADD)
tests_vm_module_test_SOURCES = \
	tests/unit/main.c \
	tests/vm/arguments.c \
	tests/vm/faults.c \
	tests/vm/files.c \
	tests/vm/fuzz.c \
	tests/vm/grants.c \
	tests/vm/host.c \
	tests/vm/limits.c \
	tests/vm/mappings.c \
	tests/vm/monitor.c \
	tests/vm/races.c \
	tests/vm/regions.c \
	tests/vm/side.h \
	tests/vm/support.c \
	tests/vm/support.h
