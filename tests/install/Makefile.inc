# SPDX-License-Identifier: MIT
TESTS += tests/install/install.sh
EXTRA_DIST += \
	tests/install/CMakeLists.txt \
	tests/install/install.sh \
	tests/install/routes.sh \
	tests/install/use.sh \
	tests/install/user.c

# How the test learns of the toolchain and the folders that configure chose.
AM_TESTS_ENVIRONMENT += export MAKE='$(MAKE)' CC='$(CC)' CFLAGS='$(CFLAGS)' \
	PKG_CONFIG='$(PKG_CONFIG)' bindir='$(bindir)' libdir='$(libdir)' pkgconfigdir='$(pkgconfigdir)';
