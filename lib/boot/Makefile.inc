# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/boot/boot.h
