# SPDX-License-Identifier: MIT
bin_PROGRAMS += tools/kcommctl
tools_kcommctl_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib $(SMARTCOLS_CFLAGS) \
	$(JANSSON_CFLAGS) $(LIBNL_GENL_CFLAGS) -DDKMS_SOURCES='"$(dkmsdir)"'
tools_kcommctl_LDADD = libkcomm.la $(SMARTCOLS_LIBS) $(JANSSON_LIBS) $(LIBNL_GENL_LIBS)
tools_kcommctl_SOURCES = \
	lib/util/parse.c \
	tools/ctl/config.c \
	tools/ctl/contexts.c \
	tools/ctl/ctl.h \
	tools/ctl/doctor.c \
	tools/ctl/doctor.h \
	tools/ctl/doctor_module.c \
	tools/ctl/doctor_network.c \
	tools/ctl/endpoints.c \
	tools/ctl/endpoints.h \
	tools/ctl/limits.c \
	tools/ctl/main.c \
	tools/ctl/module.c \
	tools/ctl/module.h \
	tools/ctl/monitor.c \
	tools/ctl/peers.c \
	tools/ctl/queues.c \
	tools/ctl/regions.c \
	tools/ctl/report.c \
	tools/ctl/report.h \
	tools/ctl/stats.c \
	tools/ctl/top.c \
	tools/ctl/trial.c \
	tools/ctl/trial.h \
	tools/ctl/why.c
