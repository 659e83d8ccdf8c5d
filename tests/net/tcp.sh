#!/bin/bash
# SPDX-License-Identifier: MIT
# The job suite with all ranks on one node, and nothing but TCP between them.
. "$(dirname "$0")/lib.sh"

KCOMM_TRANSPORTS=tcp job_suite tcp "$@"
