#!/bin/bash
# SPDX-License-Identifier: MIT
# The job suite with all ranks on one node, and nothing but TCP between them.
. "$(dirname "$0")/lib.sh"

KCOMM_TRANSPORTS=tcp job_suite tcp "$@"

# In these, the size or the count is the point.
if [[ ${TEST_FULL-} == 1 ]] && (($# == 0)); then
	KCOMM_TRANSPORTS=tcp job_test tcp-full large/huge container/{no,little,usual}_locked \
		cost/waiting_is_free event_loop/no_wake lifecycle/over_and_over peers/clients_come
fi
