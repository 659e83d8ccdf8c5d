# SPDX-License-Identifier: MIT
# Building kcomm.ko against a guest kernel, outside the source folder.

# shellcheck source=scripts/lib/kernel.sh
. "$top/scripts/lib/kernel.sh"

# build_module KERNEL [MAKE_ARGUMENT...]: print the path of an up-to-date kcomm.ko.
build_module() {
	local kernel dir=$top/build/kmod-$1

	need kmod
	kernel=$(kernel_dir "$1")
	locked "$dir/lock" run_kbuild "$kernel" "$dir" "${@:2}" >&2
	echo "$dir/kmod/kcomm.ko"
}

# Before Linux 6.13, Kbuild writes beside the sources, so it is given a tree of links to them.
run_kbuild() {
	local kernel=$1 dir=$2

	cp -rsn "$top/kmod" "$dir"
	find "$dir/kmod" -xtype l -delete
	ln -sfn "$top/include" "$dir/include"
	make -s -j"$job_count" -C "$kernel/build" M="$dir/kmod" W=1 KCFLAGS=-Werror \
		CONFIG_DEBUG_INFO_BTF_MODULES= "${@:3}" modules
}
