# SPDX-License-Identifier: MIT
# ./dev compare: run the benchmark on kcomm and on other libraries, in turn.

. "$(dirname "$0")/lib/common.sh"

need build compare
[[ ${1-} != examples ]] || exec python3 -B "$top/scripts/compare/examples.py" "${@:2}"
exec python3 -B "$top/scripts/compare/main.py" "$@"
