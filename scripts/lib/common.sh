# SPDX-License-Identifier: MIT
# What every ./dev command starts from: paths, messages, locks and the cache.
# shellcheck disable=SC2034 # not every command uses every variable

set -euo pipefail
shopt -s inherit_errexit nullglob

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
cache=$(realpath -m "${XDG_CACHE_HOME:-$HOME/.cache}/kcomm")
job_count=${JOBS:-$(nproc)}
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf 'dev: %s\n' "$*" >&2
}

die() {
	say "$@"
	exit 1
}

usage_error() {
	say "$* (see ./dev help)"
	exit 2
}

# quietly COMMAND...: show its output only if it fails.
quietly() {
	local output

	output=$("$@" 2>&1) || die "$* failed:"$'\n'"$output"
}

# attempt COMMAND...: set status to COMMAND's. Unlike `COMMAND || status=$?`, this leaves
# `set -e` in force inside it.
attempt() {
	set +e
	(
		set -e
		"$@"
	)
	status=$?
	set -e
}

# locked FILE COMMAND...: run COMMAND while no other holder of FILE runs.
locked() {
	mkdir -p "$(dirname "$1")"
	{
		flock 7
		"${@:2}"
	} 7>"$1"
}

# cached NAME COMMAND...: fill $cache/NAME once, by running COMMAND in that folder. An entry
# counts only once it is marked complete, so an interrupted one is made again.
cached() {
	[[ -e $cache/$1/.complete ]] || locked "$cache/$1.lock" fill_cache_entry "$cache/$1" "${@:2}"
}

fill_cache_entry() (
	[[ -e $1/.complete ]] && exit
	rm -rf "$1"
	mkdir -p "$1"
	cd "$1"
	"${@:2}" >&2
	touch .complete
)

# digest FILE...: a short name for these files' contents.
digest() {
	cat "$@" | sha256sum | cut -c1-12
}

# shellcheck source=scripts/lib/packages.sh
. "$top/scripts/lib/packages.sh"
