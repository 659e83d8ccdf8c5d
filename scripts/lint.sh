# SPDX-License-Identifier: MIT
# ./dev lint: run every static check, on the whole tree or on the given files and folders.

. "$(dirname "$0")/lib/common.sh"
. "$top/scripts/lib/abi.sh"
. "$top/scripts/lib/build.sh"
. "$top/scripts/lib/module.sh"
. "$top/scripts/lib/sources.sh"

lint_format() {
	clang-format --dry-run --Werror "$@"
}

lint_layers() {
	awk -f scripts/layers.awk "$@"
}

# The files of scripts/lib share variables, so each is checked as part of the commands that use it.
lint_shell() {
	printf '%s\n' "$@" | sed 's|^scripts/lib/.*|scripts/lint.sh\nscripts/test.sh|' | sort -u |
		xargs shellcheck --check-sourced --format=gcc | sort -u
}

lint_flake8() {
	flake8 "$@"
}

# Types cross files, so it always checks all that mypy.ini lists.
lint_mypy() {
	mypy --no-error-summary
}

# Nothing is ever built in build/lint, so a dry run there lists every command.
write_compile_commands() {
	local dir=$top/build/lint

	configure lint
	quietly make -C "$dir" Makefile
	make -n -k -C "$dir" V=1 CC=COMPILER test-programs |
		awk -v dir="$dir" -f scripts/compile-commands.awk >build/compile_commands.json
}

# translation_units FILE...: a header is checked by way of a file that includes it, in its own folder
# if there is one, since names repeat.
translation_units() {
	local file folder

	for file; do
		if [[ $file == *.h ]]; then
			for folder in "${file%/*}" "${file%%/*}"; do
				git grep --untracked -lE "include \"(.*/)?${file##*/}\"" -- "$folder/*.c" || true
			done | sed -n 1p
		else
			echo "$file"
		fi
	done | sort -u
}

# clang_tidy ARGUMENT... <FILES: largest first, which keeps all processors busy to the end.
clang_tidy() {
	xargs -r ls -S | xargs -r -P "$job_count" -I{} clang-tidy --quiet {} "$@" 2>&1 |
		sed -E '/^[0-9]+ (warning|error).* generated/d'
}

lint_tidy() {
	write_compile_commands
	translation_units "$@" | clang_tidy -p build --extra-arg=-Wno-unknown-warning-option
}

unpack_peer_headers() {
	refresh_package_lists
	unpack_packages root libfabric-dev libmpich-dev libucx-dev
}

# What make does not build, since it needs other libraries: back ends of the benchmark, and a test.
lint_tidy_peers() {
	local file backend clean=true include=$cache/peer-headers/root/usr/include

	cached peer-headers unpack_peer_headers
	while read -r file; do
		backend=$(basename "${file/twin/ucx}" .c)
		clang_tidy -- -std=gnu11 -D_GNU_SOURCE -Iinclude -Ilib -isystem "$include" \
			-isystem "$include"/*/mpich "-DBENCH_BACKEND=\"backend/$backend.h\"" <<<"$file" ||
			clean=false
	done < <(translation_units "$@")
	$clean
}

# The Python extension, which pip builds.
lint_tidy_extension() {
	translation_units "$@" | clang_tidy -- -std=gnu11 -Iinclude \
		-isystem "$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')"
}

# The fuzzers, which one command compiles all at once.
lint_tidy_fuzzers() {
	translation_units "$@" | clang_tidy -- -std=gnu11 -D_GNU_SOURCE -Iinclude -Ilib
}

# With the preprocessor flags that Kbuild gave GCC. The checks left out are set off by the
# kernel's own macros, and by reference counts.
lint_tidy_module() {
	local module flags

	module=$(build_module 6.1)
	mapfile -t flags < <(sed 1q "${module%/*}/.main.o.cmd" |
		grep -oP ' \K(-include \S+|-(I|D|std=|nostdinc|fshort-wchar)\S*)' | tr ' ' '\n' | tr -d "'")
	translation_units "$@" | sed "/probe.c/d; s|^|$top/|" | clang_tidy --header-filter=/kmod/ \
		--checks=-bugprone-sizeof-expression,-bugprone-branch-clone,-clang-analyzer-unix.Malloc \
		-- -working-directory "$(kernel_dir 6.1)/build" -w "${flags[@]}"
}

lint_sparse() {
	build_module "$default_kernel" C=2 CF='-Wsparse-error' >/dev/null
}

# Spacing is clang-format's to decide.
lint_checkpatch() {
	local scripts

	scripts=$(checkpatch_dir)
	perl "$scripts/checkpatch.pl" --no-tree --quiet --terse --no-summary --show-types \
		--ignore BRACKET_SPACE --file "$@"
}

lint_abi() {
	describe_abi
	abi_is_the_baseline || die "the ABI differs from its baseline; if that is meant, run ./dev abi"
}

# check NAME FILE...: go on after a failure, so that one run shows everything.
check() {
	(($# > 1)) || return 0
	say "lint: $1"
	attempt "lint_$1" "${@:2}"
	((status == 0)) || failed+=("$1")
}

# The tests are linted too, and configure must find what they include.
need format lint test
select_sources "$@"
abi_files=() module_files=() extension_files=() fuzzer_files=() peer_files=() user_files=() failed=()
for file in "${c_files[@]}"; do
	[[ $file != include/kcomm.h ]] || abi_files+=("$file")
	case $file in
	kmod/*) module_files+=("$file") ;;
	tools/bench/backend/kcomm.?) user_files+=("$file") ;;
	tests/fuzz/*) fuzzer_files+=("$file") ;;
	python/*) extension_files+=("$file") ;;
	tools/bench/backend/* | tools/bench/examples/* | tests/*/mpi_program.c) peer_files+=("$file") ;;
	*) user_files+=("$file") ;;
	esac
done

check format "${c_files[@]}"
check layers "${c_files[@]}"
check shell "${shell_files[@]}"
check flake8 "${python_files[@]}"
check mypy "${python_files[@]}"
check abi "${abi_files[@]}"
check checkpatch "${module_files[@]}"
check sparse "${module_files[@]}"
check tidy_module "${module_files[@]}"
check tidy_peers "${peer_files[@]}"
check tidy_extension "${extension_files[@]}"
check tidy_fuzzers "${fuzzer_files[@]}"
check tidy "${user_files[@]}"
((${#failed[@]} == 0)) || die "lint: failed: ${failed[*]}"
say "lint: clean"
