# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/mem/copy.c \
	lib/mem/copy.h \
	lib/mem/cursor.h
