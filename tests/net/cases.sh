#!/bin/bash
# SPDX-License-Identifier: MIT
# The cases that build networks of their own.
. "$(dirname "$0")/lib.sh"

job_test net --subset network "$@"
