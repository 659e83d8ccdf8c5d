# SPDX-License-Identifier: MIT
providerdir = $(libdir)/libfabric
if HAVE_LIBFABRIC
provider_LTLIBRARIES = libkcomm-fi.la
endif
libkcomm_fi_la_CPPFLAGS = $(AM_CPPFLAGS) $(LIBFABRIC_CFLAGS)
libkcomm_fi_la_CFLAGS = $(libkc_la_CFLAGS)
libkcomm_fi_la_LDFLAGS = -module -avoid-version -shared -no-undefined -pthread -Wl,-z,nodelete
libkcomm_fi_la_LIBADD = libkcomm.la $(LIBFABRIC_LIBS)
libkcomm_fi_la_SOURCES = \
	lib/provider/atomic.c \
	lib/provider/av.c \
	lib/provider/collective.c \
	lib/provider/counter.c \
	lib/provider/cq.c \
	lib/provider/domain.c \
	lib/provider/endpoint.c \
	lib/provider/eq.c \
	lib/provider/fabric.c \
	lib/provider/info.c \
	lib/provider/mr.c \
	lib/provider/op.c \
	lib/provider/op.h \
	lib/provider/order.c \
	lib/provider/provider.h \
	lib/provider/recv.c \
	lib/provider/rma.c \
	lib/provider/send.c \
	lib/provider/set.c \
	lib/provider/transfer.h \
	lib/provider/watch.c \
	lib/provider/watch.h

# Installing links it again, to the installed library. Named outright, the rule would replace
# Automake's own.
install_provider = install-providerLTLIBRARIES
$(install_provider): install-libLTLIBRARIES
