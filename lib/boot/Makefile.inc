# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/boot/boot.c \
	lib/boot/boot.h \
	lib/boot/pmi.c \
	lib/boot/pmi.h \
	lib/boot/pmi_line.h \
	lib/boot/pmi_wire.c \
	lib/boot/pmi_wire.h \
	lib/boot/pmix.c \
	lib/boot/pmix.h

if HAVE_PMIX
pkglib_LTLIBRARIES += kcomm-pmix.la
kcomm_pmix_la_SOURCES = lib/boot/pmix_plugin.c
kcomm_pmix_la_CPPFLAGS = $(PLUGIN_DEFINES) $(PMIX_CFLAGS)
kcomm_pmix_la_CFLAGS = $(PLUGIN_COMPILE)
kcomm_pmix_la_LDFLAGS = $(PLUGIN_LINK)
kcomm_pmix_la_LIBADD = libkcplugin.la $(PMIX_LIBS)
endif
