# SPDX-License-Identifier: MIT
# libFuzzer needs clang, whichever compiler builds the rest, so run.sh asks for the target.
TESTS += tests/fuzz/run.sh
EXTRA_DIST += tests/fuzz/run.sh tests/fuzz/seeds.py tests/fuzz/wire.c
CLEANFILES += tests/fuzz/wire

tests/fuzz/wire: tests/fuzz/wire.c $(libkc_la_SOURCES) $(libkcnet_la_SOURCES) $(kcomm_tcp_la_SOURCES)
	$(AM_V_CCLD)$(MKDIR_P) tests/fuzz && \
	clang -std=gnu11 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		$(DEFS) $(libkcnet_la_CPPFLAGS) $(NETTLE_CFLAGS) -o $@ \
		$$(printf '%s\n' $^ | grep '\.c$$' | grep -v lib/coll/) $(LIBNL_ROUTE_LIBS) $(NETTLE_LIBS)
