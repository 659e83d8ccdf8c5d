#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# kcommctl on jobs that do without the module, and the settings' page.

. "$(dirname "$0")/lib.sh"

export KCOMM_MODULE=off
listings=(contexts peers queues regions stats why)

test_a_denied_path_is_explained() {
	KCOMM_LARGE=cma start_job 2 confined refuse actor talker 1000000
	eventually shows '.stats[0].counters.large_received > 2' stats --pid "${pids[1]}"
	expect '.peers[0] | .state == "live" and (.cma | test("no ptrace right"))' peers --pid "${pids[1]}"
}

test_a_job_is_described() {
	KCOMM_CMA=off start_job 2 deadlock demo
	eventually all_asleep
	expect "[.contexts[] | [.pid, .rank]] == [[${pids[0]}, 0], [${pids[1]}, 1]]" --job "$job"
	expect '.contexts[0] | .name == "demo" and .ranks == 2 and .state == "asleep" and
		.allocated >= 1048576 and (.module | test("turned off"))' --job "$job"
	expect ".peers | length == 1 and (.[0] | .peer == 1 and .peer_pid == ${pids[1]} and
		.state == \"live\" and (.cma | test(\"KCOMM_CMA\")))" peers --pid "${pids[0]}"
	expect ".queues | length == 2 and all(.peer_pid == ${pids[0]} and .resident > 0 and
		.size >= .resident)" queues --pid "${pids[1]}"
	expect '[.regions[] | [.count, .size]] == [[1, 65536], [1, 65536]]' regions --job "$job"
	expect '.endpoints | map([.unmatched, .outgoing, .pinned, .paths]) | unique == [[1, 0, 0, "shm"]]' \
		top --job "$job" -i 1ms -c 1
	expect '.stats[1].counters | .sleeps > 0 and .peers_lost == 0' stats --job "$job"

	exits 0 kcommctl regions --pid "${pids[1]}"
	has out "^ *${pids[1]} +demo +registered +1 +64.0K"
	exits 0 kcommctl stats --job "$job"
	same "$(grep -c ' sleeps ' out),$(grep -c peers_lost out)" 2,0
	exits 0 kcommctl stats --job "$job" --zeros
	has out 'peers_lost +0'
}

test_why_names_the_ranks_of_a_deadlock() {
	start_job 3 deadlock demo
	eventually all_asleep
	expect '[.cycles[] | map(.rank)] == [[0, 1, 2]]' why --job "$job"
	expect '[.notes[] | select(.what == "unmatched") | [.peer, .tag, .length]] == [[0, "7", 6]]' \
		why --pid "${pids[1]}"
	exits 0 kcommctl why --job "$job"
	has out "cycle of waits: rank 0 \(pid ${pids[0]}\) -> rank 1 .* -> rank 2 .* -> rank 0"
}

test_why_names_both_ranks_and_shows_no_payload() {
	start_job 2 deadlock demo
	eventually all_asleep
	exits 0 kcommctl why --job "$job"
	has out "^ *${pids[0]} +demo +0 +waits +receive +1 +${pids[1]} +0 +42 "
	has out "^ *${pids[1]} +demo +1 +waits +receive +0 +${pids[0]} +0 +42 "
	has out "cycle of waits: rank 0 \(pid ${pids[0]}\) -> rank 1 \(pid ${pids[1]}\) -> rank 0 "
	kcommctl why --job "$job" --json >>out
	same "$(grep -c secret out)" 0
}

test_a_stopped_rank_and_the_queues_behind_it() {
	start_job 2 talker 1000000
	kill -STOP "${pids[1]}"
	eventually shows 'any(.notes[]; .rank == 1 and .what == "stopped")' why --job "$job"
	eventually shows '.endpoints | .[0].outgoing == 1 and .[1].state == "stopped"' \
		top --job "$job" -i 10ms -c 1
	kill -CONT "${pids[1]}"
	eventually shows '.endpoints[0].outgoing == 0' top --job "$job" -i 10ms -c 1
}

test_top_shows_paths() {
	KCOMM_LARGE=pipelined start_job 2 talker 1000000
	eventually shows '.endpoints[0] | .pipelined > 0 and (.paths | test("^shm: pipelined [0-9.]+M$"))' \
		top --job "$job" -i 100ms -c 1
	rm ready
	KCOMM_TRANSPORTS=tcp start_job 2 talker
	eventually shows '.endpoints[1] | .tcp > 0 and (.paths | test("^tcp: tcp "))' \
		top --job "$job" -i 100ms -c 1
}

test_top_shows_rates_and_a_live_job_has_no_cycle() {
	start_job 2 talker
	eventually shows '.endpoints | .[0].sends > 0 and .[0].sends < 200 and .[0].recvs == 0 and
		(.[0].sent / 1000 | floor) == .[0].sends and .[1].received > 0' \
		top --job "$job" -i 300ms -c 1
	exits 0 kcommctl top --job "$job" -i 10ms -c 2
	lines out 6
	expect '.cycles == []' why --job "$job"
}

test_names_are_escaped() {
	local name=$'a"\\\e[2J\n\xc3\xa9\xc2\x9b'

	start_job 1 deadlock "$name"
	same "$(kcommctl --job "$job" --json | jq -r '.contexts[0].name')" "$name"
	LC_ALL=C.UTF-8 exits 0 kcommctl --job "$job"
	lines out 2
	has out $'\\\\x1b\\[2J\\\\x0a\xc3\xa9\\\\xc2\\\\x9b'
}

test_a_page_of_noise_does_no_harm() {
	local command

	start_job 1 forger
	for command in "${listings[@]}" 'top -c1 -i1ms'; do
		# shellcheck disable=SC2086 # with its options
		exits 0 kcommctl $command --pid "${pids[0]}"
		has err 'another version'
		same "$(tr -d '[:print:]\n' <out)" ""
		# shellcheck disable=SC2086
		expect . $command --pid "${pids[0]}"
	done
	expect '.contexts | length == 1' --pid "${pids[0]}"
	expect '.peers | length == 1024' peers --pid "${pids[0]}"
}

test_nothing_to_show_is_no_error() {
	local command

	for command in "${listings[@]}"; do
		exits 0 kcommctl "$command" --pid $$
		has err 'to show'
		expect 'all(.[]; . == [])' --json "$command" --pid $$
	done
}

test_bad_arguments() {
	exits 2 kcommctl pears && has err 'no command "pears"'
	exits 2 kcommctl peers --pid x && has err '--pid takes'
	exits 2 kcommctl peers --job xyz && has err '--job takes'
	exits 2 kcommctl config --pid 1 && has err 'config --help'
	exits 2 kcommctl stats extra && has err 'unexpected "extra"'
	exits 1 sh -c 'kcommctl config >/dev/full'
}

test_config() {
	KCOMM_UNEXPECTED_MAX=' 1024k' expect \
		'any(.settings[]; .name == "KCOMM_UNEXPECTED_MAX" and .value == "1MiB")' config
	KCOMM_SPIN=soon exits 1 kcommctl config
	has err 'KCOMM_SPIN is "soon"'
	has out '^KCOMM_SPIN +- +1ms'
}

test_the_settings_page_matches_the_table() {
	kcommctl config --json |
		jq -r '.settings[] | "| `\(.name)` | `\(.default)` | \(.accepts) | \(.meaning) |"' >rows
	grep '^| .KCOMM_' "$top/docs/settings.md" | diff - rows
}

run_cases "$@"
