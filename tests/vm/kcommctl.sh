#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# kcommctl with the module loaded. It runs as root in the guest, from the build folder.

. "$(dirname "$0")/../tools/lib.sh"

export KCOMM_MODULE=require
tester=(setpriv --reuid tester --regid tester --init-groups)

test_the_module_describes_a_job() {
	start_job 2 deadlock demo pin
	eventually all_asleep
	expect '.contexts | length == 2 and all(.context > 0 and .pinned == 65536)' --job "$job"
	expect '[.peers[].module] == ["in use", "in use"]' peers --job "$job"
	expect "[.queues[] | select(.kind == \"ring\") | [.host, .peer_pid]] ==
		[[\"module\", ${pids[1]}]]" queues --pid "${pids[0]}"
	expect '[.regions[] | select(.kind == "pinned") | [.size, .rights, .state]] ==
		[[65536, "r", "valid"]]' regions --pid "${pids[1]}"
	expect '.stats[0].counters["kernel.ioctls"] > 0' stats --job "$job"
	expect '[.endpoints[].pinned] == [65536, 65536]' top --job "$job" -i 1ms -c 1
	expect 'any(.limits[]; .resource == "contexts" and .used == 2)' limits
}

test_users_see_only_their_own() {
	start_job 1 deadlock roots pin
	"${tester[@]}" actor deadlock testers pin >theirs &
	eventually lines theirs 1

	expect '[.contexts[].name] == ["roots"]'
	expect '[.contexts[].name] | sort == ["roots", "testers"]' --all-users
	exits 0 "${tester[@]}" kcommctl --json
	same "$(jq -c '[.contexts[].name]' out)" '["testers"]'
	exits 0 "${tester[@]}" kcommctl regions --json
	same "$(jq -c '[.regions[].pid]' out)" "[$!,$!]"
	exits 1 "${tester[@]}" kcommctl --all-users
}

# module_advice WRAPPER...
module_advice() {
	KCOMM_MODULE=auto KCOMM_TRANSPORTS=shm KCOMM_CMA=off "$@" kcommctl doctor --json |
		jq -r '.checks[] | select(.check == "module") | .fix // .state'
}

test_doctor_finds_what_bars_the_device() {
	same "$(module_advice "${tester[@]}")" ok
	same "$(module_advice setpriv --reuid tester --regid tester --clear-groups)" 'newgrp kcomm'
	chmod 600 /dev/kcomm
	module_advice "${tester[@]}" >advice || true
	chmod 660 /dev/kcomm
	has advice 'udevadm trigger'
}

test_monitor_follows_contexts() {
	local monitor

	: >notice
	timeout $patience kcommctl monitor --json >events 2>notice &
	monitor=$!
	eventually grep -q listening notice
	"${tester[@]}" actor member
	exits 0 actor member
	exits 137 kcomm-run -n 1 actor victim kill
	eventually grep -q peer-dead events
	kill $monitor
	same "$(jq -r .event events | sed '/peer-dead/q' | paste -sd' ' | sed 's/context-//g')" \
		"opened closed opened closed opened peer-dead"

	timeout $patience kcommctl monitor --count 1 >events 2>again &
	eventually grep -qs listening again
	exits 0 actor member
	wait $!
	lines events 1
	has events '^[-0-9T:.]+Z context-opened pid=[1-9][0-9]* uid=0 context=[1-9][0-9]*$'
}

if [[ ${TEST_FULL-} == 1 ]]; then
	test_a_monitor_too_many_is_told_the_limit() {
		: >notices
		for count in {1..16}; do
			"${tester[@]}" kcommctl monitor >/dev/null 2>>notices &
			eventually lines notices "$count"
		done
		exits 1 "${tester[@]}" kcommctl monitor
		has err 'only 16 monitors'
	}
fi

run_cases "$@"
