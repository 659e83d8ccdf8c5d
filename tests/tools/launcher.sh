#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# kcomm-run, and start-up under it and under MPICH's launcher.
# shellcheck disable=SC2016 # the ranks' shells expand these

. "$(dirname "$0")/lib.sh"

# A rank behind a shell: a child, and a grandchild in a session of its own.
wrapped='sleep 1000 & echo $! >>pids; setsid sleep 1000 & echo $! >>pids; echo $$ >>pids; wait'

none_survive() {
	local pid

	while read -r pid; do
		[[ ! -e /proc/$pid ]] || return 1
	done <pids
}

test_ranks_join() {
	exits 0 kcomm-run -n 3 actor member
	same "$(sort out | paste -sd,)" "0 of 3,1 of 3,2 of 3"
	exits 0 kcomm-run -np 2 sh -c 'actor member && actor member'
	lines out 4
}

test_ranks_join_under_hydra() {
	command -v mpiexec.hydra >/dev/null || skip "mpiexec.hydra is not installed"
	exits 0 mpiexec.hydra -n 3 actor parent actor member
	same "$(sort out | paste -sd,)" "0 of 1,0 of 1,0 of 1,0 of 3,1 of 3,2 of 3"
}

test_many_ranks_as_an_ordinary_user() {
	local drop=()

	# Root is bound by the limits on descriptors once it has no capabilities.
	((EUID)) || drop=(setpriv --bounding-set=-all --inh-caps=-all)
	exits 0 "${drop[@]}" prlimit --nofile=1024:1024 kcomm-run -n 256 actor member
	same "$(sort -u out | grep -c 'of 256$')" 256
	exits 125 prlimit --nofile=100:100 kcomm-run -n 256 true
	has err 'need 784 descriptors'
	exits 0 prlimit --nofile=50:1024 kcomm-run -n 32 sh -c 'ulimit -n'
	same "$(sort -u out)" 50
}

test_a_ranks_child_runs_alone() {
	exits 0 kcomm-run -n 2 actor parent bash -c 'eval "exec $((PMI_FD))>>other"; actor member'
	same "$(sort out | paste -sd,)" "0 of 1,0 of 1,0 of 2,1 of 2"
	[[ -e other && ! -s other ]]
}

test_a_rank_may_launch_a_job() {
	exits 0 kcomm-run -n 1 actor parent kcomm-run -n 2 actor member
	same "$(sort out | paste -sd,)" "0 of 1,0 of 2,1 of 2"
}

test_a_wrapper_that_closes_the_socket_is_an_error() {
	exits 1 kcomm-run -n 2 bash -c 'eval "exec $PMI_FD>&-"; actor member'
	has err 'a wrapper must leave it open'
}

test_plain_pmi_is_served() {
	exits 0 kcomm-run -n 2 bash -c '
		ask() { echo "$*" >&$PMI_FD; read -r -u $PMI_FD reply; }
		ask cmd=init pmi_version=1 pmi_subversion=1
		ask cmd=put kvsname=kcomm key=k$PMI_RANK value=from$PMI_RANK
		ask cmd=barrier_in
		for request in "get key=k$((1 - PMI_RANK))" "get key=none" nonsense; do
			ask cmd=$request && echo $PMI_RANK $reply
		done'
	has out '^0 cmd=get_result rc=0 .*value=from1$'
	has out '^1 cmd=get_result rc=0 .*value=from0$'
	has out 'rc=-1 msg=key_not_found'
	has out 'rc=-1 msg=unknown_command'
	exits 9 kcomm-run -n 1 bash -c 'echo cmd=abort exitcode=9 >&$PMI_FD; cat <&$PMI_FD'
	has err 'rank 0 aborted'
	exits 0 kcomm-run -n 1 bash -c 'printf "%2048s\n" >&$PMI_FD; cat <&$PMI_FD; true'
	has err 'rank 0 sent a PMI-1 line of over 2048 bytes'
}

