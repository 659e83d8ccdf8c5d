# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/util/base.h \
	lib/util/chooser.c \
	lib/util/chooser.h \
	lib/util/clock.h \
	lib/util/fd.c \
	lib/util/fd.h \
	lib/util/hash.h \
	lib/util/ids.c \
	lib/util/ids.h \
	lib/util/list.h \
	lib/util/log.c \
	lib/util/log.h \
	lib/util/names.c \
	lib/util/names.h \
	lib/util/parse.c \
	lib/util/parse.h \
	lib/util/plugin.c \
	lib/util/plugin.h \
	lib/util/random.h \
	lib/util/settings.c \
	lib/util/settings.h \
	lib/util/status_page.h \
	lib/util/thread.h
