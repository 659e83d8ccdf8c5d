#!/bin/bash
# SPDX-License-Identifier: MIT
# run.sh [PLUG-IN] [ARGUMENT...]: failure injection over shm and tcp at once, or with these arguments.
. "$(dirname "$0")/../net/lib.sh"

# An address for KCOMM_NETWORK to give out.
ip link add name a type veth peer name b
ip address add 192.0.2.1/24 dev a
ip link set dev a up
ip link set dev b up

# The program loads the plug-ins itself, before kcomm could set these.
export UCX_HANDLE_ERRORS=none UCX_MEM_EVENTS=no UCX_LOG_LEVEL=fatal
export KCOMM_OFI_PROVIDER='tcp;ofi_rxm'
# libfabric reads it as it starts, which takes longer than a trial.
[[ ! -e /proc/kallsyms ]] || mount --bind /dev/null /proc/kallsyms

program=tests/inject/inject
case ${1-} in
provider | opencl | cuda | pmix)
	program+=-$1
	shift
	;;
esac
[[ $program != *-provider ]] || export FI_PROVIDER_PATH=$PWD/.libs FI_PROVIDER=kcomm

(($# == 0)) || exec "$program" "$@"
over_shm=$(mktemp)
trap 'rm "$over_shm"' EXIT
status=0
"$program" shm &>"$over_shm" &
"$program" tcp || status=$?
wait $! || status=$?
cat "$over_shm"
exit "$status"
