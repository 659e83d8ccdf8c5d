# SPDX-License-Identifier: MIT
# Running the manual's programs. It needs tests/tools/lib.sh.
# shellcheck disable=SC2154 # that sets top

extract_programs() {
	awk -f "$top/tests/docs/blocks.awk" "$@"
}

# replay FILE: runs that program's session. Ranks print in any order.
replay() {
	exits 0 bash -e -o pipefail "$1.commands"
	sort out err | diff - <(sort "$1.expected") || fail "that is not what the manual shows for $1"
}
