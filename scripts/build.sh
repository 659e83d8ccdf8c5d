# SPDX-License-Identifier: MIT
# ./dev build: build the library, the tools and the examples in build/VARIANT.

. "$(dirname "$0")/lib/common.sh"
. "$top/scripts/lib/build.sh"

(($# <= 1)) || usage_error "build: too many arguments"
build "${1:-default}"
