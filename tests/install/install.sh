#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Installs into a staging folder, and uses the result as a user would: a C99 and a C++ program,
# built with nothing but pkg-config's flags and started by the installed launcher.
# shellcheck disable=SC2086,SC2154 # make sets these variables, and the flags are lists
set -euo pipefail

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

# try NAME COMPILER...
try() {
	"${@:2}" $CFLAGS -Wall -Wextra -pedantic -Werror "$(dirname "$0")/user.c" $flags -o "$staging/$1"
	LD_LIBRARY_PATH=$staging$libdir "$staging$bindir/kcomm-run" -n 2 "$staging/$1" | sort |
		diff - <(printf '0 got 1\n1 got 0\n')
	echo "ok install.$1"
}

$MAKE -s install DESTDIR="$staging"
flags=$(PKG_CONFIG_SYSROOT_DIR=$staging PKG_CONFIG_LIBDIR=$staging$pkgconfigdir PKG_CONFIG_PATH='' \
	$PKG_CONFIG --cflags --libs kcomm)
try c99 $CC -std=c99
try c++ ${CXX:-c++} -std=c++11 -x c++

if nm -D --defined-only "$staging$libdir/libkcomm.so" | grep -viE ' (kcomm_|__odr_asan)'; then
	echo "FAIL install.symbols: the library exports those private names"
	exit 1
fi
echo "ok install.symbols"
