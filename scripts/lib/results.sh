# SPDX-License-Identifier: MIT
# Counting test results. A stage prints "ok NAME", "FAIL NAME" or "skip NAME: why" for each test.

logs=$top/build/test-logs
results=$logs/results
result_line='^(ok|FAIL|skip) +'

# automake_results BUILD_DIR: a result for each test of `make check`, or for each of its cases.
# Automake ends each log with a line of its own, which for a failure is "FAIL NAME".
automake_results() {
	local trs name log

	find "$1" -name '*.trs' | sort | while read -r trs; do
		name=${trs#"$1"/} name=${name%.trs} log=${trs%.trs}.log
		case $(sed -n 's/^:test-result: //p' "$trs") in
		PASS) grep -aE "$result_line" "$log" || echo "ok $name" ;;
		SKIP) grep -aE "$result_line" "$log" || echo "skip $name: $(tail -n 2 "$log" | sed 1q)" ;;
		*) cat "$log" ;;
		esac
	done
}

# record STAGE STATUS: file the results in that stage's log. A stage that fails without naming a
# test, or reports nothing at all, is itself a failure.
record() {
	local log=$logs/$1.log

	sed -nE "s#$result_line#\\1 $1/#p" "$log" >>"$results"
	if (($2 != 0)) && ! grep -aq '^FAIL ' "$log"; then
		echo "FAIL $1: exit status $2" >>"$results"
	elif ! grep -aqE "$result_line" "$log"; then
		echo "FAIL $1: ran no test" >>"$results"
	fi
}

fail_unexpected_skips() {
	local expected

	expected=$(sed '/^#/d; /^$/d' "$top/tests/expected-skips.txt" | paste -sd'|')
	sed -Ei "\\#^skip ($expected): #! s/^skip (.*)/FAIL \\1 (an unexpected skip)/" "$results"
}

count() {
	grep -ac "^$1 " "$results" || true
}

summarize() {
	[[ ${CI-} != true ]] || fail_unexpected_skips
	echo
	grep -a '^skip ' "$results" || true
	grep -a '^FAIL ' "$results" && echo "The logs are in $logs."
	echo "$(count ok) passed, $(count FAIL) failed, $(count skip) skipped"
	(($(count FAIL) == 0))
}
