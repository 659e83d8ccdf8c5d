#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# kcomm-scale runs every operation that it lists, measures memory, and explains mistakes.
set -euo pipefail

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

timed=$(timeout 300 tools/kcomm-scale --once | awk 'NR > 1 && $NF > 0 { print $1 }')
[[ $timed == "$(tools/kcomm-scale --list | cut -d' ' -f1)" ]] || fail "it timed only: $timed"

table=$(timeout 300 tools/kcomm-run -n 3 tools/kcomm-scale --memory)
awk '$1 == "idle" { idle = $3 } $1 == "saturated" { busy = $3 } END { exit !(busy > idle) }' \
	<<<"$table" || fail "traffic took no shared memory: $table"

! output=$(tools/kcomm-scale postd 2>&1) || fail "it took an unknown operation"
[[ $output == *'no operation "postd"'* ]] || fail "it said: $output"
