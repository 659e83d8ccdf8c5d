# SPDX-License-Identifier: MIT
# What the provider's tests share.

# shellcheck source=tests/tools/lib.sh
. "$(dirname "$0")/../tools/lib.sh"
# shellcheck source=tests/launch/isolate.sh
. "$top/tests/launch/isolate.sh"

if ! isolate "$@"; then
	echo "the provider listens on every interface, so this needs the right to make a network namespace"
	exit 77
fi
# An interface that leads nowhere, so that endpoints listen as they would on a real node.
PATH=$PATH:/usr/sbin:/sbin
ip link add name nowhere up type veth peer name beyond
ip link set beyond up
ip address add 192.0.2.1/24 dev nowhere

export FI_PROVIDER_PATH=$PWD/.libs FI_PROVIDER=kcomm
unset OMPI_MCA_pml OMPI_MCA_btl

# Programs from elsewhere load a sanitized provider only if its runtime comes first.
sanitizer=$(ldd "$FI_PROVIDER_PATH/libkcomm-fi.so" | awk '/libasan/ { print $3 }')
foreign=(env "LD_PRELOAD=$sanitizer" ASAN_OPTIONS=detect_leaks=0)
# A launcher would mix the ranks' lines, so each process logs to a file of its own.
# shellcheck disable=SC2016 # for each process to expand
logged=(bash -c '"$@" 2>log.$$ || { grep -av ^libfabric: log.$$ >&2; exit 1; }' - "${foreign[@]}"
	FI_LOG_LEVEL=info)

needs() {
	command -v "$1" >/dev/null || skip "$1 is not installed"
}

# carried COUNTER LEAST: the sum of what the closing endpoints have logged.
carried() {
	local sum

	sum=$(awk -v name="$1" '/:kcomm:/ && $(NF - 1) == name { sum += $NF } END { printf "%.0f", sum }' log.*)
	((sum >= $2)) || fail "kcomm counted $sum for $1, and not $2 or more"
}

# passes_mpi_program COMPILER LAUNCHER...: on three ranks, with its messages carried by kcomm.
passes_mpi_program() {
	local bytes

	needs "$1"
	"$1" -O1 "$top/tests/provider/mpi_program.c" -o program
	exits 0 "${@:2}" -n 3 "${logged[@]}" ./program
	has out '^passed, after a ring of [0-9]+ bytes$'
	bytes=$(grep -oE '[0-9]+' out)
	carried eager_received 3000
	carried large_received_bytes $((bytes * 9 / 10))
}
