#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# kcommctl doctor, in namespaces that stand in for hosts with each fault. What needs the module or
# an adapter is in tests/vm/kcommctl.sh and tests/packaging.
# shellcheck disable=SC2016 # the inner shells expand their own arguments

. "$(dirname "$0")/lib.sh"
. "$top/tests/launch/isolate.sh"

PATH=$PATH:/usr/sbin:/sbin

# examine STATUS [WRAPPER...]: leaves the report in the file out.
examine() {
	exits "$1" "${@:2}" kcommctl doctor --json
}

# says CHECK STATE DETAIL FIX: of that report. The last two are patterns; no fix reads "none".
says() {
	jq -e --arg check "$1" --arg state "$2" --arg detail "$3" --arg fix "$4" \
		'any(.checks[]; .check == $check and .state == $state and
			(.detail | test($detail)) and (.fix // "none" | test($fix)))' out >/dev/null ||
		fail "not true: $*"$'\n'"$(jq -c '.checks[]' out)"
	jq -r '.checks[].fix // empty' out | bash -n
}

# A wrapper, FOLDER PLACE COMMAND...: the command sees that folder at that place.
mock=(unshare --mount sh -c 'mount --bind "$1" "$2" && shift 2 && exec "$@"' -)

# put FILE FORMAT
put() {
	mkdir -p "$(dirname "$1")"
	printf %b "$2" >"$1"
}

test_what_every_host_has() {
	examine 0
	says 'shared memory' ok '' none
	says mapping ok '' none
	says tcp ok loopback none
	says interfaces no 'but loopback' 'ip address add'
	exits 0 kcommctl doctor
	has out '^shared memory +ok '
	has out '^interfaces +sudo ip '
}

test_interfaces() {
	local wired=(unshare --net sh -c 'ip link add ib0 type veth peer name eth0 &&
		ip address add 192.0.2.1/24 dev eth0 && ip address add 198.51.100.1/24 dev ib0 &&
		for name in lo eth0 ib0; do ip link set $name up; done && exec "$@"' -)

	KCOMM_INTERFACES='ib*,eth0' examine 0 "${wired[@]}"
	says interfaces ok 'given 198.51.100.1 \(ib0\), 192.0.2.1 \(eth0\)$' none
	KCOMM_INTERFACES=eht0 examine 0 "${wired[@]}"
	says interfaces no 'eht0.* eth0' '^unset KCOMM_INTERFACES$'
}

test_settings() {
	KCOMM_CMA=no KCOMM_MODULE=off KCOMM_TRANSPORTS=verbs examine 0
	says ptrace off '' '^unset KCOMM_CMA$'
	says module off '' '^unset KCOMM_MODULE$'
	says tcp off '' '^unset KCOMM_TRANSPORTS$'
	says 'shared memory' off '' '^unset KCOMM_TRANSPORTS$'

	KCOMM_SPIN=$'\e[2J\xff' examine 1
	says settings no KCOMM_SPIN '^unset KCOMM_SPIN$'
	says 'shared memory' ok '' none
}

test_a_required_module() {
	[[ ! -e /dev/kcomm ]] || skip "the module is loaded"
	KCOMM_MODULE=require examine 1
	says module no 'not (loaded|built|installed)' ''
}

test_ptrace() {
	mkdir kernel
	examine 0 "${mock[@]}" kernel /proc/sys/kernel actor confined refuse
	says ptrace no 'seccomp.*not permitted' SYS_PTRACE
	put kernel/yama/ptrace_scope '1\n'
	examine 0 "${mock[@]}" kernel /proc/sys/kernel actor confined refuse
	says ptrace no 'ptrace_scope is 1$' '^sudo sysctl kernel.yama.ptrace_scope=0 '
	examine 0 actor confined kill
	says ptrace no kills '^export KCOMM_CMA=off$'
	says 'shared memory' ok '' none
}

test_memlock() {
	local unprivileged=(setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock)

	examine 0 prlimit --memlock=32768:65536 "${unprivileged[@]}"
	says memlock low 32KiB limits.d
	KCOMM_PIN_CACHE=64k examine 0 prlimit --memlock=32768:65536 "${unprivileged[@]}"
	says memlock low 32KiB '^ulimit'
	KCOMM_PIN_CACHE=64k examine 0 prlimit --memlock=65536 "${unprivileged[@]}"
	says memlock ok 64KiB none
}

test_secure_boot() {
	local variable=sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c

	put $variable '\x06\0\0\0\x01'
	examine 0 "${mock[@]}" sys /sys
	says 'secure boot' no '^on' 'mokutil --import'
	put $variable '\x06\0\0\0\0'
	examine 0 "${mock[@]}" sys /sys
	says 'secure boot' ok '^off' none
	put sys/module/module/parameters/sig_enforce 'Y\n'
	examine 0 "${mock[@]}" sys /sys
	says 'secure boot' no 'only modules signed' none
}

test_rdma() {
	local port=sys/class/infiniband/mlx5_0/ports/1/state

	[[ ! -e /dev/infiniband ]] || skip "this host has an adapter"
	mkdir sys
	examine 0 "${mock[@]}" sys /sys
	says rdma no 'no adapter' none
	put $port '1: DOWN\n'
	examine 0 "${mock[@]}" sys /sys
	[[ -e ${LD_LIBRARY_PATH%%:*}/kcomm-verbs.so ]] || {
		says rdma no 'not installed' kcomm-plugin-verbs
		return
	}
	says rdma no 'mlx5_0:1 DOWN' none
	put $port '4: ACTIVE\n'
	examine 0 "${mock[@]}" sys /sys
	says rdma no 'connection manager' '^sudo modprobe rdma_ucm$'
}

test_other_libraries() {
	mkdir sys
	examine 0 "${mock[@]}" sys /sys
	says ofi no 'no Slingshot, EFA or Omni-Path' none
	says ucx off 'only if' none
	KCOMM_TRANSPORTS=shm,ofi,ucx,tcp KCOMM_OFI_PROVIDER=tcp UCX_TLS=tcp examine 0
	if [[ -e ${LD_LIBRARY_PATH%%:*}/kcomm-ofi.so ]]; then
		says ofi ok 'tcp.* on lo' none
	else
		says ofi no 'not installed' kcomm-plugin-ofi
	fi
	if [[ -e ${LD_LIBRARY_PATH%%:*}/kcomm-ucx.so ]]; then
		says ucx ok 'UCX 1' none
	else
		says ucx no 'not installed' kcomm-plugin-ucx
	fi
}

test_a_missing_plugin() {
	cp -L "${LD_LIBRARY_PATH%%:*}/libkcomm.so.0" .
	LD_LIBRARY_PATH=$PWD examine 0
	says tcp no 'kcomm-tcp.so is not installed' kcomm-plugin-tcp
}

isolate "$@" || skip "no network namespace can be made"
run_cases "$@"
