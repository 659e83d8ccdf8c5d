#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# use.sh NAME BINDIR LIBDIR [DESTDIR]: use an installed kcomm as a user would. C and C++ programs
# are built by pkg-config and by CMake, shared and static, and started by the installed launcher.
# shellcheck disable=SC2046,SC2086 # compilers and flags are lists
set -euo pipefail

name=$1 bindir=${4-}$2 libdir=${4-}$3 destdir=${4-}
here=$(realpath "$(dirname "$0")")
heat=$here/../../examples/heat.c
cc="${CC:-cc} ${CFLAGS-}" cxx="${CXX:-c++} ${CFLAGS-}"
strict='-Wall -Wextra -pedantic -Werror'

export PKG_CONFIG_SYSROOT_DIR=$destdir PKG_CONFIG_LIBDIR=$libdir/pkgconfig PKG_CONFIG_PATH=
# Only a staged tree needs help to be found.
export LD_LIBRARY_PATH=${destdir:+$libdir}
unset MAKEFLAGS

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

flags() {
	${PKG_CONFIG:-pkg-config} "$@" kcomm
}

# runs_stencil PROGRAM: on two ranks it gives the same bits as alone.
runs_stencil() {
	"$1" 32 32 50 | grep '^hottest cell 84\.2354' >alone
	"$bindir/kcomm-run" -n 2 "$1" 32 32 50 | diff alone -
}

runs_ring() {
	"$bindir/kcomm-run" -n 2 "$1" | sort | diff - <(printf '0 got 1\n1 got 0\n')
}

is_static() {
	[[ $(readelf -d "$1") != *libkcomm* ]]
}

test_pkg_config() {
	$cc "$heat" $(flags --cflags --libs) -o heat
	runs_stencil ./heat
	$cc -std=c99 $strict "$here/user.c" $(flags --cflags --libs) -o c99
	runs_ring ./c99
	$cxx -std=c++11 $strict -x c++ "$here/user.c" $(flags --cflags --libs) -o c++11
	runs_ring ./c++11
}

test_plugins() {
	KCOMM_TRANSPORTS=tcp runs_stencil ./heat
}

test_cmake() {
	CXXFLAGS=${CFLAGS-} cmake -S "$here" -B cmake -DCMAKE_PREFIX_PATH="${bindir%/*}" >/dev/null
	cmake --build cmake >/dev/null
	grep -qFx "kcomm_DIR:PATH=$libdir/cmake/kcomm" cmake/CMakeCache.txt
	runs_stencil cmake/heat
	runs_ring cmake/ring
	is_static cmake/heat-static
	runs_stencil cmake/heat-static
}

test_only_public_names() {
	nm -D --defined-only "$libdir/libkcomm.so" >shared
	nm -g --defined-only "$libdir/libkcomm.a" >static
	grep -q ' T kcomm_init@@KCOMM_0.1$' shared
	grep -q ' T kcomm_init$' static
	sed -E '/ (kcomm_|KCOMM_|__odr_asan)|:$|^$/d' shared static | diff /dev/null -
}

test_static_with_plugins() {
	KCOMM_TRANSPORTS=tcp runs_stencil cmake/heat-static
}

test_wholly_static() {
	$cc -static "$heat" $(flags --static --cflags --libs) -o heat-static 2>warnings
	runs_stencil ./heat-static
	KCOMM_TRANSPORTS=tcp "$bindir/kcomm-run" -n 2 ./heat-static 2>err && return 1
	grep -q 'linked with -static cannot load the tcp plug-in' err
}

test_tools() {
	"$bindir/kcomm-run" -n 2 "$bindir/kcomm-bench" --startup >/dev/null
	"$bindir/kcommctl" config >/dev/null
}

cases=(pkg_config plugins cmake only_public_names tools)
[[ $destdir ]] || cases+=(static_with_plugins wholly_static)
set -E
trap 'echo "FAIL $name.$case: line $LINENO: $BASH_COMMAND"' ERR
for case in "${cases[@]}"; do
	"test_$case"
	echo "ok $name.$case"
done
