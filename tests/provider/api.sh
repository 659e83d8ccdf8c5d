#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# The provider through libfabric's own calls, over shared memory and over TCP.

# shellcheck source=tests/provider/lib.sh
. "$(dirname "$0")/lib.sh"

set -o pipefail
unset FI_PROVIDER
status=0
for transport in shm tcp; do
	KCOMM_TRANSPORTS=$transport tests/provider/api "$@" |
		sed -uE "s#^(ok|FAIL) +#\\1 provider/$transport/#" || status=1
done
((status == 0))
