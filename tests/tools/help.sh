#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# How the tools explain themselves: --help, and completion in bash.

. "$(dirname "$0")/lib.sh"

export KCOMM_MODULE=off

# offers WORD...: what bash would offer for the last word, sorted.
offers() (
	local file function

	set +eE +o pipefail
	trap - ERR
	# shellcheck source=/dev/null
	for file in /usr/share/bash-completion/bash_completion "$top"/tools/completion/*.bash; do
		. "$file"
	done
	COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$* COMPREPLY=()
	COMP_POINT=${#COMP_LINE}
	read -r _ _ function _ < <(complete -p "$1")
	"$function" "$1" "${*: -1}" "${*: -2:1}" 2>/dev/null
	printf '%s\n' "${COMPREPLY[@]}" | sort -u | paste -sd' '
)

needs_completion() {
	[[ -e /usr/share/bash-completion/bash_completion ]] || skip "bash-completion is not installed"
}

test_every_tool_has_an_example() {
	local tool

	for tool in kcomm-run kcomm-bench kcommctl; do
		exits 0 $tool --help
		sed '1,/^Example:$/d' out >example
		has example "^  .*$tool "
	done
}

test_every_command_has_an_example() {
	local command

	exits 0 kcommctl --help
	sed -nE 's/^  ([a-z]+)  .*/\1/p' out >commands
	lines commands 11
	while read -r command; do
		exits 0 kcommctl "$command" --help
		has out "^  .*kcommctl $command"
		has out '^  -J, --json'
		has "$top/docs/tools.md" "\`$command\`"
	done <commands
}

test_kcommctl_completes() {
	needs_completion
	same "$(offers kcommctl co)" "config contexts"
	same "$(offers kcommctl --json w)" why
	same "$(offers kcommctl help d)" doctor
	same "$(offers kcommctl doctor '')" "--help --json"
	same "$(offers kcommctl top --i)" --interval
	same "$(offers kcommctl top --interval '')" ""
	same "$(offers kcommctl --p)" --pid

	start_job 1 deadlock demo
	[[ " $(offers kcommctl why --pid '') " == *" ${pids[0]} "* ]]
	same "$(offers kcommctl why --job = "${job:0:12}")" "$job"
}

test_the_launcher_and_the_benchmark_complete() {
	needs_completion
	same "$(offers kcomm-run --)" "--bind --grace --help --keep-going --ranks --version"
	same "$(offers kcomm-run -n '')" ""
	same "$(offers kcomm-run -n 2 --bind n)" none
	same "$(offers kcomm-run --bind = a)" auto
	same "$(offers kcomm-run -k -n 2 --bind = none kcomm-b)" kcomm-bench
	same "$(offers kcomm-run -n 2 kcomm-bench pingpong-c)" pingpong-cold
	same "$(offers kcomm-bench --mode t)" thread-safe
	same "$(offers kcomm-bench --sa)" --samples
}

run_cases "$@"
