# SPDX-License-Identifier: MIT
# ./dev compare: run the benchmark on kcomm and on other libraries, in turn.

. "$(dirname "$0")/lib/common.sh"

need build compare
exec python3 -B "$top/scripts/compare/main.py" "$@"
