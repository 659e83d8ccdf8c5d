# SPDX-License-Identifier: MIT
# Choosing the files to format or lint.

# select_sources [PATH...]: set c_files, shell_files and python_files to the sources among these
# files and folders, or in the whole tree. Their names are relative to the top, which becomes the
# current folder.
select_sources() {
	local path paths=() file

	for path; do
		[[ -e $path ]] || usage_error "no such file: $path"
		paths+=("$(realpath --relative-to="$top" -- "$path")")
	done
	cd "$top"

	c_files=() shell_files=() python_files=()
	while IFS= read -rd '' file; do
		case $file in
		*.c | *.h | *.cc | *.cpp) [[ ! -f $file ]] || c_files+=("$file") ;;
		*.sh | *.bash | dev | .ci/run | scripts/guest/init) [[ ! -f $file ]] || shell_files+=("$file") ;;
		*.py | *.pyi) [[ ! -f $file ]] || python_files+=("$file") ;;
		esac
	done < <(git ls-files -z --cached --others --exclude-standard --deduplicate -- "${paths[@]}")
	((${#c_files[@]} + ${#shell_files[@]} + ${#python_files[@]})) ||
		die "found no C, shell or Python source that git would track"
}
