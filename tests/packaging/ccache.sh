# SPDX-License-Identifier: MIT
# Under emulation the module takes many minutes to compile. So the host first compiles it
# at the path where the guest's DKMS will, and that one's compiler finds the results in ccache.

# shellcheck disable=SC2154 # both sides set top
dkms_tree=$top/build/dkms/tree

use_ccache() {
	unset "${!CCACHE_@}"
	export PATH=/usr/lib/ccache:$PATH CCACHE_DIR=$top/build/dkms/ccache CCACHE_NOHASHDIR=1 \
		CCACHE_COMPILERCHECK=none CCACHE_NOINODECACHE=1 \
		CCACHE_SLOPPINESS=file_stat_matches,file_stat_matches_ctime,include_file_ctime,include_file_mtime,locale
}

# fill_ccache KERNEL_FOLDER: on the host.
fill_ccache() (
	local build

	build=$dkms_tree/kcomm/$(sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' "$top/dkms.conf")/build
	use_ccache
	rm -rf "$dkms_tree/kcomm"
	mkdir -p "$build"
	cp -r "$top"/{kmod,include} "$build"
	make -s -j"$job_count" KERNELRELEASE="$(<"$1/release")" -C "$1/build" M="$build/kmod" modules
	rm -r "$dkms_tree/kcomm"
)

# In the guest, once dkms is installed.
let_dkms_use_ccache() {
	use_ccache
	export CCACHE_READONLY=1 CCACHE_TEMPDIR=/tmp
	mount --bind /var/lib/dkms "$dkms_tree"
	printf 'dkms_tree=%q\n' "$dkms_tree" >>/etc/dkms/framework.conf
}
