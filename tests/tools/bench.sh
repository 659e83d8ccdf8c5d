#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# kcomm-bench runs every workload, reports what it did, notices wrong data and explains mistakes.
set -euo pipefail

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

# bench RANKS ARGUMENT...: with one rank there is no launcher.
bench() {
	local launcher=()

	(($1 == 1)) || launcher=(tools/kcomm-run -n "$1")
	timeout 300 "${launcher[@]}" "${program:-tools/kcomm-bench}" "${@:2}"
}

# holds FILTER RANKS ARGUMENT...: the JSON report satisfies jq's FILTER.
holds() {
	local report

	report=$(bench "${@:2}" --json) || fail "bench ${*:2}"
	jq -e "$1" <<<"$report" >/dev/null || fail "bench ${*:2}: $1 is false of $report"
}

# refuses TEXT RANKS ARGUMENT...: the run fails, says TEXT and prints no results.
refuses() {
	local output

	! output=$(bench "${@:2}" 2>&1) || fail "bench ${*:2} succeeded"
	[[ $output == *"$1"* && $output != *MEDIAN* ]] || fail "bench ${*:2} said: $output"
}

listed=$(bench 1 --list | cut -d' ' -f1 | jq -Rsc 'split("\n")[:-1] | sort')
holds "([.results[].workload] | unique) == $listed and all(.results[]; .median > 0)" \
	2 all --iterations 2 --sizes 0,1,203,4k,70001
holds '[.results[].size] == [8, 16, 32, 40, 1024]' 2 PingPong -i 1 --sizes '8-40, 1 K'
holds '[.results[].workload] == ["barrier", "allreduce"] and .ranks == 3' 3 -i 2 --sizes 1k
bench 4 --startup
holds '.mode == "thread-safe"' 2 rate -i 2 --mode thread-safe
for mode in clones shared; do
	holds '[.results[].workload] == ["pingpong", "rate", "deep", "stream"]' \
		1 -i 2 --sizes 8 --mode $mode
done

# A fixed count is exact: 100 round trips of 1 KiB, and a few bytes to keep in step.
holds '.results[0] | .paths == "eager" and (.counters.eager_sent_bytes / 1024 | floor) == 200' \
	2 pingpong -i 100 --sizes 1k
holds '.host == "portable" or .host == "module"' 2 barrier -i 1

# A loaded machine may leave only unsteady samples.
for choice in far:1ns near:60min; do
	holds ".results[0] | .hop_ns > 0 and (.placement | IN(\"${choice%:*}\", \"unsteady\"))
		and .median >= (.samples | min) and .median <= (.samples | max)" \
		2 pingpong --sizes 8 --samples 3 --time 1ms --far "${choice#*:}"
done
table=$(bench 2 stream --sizes 64k -i 1)
grep -Eq '^stream +64 ?[kK][iB]* +[0-9.]+ +GB/s' <<<"$table" || fail "the table is: $table"

refuses 'no workload "pong"' 1 pong
refuses '"12q" is not a size' 1 --sizes 8,12q
refuses '"" is not a size' 1 --sizes 8,
refuses 'runs backwards' 1 --sizes 1M-8
refuses '--samples: "0"' 1 --samples 0
refuses '--time: "5"' 1 --time 5
refuses '--mode: "fast"' 1 --mode fast
refuses 'only one rank' 1 rate
refuses 'rate needs 2 ranks, not 3' 3 rate
refuses 'rate-inject takes sizes from 0 to 4' 2 rate-inject --sizes 1M
refuses 'use no launcher' 2 --mode clones

program=tests/tools/bench-damaged
holds '.results[0].median > 0' 2 pingpong -i 1 --sizes 204
for at in 0 63 191 192 202; do
	DAMAGE_AT=$at refuses "wrong data: byte $at of 203" 2 pingpong -i 1 --sizes 203
done
for workload in rate deep stream stream-cold allreduce am-rate put get fetch-add iovec halo-x; do
	refuses 'wrong data' 2 $workload -i 1 --sizes 203
done
