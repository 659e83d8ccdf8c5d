# SPDX-License-Identifier: MIT
# ./dev format: rewrite C files in the project's style.

. "$(dirname "$0")/lib/common.sh"
. "$top/scripts/lib/sources.sh"

need format
select_sources "$@"
((${#c_files[@]} == 0)) || clang-format -i "${c_files[@]}"
