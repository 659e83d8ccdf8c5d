# SPDX-License-Identifier: MIT
# ./dev help: list the commands.

cat <<'EOF'
Usage: ./dev COMMAND [ARGUMENT...]

  kmod [--kernel K]   build kcomm.ko for a guest kernel, and print its path
  vm [--kernel K] [--root] [--timeout SECONDS] COMMAND...
                      run COMMAND in a QEMU guest that has the module loaded

K is 6.1, 6.12 (the default) or debug.
EOF
