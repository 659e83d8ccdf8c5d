#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# The manual against the product: its programs, its links and its manual pages.
# shellcheck disable=SC2154 # make sets the folders

# shellcheck source=tests/tools/lib.sh
. "$(dirname "$0")/../tools/lib.sh"
# shellcheck source=tests/docs/lib.sh
. "$top/tests/docs/lib.sh"

build=$PWD
pages=("$top"/{README,CHANGELOG}.md "$top"/docs/*.md)

# So that the manual's commands, as they stand, use this build and its flags.
pose_as_installed() {
	mkdir bin
	printf '#!/bin/bash\nPATH=%q exec %s -Wall -Wextra -Werror "$@"\n' "$PATH" \
		"${CC:-cc} ${CFLAGS-}" >bin/cc
	chmod +x bin/cc
	sed "s|^includedir=.*|includedir=$top/include|; s|^libdir=.*|libdir=$build/.libs|" \
		"$build/lib/kcomm.pc" >kcomm.pc
	export PATH=$PWD/bin:$PATH PKG_CONFIG_PATH=$PWD
}

test_the_programs_print_what_is_shown() {
	local file flags

	extract_programs "${pages[@]}"
	pose_as_installed
	read -ra flags < <(pkg-config --cflags --libs kcomm)
	for file in *.c; do
		grep -qsF "cc $file " ./*.commands || cc -pthread "$file" "${flags[@]}" -o "${file%.c}"
		grep -qwF "./${file%.c}" ./*.commands || fail "no session runs $file"
	done
	for file in *.c.commands; do
		replay "${file%.commands}"
	done
}

# prose PAGE: all but its fenced blocks.
prose() {
	awk '/^```/ { inside = !inside } !inside' "$1"
}

# anchors PAGE: as GitHub makes them from headings.
anchors() {
	prose "$1" | sed -En 's/^#+ //p' | tr '[:upper:] ' '[:lower:]-' | tr -cd 'a-z0-9_\n-'
}

test_links_resolve() {
	local page link file

	for page in "${pages[@]}"; do
		prose "$page" | { grep -oP '\]\(\K(?!\w+://)[^)]+' || true; } >links
		while read -r link; do
			file=${page%/*}/${link%%#*}
			[[ $link != \#* ]] || file=$page
			if [[ ! -e $file ]]; then
				echo "$page: there is no $link"
			elif [[ $link == *#* ]] && ! grep -qxF -- "${link#*#}" <(anchors "$file"); then
				echo "$page: $link names no heading"
			fi
		done <links
	done >broken
	[[ ! -s broken ]] || fail "$(<broken)"
}

install_manual_pages() {
	[[ -e $build/docs/man/kcomm.7 ]] || skip "configure found no scdoc"
	${MAKE:-make} -s -C "$build" install-man install-man-links mandir="$PWD/man"
}

test_every_function_has_a_manual_page() {
	local name

	install_manual_pages
	nm -D --defined-only "$build/.libs/libkcomm.so" | grep -oP ' T \Kkcomm_\w+' >functions
	while read -r name; do
		has "man/man3/$name.3" "^[a-z].*[ *]$name\("
	done <functions
	grep -ohP '\\fB\Kkcomm[\w\\-]*(?=\\fR\(\d\))' man/*/* | tr -d '\134' | sort -u >cited
	while read -r name; do
		compgen -G "man/*/$name.?" >/dev/null || fail "there is no page $name"
	done <cited
}

test_every_flag_is_in_a_manual_page() {
	local flag

	grep -oP 'KCOMM_\w+(?= = 1 <<)' "$top/include/kcomm.h" >flags
	while read -r flag; do
		grep -qF "*$flag*" "$top"/docs/man/*.3.scd || fail "no page describes $flag"
	done <flags
}

test_kcomm_7_has_every_setting() {
	install_manual_pages
	kcommctl config --json | jq -r '.settings[] | .name, .default, .accepts, .meaning' >texts
	sed 's/\\&//g; s/\\-/-/g' man/man7/kcomm.7 >page
	while read -r text; do
		grep -qF -- "$text" page || fail "kcomm(7) lacks \"$text\""
	done <texts
}

# describes TOOL <HELP: its page has each long option there.
describes() {
	local option

	grep -oP '^ +(-\w, )?\K--[\w-]+' | sort -u >options
	while read -r option; do
		has "$top/docs/man/$1.1.scd" "\\*$option\\*"
	done <options
}

test_the_tools_pages_have_every_option_and_command() {
	local command

	kcomm-run --help | describes kcomm-run
	kcomm-bench --help | describes kcomm-bench
	kcommctl --help | sed -En 's/^  ([a-z]+)  .*/\1/p' >commands
	has commands '^why$'
	while read -r command; do
		has "$top/docs/man/kcommctl.1.scd" "^\\*$command\\*"
		kcommctl "$command" --help | describes kcommctl
	done <commands
}

run_cases "$@"
