#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# The provider under an MPICH that has the libfabric module, installed in MPICH_PREFIX.

# shellcheck source=tests/provider/lib.sh
. "$(dirname "$0")/lib.sh"

export MPICH_CC=${CC:-cc} MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1
export PATH=${MPICH_PREFIX:?}/bin:$PATH LD_RUN_PATH=$MPICH_PREFIX/lib

test_mpich() {
	passes_mpi_program "$MPICH_PREFIX/bin/mpicc" "${hydra[@]}"
}

test_mpich_over_tcp() {
	KCOMM_TRANSPORTS=tcp test_mpich
	carried tcp_sent_bytes 1000000
}

run_cases "$@"
