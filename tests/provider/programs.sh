#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Unmodified programs on the provider: libfabric's tools, and jobs under Open MPI.

# shellcheck source=tests/provider/lib.sh
. "$(dirname "$0")/lib.sh"

over_kcomm=("${mpirun[@]}" --mca pml cm --mca mtl ofi)

test_fi_info() {
	needs fi_info
	exits 0 "${foreign[@]}" fi_info -p kcomm
	same "$(grep -c '^provider: ' out)" 1
	has out 'provider: kcomm$'
	has out 'type: FI_EP_RDM'
}

listens() {
	[[ $(ss -Hltn "sport = $1") ]]
}

test_fi_pingpong() {
	local pingpong=("${logged[@]}" fi_pingpong -p kcomm -e rdm -c -I 10 -S 70000) port=47592

	needs fi_pingpong
	"${pingpong[@]}" -B "$port" &>server &
	eventually listens "$port"
	exits 0 "${pingpong[@]}" -P "$port" 127.0.0.1
	wait $!
	carried large_received_bytes 700000
}

test_open_mpi() {
	passes_mpi_program mpicc.openmpi "${over_kcomm[@]}" --mca btl self,ofi --mca osc rdma
	carried registrations 3
}

test_open_mpi_over_tcp() {
	unset FI_PROVIDER
	KCOMM_TRANSPORTS=tcp passes_mpi_program mpicc.openmpi "${over_kcomm[@]}" --mca btl self \
		--mca osc pt2pt --mca mtl_ofi_provider_include kcomm
	carried tcp_sent_bytes 1000000
}

# hpcc checks the results of each of its benchmarks, and sums them up in one line.
test_hpcc() {
	needs hpcc
	{
		printf '%s\n' '' '' out 8 1 600 1 40 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8
		printf '%s\n' '' 0 1200 0 40
	} >hpccinf.txt
	exits 0 "${over_kcomm[@]}" --mca btl self -n 2 "${logged[@]}" hpcc
	has hpccoutf.txt '^Success=1$'
	has hpccoutf.txt '^MPIRandomAccess_Errors=0$'
	has hpccoutf.txt '^PTRANS_residual=0$'
	has hpccoutf.txt '1 tests completed and passed residual checks'
	same "$(grep -c FAILED hpccoutf.txt)" 0
	carried eager_received 10000
	carried large_received_bytes 10000000
}

run_cases "$@"
