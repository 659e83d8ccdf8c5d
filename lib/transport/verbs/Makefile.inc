# SPDX-License-Identifier: MIT
if HAVE_VERBS
pkglib_LTLIBRARIES += kcomm-verbs.la
endif
kcomm_verbs_la_CPPFLAGS = $(PLUGIN_DEFINES) $(VERBS_CFLAGS) $(NETTLE_CFLAGS)
kcomm_verbs_la_CFLAGS = $(PLUGIN_COMPILE)
kcomm_verbs_la_LDFLAGS = $(PLUGIN_LINK)
kcomm_verbs_la_LIBADD = libkcnet.la libkcplugin.la $(VERBS_LIBS) $(NETTLE_LIBS)
kcomm_verbs_la_SOURCES = \
	$(NET_PROOF) \
	lib/transport/verbs/adapter.c \
	lib/transport/verbs/dial.c \
	lib/transport/verbs/link.c \
	lib/transport/verbs/memory.c \
	lib/transport/verbs/port.c \
	lib/transport/verbs/receive.c \
	lib/transport/verbs/send.c \
	lib/transport/verbs/transfer.c \
	lib/transport/verbs/verbs.c \
	lib/transport/verbs/verbs.h
