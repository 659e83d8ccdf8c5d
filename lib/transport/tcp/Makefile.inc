# SPDX-License-Identifier: MIT
pkglib_LTLIBRARIES += kcomm-tcp.la
kcomm_tcp_la_CPPFLAGS = $(PLUGIN_DEFINES) $(NETTLE_CFLAGS)
kcomm_tcp_la_CFLAGS = $(PLUGIN_COMPILE)
kcomm_tcp_la_LDFLAGS = $(PLUGIN_LINK)
kcomm_tcp_la_LIBADD = libkcnet.la libkcplugin.la $(NETTLE_LIBS)
kcomm_tcp_la_SOURCES = \
	$(NET_PROOF) \
	lib/transport/tcp/admit.c \
	lib/transport/tcp/dial.c \
	lib/transport/tcp/input.c \
	lib/transport/tcp/link.c \
	lib/transport/tcp/output.c \
	lib/transport/tcp/tcp.c \
	lib/transport/tcp/tcp.h
