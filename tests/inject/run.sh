#!/bin/bash
# SPDX-License-Identifier: MIT
# Failure injection over both transports at once, or else with these arguments.
. "$(dirname "$0")/../net/lib.sh"

# An address for KCOMM_NETWORK to give out.
ip link add name a type veth peer name b
ip address add 192.0.2.1/24 dev a
ip link set dev a up
ip link set dev b up

(($# == 0)) || exec tests/inject/inject "$@"
over_shm=$(mktemp)
trap 'rm "$over_shm"' EXIT
status=0
tests/inject/inject shm &>"$over_shm" &
tests/inject/inject tcp || status=$?
wait $! || status=$?
cat "$over_shm"
exit "$status"
