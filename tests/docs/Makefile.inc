# SPDX-License-Identifier: MIT
TESTS += tests/docs/docs.sh
EXTRA_DIST += tests/docs/blocks.awk tests/docs/docs.sh tests/docs/lib.sh
