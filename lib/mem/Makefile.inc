# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/mem/atomic.c \
	lib/mem/atomic.h \
	lib/mem/boxes.c \
	lib/mem/boxes.h \
	lib/mem/copy.c \
	lib/mem/copy.h \
	lib/mem/cursor.c \
	lib/mem/cursor.h \
	lib/mem/device.c \
	lib/mem/device.h \
	lib/mem/distance.h \
	lib/mem/layout.c \
	lib/mem/stage.c \
	lib/mem/stage.h \
	lib/mem/strided.c \
	lib/mem/strided.h
