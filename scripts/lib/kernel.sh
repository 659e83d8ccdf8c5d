# SPDX-License-Identifier: MIT
# The guest kernels. Each is unpacked or built into a folder of the cache, never installed:
#   image      what QEMU boots
#   build      what `make -C` needs to build a module
#   modules    the kernel's own modules, as in /lib/modules/RELEASE
#   release    what `uname -r` prints

stock_kernels=(6.1 6.12)
default_kernel=6.12
debug_config=$top/scripts/debug-kernel.config

# kernel_dir KERNEL: print that kernel's folder, making it first if need be.
kernel_dir() {
	local name=linux-$1

	case $1 in
	6.1) cached "$name" unpack_kernel amd64 ;;
	6.12) cached "$name" unpack_kernel 6.12-amd64 ;;
	debug)
		name+=-$(digest "$debug_config")
		cached "$name" build_debug_kernel
		;;
	*) usage_error "unknown kernel '$1': choose ${stock_kernels[*]} or debug" ;;
	esac
	echo "$cache/$name"
}

kernel_source_dir() {
	cached linux-source-6.12 unpack_kernel_source
	echo "$cache/linux-source-6.12"
}

checkpatch_dir() {
	cached checkpatch unpack_kernel_source --wildcards '*/scripts/'{checkpatch.pl,const_structs.checkpatch,spelling.txt}
	echo "$cache/checkpatch/scripts"
}

# unpack_kernel FLAVOUR: the kernel that Debian's linux-image-FLAVOUR names today.
unpack_kernel() {
	local image headers release

	refresh_package_lists
	image=$(dependencies "linux-image-$1" '^linux-image-')
	release=${image#linux-image-}
	headers=linux-headers-$release
	say "fetching Linux $release into $PWD"
	# shellcheck disable=SC2046 # one word for each package
	unpack_packages root "$image" "$headers" $(dependencies "$headers" '^linux-(headers|kbuild)-')

	# The headers expect to be in /usr/src, and merged-/usr packages have no /lib.
	sed -i "s| /usr/src/| $PWD/root/usr/src/|" "root/usr/src/$headers/Makefile"
	[[ -e root/lib ]] || ln -s usr/lib root/lib
	depmod -b root "$release"

	uncompress_image "root/boot/vmlinuz-$release" >image
	ln -s "root/usr/src/$headers" build
	ln -sfn "$PWD/build" "root/lib/modules/$release/build"
	ln -s "root/lib/modules/$release" modules
	echo "$release" >release
}

# uncompress_image BZIMAGE: under emulation a kernel takes seconds to do this for itself. The
# offsets are those of the x86 boot protocol; the payload ends with four bytes of length.
uncompress_image() {
	local sectors offset length program=xz

	read -r sectors < <(od -An -tu1 -j $((0x1f1)) -N1 "$1")
	read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$1")
	((offset += (sectors + 1) * 512))
	[[ $(od -An -tx4 -j "$offset" -N4 "$1") == *fd2fb528 ]] && program=zstd
	dd if="$1" iflag=skip_bytes,count_bytes skip="$offset" count=$((length - 4)) bs=1M status=none |
		"$program" -dc
}

# unpack_kernel_source [TAR_ARGUMENT...]
unpack_kernel_source() {
	refresh_package_lists
	say "fetching the source of Linux 6.12 into $PWD"
	unpack_packages .deb linux-source-6.12
	tar -x --strip-components=1 --no-same-owner -I 'xz -T0' \
		-f .deb/usr/src/linux-source-6.12.tar.xz "$@"
	rm -r .deb
}

build_debug_kernel() {
	local source lost

	need debug-kernel
	source=$(kernel_source_dir)
	say "building the debug kernel in $PWD: about ten minutes on two cores, once"
	make -s -C "$source" O="$PWD/build" tinyconfig >/dev/null
	(cd build && "$source/scripts/kconfig/merge_config.sh" -m .config "$debug_config" >/dev/null)
	make -s -C build olddefconfig
	lost=$(grep '^CONFIG_' "$debug_config" | grep -vxFf build/.config) &&
		die "the debug kernel's configuration dropped: $lost"
	make -s -C build -j"$job_count" bzImage modules
	make -s -C build INSTALL_MOD_PATH="$PWD/root" modules_install

	cp build/include/config/kernel.release release
	ln -s build/arch/x86/boot/bzImage image
	ln -s "root/lib/modules/$(<release)" modules
}
