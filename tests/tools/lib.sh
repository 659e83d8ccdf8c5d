# SPDX-License-Identifier: MIT
# What the tools' tests share. They start in the build folder. Each function called test_NAME is a
# case, which runs in an empty folder and fails with its first failing command.

top=$(realpath "$(dirname "$0")/../..")
export top
# Past libtool's wrapper scripts, which take seconds under emulation.
export LD_LIBRARY_PATH=$PWD/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export PATH=$PWD/tools/.libs:$PWD/tools:$PWD/examples:$PWD/tests/tools:$PATH
export LC_ALL=C

# A hang detector, generous enough for emulation.
patience=120

fail() {
	echo "$*" >&2
	exit 1
}

skip() {
	echo "$*"
	exit 77
}

# exits STATUS COMMAND...: leaves its output in the files out and err.
exits() {
	local status=0

	timeout -k 5 $patience "${@:2}" >out 2>err || status=$?
	((status == $1)) || fail "status $status, not $1, from: ${*:2}"$'\n'"$(tail -n 20 err)"
}

# has FILE PATTERN
has() {
	grep -aqE -- "$2" "$1" || fail "$1 lacks /$2/:"$'\n'"$(head -n 20 "$1")"
}

# same ACTUAL EXPECTED
same() {
	[[ $1 == "$2" ]] || fail "got \"$1\", not \"$2\""
}

eventually() {
	local deadline=$((SECONDS + patience))

	until "$@"; do
		((SECONDS < deadline)) || fail "never true: $*"
		sleep 0.05
	done
}

# lines FILE COUNT: whether it has that many.
lines() {
	[[ -e $1 && $(wc -l <"$1") -eq $2 ]]
}

# shows FILTER COMMAND...: whether a jq filter is true of a kcommctl command's JSON.
shows() {
	kcommctl "${@:2}" --json >json && jq -e "$1" json >/dev/null
}

# expect FILTER COMMAND...
expect() {
	shows "$@" || fail "not true of kcommctl ${*:2}: $1"$'\n'"$(jq -c . json)"
}

# start_job RANKS ARGUMENT...: runs the actor until the case ends. Sets pids, by rank, and job.
start_job() {
	kcomm-run -n "$1" actor "${@:2}" >ready &
	eventually lines ready "$1"
	mapfile -t pids < <(sort -n ready | cut -d' ' -f2)
	job=$(kcommctl --pid "${pids[0]}" --json | jq -r '.contexts[0].job')
	export job
}

# all_asleep: the ranks of that job are where they will stay.
all_asleep() {
	shows "[.notes[] | select(.what == \"waits\" and .tag == \"42\")] | length == ${#pids[@]}" \
		why --job "$job"
}

clean_up() {
	jobs -p | xargs -r kill 2>/dev/null || true
	wait
}

# run_cases [NAME...]: by default, all of them.
run_cases() {
	local suite name folder status failed=0 names=("$@")

	suite=$(basename "$0" .sh)
	(($#)) || mapfile -t names < <(compgen -A function test_ | sed 's/^test_//')
	for name in "${names[@]}"; do
		folder=$(mktemp -d)
		(
			set -eE -o pipefail
			trap 'echo "line $LINENO: $BASH_COMMAND" >&2' ERR
			trap clean_up EXIT
			cd "$folder"
			"test_$name"
		) </dev/null &>"$folder.log"
		status=$?
		case $status in
		0) echo "ok $suite.$name" ;;
		77) echo "skip $suite.$name: $(tail -n 1 "$folder.log")" ;;
		*) sed 's/^/  /' "$folder.log" && echo "FAIL $suite.$name" && failed=1 ;;
		esac
		rm -rf "$folder" "$folder.log"
	done
	return $failed
}
