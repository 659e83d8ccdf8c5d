# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/host/cma.c \
	lib/host/cma.h \
	lib/host/grant.c \
	lib/host/grant.h \
	lib/host/heap.c \
	lib/host/heap.h \
	lib/host/host.h \
	lib/host/kernel.c \
	lib/host/kernel.h \
	lib/host/portable.c \
	lib/host/segment.c \
	lib/host/segment.h
