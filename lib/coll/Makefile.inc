# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/coll/coll.c
