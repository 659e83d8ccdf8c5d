# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/host/host.h