test_no_rank_survives_a_signal() {
	local signal status

	for signal in INT TERM HUP KILL; do
		rm -f pids
		env --default-signal kcomm-run -n 2 --grace 100ms sh -c "$wrapped" &
		eventually lines pids 6
		kill -$signal $!
		status=0
		wait $! || status=$?
		same "$(kill -l $status)" $signal
		[[ $signal == KILL ]] || none_survive
		eventually none_survive
	done
}

test_no_rank_survives_the_supervisor() {
	kcomm-run -n 2 sh -c 'echo $PPID >supervisor;'"$wrapped" &
	eventually lines pids 6
	kill -KILL "$(<supervisor)"
	wait $! && fail "the launcher succeeded"
	none_survive
}

test_a_stalled_reader_delays_no_signal() {
	mkfifo pipe
	exec 3<>pipe
	kcomm-run -n 2 sh -c 'echo $$ >>pids; exec yes' >pipe &
	eventually lines pids 2
	kill $!
	wait $! && fail "the launcher succeeded"
	none_survive
}

test_what_ranks_leave_behind_is_ended() {
	exits 0 kcomm-run -n 2 --grace 50ms sh -c 'trap "" TERM; sleep 1000 & echo $! >>pids'
	none_survive
}

test_a_failure_ends_the_others() {
	exits 3 kcomm-run -n 3 --grace 50ms sh -c '[ $PMI_RANK = 1 ] && exit 3; sleep 1000'
	same "$(<err)" "kcomm-run: rank 1 exited with status 3"
	exits 138 kcomm-run -n 3 --grace 50ms sh -c '[ $PMI_RANK = 2 ] && kill -USR1 $$; sleep 1000'
	has err 'rank 2 was killed by signal 10'
}

test_keep_going() {
	exits 3 kcomm-run -n 2 --keep-going --grace 0 sh -c '[ $PMI_RANK = 1 ] && exit 3; sleep .3; echo on'
	same "$(<out)" on
}

test_the_first_real_failure_is_reported() {
	local round rounds=5

	[[ ${TEST_FULL-} == 1 ]] && rounds=200
	for ((round = 0; round < rounds; round++)); do
		exits 137 kcomm-run -n 4 actor victim kill
		has err '^kcomm-run: rank 3 was killed by signal 9'
		exits 137 kcomm-run -n 4 -k sh -c 'actor victim kill; exit $?'
		has err '^kcomm-run: rank 3 '
		exits 3 kcomm-run -n 4 actor victim exit
		exits 3 kcomm-run -n 4 actor victim vanish
	done
}

test_a_slow_exit_is_still_the_first_failure() {
	exits 3 kcomm-run -n 3 -k actor victim linger
	has err '^kcomm-run: rank 2 exited with status 3; then 2 more failed'
}

test_a_rank_that_never_joins_fails_the_others() {
	local leave

	for leave in 'exit 0' 'sleep .2; exit 0' 'echo cmd=barrier_in >&$PMI_FD; exit 0'; do
		rm -f pid
		exits 1 kcomm-run -n 3 -k bash -c '[ $PMI_RANK = 1 ] && { echo $$ >pid; '"$leave"'; }
			until [[ $PMI_RANK = 0 || -s pid && ! -e /proc/$(<pid) ]]; do sleep .02; done
			actor member'
		same "$(grep -c '^actor: .*rank 1 ended' err)" 2
		has err '^kcomm-run: rank 1 left'
	done
	exits 5 kcomm-run -n 3 sh -c '[ $PMI_RANK = 2 ] && exit 5; actor member'
	has err '^kcomm-run: rank 2 exited with status 5'
}

test_a_missing_program_is_reported_once() {
	exits 127 kcomm-run -n 4 no-such-program
	same "$(<err)" "kcomm-run: cannot run no-such-program: No such file or directory"
	touch plain
	exits 126 kcomm-run -n 4 ./plain
}

