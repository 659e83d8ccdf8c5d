# SPDX-License-Identifier: MIT
# One program. A new file needs only its line here: see TEST() in unit.h.
if HAVE_CUNIT
check_PROGRAMS += tests/unit/unit
TESTS += tests/unit/unit
endif
tests_unit_unit_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib $(CUNIT_CFLAGS)
tests_unit_unit_LDADD = libkc.la $(CUNIT_LIBS) -lm
tests_unit_unit_SOURCES = \
	tests/floats.h \
	tests/unit/address.c \
	tests/unit/boot.c \
	tests/unit/chooser.c \
	tests/unit/cursor.c \
	tests/unit/exchange.c \
	tests/unit/fd.c \
	tests/unit/heard.h \
	tests/unit/ids.c \
	tests/unit/log.c \
	tests/unit/main.c \
	tests/unit/match.c \
	tests/unit/parse.c \
	tests/unit/peers.c \
	tests/unit/reduce.c \
	tests/unit/ring.c \
	tests/unit/settings.c \
	tests/unit/unit.h \
	tests/unit/wire.c
