# SPDX-License-Identifier: MIT
# Debian's packages: installing those that a command needs, and unpacking others into the cache.

package_list=$top/scripts/packages.txt

on_debian_12() {
	grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

# as_root COMMAND...
as_root() {
	if ((EUID == 0)); then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "there is no sudo; run this as root: $*"
	fi
}

# packages_of GROUP...
packages_of() {
	awk -v groups=" $* " 'NF && index(groups, " " $1 " ") { print $2 }' "$package_list" | sort -u
}

# missing_packages GROUP...
missing_packages() {
	local wanted

	mapfile -t wanted < <(packages_of "$@")
	comm -23 <(printf '%s\n' "${wanted[@]}") <(
		dpkg-query -W -f '${db:Status-Status} ${Package}\n' "${wanted[@]}" 2>/dev/null |
			sed -n 's/^installed //p' | sort -u
	)
}

# need GROUP...: install what is missing of these groups of packages.txt. Elsewhere than on
# Debian 12 names differ, so say once what is needed and let the command try.
need() {
	local missing told=$cache/told-$1

	if ! on_debian_12; then
		[[ -e $told ]] && return
		say "make sure that you have what Debian 12 calls: $(packages_of "$@" | xargs)"
		mkdir -p "$cache" && touch "$told"
		return
	fi
	mapfile -t missing < <(missing_packages "$@")
	((${#missing[@]} == 0)) || locked "$cache/apt.lock" install_packages "${missing[@]}" >&2
}

install_packages() {
	say "installing $*"
	as_root apt-get -qq update
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
		install --no-install-recommends "$@" </dev/null
}

# Debian's mirrors drop old kernels, so downloads go by fresh lists. These are private to the
# cache, which needs no root.
apt_options=(-o "Dir::State::Lists=$cache/apt/lists" -o "Dir::Cache=$cache/apt"
	-o APT::Sandbox::User=root)

refresh_package_lists() {
	on_debian_12 || die "the guest's kernels come from Debian 12's archive: use a Debian 12 container"
	mkdir -p "$cache/apt/lists/partial"
	locked "$cache/apt.lock" apt-get -qq "${apt_options[@]}" update
}

# dependencies PACKAGE REGEX: those of its direct dependencies that match.
dependencies() {
	apt-cache "${apt_options[@]}" depends "$1" | awk '$1 == "Depends:" { print $2 }' | grep -E "$2" ||
		die "Debian's archive has no $1"
}

# unpack_packages DIR PACKAGE...: their files, without running any of their scripts.
unpack_packages() {
	local deb

	apt-get -qq "${apt_options[@]}" download "${@:2}"
	for deb in ./*.deb; do
		dpkg-deb -x "$deb" "$1"
		rm "$deb"
	done
}
