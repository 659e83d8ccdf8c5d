# SPDX-License-Identifier: MIT
# Bash completion for kcomm-bench.

_kcomm_bench() {
	local program=${1/#\~/$HOME} word=${2#=} previous=$3 words

	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	case $previous:$word in
	-m:* | --mode:*) words='plain thread-safe clones shared' ;;
	-[snti]:* | --sizes:* | --samples:* | --time:* | --iterations:* | --far:*) words= ;;
	*:-*) words=$("$program" --help | sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p') ;;
	*) words="all $("$program" --list | cut -d' ' -f1)" ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -F _kcomm_bench kcomm-bench
