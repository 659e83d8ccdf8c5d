# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/boot/boot.c \
	lib/boot/boot.h \
	lib/boot/pmi.c \
	lib/boot/pmi.h \
	lib/boot/pmi_line.h \
	lib/boot/pmi_wire.c \
	lib/boot/pmi_wire.h
