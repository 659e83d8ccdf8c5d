#!/bin/bash
# SPDX-License-Identifier: MIT
# The ucx transport on UCX's TCP: its own cases and a subset of the job suite. With "all", the
# whole suite instead.
. "$(dirname "$0")/../net/lib.sh"

need_plugin ucx
export KCOMM_TRANSPORTS=ucx
if [[ ${1-} == all ]]; then
	job_suite ucx --timeout 600 "${@:2}"
	(($# > 1)) || full_sizes ucx
	exit
fi
job_program=tests/carrier/carrier-test job_test ucx paths/ faults/ manners/
job_suite ucx --subset vm
