#!/bin/bash
# SPDX-License-Identifier: MIT
# Checks each model with spin: it must hold as it is, and fail without any one of its barriers.
set -euo pipefail

if ! command -v spin >/dev/null; then
	echo "it needs spin"
	exit 77
fi
models=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
status=0

holds='errors: 0$'
fails='^pan:1: (assertion violated|invalid end state)'

# check NAME VERDICT [LINE]: a search that was cut short, or left an array, proves nothing.
check() {
	WITHOUT=${3-0} ./pan -n -m1000000 -w20 >log
	if grep -qE "$2" log && ! grep -qE 'too small|out of memory|invalid array index' log; then
		echo "ok $1"
	else
		cat log
		echo "FAIL $1"
		status=1
	fi
}

for model in ring wake window revoke; do
	spin -a "$models/$model.pml"
	gcc -w -DSAFETY -DNOREDUCE -o pan pan.c
	check "$model" "$holds"
	barriers=$(grep -noP '\b(needed|fence|membarrier)\(\K\w+' "$models/$model.pml")
	for barrier in $barriers; do
		check "$model/fails_without_${barrier#*:}" "$fails" "${barrier%:*}"
	done
done
exit $status
