# SPDX-License-Identifier: MIT
# What the networks' plug-ins share.
noinst_LTLIBRARIES += libkcnet.la
libkcnet_la_CPPFLAGS = $(PLUGIN_DEFINES) $(LIBNL_ROUTE_CFLAGS)
libkcnet_la_CFLAGS = $(PLUGIN_COMPILE)
libkcnet_la_LIBADD = $(LIBNL_ROUTE_LIBS)
libkcnet_la_SOURCES = \
	lib/transport/net/hosts.c \
	lib/transport/net/interfaces.c \
	lib/transport/net/interfaces.h \
	lib/util/parse.c
# Apart, since it needs Nettle.
NET_PROOF = lib/transport/net/proof.c lib/transport/net/proof.h
