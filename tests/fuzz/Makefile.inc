# SPDX-License-Identifier: MIT
# libFuzzer needs clang, whichever compiler builds the rest, so run.sh asks for the program.
TESTS += tests/fuzz/run.sh
FUZZ_TARGETS = \
	tests/fuzz/carrier.c \
	tests/fuzz/fuzz.h \
	tests/fuzz/greetings.c \
	tests/fuzz/group.c \
	tests/fuzz/handles.c \
	tests/fuzz/main.c \
	tests/fuzz/peers.c \
	tests/fuzz/pmi_client.c \
	tests/fuzz/pmi_server.c \
	tests/fuzz/sizes.c \
	tests/fuzz/status.c \
	tests/fuzz/text.c \
	tests/fuzz/victim.c \
	tests/fuzz/wire.c
EXTRA_DIST += $(FUZZ_TARGETS) tests/fuzz/run.sh tests/fuzz/seeds.py tests/fuzz/verbs.c \
	tests/fuzz/verbs_dial.c
CLEANFILES += tests/fuzz/fuzz

FUZZ_TOOLS = tools/ctl/module.c tools/ctl/peers.c tools/ctl/report.c tools/ctl/stats.c \
	tools/ctl/top.c tools/ctl/why.c tools/run/pmi_server.c
# Targets include these, to get at what is static.
FUZZ_INCLUDED = lib/boot/pmi.c lib/transport/verbs/dial.c lib/util/settings.c \
	tools/bench/options.c tools/ctl/endpoints.c
# A program has room for only one plug-in's table.
FUZZ_LEFT_OUT = lib/transport/verbs/verbs.c
if HAVE_VERBS
FUZZ_VERBS = tests/fuzz/verbs.c tests/fuzz/verbs_dial.c $(kcomm_verbs_la_SOURCES)
endif

tests/fuzz/fuzz: $(FUZZ_TARGETS) $(FUZZ_TOOLS) $(FUZZ_INCLUDED) $(FUZZ_VERBS) $(libkc_la_SOURCES) \
		$(libkcnet_la_SOURCES) $(libkccarrier_la_SOURCES) $(kcomm_tcp_la_SOURCES)
	$(AM_V_CCLD)$(MKDIR_P) tests/fuzz && \
	clang -std=gnu11 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		$(DEFS) $(libkcnet_la_CPPFLAGS) $(NETTLE_CFLAGS) $(JANSSON_CFLAGS) $(SMARTCOLS_CFLAGS) \
		$(VERBS_CFLAGS) -o $@ $$(printf '%s\n' $^ | grep '\.c$$' | \
			grep -vF "$$(printf '%s\n' $(FUZZ_LEFT_OUT) $(FUZZ_INCLUDED))") \
		$(LIBNL_ROUTE_LIBS) $(NETTLE_LIBS) $(JANSSON_LIBS) $(SMARTCOLS_LIBS) $(VERBS_LIBS)
