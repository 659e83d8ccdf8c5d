# SPDX-License-Identifier: MIT
# The build folders: build/VARIANT for each set of compiler flags.

# variant_cflags VARIANT
variant_cflags() {
	case $1 in
	default | lint | aarch64) ;;
	asan) echo '-O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all' ;;
	# GCC warns of each fence, which ThreadSanitizer does not model.
	tsan) echo '-O1 -g -fsanitize=thread -Wno-tsan' ;;
	*) usage_error "unknown variant '$1': choose default, asan or tsan" ;;
	esac
}

# configure VARIANT [OPTION...]: the first time, and after packages have changed, since it looks for
# optional ones. Otherwise make reconfigures as needed.
configure() {
	local dir=$top/build/$1 cflags

	cflags=$(variant_cflags "$1")
	need build
	locked "$top/build/autoreconf.lock" generate_configure
	[[ -e $dir/Makefile && $dir/config.status -nt /var/lib/dpkg/status ]] && return
	say "configuring build/$1"
	mkdir -p "$dir"
	(cd "$dir" && ../../configure --quiet --enable-werror ${cflags:+"CFLAGS=$cflags"} "${@:2}")
}

generate_configure() {
	[[ -e $top/configure && -e $top/Makefile.in ]] || quietly autoreconf -i "$top"
}

# build VARIANT [TARGET...]
build() {
	configure "$1"
	make -s -j"$job_count" -C "$top/build/$1" LIBTOOLFLAGS=--silent "${@:2}"
}

# Prints the path of a fresh `make dist`.
make_tarball() {
	rm -f "$top"/build/default/kcomm-*.tar.xz
	XZ_OPT=-1 quietly build default dist
	echo "$top"/build/default/kcomm-*.tar.xz
}
