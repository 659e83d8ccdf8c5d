#!/bin/sh
# SPDX-License-Identifier: MIT
# run.sh quick|all: the tests over verbs, as root in the build folder under ./dev vm.
# Those that can run as an ordinary user do, who may lock 8 MiB.

if [ ! -e /run/vm/kcomm.ko ]; then
	echo "these tests change the system, so they run only under ./dev vm --root" >&2
	exit 1
fi
if [ ! -x tests/verbs/verbs-test ]; then
	echo "skip verbs: built without libibverbs and librdmacm"
	exit 0
fi
[ -e /sys/class/infiniband/rxe1 ] || "$(dirname "$0")/../../scripts/guest/rdma.sh" || exit

failed=$(mktemp)

# run USER MODULE PROGRAM ARGUMENT...: its results are labelled with the use of the module.
run() {
	user=$1 module=$2
	shift 2
	{
		KCOMM_TRANSPORTS=verbs KCOMM_MODULE=$module \
			setpriv --reuid "$user" --regid "$user" --init-groups "$@" || echo "$*" >>"$failed"
	} | sed -uE "s#^(ok|FAIL|skip) +#&verbs/module_$module/#"
}

if [ "$1" = all ]; then
	# Emulation is too slow for the full counts.
	unset TEST_FULL
	run tester require tests/verbs/verbs-test --timeout 600 links/ paths/
	run root require tests/verbs/verbs-test --timeout 600 cut/
	run root require "$(dirname "$0")/../tools/leftovers.sh" verbs
	run tester require tests/job/job-test --timeout 600 --once
	run tester off tests/job/job-test --timeout 600 --subset vm
else
	run tester require tests/verbs/verbs-test --subset vm
	run tester off tests/job/job-test --subset vm failure/wakes_a_sleeper+ lifecycle/late_receiver
fi
[ ! -s "$failed" ]
