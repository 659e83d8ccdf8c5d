# SPDX-License-Identifier: MIT
# What the ofi and ucx plug-ins share.
noinst_LTLIBRARIES += libkccarrier.la
libkccarrier_la_CPPFLAGS = $(PLUGIN_DEFINES)
libkccarrier_la_CFLAGS = $(PLUGIN_COMPILE)
libkccarrier_la_SOURCES = \
	lib/transport/carrier/bulk.c \
	lib/transport/carrier/carrier.c \
	lib/transport/carrier/carrier.h \
	lib/transport/carrier/contact.c \
	lib/transport/carrier/input.c \
	lib/transport/carrier/output.c \
	lib/transport/carrier/private.h
