# SPDX-License-Identifier: MIT
# ./dev run: build, then run the example and a short benchmark. Neither needs the module.

. "$(dirname "$0")/lib/common.sh"
. "$top/scripts/lib/build.sh"

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

(($# == 0)) || usage_error "run: takes no arguments"
build default
cd "$top/build/default"
say "running in build/default"
show tools/kcomm-run -n 2 examples/heat
show tools/kcomm-run -n 2 tools/kcomm-bench --quick
