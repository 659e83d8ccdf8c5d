# SPDX-License-Identifier: MIT
if HAVE_OFI
pkglib_LTLIBRARIES += kcomm-ofi.la
endif
kcomm_ofi_la_CPPFLAGS = $(PLUGIN_DEFINES) $(OFI_CFLAGS)
kcomm_ofi_la_CFLAGS = $(PLUGIN_COMPILE)
kcomm_ofi_la_LDFLAGS = $(PLUGIN_LINK)
kcomm_ofi_la_LIBADD = libkccarrier.la libkcnet.la libkcplugin.la $(OFI_LIBS)
kcomm_ofi_la_SOURCES = \
	lib/transport/ofi/choose.c \
	lib/transport/ofi/choose.h \
	lib/transport/ofi/ofi.c
