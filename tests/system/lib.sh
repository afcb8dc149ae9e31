# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# What a system test sources: checks that print TAP, and a few helpers. A failed check lets the test go
# on. Any other failed command ends it.

set -Eeuo pipefail

export SRC=/mnt/src BUILD=/mnt/src/build
tap_count=0
tap_failed=0
tap_cleanup=
tap_skip_reason=

note() {
	local line
	while IFS= read -r line; do
		echo "# $line"
	done <<<"$*"
}

pass() {
	echo "ok $((++tap_count)) - $1"
}

# fail NAME [DETAIL...]
fail() {
	local detail
	echo "not ok $((++tap_count)) - $1"
	tap_failed=1
	for detail in "${@:2}"; do
		note "$detail"
	done
}

# skip NAME REASON
skip() {
	pass "$1 # SKIP $2"
}

# skip_all REASON
skip_all() {
	tap_skip_reason=" # SKIP $1"
	exit 0
}

# check_status NAME STATUS COMMAND...: the command runs in a subshell, and is quiet unless it fails.
check_status() {
	local output status=0
	output=$("${@:3}" 2>&1) || status=$?
	if ((status == $2)); then pass "$1"; else fail "$1" "${*:3}" "exit status $status, expected $2" "$output"; fi
}

# check NAME COMMAND...
check() {
	check_status "$1" 0 "${@:2}"
}

# check_eq NAME EXPECTED ACTUAL
check_eq() {
	if [[ $2 == "$3" ]]; then pass "$1"; else fail "$1" "expected: $2" "     got: $3"; fi
}

# check_output NAME EXPECTED COMMAND...: for an answer such as none, which a failed command would give too.
check_output() {
	local output
	output=$("${@:3}") || output+=" (exit status $?)"
	check_eq "$1" "$2" "$output"
}

# check_match NAME REGEX TEXT
check_match() {
	if [[ $3 =~ $2 ]]; then pass "$1"; else fail "$1" "expected a match of: $2" "got: $3"; fi
}

# wait_for SECONDS COMMAND...
wait_for() {
	local deadline=$((SECONDS + $1))
	until "${@:2}"; do
		((SECONDS < deadline)) || return 1
		sleep 0.2
	done
}

# as_user NAME COMMAND...
as_user() {
	HOME=/home/$1 setpriv --reuid "$1" --regid "$1" --init-groups -- "${@:2}"
}

# evict FILE: drops it from the page cache, and fails if a page stays.
evict() {
	sync -- "$1" && dd if="$1" iflag=nocache count=0 status=none && (($(fincore -nro PAGES -- "$1") == 0))
}

# cold_copy SOURCE DESTINATION
cold_copy() {
	cp -T -- "$1" "$2" && evict "$2"
}

# start_daemon [FLAG...]
# shellcheck disable=SC2120
start_daemon() {
	echo "OPTIONS=$*" >/etc/default/buildid-statd
	systemctl restart buildid-statd.service && return
	note "$(journalctl -n 30 -o cat -u buildid-statd.service)"
	return 1
}

# at_exit SHELL-LINE: cleans up however the test ends, the last given first.
at_exit() {
	tap_cleanup="$1; $tap_cleanup"
}

finish() {
	local status=$?
	trap - ERR
	set +e
	eval "$tap_cleanup"
	((status == 0)) || fail "the test runs to its end" "exit status $status${tap_error:+ at $tap_error}"
	echo "1..$tap_count$tap_skip_reason"
	exit "$tap_failed"
}

trap 'tap_error="${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND"' ERR
trap finish EXIT
