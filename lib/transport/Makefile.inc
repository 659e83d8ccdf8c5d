# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/transport/fabrics.h \
	lib/transport/load.c \
	lib/transport/load.h \
	lib/transport/shm/admit.c \
	lib/transport/shm/bell.c \
	lib/transport/shm/direct.c \
	lib/transport/shm/direct.h \
	lib/transport/shm/gift.c \
	lib/transport/shm/lane.c \
	lib/transport/shm/link.c \
	lib/transport/shm/private.h \
	lib/transport/shm/ring.c \
	lib/transport/shm/ring.h \
	lib/transport/shm/shm.c \
	lib/transport/shm/shm.h \
	lib/transport/transport.h
