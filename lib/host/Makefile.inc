# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/host/grant.c \
	lib/host/grant.h \
	lib/host/kernel.c \
	lib/host/kernel.h \
	lib/host/host.h
