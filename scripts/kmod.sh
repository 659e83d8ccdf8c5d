# SPDX-License-Identifier: MIT
# ./dev kmod: build kcomm.ko for a guest kernel, and print its path.

. "$(dirname "$0")/lib/common.sh"
. "$top/scripts/lib/module.sh"

kernel=$default_kernel
while (($#)); do
	case $1 in
	--kernel=*) set -- --kernel "${1#*=}" "${@:2}" && continue ;;
	--kernel) kernel=${2-} && shift ;;
	*) usage_error "kmod: unknown argument '$1'" ;;
	esac
	shift $(($# > 0))
done
build_module "$kernel"
