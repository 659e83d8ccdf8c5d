# SPDX-License-Identifier: MIT
libkc_la_SOURCES += \
	lib/coll/clone.c \
	lib/coll/exchange.c \
	lib/coll/exchange.h \
	lib/coll/group.c \
	lib/coll/group.h \
	lib/coll/kernels.h \
	lib/coll/local.c \
	lib/coll/local.h \
	lib/coll/meeting.c \
	lib/coll/meeting.h \
	lib/coll/message.c \
	lib/coll/nodes.c \
	lib/coll/on_node.c \
	lib/coll/op.c \
	lib/coll/op.h \
	lib/coll/partials.c \
	lib/coll/plan.c \
	lib/coll/plan.h \
	lib/coll/reduce.c \
	lib/coll/reduce.h \
	lib/coll/run.c \
	lib/coll/short.c \
	lib/coll/staging.c \
	lib/coll/team.h \
	lib/coll/tree.h \
	lib/coll/trouble.c
