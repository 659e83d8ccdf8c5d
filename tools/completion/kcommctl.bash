# SPDX-License-Identifier: MIT
# Bash completion for kcommctl. The words come from its help, so they are always its own.

# _kcommctl_column PROGRAM KEY: that key's values among the user's endpoints.
_kcommctl_column() {
	"$1" contexts --json 2>/dev/null | sed -nE "s/^ *\"$2\": \"?([0-9a-f]+)\"?,\$/\\1/p" | sort -u
}

_kcommctl() {
	local program=${1/#\~/$HOME} word=${2#=} previous=$3 command words

	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	command=$(printf '%s\n' "${COMP_WORDS[@]:1:COMP_CWORD-1}" | sed -E '/^(--json|-J)$/d' | sed 1q)
	case $previous in
	-p | --pid) words=$(_kcommctl_column "$program" pid) ;;
	-j | --job) words=$(_kcommctl_column "$program" job) ;;
	-i | --interval | -c | --count) words= ;;
	*)
		if [[ $word != -* && ${command:-help} == help ]]; then
			words=$("$program" --help | sed -nE 's/^  ([a-z]+)  .*/\1/p')
		else
			[[ $command == [a-z]* ]] || command=contexts
			words=$("$program" help "$command" 2>/dev/null | sed -nE 's/^  -., (--[a-z-]+).*/\1/p')
		fi
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -F _kcommctl kcommctl
