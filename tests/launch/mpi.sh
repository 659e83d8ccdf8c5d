#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Jobs under Open MPI's and MPICH's launchers, and kcomm inside a program of each library.

# shellcheck source=tests/launch/lib.sh
. "$(dirname "$0")/lib.sh"

libraries=$PWD/.libs

needs() {
	command -v "$1" >/dev/null || skip "$1 is not installed"
}

needs_pmix() {
	needs mpirun.openmpi
	[[ -e $libraries/kcomm-pmix.so ]] || skip "kcomm was built without libpmix"
}

test_mpirun_joins_repeatedly() {
	needs_pmix
	joins_repeatedly "${mpirun[@]}"
}

test_mpirun_one_rank() {
	needs_pmix
	exits 0 "${mpirun[@]}" -n 1 joiner join join
	printed "0/1 got 0" "0/1 got 0"
}

test_mpirun_loses_a_rank() {
	needs_pmix
	a_death_ends_the_job "${mpirun[@]}"
	a_rank_that_has_left_is_named "${mpirun[@]}"
	a_rank_that_never_joins_is_an_error "${mpirun[@]}"
}

test_mpirun_with_a_bad_setting_on_one_rank() {
	needs_pmix
	# Each rank exits with 0, so that mpirun cuts no message short.
	exits 0 "${mpirun[@]}" -n 1 sh -c 'joiner join; true' : -n 1 sh -c 'KCOMM_SPIN=x joiner join; true'
	has err 'KCOMM_SPIN'
	has err 'rank 1 could not open its endpoint'
}

test_kcomm_run_under_mpirun() {
	needs mpirun.openmpi
	exits 0 "${mpirun[@]}" -n 1 kcomm-run -n 3 joiner join 0child
	printed "${ring_of_three[@]}" "0/1 got 0"
}

test_libpmix_is_loaded_only_when_offered() {
	needs_pmix
	LD_DEBUG=files exits 0 kcomm-run -n 2 joiner join
	same "$(grep -c 'file=.*pmix' err)" 0
	LD_DEBUG=files PMIX_RANK=0 exits 1 joiner join
	has err 'file=libpmix'
	has err 'unset PMIX_RANK'
	TMPDIR=$PWD PMIX_RANK=0 PMIX_NAMESPACE=gone exits 1 joiner join
	has err 'cannot reach the launcher through PMIx'
}

test_hydra_joins_repeatedly() {
	needs mpiexec.hydra
	joins_repeatedly "${hydra[@]}"
}

test_hydra_loses_a_rank() {
	needs mpiexec.hydra
	a_death_ends_the_job "${hydra[@]}"
	a_rank_that_never_joins_is_an_error "${hydra[@]}"
	has said 'an earlier kcomm_init.. has timed out'
}

# inside_mpi COMPILER LAUNCHER...
inside_mpi() {
	needs "$1"
	needs "$2"
	# shellcheck disable=SC2086 # a list of flags
	"$1" ${CFLAGS-} -I"$top/include" "$top/tests/launch/mpi_program.c" -o inside \
		-L"$libraries" -Wl,-rpath,"$libraries" -lkcomm
	ASAN_OPTIONS=detect_leaks=0 exits 0 "${@:2}" -n 3 ./inside
	printed "${ring_of_three[@]}" "0/2 got 1" "1/2 got 0" "0/1 got 0"
}

test_inside_open_mpi() {
	inside_mpi mpicc.openmpi "${mpirun[@]}"
}

test_inside_mpich() {
	inside_mpi mpicc.mpich "${hydra[@]}"
}

isolate "$@" || true
run_cases "$@"
