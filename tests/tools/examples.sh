#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# The examples, against serial references.

. "$(dirname "$0")/lib.sh"

built=$PWD

# hottest ROWS COLUMNS STEPS: the same sums, in awk's doubles.
hottest() {
	awk -v rows="$1" -v columns="$2" -v steps="$3" 'BEGIN {
		for (x = 1; x <= columns; x++)
			t[0, x] = 100
		while (steps--) {
			for (y = 1; y <= rows; y++)
				for (x = 1; x <= columns; x++)
					u[y, x] = (t[y - 1, x] + t[y + 1, x] + t[y, x - 1] + t[y, x + 1]) / 4
			for (cell in u)
				t[cell] = u[cell]
		}
		for (cell in u)
			if (u[cell] > most)
				most = u[cell]
		printf "%.17g\n", most
	}'
}

# heat_agrees ROWS COLUMNS STEPS RANKS...
heat_agrees() {
	local serial ranks

	serial=$(heat "${@:1:3}")
	same "${serial%%,*}" "hottest cell $(hottest "${@:1:3}")"
	for ranks in "${@:4}"; do
		exits 0 kcomm-run -n "$ranks" heat "${@:1:3}"
		same "$(<out)" "$serial"
	done
}

test_heat_is_the_same_on_opencl() {
	local ranks

	[[ -e /etc/OpenCL/vendors/pocl.icd && -e $built/.libs/kcomm-opencl.so ]] ||
		skip "it needs PoCL, and kcomm built with OpenCL"
	export POCL_CACHE_DIR=$PWD ASAN_OPTIONS=detect_leaks=0
	for ranks in 1 3 7; do
		exits 0 kcomm-run -n $ranks heat --opencl 9 2500 40
		same "$(<out)" "$(heat 9 2500 40)"
	done
}

test_heat_is_the_same_on_any_number_of_ranks() {
	heat_agrees 13 11 100 1 2 3 5 13 16
	heat_agrees 1 1 3 4
	heat_agrees 4 5000 8 2 3
	exits 1 heat 0 5 5
	has err '"0" is not a number from 1'
}

counts_agree() {
	local ranks

	sed -s '$a\ ' "$@" | tr -s '[:space:]' '\n' | sed '/^$/d' | sort | uniq -c >expected
	for ranks in 1 2 5; do
		exits 0 kcomm-run -n $ranks wordcount "$@"
		cmp out expected
	done
}

test_wordcount_equals_sort_and_uniq() {
	local len

	: >empty
	printf ' a\tb\r\na\vab\f\303\251 \377 a\0b a\0a unended' >odd
	for len in 4095 4096 4097 4097 70000 3000000; do
		printf "%0${len}d " 7
	done >long
	seq 30000 | cut -c2- >many
	counts_agree empty
	counts_agree odd empty long many "$top/include/kcomm.h" long many odd
}

test_wordcount_counts_what_it_can_read() {
	echo one two one >words
	exits 1 kcomm-run -n 3 wordcount missing words .
	has err 'missing: No such file'
	has err 'Is a directory'
	same "$(xargs <out)" "2 one 1 two"
}

run_cases "$@"
