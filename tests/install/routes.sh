#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# routes.sh TARBALL: install from that, with every optional dependency hidden, and from a clone of
# the last commit, with them all. Each is then used with its sources and its build gone.
set -euo pipefail

tarball=$1
top=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

quietly() {
	"$@" &>log || { cat log && false; }
}

# install_from SOURCE CONFIGURE_ARGUMENT...: leaves configure's last words in the file summary.
install_from() {
	mkdir build
	(cd build && "../$1/configure" "${@:2}") | sed -n '/will be installed/,$p' >summary
	quietly make -C build -j"${JOBS:-1}" install
	rm -rf build "$1"
}

# Fills the folder pc with all that pkg-config knows, less the optional libraries.
hide_optional_libraries() {
	local folders

	mkdir pc
	IFS=: read -ra folders < <(pkg-config --variable pc_path pkg-config)
	{ find "${folders[@]}" -maxdepth 1 -name '*.pc' 2>/dev/null || true; } | xargs cp -sn -t pc
	rm -f pc/{OpenCL,cunit,libfabric,libibverbs,librdmacm,pmix,ucx}.pc
}

from_tarball() {
	local prefix=$work/bare

	mkdir source
	tar -xf "$tarball" -C source --strip-components=1
	hide_optional_libraries
	install_from source --prefix="$prefix" PKG_CONFIG_LIBDIR="$work/pc" ac_cv_prog_SCDOC=
	[[ $(grep -c ' yes$' summary) == 1 ]]
	grep -q 'RDMA plug-in  *no: needs libibverbs-dev' summary
	[[ $(find "$prefix/lib" -mindepth 2 -name '*.so' -printf '%P\n' | sort | paste -sd' ') == \
		'kcomm/kcomm-cuda.so kcomm/kcomm-tcp.so' ]]
	echo "ok tarball.optional_dependencies_absent"
	"$top/tests/install/use.sh" tarball "$prefix/bin" "$prefix/lib"
}

from_clone() {
	local prefix=$work/opt/kcomm-1 libdir

	libdir=$prefix/lib/$(cc -print-multiarch)
	git clone --quiet "file://$top" checkout
	quietly autoreconf -i checkout
	install_from checkout --prefix="$prefix" --libdir="$libdir"
	[[ -s summary && $(<summary) != *' no: '* ]]
	ls "$libdir"/kcomm/kcomm-{pmix,ofi,tcp,ucx,verbs}.so "$libdir/libfabric/libkcomm-fi.so" >/dev/null
	echo "ok clone.optional_dependencies_present"
	"$top/tests/install/use.sh" clone "$prefix/bin" "${libdir%/}"
}

set -E
trap 'echo "FAIL routes: line $LINENO: $BASH_COMMAND"; cat summary' ERR
from_tarball
from_clone
