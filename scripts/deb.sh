# SPDX-License-Identifier: MIT
# ./dev deb: build the Debian packages in build/deb from `make dist`, and check them with lintian.

. "$(dirname "$0")/lib/common.sh"
. "$top/scripts/lib/build.sh"

dir=$top/build/deb
# Debian's own tools, not a Python or a compiler that the user prefers.
PATH=/usr/lib/ccache:/usr/sbin:/usr/bin:/sbin:/bin

build_packages() {
	local version

	rm -rf "$dir"
	mkdir -p "$dir/source"
	tar -xf "$tarball" -C "$dir/source" --strip-components=1
	cd "$dir/source"
	version=$(dpkg-parsechangelog -S Version)
	[[ $tarball == */kcomm-$version.tar.xz ]] || die "debian/changelog is for $version, not ${tarball##*/}"

	say "building the packages; the log is $dir/log"
	DEB_BUILD_OPTIONS="nocheck parallel=$job_count ${DEB_BUILD_OPTIONS-}" \
		dpkg-buildpackage --build=binary --no-sign --no-pre-clean --build-profiles=nocheck &>../log || {
		tail -n 40 ../log >&2
		die "the packages did not build"
	}
	cd "$dir"
	rm -rf source
	say "checking them with lintian"
	lintian --allow-root --fail-on error ./*.changes >&2
}

(($# == 0)) || usage_error "deb: takes no arguments"
need deb
tarball=$(make_tarball)
sources=$(tar -xOf "$tarball" | LC_ALL=C sort | digest -)
if ! grep -qsx "$sources" "$dir/sources"; then
	build_packages
	echo "$sources" >"$dir/sources"
fi
printf '%s\n' "$dir"/*.deb | grep -v dbgsym
