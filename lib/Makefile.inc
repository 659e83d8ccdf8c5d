# SPDX-License-Identifier: MIT
include_HEADERS = include/kcomm.h include/kcomm_uapi.h
pkgconfig_DATA = lib/kcomm.pc

# Unit tests link this; everything else links the shared library.
noinst_LTLIBRARIES += libkc.la
libkc_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib
libkc_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -fno-semantic-interposition -fno-plt
libkc_la_SOURCES =

# A plug-in is kcomm-NAME.la in pkglib_LTLIBRARIES, with these flags and libkcplugin.la.
pkglib_LTLIBRARIES =
PLUGIN_DEFINES = $(libkc_la_CPPFLAGS)
PLUGIN_COMPILE = $(libkc_la_CFLAGS)
PLUGIN_LINK = -module -avoid-version -shared -no-undefined \
	-Wl,--version-script=$(top_srcdir)/lib/plugin.map
EXTRA_DIST += lib/plugin.map
noinst_LTLIBRARIES += libkcplugin.la
libkcplugin_la_CPPFLAGS = $(PLUGIN_DEFINES)
libkcplugin_la_CFLAGS = $(PLUGIN_COMPILE)
libkcplugin_la_SOURCES = lib/util/plugged.c

include lib/util/Makefile.inc
include lib/mem/Makefile.inc
include lib/device/Makefile.inc
include lib/boot/Makefile.inc
include lib/host/Makefile.inc
include lib/transport/Makefile.inc
include lib/transport/net/Makefile.inc
include lib/transport/tcp/Makefile.inc
include lib/transport/verbs/Makefile.inc
include lib/transport/carrier/Makefile.inc
include lib/transport/ofi/Makefile.inc
include lib/transport/ucx/Makefile.inc
include lib/core/Makefile.inc
include lib/coll/Makefile.inc

lib_LTLIBRARIES += libkcomm.la
libkcomm_la_SOURCES =
libkcomm_la_LIBADD = libkc.la
libkcomm_la_LDFLAGS = -version-info 0:0:0 -shared -no-undefined -pthread -Wl,-z,nodelete \
	-Wl,--version-script=$(top_srcdir)/lib/libkcomm.map
EXTRA_libkcomm_la_DEPENDENCIES = lib/libkcomm.map
EXTRA_DIST += lib/libkcomm.abi lib/libkcomm.constants lib/libkcomm.map

# The static library: one object, in which only the public names are global. It cannot tell from
# where it came, so it is told the plug-ins' folder.
ARFLAGS = cr
lib_LIBRARIES = libkcomm.a
libkcomm_a_SOURCES =
libkcomm_a_LIBADD = libkcomm.o
libkcomm.o: libkc.la Makefile
	$(AM_V_CCLD)echo 'const char kc_plugin_folder[] = "$(pkglibdir)";' | \
		$(CC) $(libkc_la_CFLAGS) $(CFLAGS) -fPIC -r -nostdlib -o $@ -x c - -x none \
		-Wl,--whole-archive .libs/libkc.a -Wl,--no-whole-archive
	$(AM_V_at)$(OBJCOPY) --localize-hidden $@

# CMake's files name folders relative to their own, so that the tree may be moved.
cmakedir = $(libdir)/cmake/kcomm
cmake_DATA = lib/kcomm-config.cmake lib/kcomm-config-version.cmake
$(cmake_DATA): lib/kcomm-config.cmake.in lib/kcomm-config-version.cmake.in Makefile
	$(AM_V_GEN)include=$$(realpath -ms --relative-to='$(libdir)' '$(includedir)') && \
	sed "s|[@]RELATIVE_INCLUDEDIR@|$$include|; s|[@]VERSION@|$(VERSION)|" $(srcdir)/$@.in >$@
EXTRA_DIST += lib/kcomm-config.cmake.in lib/kcomm-config-version.cmake.in
CLEANFILES += $(cmake_DATA)
