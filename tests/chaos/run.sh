#!/bin/bash
# SPDX-License-Identifier: MIT
# Runs rounds of the chaos test with consecutive seeds, and adds up what they did.
. "$(dirname "$0")/../net/lib.sh"

themes=6 # as in chaos.h

usage() {
	echo "Usage: $0 [--seed NUMBER] [--seconds NUMBER | --rounds NUMBER]"
	echo "By default: seed 0, and one round of each of the $themes themes."
}

seed=0 seconds=0 rounds=
while (($#)); do
	if [[ $1 == -h || $1 == --help ]]; then
		usage
		exit
	elif [[ ! $1 =~ ^--(seed|seconds|rounds)$ || ! ${2-} =~ ^[0-9]{1,18}$ ]]; then
		echo "cannot use '${*:1:2}'" >&2
		usage >&2
		exit 2
	fi
	declare "${1#--}=$((10#$2))"
	shift 2
done

TEST_TALLY=$(mktemp)
export TEST_TALLY
trap 'rm -f "$TEST_TALLY"' EXIT

echo "seed $seed"
for ((round = 0; round < ${rounds:-$themes} || SECONDS < seconds; round++)); do
	if ! output=$(TEST_SEED=$((seed + round)) tests/chaos/chaos-test --subset network --timeout 180); then
		echo "FAIL chaos/rounds: to repeat this one, $0 --seed $((seed + round)) --rounds 1"
		sed '1d; $d' <<<"$output"
		exit 1
	fi
done
echo "ok chaos/rounds # $round from seed $seed, in $SECONDS s"

# Fewer rounds than themes cannot have done everything.
awk -v whole=$((round >= themes)) '
	!($1 in total) { names[count++] = $1 }
	{ total[$1] += $2 }
	END {
		for (i = 0; i < count; i++) {
			printf "%12d %s\n", total[names[i]], names[i]
			if (!total[names[i]])
				missing = missing " " names[i]
		}
		if (whole)
			print missing || !count ? "FAIL chaos/coverage: no" missing : "ok chaos/coverage"
		exit whole && (missing || !count)
	}' "$TEST_TALLY"
