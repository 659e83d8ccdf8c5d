#!/bin/sh
# SPDX-License-Identifier: MIT
# run.sh BUILD_DIR: the module's tests, as root in a guest of ./dev vm.

if [ ! -e /run/vm/kcomm.ko ]; then
	echo "these tests change the system, so they run only under ./dev vm --root" >&2
	exit 1
fi

program=$1/tests/vm/module-test
status=0
setpriv --reuid tester --regid tester --init-groups "$program" 'user.*' || status=1
"$program" 'root.*' || status=1
if [ "${TEST_FULL-}" = 1 ]; then
	"$program" 'full.*' || status=1
fi
if [ -e /sys/kernel/debug/failslab ]; then
	"$program" 'faults.*' || status=1
else
	echo "skip faults: this kernel has no fault injection"
fi
"$(dirname "$0")/kcommctl.sh" || status=1
exit $status
