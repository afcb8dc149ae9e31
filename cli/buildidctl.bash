# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Bash completion for buildidctl. Verbs and options come from --help, so they cannot go stale.

_buildidctl() {
	# shellcheck disable=SC2034 # _init_completion fills them all
	local cur prev words cword split verb='' choices i
	_init_completion -s || return

	for ((i = 1; i < cword; i++)); do
		case ${words[i]} in
		--) return ;;
		--socket) ((++i)) ;;
		-*) ;;
		*) verb=${verb:-${words[i]}} ;;
		esac
	done

	case $prev in
	--dir | --symfs)
		_filedir -d
		return
		;;
	--socket | --input | --output | --ledger | --base | -i | -o)
		_filedir
		return
		;;
	--pid)
		_pids
		return
		;;
	--format)
		mapfile -t COMPREPLY < <(compgen -W 'html folded pprof' -- "$cur")
		return
		;;
	--cgroup | --comm | --event | --since | --until) return ;;
	esac

	if [[ -z $verb && $cur != -* ]]; then
		choices=$("$1" --help 2>/dev/null | sed -n 's/^  \([a-z]\+\) .*/\1/p')
	elif [[ $verb == ledger && $prev == ledger && $cur != -* ]]; then
		choices='export'
	else
		choices=$("$1" ${verb:+"$verb"} --help 2>/dev/null | sed -n 's/^  \(-.,\|   \) \(--[a-z-]\+\).*/\2/p')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
}

complete -F _buildidctl buildidctl
