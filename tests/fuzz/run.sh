#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage, in the build folder: run.sh [TARGET [OPTION...]]
# Fuzzes every target from its seeds, or that one, with these options for libFuzzer.
set -euo pipefail

if ! compgen -G "$(clang -print-runtime-dir 2>/dev/null)/libclang_rt.fuzzer*.a" >/dev/null; then
	echo "it needs clang and its libFuzzer"
	exit 77
fi
make -s tests/fuzz/fuzz
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# fuzz TARGET OPTION...: those that open endpoints or print tables get fewer runs.
fuzz() {
	local runs=20000 max_len=4096 sound=false

	case $1 in
	carrier | frames | ring) runs=1000 max_len=32768 sound=true ;;
	status) runs=500 max_len=16384 ;;
	group) runs=100 ;;
	verbs*) runs=2000 ;;
	hello | key | notes | settings | welcome) runs=1000 ;;
	esac
	[[ ${TEST_FULL-} != 1 ]] || ((runs *= 15))
	mkdir "$scratch/$1"
	python3 "$(dirname "$0")/seeds.py" "$1" "$scratch/$1" || return
	# Seeds that have fallen behind the protocol would get no further than its first check.
	! $sound || FUZZ_SOUND=1 FUZZ_TARGET=$1 tests/fuzz/fuzz "$scratch/$1"/* || return
	FUZZ_TARGET=$1 tests/fuzz/fuzz -seed=1 -runs="$runs" -max_len="$max_len" -close_fd_mask=2 \
		-artifact_prefix="tests/fuzz/$1-" "${@:2}" "$scratch/$1"
}

if (($#)); then
	fuzz "$@"
	exit
fi

judge() {
	if fuzz "$1" &>"$scratch/$1.log"; then
		echo "ok $1"
	else
		printf 'FAIL %s\n%s\n' "$1" "$(tail -n 60 "$scratch/$1.log")"
		touch "$scratch/failed"
	fi
}

targets=$(env -u FUZZ_TARGET tests/fuzz/fuzz)
for target in $targets; do
	(($(jobs -pr | wc -l) < 2)) || wait -n
	judge "$target" &
done
wait
[[ ! -e $scratch/failed ]]
