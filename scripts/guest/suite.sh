#!/bin/sh
# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# What ./dev test runs in each boot, as root in the build folder: the job tests, with these
# arguments, and the module's. The former run as an ordinary user, whom limits and modes bind, and
# with the small counts: the large ones are there for races that emulation is too slow to find.

# job_test FULL ARGUMENT...
job_test() {
	full=$1
	shift
	TEST_FULL=$full KCOMM_MODULE=require setpriv --reuid tester --regid tester --init-groups \
		tests/job/job-test --timeout 300 "$@"
}

status=0
job_test 0 "$@" || status=$?
# In these, the size is the point.
[ "${TEST_FULL-}" != 1 ] || job_test 1 leased/limit_of_ || status=$?
"$(dirname "$0")/../../tests/vm/run.sh" "$PWD" || status=$?
# Last, since the others must not find an adapter.
[ -z "${TEST_VERBS-}" ] || "$(dirname "$0")/../../tests/verbs/run.sh" quick || status=$?
exit $status
