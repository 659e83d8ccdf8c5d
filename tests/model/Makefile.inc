# SPDX-License-Identifier: MIT
TESTS += tests/model/run.sh
EXTRA_DIST += tests/model/memory.pml tests/model/revoke.pml tests/model/ring.pml \
	tests/model/run.sh tests/model/wake.pml tests/model/window.pml
