#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# A job that is killed outright, launcher and all, leaves nothing behind.
# shellcheck disable=SC2016 # the ranks' shells expand these

. "$(dirname "$0")/lib.sh"
. "$top/tests/launch/isolate.sh"

build=$PWD

# Only zombies, which are up to whoever adopted them.
all_ended() {
	local pid

	while read -r pid; do
		! grep -qs '^State:.[^Z]' "/proc/$pid/status" || return 1
	done <pids
}

nothing_listens() {
	! grep -qs -e ' 0A ' -e kcomm /proc/net/{tcp,tcp6,unix}
}

# The first rounds end the job while it starts, and the later ones while it sends.
kill_at_random() {
	local round victims

	mount -t tmpfs none /dev/shm
	mkdir home
	for round in 0 1 2 3 4 5; do
		: >pids
		: >ready
		HOME=$PWD/home TMPDIR=$PWD/home XDG_RUNTIME_DIR=$PWD/home kcomm-run -n 2 \
			sh -c 'printf "%s\n" $$ $PPID >>pids; exec actor talker 1000000' >ready &
		echo $! >>pids
		((round < 3)) || eventually lines ready 2
		((round < 3)) || ! nothing_listens || fail "the job cannot be seen"
		sleep "0.0$((RANDOM % 3))$((RANDOM % 10))"
		mapfile -t victims <pids
		kill -KILL "${victims[@]}" || true
		wait
		eventually all_ended
		eventually nothing_listens
		same "$(find home /dev/shm -mindepth 1)$(tail -qn +2 /proc/sysvipc/*)" ''
	done
}

in_namespaces() {
	export -f kill_at_random all_ended nothing_listens eventually lines same fail
	patience=$patience unshare --mount --ipc bash -ec kill_at_random
}

test_shm() {
	KCOMM_TRANSPORTS=shm in_namespaces
}

test_tcp() {
	KCOMM_TRANSPORTS=tcp in_namespaces
}

# The libraries are slow to start.
if [[ ${TEST_FULL-} == 1 ]]; then
	test_ofi() {
		[[ -e $build/kcomm-ofi.la ]] || skip "built without the ofi plug-in"
		KCOMM_TRANSPORTS=ofi KCOMM_OFI_PROVIDER='tcp;ofi_rxm' in_namespaces
	}

	test_ucx() {
		[[ -e $build/kcomm-ucx.la ]] || skip "built without the ucx plug-in"
		unset UCX_TLS # from isolate.sh
		KCOMM_TRANSPORTS=ucx in_namespaces
	}
fi

# Soft-RoCE works in the first network namespace only, so tests/verbs/run.sh asks for this alone.
if [[ ${1-} == verbs ]]; then
	test_verbs() {
		KCOMM_TRANSPORTS=verbs in_namespaces
	}

	nothing_listens() {
		! grep -qs kcomm /proc/net/unix &&
			! PATH=$PATH:/usr/sbin rdma resource show | grep -qE '(cm_id|mr|ctx) [1-9]'
	}
else
	isolate "$@" || skip "no network namespace can be made"
fi
run_cases "$@"
