#!/bin/bash
# SPDX-License-Identifier: MIT
# Fuzzes the wire decoder from its seeds, in the build folder. Arguments go to libFuzzer.
set -euo pipefail

if ! compgen -G "$(clang -print-runtime-dir 2>/dev/null)/libclang_rt.fuzzer*.a" >/dev/null; then
	echo "it needs clang and its libFuzzer"
	exit 77
fi
make -s tests/fuzz/wire
corpus=$(mktemp -d)
trap 'rm -rf "$corpus"' EXIT
python3 "$(dirname "$0")/seeds.py" "$corpus"
runs=2000
[[ ${TEST_FULL-} != 1 ]] || runs=20000
env -u KCOMM_TRANSPORTS KCOMM_MODULE=off tests/fuzz/wire -seed=1 -runs=$runs -max_len=32768 \
	-artifact_prefix=tests/fuzz/ "$@" "$corpus"
