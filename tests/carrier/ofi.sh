#!/bin/bash
# SPDX-License-Identifier: MIT
# The ofi transport on libfabric's TCP: its own cases and a few of the job suite, since libfabric
# is slow to start. With "all", the whole suite instead.
. "$(dirname "$0")/../net/lib.sh"

need_plugin ofi
# libfabric reads it twice as it starts, which takes longer than most cases.
[[ ! -e /proc/kallsyms ]] || mount --bind /dev/null /proc/kallsyms
export KCOMM_TRANSPORTS=ofi KCOMM_OFI_PROVIDER='tcp;ofi_rxm'
if [[ ${1-} == all ]]; then
	job_suite ofi --timeout 600 "${@:2}"
	(($# > 1)) || full_sizes ofi
	exit
fi
job_program=tests/carrier/carrier-test job_test ofi paths/ faults/ manners/no_ provider/
job_suite ofi --subset vm failure/each_ failure/sender_ failure/wakes_a_sleeper+ lifecycle/late_
