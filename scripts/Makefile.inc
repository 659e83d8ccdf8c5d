# SPDX-License-Identifier: MIT
EXTRA_DIST += debian dev docs scripts tests/expected-skips.txt tests/packaging

# All that `make check` would build, without running it.
.PHONY: test-programs
test-programs: all $(check_LTLIBRARIES) $(check_PROGRAMS)
