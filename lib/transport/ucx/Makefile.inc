# SPDX-License-Identifier: MIT
if HAVE_UCX
pkglib_LTLIBRARIES += kcomm-ucx.la
endif
kcomm_ucx_la_CPPFLAGS = $(PLUGIN_DEFINES) $(UCX_CFLAGS)
kcomm_ucx_la_CFLAGS = $(PLUGIN_COMPILE)
kcomm_ucx_la_LDFLAGS = $(PLUGIN_LINK)
kcomm_ucx_la_LIBADD = libkccarrier.la libkcplugin.la $(UCX_LIBS)
kcomm_ucx_la_SOURCES = lib/transport/ucx/ucx.c
