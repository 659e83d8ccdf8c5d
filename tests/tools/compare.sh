#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# The comparison's arithmetic, on samples whose medians, ratios and means are known.
set -euo pipefail

samples=$(mktemp)
trap 'rm -f "$samples"' EXIT

# sample LIBRARY BUILD WORKLOAD SIZE UNIT PLACEMENT VALUES [MODE]
sample() {
	jq -nc --args '$ARGS.positional as [$library, $build, $workload, $size, $unit, $place,
		$values, $mode] | {$library, version: "1", fingerprint: $build, placement: $place,
		case: {$workload, size: ($size | tonumber), ranks: 2, mode: ($mode // "plain"), $unit},
		hop_ns: (env.HOP // "60" | tonumber), samples: ($values | fromjson)}' "$@" >>"$samples"
}

report() {
	python3 -B "$(dirname "$0")/../../scripts/compare/main.py" --report "$samples" "$@"
}

holds() {
	report --json | jq -e "$1" >/dev/null || {
		echo "FAIL: $1 is false of" && report --json
		exit 1
	}
}

sample kcomm old pingpong 8 us near '[50, 50, 50, 50]'
sample kcomm new pingpong 8 us near '[1, 9]'
sample kcomm new pingpong 8 us near '[2]'
sample kcomm new pingpong 8 us unsteady '[70, 70, 70]'
sample ucx a pingpong 8 us near '[4]'
HOP=25 sample ucx a pingpong 8 us near '[1, 1, 1]'
sample ompi b pingpong 8 us near '[6]'
sample kcomm new pingpong 8 us far '[10]'
sample ompi b pingpong 8 us far '[30]'
sample kcomm new rate 8 'M msg/s' near '[80]'
sample ucx a rate 8 'M msg/s' near '[5]'
sample ompi b rate 8 'M msg/s' near '[10]'
sample kcomm new rate 8 'M msg/s' near '[60]' clones
sample kcomm new stream-alloc 1048576 GB/s near '[100]'
sample ucx a stream-alloc 1048576 GB/s near '[1]'

# Samples pool across launches, but not across builds, placements or unlike hops.
holds '.rows[0] | .medians.kcomm == 2 and .best_peer == "ucx" and .ratio == 2'
holds '.rows[1] | .placement == "far" and .missing == ["ucx"]'
holds '.rows[2] | .best_peer == "ompi" and .ratio == 8'
# Neither the row that lacks a peer nor stream-alloc is in a mean.
holds '[.geometric_means[] | [.placement, .rows, (.ratio * 1000 | round)]] == [["near", 2, 4000]]'
holds '[.clones_over_processes[].ratio] == [0.75]'
grep -F 'geometric mean, near: 4.00x over 2 of 15 rows' <<<"$(report)"

# The chart is well-formed, and has the three rows that no library missed.
labels=$(report --svg | python3 -c 'import sys, xml.etree.ElementTree as tree
print(*(each.text for each in tree.parse(sys.stdin).iter() if each.get("font-size") == "10"))')
[[ $labels == '2.00 8.00 100.00' ]]

echo junk >>"$samples"
grep -F ':16: this is not a line of results' <<<"$(report 2>&1)"

# Collectives have a mean of their own, over the sizes of their suite.
: >"$samples"
for row in 'barrier 0 2' 'gather 64 4' 'alltoall 512 8' 'gather 100 50' 'pingpong 8 50'; do
	read -r workload size peer <<<"$row"
	sample kcomm a "$workload" "$size" us near '[1]'
	sample ompi a "$workload" "$size" us near "[$peer]"
done
holds '[.collective_means[] | [.ranks, .rows, .of, (.ratio * 1000 | round)]] == [[2, 3, 65, 4000]]'
