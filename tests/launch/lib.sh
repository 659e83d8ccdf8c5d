# SPDX-License-Identifier: MIT
# What the launchers' tests share: a network of their own, and what must hold under any launcher.

# shellcheck source=tests/tools/lib.sh
. "$(dirname "$0")/../tools/lib.sh"
# shellcheck source=tests/launch/isolate.sh
. "$top/tests/launch/isolate.sh"

PATH=$PWD/tests/launch:$PATH
export LSAN_OPTIONS=suppressions=$top/tests/launch/leaks.txt:print_suppressions=0

# printed LINE...: the job's output, in any order.
printed() {
	same "$(sort out | paste -sd,)" "$(printf '%s\n' "$@" | sort | paste -sd,)"
}

# fails COMMAND...: by itself, and not for lack of time.
fails() {
	local status=0 start=$SECONDS

	timeout -k 5 $patience "$@" >out 2>err || status=$?
	((status != 0 && SECONDS - start < patience)) || fail "status $status from: $*"$'\n'"$(cat err)"
}

ring_of_three=("0/3 got 2" "1/3 got 0" "2/3 got 1")

# Each of these takes a launcher, to which it adds -n and a program.

# A rank may be late, and a program that a rank starts is a job of its own.
joins_repeatedly() {
	exits 0 "$@" -n 3 joiner join 0child join 1nap join
	printed "${ring_of_three[@]}" "${ring_of_three[@]}" "${ring_of_three[@]}" "0/1 got 0"
}

a_death_ends_the_job() {
	fails "$@" -n 3 joiner join 1die join
}

# A launcher that ends a job may drop its last output, so these ranks write to a file.
a_rank_that_has_left_is_named() {
	fails "$@" -n 3 sh -c 'exec joiner join 1exit join 2>>left'
	has left 'rank 1 has exited without this call of kcomm_init'
}

# A launcher may notice first that such a rank has exited, and mpirun then ends the job without a
# word. Of one that lives on, only kcomm can tell.
# shellcheck disable=SC2016 # for each rank to expand
a_rank_that_never_joins_is_an_error() {
	local others='[ "${PMI_RANK-$PMIX_RANK}" = 1 ] || exec joiner'

	KCOMM_JOIN_TIMEOUT=1s fails "$@" -n 3 sh -c "$others join"
	KCOMM_JOIN_TIMEOUT=1s fails "$@" -n 3 sh -c "$others fail 2>>said; exec sleep 600"
	has said 'within KCOMM_JOIN_TIMEOUT'
}
