#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Installs into a staging folder, uses the result, and uninstalls it.
# shellcheck disable=SC2154 # make sets the folders
set -euo pipefail

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

$MAKE -s install DESTDIR="$staging"
"$(dirname "$0")/use.sh" install "$bindir" "$libdir" "$staging"
$MAKE -s uninstall DESTDIR="$staging"
find "$staging" ! -type d | diff /dev/null -
echo "ok install.uninstall"
