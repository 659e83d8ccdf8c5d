# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/host/grant.h \
	lib/host/host.h
