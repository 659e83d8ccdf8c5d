# SPDX-License-Identifier: MIT
# Bash completion for kcomm-run: its options, and then the program's own completion.

_kcomm_run() {
	local program=${1/#\~/$HOME} word=${2#=} at=1 option words

	# Bash splits --bind=none into three words.
	while ((at <= COMP_CWORD)) && [[ ${COMP_WORDS[at]} == -* ]]; do
		option=${COMP_WORDS[at++]}
		[[ $option =~ ^(-n|-np|--ranks|--bind|--grace)$ && $at -le $COMP_CWORD ]] || continue
		[[ ${COMP_WORDS[at]} != = ]] || ((at++))
		if ((at++ >= COMP_CWORD)); then
			[[ $option != --bind ]] || mapfile -t COMPREPLY < <(compgen -W 'auto none' -- "$word")
			return
		fi
	done

	if ((at > COMP_CWORD)); then
		words=$("$program" --help | sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p')
		mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
	else
		_command_offset "$at"
	fi
}

complete -F _kcomm_run kcomm-run