test_bad_arguments() {
	exits 125 kcomm-run -n 0 true && has err '-n takes a number'
	exits 125 kcomm-run -n 65537 true && has err 'from 1 to 65536'
	exits 125 kcomm-run -n 2 --bind sideways true && has err sideways
	exits 125 kcomm-run -n 2 --grace 5 true && has err '--grace takes a time'
	exits 125 kcomm-run true && has err 'how many ranks'
	exits 125 kcomm-run -n 2 && has err 'no program'
	exits 0 kcomm-run --help && has out '^Example'
	exits 0 kcomm-run -n 1 printf '%s|' -n '' 'a b' && same "$(<out)" '-n||a b|'
}

test_only_rank_0_gets_input() {
	exits 0 kcomm-run -n 3 sh -c 'echo $PMI_RANK:$(cat)' <<<hello
	same "$(sort out | paste -sd,)" "0:hello,1:,2:"
	exits 0 kcomm-run -n 2 cat <&-
}

test_lines_stay_whole() {
	exits 0 kcomm-run -n 4 sh -c 'for line in 1 2; do
		for piece in 1 2 3; do printf %050000d 0 | tr 0 $PMI_RANK; sleep .0$((line * 3)); done
		echo; echo e$PMI_RANK >&2
	done'
	same "$(tr -s 0-3 <out | sort | paste -sd,)" 0,0,1,1,2,2,3,3
	same "$(wc -c <out)" $((8 * 150001))
	same "$(sort err | paste -sd,)" e0,e0,e1,e1,e2,e2,e3,e3
	exits 0 kcomm-run -n 4 seq 50000
	same "$(sort -n out | uniq -c | grep -c '^ *4 ')" 50000
	exits 0 kcomm-run -n 2 printf end
	same "$(<out)" $'end\nend'
}

test_bytes_pass_unchanged() {
	head -c 1M /dev/urandom >bytes
	exits 0 kcomm-run -n 2 sh -c '[ $PMI_RANK = 0 ] || cat bytes'
	cmp out bytes
}

test_a_prompt_appears_and_holds_nobody_for_long() {
	mkfifo input
	exec 3<>input
	: >out
	kcomm-run -n 2 sh -c 'if [ $PMI_RANK = 0 ]; then printf "name? "; read -r name; echo $name
		else until grep -q name out; do sleep .05; done; echo meanwhile; fi' <input >out &
	eventually grep -qx meanwhile out
	echo Ada >&3
	wait $!
	same "$(<out)" $'name? \nmeanwhile\nAda'
}

test_ranks_see_a_terminal_if_the_launcher_does() {
	exits 0 script -qec "kcomm-run -n 2 sh -c 'test -t 1 && echo terminal'" /dev/null
	same "$(<out)" $'terminal\r\nterminal\r'
}

test_lost_output_ends_the_job() {
	exits 0 sh -c 'kcomm-run -n 2 yes | head -n 1'
	exits 125 sh -c 'kcomm-run -n 1 echo text >/dev/full'
	has err 'No space left'
}

test_binding_stays_inside_the_allowed_cpus() {
	local show=(sed -n 's/^Cpus_allowed_list:\t//p' /proc/self/status) all last

	(($(nproc) > 1)) || skip "only one CPU"
	all=$("${show[@]}") last=${all##*[,-]}
	exits 0 kcomm-run -n 2 "${show[@]}"
	same "$(sort -u out | grep -cvxF "$all")" 2
	exits 0 taskset -c "$last" kcomm-run -n 1 "${show[@]}"
	same "$(<out)" "$last"
	exits 0 taskset -c "$last" kcomm-run -n 3 "${show[@]}"
	same "$(sort -u out)" "$last"
	exits 0 kcomm-run -n 2 --bind NONE "${show[@]}"
	same "$(sort -u out)" "$all"
	exits 0 kcomm-run -n $(($(nproc) + 1)) "${show[@]}"
	same "$(sort -u out)" "$all"
}

run_cases "$@"
