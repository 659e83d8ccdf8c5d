# SPDX-License-Identifier: MIT
EXTRA_DIST += dev scripts docs

# All that `make check` would build, without running it.
.PHONY: test-programs
test-programs: all $(check_LTLIBRARIES) $(check_PROGRAMS)
