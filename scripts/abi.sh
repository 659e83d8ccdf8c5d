# SPDX-License-Identifier: MIT
# ./dev abi: make the present ABI the baseline that ./dev lint compares with.

. "$(dirname "$0")/lib/common.sh"
. "$top/scripts/lib/abi.sh"
. "$top/scripts/lib/build.sh"

(($# == 0)) || usage_error "abi: takes no arguments"
describe_abi
abi_is_the_baseline || cp "$top"/build/abi/libkcomm.{abi,constants} "$top/lib"
