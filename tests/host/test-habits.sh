#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The man pages and bash completion keep up with --help, and the manual's tables and links with the code.

top=$(dirname "$0")/../..
status=0

# completes LINE EXPECTED
completes() {
	COMP_LINE="$BUILDIDCTL $1" COMP_POINT=${#COMP_LINE} COMPREPLY=()
	read -ra COMP_WORDS <<<"$COMP_LINE"
	COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
	_buildidctl "$BUILDIDCTL"
	[[ ${COMPREPLY[*]} == "$2" ]] && return
	echo "'$1' completes to '${COMPREPLY[*]}', not to '$2'"
	status=1
}

# documents PAGE: each line of input stands in it, once the markup is gone.
documents() {
	local page wanted count=0
	page=$(tr -d '*_' <"$top/docs/man/$1.scd")
	while read -r wanted; do
		((++count))
		grep -qE -- "^(-., )?$wanted" <<<"$page" && continue
		echo "$1 lacks /$wanted/"
		status=1
	done
	((count > 0)) || status=1
}

# explains PAGE HEADER: the page has a row for each name in the header's list.
explains() {
	local name count=0
	while read -r name; do
		((++count))
		grep -q "^| \`$name\` |" "$top/docs/$1" && continue
		echo "$1 has no row for $name"
		status=1
	done < <(sed -nE 's/^\tX\([A-Z_]+, "([^"]+)".*/\1/p' "$top/$2")
	((count > 0)) || status=1
}

# Each link of the manual leads to a file, and to a heading in it.
links_hold() {
	local page link file
	while IFS=: read -r page link; do
		file=${link%%#*}
		file=${file:+${page%/*}/$file}
		[[ -e ${file:=$page} ]] && { [[ $link != *'#'* ]] ||
			sed -nE '/^#+ /{ s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; p }' "$file" | grep -ixF -- "${link#*#}" >/dev/null; } && continue
		echo "${page#"$top"/} has a dead link to $link"
		status=1
	done < <(grep -roP --include='*.md' '\]\(\K(?!https?:)[^)]+' "$top"/{README.md,CHANGELOG.md,docs})
}

links_hold
explains reasons.md lib/reason.h
explains names.md profile/places/risk.h

mapfile -t verbs < <("$BUILDIDCTL" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')
documents buildidctl.1 < <(printf '## %s\\b\n' "${verbs[@]}")
documents buildidctl.1 < <(
	for verb in "${verbs[@]}"; do "$BUILDIDCTL" "$verb" --help; done | sed -nE 's/^ +(-., )?(--[^ ]+).*/\2$/p'
)
documents buildid-statd.8 < <(
	"$DAEMON" --help | sed -nE 's/^ +(--[^ ]+).* \(([0-9]+)\)$/\1 [(]\2[)]/p; t; s/^ +(-., )?(--[^ ]+).*/\2/p'
)

# shellcheck disable=SC1091
. /usr/share/bash-completion/bash_completion || exit $((status ? 1 : 77))
# shellcheck source=cli/buildidctl.bash
. "$top/cli/buildidctl.bash"

completes 's' 'status selftest'
completes '--socket files e' 'events export'
completes '--j' '--json'
completes 'files --' '--pid --cgroup --faults --json --socket --help --version'
completes '--json metrics --o' '--output'
completes 'export --format p' 'pprof'
completes 'record -- --j' ''
exit $status
