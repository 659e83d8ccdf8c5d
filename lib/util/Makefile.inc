# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/util/base.h \
	lib/util/fd.h \
	lib/util/log.h \
	lib/util/settings.h \
	lib/util/status_page.h
