# SPDX-License-Identifier: MIT
TESTS += python/tests/python.sh
EXTRA_DIST += \
	examples/train.py \
	python/bench/versus.py \
	python/kcomm/__init__.py \
	python/kcomm/_aside.py \
	python/kcomm/_errors.py \
	python/kcomm/_native.pyi \
	python/kcomm/py.typed \
	python/pyproject.toml \
	python/setup.py \
	python/src/arguments.c \
	python/src/buffer.c \
	python/src/collective.c \
	python/src/endpoint.c \
	python/src/group.c \
	python/src/message.c \
	python/src/module.c \
	python/src/module.h \
	python/src/operation.c \
	python/src/request.c \
	python/src/wait.c \
	python/tests/groups.py \
	python/tests/judge.py \
	python/tests/messages.py \
	python/tests/python.sh \
	python/tests/stub-only.txt \
	python/tests/support.py \
	python/tests/survivors.py \
	python/tests/waits.py
