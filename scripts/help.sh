# SPDX-License-Identifier: MIT
# ./dev help: list the commands.

cat <<'EOF'
Usage: ./dev COMMAND [ARGUMENT...]

  run                  build, then run the example and a short benchmark
  test [--full] [STAGE...]
                       run the tests, natively and in a guest of each kernel
  lint [PATH...]       run the static checks
  format [PATH...]     rewrite C files in the project's style
  build [VARIANT]      build in build/VARIANT: default, asan or tsan
  kmod [--kernel K]    build kcomm.ko for a guest kernel, and print its path
  vm [--kernel K] [--root] [--rdma] [--timeout SECONDS] COMMAND...
                       run COMMAND in a QEMU guest that has the module loaded
  deb                  build the Debian packages in build/deb, and check them
  abi                  make the present ABI the baseline that lint compares with
  compare [examples]   run the benchmark, or the examples, beside other libraries

K is 6.1, 6.12 (the default) or debug. On Debian 12 each command installs the
packages that it lacks. docs/development.md has the details.
EOF
